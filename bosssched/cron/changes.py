"""Find the clock changes of any time zone.

A `tzinfo` does not list its changes, so they are found by sampling its offset
and kept. That relies on changes being over three days apart, as they are
throughout the IANA database.
"""

from bisect import bisect_right
from collections.abc import Iterator
from datetime import UTC, tzinfo
from functools import cache, lru_cache
from itertools import pairwise
from typing import NamedTuple
from zoneinfo import ZoneInfo

from .moments import EARLIEST, EPOCH, LATEST, ONE_SECOND, to_datetime

_SAMPLE_INTERVAL = 3 * 86400
_PERIOD = 120 * _SAMPLE_INTERVAL

# Any zone's local time is a valid datetime between these.
SAFELY_EARLY = EARLIEST + _SAMPLE_INTERVAL
SAFELY_LATE = LATEST - _SAMPLE_INTERVAL


class Change(NamedTuple):
    """At the instant `at`, the UTC offset goes from `before` to `after`."""

    at: int
    before: int
    after: int


class Changes:
    """The clock changes of one zone."""

    def __init__(self, tz: tzinfo) -> None:
        self.tz = tz
        self._period = cache(self._survey)

    def near(self, instant: int) -> Change:
        """The change that decides the offset within a day of `instant`.

        Where clocks don't change, its two offsets are the same.
        """
        changes, midpoints = self._period(instant // _PERIOD)
        return changes[bisect_right(midpoints, instant)]

    def around(self, start: int, end: int) -> Iterator[Change]:
        """Each change from a few days before `start` up to but not at `end`."""
        start -= _SAMPLE_INTERVAL
        for period in range(start // _PERIOD, end // _PERIOD + 1):
            for change in self._period(period)[0]:
                if start <= change.at < end and change.at // _PERIOD == period:
                    yield change

    def _survey(self, period: int) -> tuple[list[Change], list[int]]:
        """The changes in and beside a period, and the instants halfway between."""
        start = period * _PERIOD
        instants = range(
            start - _SAMPLE_INTERVAL,
            start + _PERIOD + 2 * _SAMPLE_INTERVAL,
            _SAMPLE_INTERVAL,
        )
        offsets = [self._offset(instant) for instant in instants]
        changes = [
            Change(self._first_instant_without(before, instant), before, after)
            for instant, (before, after) in zip(
                instants, pairwise(offsets), strict=False
            )
            if before != after
        ] or [Change(start, offsets[0], offsets[0])]
        return changes, [(a.at + b.at) // 2 for a, b in pairwise(changes)]

    def _first_instant_without(self, offset: int, start: int) -> int:
        return start + bisect_right(
            range(_SAMPLE_INTERVAL),
            False,
            key=lambda elapsed: self._offset(start + elapsed) != offset,
        )

    def _offset(self, instant: int) -> int:
        instant = min(max(instant, SAFELY_EARLY), SAFELY_LATE)
        # The clock's face is right even where utcoffset() ignores `fold`.
        face = to_datetime(instant, self.tz).replace(tzinfo=UTC)
        return (face - EPOCH) // ONE_SECOND - instant


_shared_changes = lru_cache(maxsize=1024)(Changes)


def changes_of(tz: tzinfo) -> Changes:
    # Other kinds of tzinfo may be unhashable, or equal under different names.
    shareable = isinstance(tz, ZoneInfo) or tz is UTC
    return _shared_changes(tz) if shareable else Changes(tz)
