"""Run handlers on schedules inside a Twisted program."""

from collections.abc import Callable
from contextvars import ContextVar, copy_context
from datetime import tzinfo
from typing import cast

from twisted.application.service import Service
from twisted.internet.defer import Deferred, gatherResults, maybeDeferred, succeed
from twisted.internet.interfaces import IDelayedCall, IReactorTime
from twisted.python.failure import Failure

from .cursor import Cursor
from .entries import Entry, EntrySpec, parse_entries
from .schedule import Schedule

__all__ = ["CrontabService", "next_slot"]

_calling_loop: ContextVar["_Loop | None"] = ContextVar("calling_loop", default=None)


def next_slot(schedule: Schedule, clock: IReactorTime | None = None) -> Deferred[int]:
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
        clock: IReactorTime | None = None,
    ) -> None:
        clock = _or_reactor(clock)
        self._loops = [
            _Loop(entry, clock) for entry in parse_entries(entries, tz, clock.seconds())
        ]

    def startService(self) -> None:
        super().startService()  # type: ignore[no-untyped-call]
        for loop in self._loops:
            loop.start()

    def stopService(self) -> Deferred[None]:
        """Start no more handlers, and fire once the running ones have ended."""
        super().stopService()  # type: ignore[no-untyped-call]
        ended = gatherResults([loop.stop() for loop in self._loops])
        return ended.addCallback(lambda _: None)


def _or_reactor(clock: IReactorTime | None) -> IReactorTime:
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


class _Loop:
    """Takes one entry from waiting to running and back."""

    def __init__(self, entry: Entry, clock: IReactorTime) -> None:
        self._entry = entry
        self._clock = clock
        self._alarm = _Alarm(entry.cursor, clock, lambda: copy_context().run(self._run))
        self._started = False
        self._busy = False
        self._stoppers: list[Deferred[None]] = []

    def start(self) -> None:
        if not (self._started or self._busy):
            self._entry.cursor.rejoin(self._clock.seconds())
            self._alarm.set()
        self._started = True

    def stop(self) -> Deferred[None]:
        self._started = False
        self._alarm.cancel()
        # A handler that stops its own service can't wait for itself.
        if not self._busy or _calling_loop.get() is self:
            return succeed(None)
        self._stoppers.append(Deferred())
        return self._stoppers[-1]

    def _run(self) -> None:
        _calling_loop.set(self)
        self._busy = True
        slot = self._entry.begin(self._clock.seconds())
        maybeDeferred(self._entry.handler, slot).addBoth(self._ended, slot)

    def _ended(self, outcome: object, slot: int) -> None:
        self._busy = False
        error = outcome.value if isinstance(outcome, Failure) else None
        self._entry.end(slot, self._clock.seconds(), error)
        if self._started:
            self._alarm.set()
        stoppers, self._stoppers = self._stoppers, []
        for stopper in stoppers:
            stopper.callback(None)
