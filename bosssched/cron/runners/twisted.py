"""Runs handlers on cron schedules inside a Twisted program."""

from collections.abc import Callable
from contextvars import ContextVar, copy_context
from datetime import tzinfo
from functools import partial
from typing import cast

from twisted.application.service import Service
from twisted.internet.defer import Deferred, maybeDeferred
from twisted.internet.interfaces import IDelayedCall, IReactorTime
from twisted.internet.task import Clock
from twisted.python.failure import Failure

from ..schedule import Schedule
from ..waiting import Cursor
from .rules import Entry, EntrySpec, parse_entries

# Without mypy's plugin, a type checker can't see that Clock is an IReactorTime.
AnyClock = IReactorTime | Clock

# Inside a handler, that handler's entry. It lets `stopService` know who called it.
_calling_entry: ContextVar[Entry | None] = ContextVar("calling_entry", default=None)


def next_slot(schedule: Schedule, clock: AnyClock | None = None) -> Deferred[int]:
    """Return a Deferred that fires with the first slot after now, in Unix seconds.

    It fires when that slot comes. Cancel it to stop waiting.
    """
    clock = _get_clock_or_reactor(clock)
    cursor = Cursor(schedule, clock.seconds())
    timer = _SlotTimer(cursor, clock, lambda: arrived.callback(cursor.next_slot))
    arrived: Deferred[int] = Deferred(lambda _: timer.cancel())
    timer.set()
    return arrived


class CrontabService(Service):
    """A service that calls each `(expression, handler)` at its slots.

    A handler gets its slot in Unix seconds, and may return a Deferred or be `async`.
    Slots that pass before it has finished are skipped.
    """

    def __init__(
        self,
        *entries: EntrySpec,
        tz: str | tzinfo | None = None,
        clock: AnyClock | None = None,
    ) -> None:
        self._clock = _get_clock_or_reactor(clock)
        self._timers = {
            entry: _SlotTimer(
                entry.cursor, self._clock, partial(self._run_handler, entry)
            )
            for entry in parse_entries(entries, tz, self._clock.seconds())
        }
        # Each unfired Deferred from stopService, with the entry whose handler called
        # stopService, or None if the caller was not a handler.
        self._pending_stops: dict[Deferred[None], Entry | None] = {}

    def startService(self) -> None:
        if self.running:
            return
        super().startService()  # type: ignore[no-untyped-call]
        for entry, timer in self._timers.items():
            # A handler still running from before a stop sets its timer when it ends.
            if not entry.is_running:
                entry.cursor.restart(self._clock.seconds())
                timer.set()

    def stopService(self) -> Deferred[None]:
        """Start no more handlers. The Deferred fires once the running ones have ended.

        A handler may await this too. It then waits only for the handlers that are not
        also awaiting it.
        """
        super().stopService()  # type: ignore[no-untyped-call]
        for timer in self._timers.values():
            timer.cancel()
        stopped: Deferred[None] = Deferred()
        self._pending_stops[stopped] = _calling_entry.get()
        self._fire_ready_stops()
        return stopped

    def _run_handler(self, entry: Entry) -> None:
        """Call the entry's handler for its due slot, with `_calling_entry` set."""
        slot = entry.begin_run(self._clock.seconds())
        context = copy_context()
        context.run(_calling_entry.set, entry)
        result = context.run(lambda: maybeDeferred(entry.handler, slot))
        result.addBoth(self._on_handler_ended, entry, slot)

    def _on_handler_ended(self, outcome: object, entry: Entry, slot: int) -> None:
        """Log the handler's result or Failure, and wait for the entry's next slot."""
        error = outcome.value if isinstance(outcome, Failure) else None
        entry.end_run(slot, self._clock.seconds(), error)
        if self.running:
            self._timers[entry].set()
        self._fire_ready_stops()

    def _fire_ready_stops(self) -> None:
        """Fire each Deferred from `stopService` that has no handler to wait for."""
        running = {entry for entry in self._timers if entry.is_running}
        # Handlers that stop the service can't wait for themselves or each other.
        all_are_stopping = running <= set(self._pending_stops.values())
        ready = [
            stopped
            for stopped, caller in self._pending_stops.items()
            if not running or (all_are_stopping and caller in running)
        ]
        # Remove them all before firing any, since a callback may re-enter this method.
        for stopped in ready:
            del self._pending_stops[stopped]
        for stopped in ready:
            stopped.callback(None)


def _get_clock_or_reactor(clock: AnyClock | None) -> IReactorTime:
    if clock is not None:
        return clock
    from twisted.internet import reactor  # Importing it installs it.

    return cast(IReactorTime, reactor)


class _SlotTimer:
    """A timer that calls `on_due` once, when the clock reaches the cursor's slot.

    It waits in short steps, so that it notices a jump of the clock.
    """

    def __init__(
        self, cursor: Cursor, clock: IReactorTime, on_due: Callable[[], None]
    ) -> None:
        self._cursor = cursor
        self._clock = clock
        self._on_due = on_due
        self._delayed_call: IDelayedCall | None = None

    def set(self) -> None:
        """Start the next step of the wait. This never calls `on_due` directly."""
        delay = self._cursor.compute_sleep_seconds(self._clock.seconds())
        self._delayed_call = self._clock.callLater(delay, self._check_clock)

    def cancel(self) -> None:
        if self._delayed_call is not None and self._delayed_call.active():
            self._delayed_call.cancel()

    def _check_clock(self) -> None:
        if self._clock.seconds() >= self._cursor.next_slot:
            self._on_due()
        else:
            self.set()
