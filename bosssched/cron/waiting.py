"""Wait for a slot by a wall clock that may jump in either direction.

A wait is made of short naps, since a timer knows nothing of such jumps.
"""

import math
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Protocol
from weakref import WeakKeyDictionary

# Timers stand still while the machine sleeps, so look at the clock this often.
LONGEST_NAP = 5.0
# A clock that goes back further was wrong, and must not silence the schedule.
LONGEST_STEP_BACK = 3 * 3600


class Slots(Protocol):
    def after(self, instant: float, /) -> int: ...
    def previous(self, instant: float, /) -> int: ...
    def count(self, start: int, end: int, /) -> int: ...


class Cursor:
    """A place in a schedule.

    `due` is the slot to wait for. A slot is spent once it has been run or
    skipped, and is not due again if the clock steps back over it.
    """

    def __init__(self, slots: Slots, now: float, spent: int | None = None) -> None:
        self._slots = slots
        self._spent = -math.inf if spent is None else spent
        self.restart(now)

    def restart(self, now: float) -> None:
        """Wait for the first slot after `now` that is not spent."""
        stepped_back = 0 < self._spent - now <= LONGEST_STEP_BACK
        self.due = self._slots.after(self._spent if stepped_back else now)

    def nap(self, now: float) -> float:
        """How long to wait before asking again; 0 once the slot has come."""
        if now >= self.due:
            return 0
        self.restart(now)  # The clock may have gone back.
        return min(self.due - now, LONGEST_NAP)

    def spend(self, now: float) -> tuple[int, int]:
        """Spend the due slot and all up to `now`; give the latest, and their number."""
        latest = self._spent = self._slots.previous(max(now, self.due))
        passed = self._slots.count(self.due, latest + 1)
        self.due = self._slots.after(latest)
        return latest, passed


# The slot that this thread or task last waited for, in each live schedule.
_spent: ContextVar[Mapping[Slots, int]] = ContextVar("spent")


@contextmanager
def next_unspent(slots: Slots) -> Iterator[Cursor]:
    """A cursor for one wait, such that a loop of waits never gets a slot twice."""
    spent = _spent.get({})
    cursor = Cursor(slots, time.time(), spent.get(slots))
    yield cursor
    # The mapping is copied, since a task shares it with the task that made it.
    _spent.set(WeakKeyDictionary({**spent, slots: cursor.due}))
