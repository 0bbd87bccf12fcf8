"""Which dates the day, month and weekday fields select.

Days are numbered from 1970-01-01. There are only 14 kinds of year (leap or
not, starting on each weekday), so a year's dates are one integer with a bit
for each day, worked out once for each kind.
"""

from bisect import bisect_right
from datetime import date
from functools import lru_cache
from itertools import pairwise

from .syntax import LAST, Field

_SUNDAY, _SATURDAY = 0, 6
_EPOCH_WEEKDAY = 4
_MONTH_LENGTHS = {
    365: (31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31),
    366: (31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31),
}
_SIX_WEEKS = sum(1 << 7 * week for week in range(6))

# The calendar, weekdays included, repeats every 400 years.
_YEAR_STARTS = [
    (date(year, 1, 1) - date(1970, 1, 1)).days for year in range(1970, 2371)
]
_CYCLE = _YEAR_STARTS[-1]
_YEAR_KINDS = [
    (end - start, (start + _EPOCH_WEEKDAY) % 7) for start, end in pairwise(_YEAR_STARTS)
]


class Days:
    """A set of days without end in either direction."""

    __slots__ = ("_day", "_either", "_months", "_weekday", "_years", "all")

    def __init__(self, day: Field, month: Field, weekday: Field, either: bool) -> None:
        self._day = day
        self._months = month.values
        self._weekday = weekday
        self._either = either
        self._years: dict[tuple[int, int], int] = {}
        whole = (len(day.values) == 31, len(weekday.values) == 7)
        self.all = len(month.values) == 12 and (any(whole) if either else all(whole))

    def __bool__(self) -> bool:
        # Every month starts on every weekday sooner or later.
        return any(
            self._month_bits(lengths[month - 1], first_weekday)
            for month in self._months
            for lengths in _MONTH_LENGTHS.values()
            for first_weekday in range(7)
        )

    def __contains__(self, day: int) -> bool:
        bits, position, _ = self._year_of(day)
        return bool(bits >> position & 1)

    def next(self, day: int) -> int:
        """The first member at or after `day`."""
        while True:
            bits, position, length = self._year_of(day)
            if ahead := bits >> position:
                return day + (ahead & -ahead).bit_length() - 1
            day += length - position

    def previous(self, day: int) -> int:
        """The last member at or before `day`."""
        while True:
            bits, position, _ = self._year_of(day)
            if behind := bits & (2 << position) - 1:
                return day - position + behind.bit_length() - 1
            day -= position + 1

    def count(self, start: int, end: int) -> int:
        """The number of members from `start` up to but not at `end`."""
        total = 0
        while start < end:
            bits, position, length = self._year_of(start)
            taken = min(length - position, end - start)
            total += (bits >> position & (1 << taken) - 1).bit_count()
            start += taken
        return total

    def _year_of(self, day: int) -> tuple[int, int, int]:
        """The bits of the year around `day`, its place in them, and their number."""
        day %= _CYCLE
        year = bisect_right(_YEAR_STARTS, day) - 1
        kind = _YEAR_KINDS[year]
        bits = self._years.get(kind)
        if bits is None:
            bits = self._years[kind] = self._year_bits(*kind)
        return bits, day - _YEAR_STARTS[year], kind[0]

    def _year_bits(self, year_length: int, first_weekday: int) -> int:
        bits = start = 0
        for month, length in enumerate(_MONTH_LENGTHS[year_length], 1):
            if month in self._months:
                bits |= self._month_bits(length, (first_weekday + start) % 7) << start
            start += length
        return bits

    def _month_bits(self, length: int, first_weekday: int) -> int:
        by_date = _date_bits(self._day, length, first_weekday)
        by_weekday = _weekday_bits(self._weekday, length, first_weekday)
        bits = by_date | by_weekday if self._either else by_date & by_weekday
        return bits & (1 << length) - 1


# Schedules that differ only in their time of day share the work.
shared_days = lru_cache(maxsize=512)(Days)


def _date_bits(field: Field, length: int, first_weekday: int) -> int:
    days = {*field.values, length} if field.last_day else {*field.values}
    for target in field.nearest_weekdays:
        day = length if target == LAST else target
        if day <= length:
            days.add(_nearest_weekday(day, length, first_weekday))
    return sum(1 << day - 1 for day in days)


def _nearest_weekday(day: int, length: int, first_weekday: int) -> int:
    weekday = (first_weekday + day - 1) % 7
    if weekday == _SATURDAY:
        return day - 1 if day > 1 else day + 2
    if weekday == _SUNDAY:
        return day + 1 if day < length else day - 2
    return day


def _weekday_bits(field: Field, length: int, first_weekday: int) -> int:
    bits = sum(_SIX_WEEKS << (weekday - first_weekday) % 7 for weekday in field.values)
    for weekday, nth in field.nth_weekdays:
        first = (weekday - first_weekday) % 7
        weeks = (length - 1 - first) // 7 if nth == LAST else nth - 1
        bits |= 1 << first + 7 * weeks
    return bits
