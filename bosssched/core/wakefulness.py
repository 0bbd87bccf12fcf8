"""Tells sleep and steps of the clock from the ordinary passing of time."""

from attrs import frozen

from bosssched.core.instant import SECOND, Instant
from bosssched.core.interfaces import IClock

_SLEEP_SECONDS = 60
# Long enough for the network to return, and to outlast a maintenance wake.
SETTLE_SECONDS = 30


@frozen
class Wake:
    """A sleep whose overdue jobs have not been decided yet."""

    noticed_at: Instant
    settles_at: float  # On the monotonic clock.


class Wakefulness:
    def __init__(self, clock: IClock) -> None:
        self._clock = clock
        self._wall, self._awake = clock.wall(), clock.seconds()
        self.wake: Wake | None = None
        self.steps_back = 0

    def now(self) -> Instant:
        """Read the wall clock, and note what it has done since the last reading."""
        wall, awake = self._clock.wall(), self._clock.seconds()
        gained = (wall - self._wall) / SECOND - (awake - self._awake)
        if round(gained, 2) >= _SLEEP_SECONDS:
            self.wake = Wake(wall, awake + SETTLE_SECONDS)
        elif wall < self._wall:
            self.steps_back += 1
        self._wall, self._awake = wall, awake
        return wall

    def wait_for(self, due_at: Instant) -> float:
        """The seconds from the last reading until a slot may be decided."""
        wait = (due_at - self._wall) / SECOND
        if self.wake and due_at <= self.wake.noticed_at:
            return max(wait, self.wake.settles_at - self._awake)
        return wait

    def judged_at(self, due_at: Instant) -> Instant:
        """The time to measure a slot's lateness by: our own wait does not count."""
        if self.wake and due_at <= self.wake.noticed_at:
            return self._wall - SETTLE_SECONDS * SECOND
        return self._wall

    @property
    def settled_wake(self) -> Wake | None:
        """The wake, if its wait was over at the last reading."""
        return self.wake if self.wake and self.wake.settles_at <= self._awake else None
