"""Detects sleeps of the machine and jumps of its clock.

The daemon is not notified of either, so it compares two clocks: the wall clock, and the
"time awake", which stops during sleep and is never set. When the wall clock gains on
the time awake, the machine has slept.
"""

from bosssched.model.instant import SECOND, Instant
from bosssched.scheduler.interfaces import IClock

# The wall clock must gain this much on the time awake to count as a sleep. A smaller
# gain may be a correction of the clock, which is no reason to delay jobs.
_SLEEP_SECONDS = 60
# The wall clock must gain or lose this much to count as a jump.
_JUMP_SECONDS = 5
# A wrong clock is expected to be corrected within this much time awake.
_STEADY_SECONDS = 600


class Timekeeper:
    """Compares the wall clock with the time awake, from one reading to the next.

    For ``clock.settle_seconds`` after a wake or a boot, the machine is "settling": its
    network may not be up yet, so the slots that it missed wait.
    """

    def __init__(self, clock: IClock) -> None:
        self._clock = clock
        self.wall = clock.wall()  # The wall-clock time at the last reading.
        self.awake = clock.seconds()  # The time awake at the last reading, in seconds.
        self.step_back_count = 0  # How often the wall clock has gone backwards.
        self.jump_count = 0  # How often it has jumped either way, sleeps included.
        self.wake_count = 0  # How many wakes and boots have been seen.
        # The seconds spent awake and not settling. A Mac's brief maintenance wakes end
        # while it is still settling, so they add nothing.
        self.settled = 0.0
        self.settled_at_wake = 0.0  # The value of *settled* at the last wake.
        self._woke_at: Instant | None = None  # The wall-clock time of the last wake.
        self._settles_at = self.awake  # The time awake at which settling ends.
        # The time awake of the last step back, or else of the daemon's start.
        self._unsteady_since = self.awake

    def read_clocks(self) -> Instant:
        """Read both clocks, count any sleep or jump, and return the wall time."""
        wall, awake = self._clock.wall(), self._clock.seconds()
        # How much further the wall clock has moved than the time awake has.
        gained_seconds = round((wall - self.wall) / SECOND - (awake - self.awake), 2)
        stepped_back, was_settling = wall < self.wall, self.unsettled_seconds > 0
        self.settled += max(0, awake - max(self.awake, self._settles_at))
        self.wall, self.awake = wall, awake
        if abs(gained_seconds) >= _JUMP_SECONDS:
            self.jump_count += 1
        # While settling, a smaller gain counts as a sleep, because a Mac may sleep for
        # only seconds between two maintenance wakes.
        if gained_seconds >= (_JUMP_SECONDS if was_settling else _SLEEP_SECONDS):
            self.begin_settling()
        elif stepped_back:
            self.step_back_count += 1
            self._unsteady_since = awake
            if not self.unsettled_seconds:
                # Forget the wake. Slots still to come may now be dated before it, and
                # must not be treated as missed during the sleep.
                self._woke_at = None
        return wall

    def begin_settling(self) -> None:
        """Begin the settling period, because the machine has just woken or booted."""
        self.wake_count += 1
        self._woke_at, self.settled_at_wake = self.wall, self.settled
        self._settles_at = self.awake + self._clock.settle_seconds

    @property
    def unsettled_seconds(self) -> float:
        """The seconds of settling that are left, or 0 if there are none."""
        return max(0, self._settles_at - self.awake)

    @property
    def is_steady(self) -> bool:
        """Whether the wall clock has run long enough to be trusted.

        A clock that was wrong at the daemon's start, or after the last step back, would
        have been corrected by now.
        """
        return self.awake - self._unsteady_since >= _STEADY_SECONDS

    def is_delayed_by_wake(self, slot: Instant) -> bool:
        """Return whether the machine is settling, and *slot* came before it woke."""
        return bool(self.unsettled_seconds) and slot <= (self._woke_at or 0)

    def compute_lateness_after_settling(self, slot: Instant, at: Instant) -> int:
        """Return how many whole seconds late a start at *at* is for *slot*.

        For a slot that came before the last wake, the settling period is subtracted.
        That delay is our own choice, so it must not make the slot too late to run.
        """
        settling_seconds = 0
        if self._woke_at is not None and slot <= self._woke_at:
            settling_seconds = self._clock.settle_seconds
        return max(0, (at - slot) // SECOND - settling_seconds)
