"""Run handlers on schedules inside a Twisted program."""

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

# The entry whose handler is calling us, if one is.
_caller: ContextVar[Entry | None] = ContextVar("caller", default=None)


def next_slot(schedule: Schedule, clock: AnyClock | None = None) -> Deferred[int]:
    """Fire at the first slot after now, with that slot in Unix seconds.

    Cancel the Deferred to stop waiting.
    """
    clock = _or_reactor(clock)
    cursor = Cursor(schedule, clock.seconds())
    alarm = _Alarm(cursor, clock, lambda: arrived.callback(cursor.due))
    arrived: Deferred[int] = Deferred(lambda _: alarm.cancel())
    alarm.set()
    return arrived


class CrontabService(Service):
    """Call each `(expression, handler)` at its slots while the service runs.

    A handler gets its slot in Unix seconds, and may return a Deferred or be
    `async`. Slots that pass before it has finished are skipped.
    """

    def __init__(
        self,
        *entries: EntrySpec,
        tz: str | tzinfo | None = None,
        clock: AnyClock | None = None,
    ) -> None:
        self._clock = _or_reactor(clock)
        self._alarms = {
            entry: _Alarm(entry.cursor, self._clock, partial(self._run, entry))
            for entry in parse_entries(entries, tz, self._clock.seconds())
        }
        # Each unfired result of stopService, and the entry that asked for it.
        self._stops: dict[Deferred[None], Entry | None] = {}

    def startService(self) -> None:
        if self.running:
            return
        super().startService()  # type: ignore[no-untyped-call]
        for entry, alarm in self._alarms.items():
            if not entry.running:
                entry.cursor.restart(self._clock.seconds())
                alarm.set()

    def stopService(self) -> Deferred[None]:
        """Start no more handlers, and fire once the running ones have ended.

        A handler may await this too. It then waits only for the handlers that are
        not doing the same.
        """
        super().stopService()  # type: ignore[no-untyped-call]
        for alarm in self._alarms.values():
            alarm.cancel()
        stopped: Deferred[None] = Deferred()
        self._stops[stopped] = _caller.get()
        self._fire_stops()
        return stopped

    def _run(self, entry: Entry) -> None:
        slot = entry.begin(self._clock.seconds())
        context = copy_context()
        context.run(_caller.set, entry)
        result = context.run(lambda: maybeDeferred(entry.handler, slot))
        result.addBoth(self._ended, entry, slot)

    def _ended(self, outcome: object, entry: Entry, slot: int) -> None:
        error = outcome.value if isinstance(outcome, Failure) else None
        entry.end(slot, self._clock.seconds(), error)
        if self.running:
            self._alarms[entry].set()
        self._fire_stops()

    def _fire_stops(self) -> None:
        running = {entry for entry in self._alarms if entry.running}
        # Handlers that stop the service can't wait for themselves or each other.
        only_stoppers = running <= set(self._stops.values())
        ready = [
            stopped
            for stopped, caller in self._stops.items()
            if not running or (only_stoppers and caller in running)
        ]
        for stopped in ready:
            del self._stops[stopped]
        for stopped in ready:
            stopped.callback(None)


def _or_reactor(clock: AnyClock | None) -> IReactorTime:
    if clock is not None:
        return clock
    from twisted.internet import reactor  # Importing it installs it.

    return cast(IReactorTime, reactor)


class _Alarm:
    """Rings once, when the clock has reached the cursor's slot."""

    def __init__(
        self, cursor: Cursor, clock: IReactorTime, ring: Callable[[], None]
    ) -> None:
        self._cursor = cursor
        self._clock = clock
        self._ring = ring
        self._timer: IDelayedCall | None = None

    def set(self) -> None:
        nap = self._cursor.nap(self._clock.seconds())
        self._timer = self._clock.callLater(nap, self._wake)

    def cancel(self) -> None:
        if self._timer is not None and self._timer.active():
            self._timer.cancel()

    def _wake(self) -> None:
        if self._clock.seconds() >= self._cursor.due:
            self._ring()
        else:
            self.set()
