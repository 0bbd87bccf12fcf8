"""A sleep is the wall clock gaining on the time awake.

Nothing tells the daemon that the machine has slept or that the clock was set, so
both are worked out from the two clocks.
"""

from bosssched.model.instant import SECOND, Instant
from bosssched.scheduler.interfaces import IClock

# A smaller gain may be a clock's correction, which is no reason to hold jobs back.
_SLEEP_SECONDS = 60
_JUMP_SECONDS = 5
_STEADY_SECONDS = 600


class Timekeeper:
    """Compares the wall clock with the time awake, from one reading to the next.

    *wall* and *awake* are the last reading. *steps_back*, *jumps* (either way) and
    *wakes* count what has been seen. *settled* is the time awake less the waits
    after wakes, so a Mac's maintenance wakes add nothing to it.
    """

    def __init__(self, clock: IClock) -> None:
        self._clock = clock
        self.wall, self.awake = clock.wall(), clock.seconds()
        self.steps_back = self.jumps = self.wakes = 0
        self.settled = self.settled_at_wake = 0.0
        self._woke_at: Instant | None = None
        self._settles_at = self._stepped_at = self.awake

    def read(self) -> Instant:
        wall, awake = self._clock.wall(), self._clock.seconds()
        gained = round((wall - self.wall) / SECOND - (awake - self.awake), 2)
        stepped_back, was_unsettled = wall < self.wall, self.unsettled_seconds > 0
        self.settled += max(0, awake - max(self.awake, self._settles_at))
        self.wall, self.awake = wall, awake
        self.jumps += abs(gained) >= _JUMP_SECONDS
        # A Mac may sleep for only seconds between two maintenance wakes.
        if gained >= (_JUMP_SECONDS if was_unsettled else _SLEEP_SECONDS):
            self.note_wake()
        elif stepped_back:
            self.steps_back += 1
            self._stepped_at = awake
            if not self.unsettled_seconds:
                self._woke_at = None
        return wall

    def note_wake(self) -> None:
        """The machine has just woken or booted, and the network may not be up."""
        self.wakes += 1
        self._woke_at, self.settled_at_wake = self.wall, self.settled
        self._settles_at = self.awake + self._clock.settle_seconds

    @property
    def unsettled_seconds(self) -> float:
        return max(0, self._settles_at - self.awake)

    @property
    def is_steady(self) -> bool:
        """Whether a clock that was wrong would have been put right by now."""
        return self.awake - self._stepped_at >= _STEADY_SECONDS

    def is_held_by_wake(self, slot: Instant) -> bool:
        return bool(self.unsettled_seconds) and slot <= (self._woke_at or 0)

    def lateness_once_settled(self, slot: Instant, at: Instant) -> int:
        """In whole seconds. Our own wait after a wake does not count."""
        waited = 0
        if self._woke_at is not None and slot <= self._woke_at:
            waited = self._clock.settle_seconds
        return max(0, (at - slot) // SECOND - waited)
