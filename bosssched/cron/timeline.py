"""Place clock readings on real time: the daylight-saving rules.

A reading fires at the first instant when the clock shows it or anything later.
That one rule moves the readings in a gap to its end, and puts those in a fold
in its first pass. A timeline that `repeats` adds the second pass.
"""

from .changes import Changes
from .readings import DAY_SECONDS, Readings


class Timeline:
    """The slots of a schedule in Unix seconds, without end in either direction."""

    __slots__ = ("changes", "readings", "repeats")

    def __init__(self, readings: Readings, changes: Changes, repeats: bool) -> None:
        self.readings = readings
        self.changes = changes
        self.repeats = repeats

    def next(self, instant: int) -> int:
        at, before, after = self.changes.near(instant)
        if abs(instant - at) > 2 * DAY_SECONDS:
            # The usual case, made quick: the offset holds for a day at least.
            offset = before if instant < at else after
            reading = self.readings.next(instant + offset)
            if reading - offset < instant + DAY_SECONDS:
                return reading - offset
            return self._first_pass(reading)
        slot = self._first_pass(self.readings.next(self._highest(instant - 1) + 1))
        if self.repeats and after < before and at <= slot:
            again = self.readings.next(max(instant, at) + after)
            if again < at + before:
                return again - after
        return slot

    def previous(self, instant: int) -> int:
        slot = self._first_pass(self.readings.previous(self._highest(instant)))
        if self.repeats:
            at, before, after = self.changes.near(slot)
            if after < before and slot < at <= instant:
                again = self.readings.previous(min(instant + after, at + before - 1))
                if again >= at + after:
                    return again - after
        return slot

    def count(self, start: int, end: int) -> int:
        if end <= start:
            return 0
        count = self.readings.count
        total = count(self._highest(start - 1) + 1, self._highest(end - 1) + 1)
        for at, before, after in self.changes.around(start, end):
            if before < after and start <= at:
                # A gap's readings, and the one at its end, are a single slot.
                total -= max(count(at + before, at + after + 1) - 1, 0)
            elif after < before and self.repeats:
                total += count(max(start, at) + after, min(end + after, at + before))
        return total

    def _highest(self, instant: int) -> int:
        """The highest reading that the clock has shown by `instant`."""
        at, before, after = self.changes.near(instant)
        if instant < at:
            return instant + before
        return max(instant + after, at - 1 + before)

    def _first_pass(self, reading: int) -> int:
        """The first instant when the clock shows `reading` or anything later."""
        at, before, after = self.changes.near(reading)
        if reading < at + before:
            return reading - before
        return max(reading - after, at)
