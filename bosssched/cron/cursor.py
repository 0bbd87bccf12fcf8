"""Follow a schedule by a wall clock that may jump in either direction."""

import math
import time
from collections.abc import Callable

from .timeline import Timeline

# Timers stand still while the machine sleeps, so look at the clock this often.
LONGEST_NAP = 5.0
# A clock that goes back further was wrong, and must not silence the schedule.
LONGEST_STEP_BACK = 3 * 3600


class Cursor:
    """The slot that is `due`: the first after `now` that was not yet spent."""

    def __init__(
        self, timeline: Timeline, now: float, spent: int | None = None
    ) -> None:
        self._timeline = timeline
        self._spent = spent
        self.due = self._first_after(now)

    def nap(self, now: float) -> float:
        """How long to wait before asking again; 0 once the slot has come."""
        if now >= self.due:
            return 0
        self.due = self._first_after(now)
        return min(self.due - now, LONGEST_NAP)

    def block(self, interrupted: Callable[[float], bool]) -> bool:
        """Nap in `interrupted` until the slot comes (true) or it says so (false)."""
        while nap := self.nap(time.time()):
            if interrupted(nap):
                return False
        return True

    def spend(self, now: float) -> tuple[int, int]:
        """Pass all slots that have come; give the latest, and their number."""
        latest = self._spent = self._timeline.previous(max(math.floor(now), self.due))
        passed = self._timeline.count(self.due, latest + 1)
        self.due = self._timeline.next(latest + 1)
        return latest, passed

    def _first_after(self, now: float) -> int:
        after = math.floor(now)
        if self._spent is not None and 0 < self._spent - after <= LONGEST_STEP_BACK:
            after = self._spent
        return self._timeline.next(after + 1)
