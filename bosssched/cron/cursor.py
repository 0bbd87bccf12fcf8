"""Follow a schedule by a wall clock that may jump in either direction."""

import math
import time
from collections.abc import Callable
from typing import Protocol

# Timers stand still while the machine sleeps, so look at the clock this often.
LONGEST_NAP = 5.0
# A clock that goes back further was wrong, and must not silence the schedule.
LONGEST_STEP_BACK = 3 * 3600


class Slots(Protocol):
    def next(self, instant: int, /) -> int: ...
    def previous(self, instant: int, /) -> int: ...
    def count(self, start: int, end: int, /) -> int: ...


class Cursor:
    """Keeps the slot that is `due`: the first after `now` that is not spent."""

    def __init__(self, slots: Slots, now: float, spent: int | None = None) -> None:
        self._slots = slots
        self._spent = spent
        self.rejoin(now)

    def rejoin(self, now: float) -> None:
        """Forget the slots that have come, and aim at the first after `now`."""
        after = math.floor(now)
        if self._spent is not None and 0 < self._spent - after <= LONGEST_STEP_BACK:
            after = self._spent
        self.due = self._slots.next(after + 1)

    def nap(self, now: float) -> float:
        """How long to wait before asking again; 0 once the slot has come."""
        if now >= self.due:
            return 0
        self.rejoin(now)  # The clock may have gone back.
        return min(self.due - now, LONGEST_NAP)

    def block(self, sleep: Callable[[float], bool]) -> bool:
        """Wait for the slot to come, unless `sleep` returns true to give up."""
        while nap := self.nap(time.time()):
            if sleep(nap):
                return False
        return True

    def spend(self, now: float) -> tuple[int, int]:
        """Pass the due slot and all up to `now`; give the latest, and their number."""
        latest = self._spent = self._slots.previous(max(math.floor(now), self.due))
        passed = self._slots.count(self.due, latest + 1)
        self.due = self._slots.next(latest + 1)
        return latest, passed
