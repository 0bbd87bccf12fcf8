"""Waits for a slot by a wall clock that may jump in either direction.

A timer does not notice such jumps, so a wait is a series of short sleeps, with a look
at the clock after each.
"""

import math
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Protocol
from weakref import WeakKeyDictionary

# Timers stand still while the machine is suspended, so read the clock this often.
MAX_SLEEP_SECONDS = 5.0
# After a step back of up to this much, slots that have run are not run again. A larger
# step means that the clock was wrong, and must not stop the schedule for that long.
MAX_STEP_BACK_SECONDS = 3 * 3600


class SlotSource(Protocol):
    """The methods of `Schedule` that a cursor uses, in Unix seconds."""

    def after(self, instant: float, /) -> int: ...
    def previous(self, instant: float, /) -> int: ...
    def count(self, start: int, end: int, /) -> int: ...


class Cursor:
    """Tracks which slot of a schedule to wait for next.

    It also remembers the last slot that was consumed (run or skipped), so that no slot
    is due a second time if the clock steps back by up to `MAX_STEP_BACK_SECONDS`. Times
    are Unix seconds.
    """

    def __init__(
        self, schedule: SlotSource, now: float, last_slot: int | None = None
    ) -> None:
        self._schedule = schedule
        self._last_slot = -math.inf if last_slot is None else last_slot
        self.restart(now)

    def restart(self, now: float) -> None:
        """Set `next_slot` to the first slot after `now` that has not been consumed."""
        stepped_back = 0 < self._last_slot - now <= MAX_STEP_BACK_SECONDS
        self.next_slot = self._schedule.after(self._last_slot if stepped_back else now)

    def compute_sleep_seconds(self, now: float) -> float:
        """Return how long to sleep before calling this again, or 0 if a slot is due."""
        if now >= self.next_slot:
            return 0
        # An earlier slot may be next, if the clock has gone back.
        self.restart(now)
        return min(self.next_slot - now, MAX_SLEEP_SECONDS)

    def consume_due_slots(self, now: float) -> tuple[int, int]:
        """Move past `next_slot` and every other slot up to `now`.

        Return the latest of those slots, and how many there were.
        """
        latest = self._last_slot = self._schedule.previous(max(now, self.next_slot))
        count = self._schedule.count(self.next_slot, latest + 1)
        self.next_slot = self._schedule.after(latest)
        return latest, count


# For each schedule that still exists, the slot that this thread or task last waited
# for.
_last_slots: ContextVar[Mapping[SlotSource, int]] = ContextVar("last_slots")


@contextmanager
def open_wait_cursor(schedule: SlotSource) -> Iterator[Cursor]:
    """Yield a cursor for one wait, and remember its slot when the wait ends.

    A thread or task that waits in a loop therefore does not get the same slot twice,
    even if the clock steps back by up to `MAX_STEP_BACK_SECONDS`.
    """
    last_slots = _last_slots.get({})
    cursor = Cursor(schedule, time.time(), last_slots.get(schedule))
    yield cursor
    # Copy the mapping, because an asyncio task shares it with the task that created it.
    _last_slots.set(WeakKeyDictionary({**last_slots, schedule: cursor.next_slot}))
