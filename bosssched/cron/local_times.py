"""Finds the dates and times of day that an expression selects, ignoring time zones.

A "day" is a number of days since 1970-01-01. A "local time" is what a wall clock shows,
as seconds since 1970-01-01 00:00 on that clock, counting every day as 86,400 seconds.
`timeline` converts local times to Unix seconds.
"""

from array import array
from bisect import bisect_left, bisect_right
from datetime import date
from functools import lru_cache
from itertools import pairwise

from .syntax import LAST, Expression, Field

DAY_SECONDS = 86400
# The days in each month, by the number of days in the year.
MONTH_LENGTHS = {
    366: (31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31),
    365: (31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31),
}
_SUNDAY, _THURSDAY, _SATURDAY = 0, 4, 6

# The calendar repeats every 400 years, and has only 14 kinds of year: a year has one of
# two lengths, and starts on one of seven weekdays. A kind is encoded as 7 * length +
# weekday. Both lists are indexed by years since 1970, and _YEAR_STARTS holds the day of
# each January 1st.
_YEAR_STARTS = [(date(1970 + n, 1, 1) - date(1970, 1, 1)).days for n in range(401)]
_CYCLE_DAYS = _YEAR_STARTS[-1]
_YEAR_KINDS = [7 * (b - a) + (a + _THURSDAY) % 7 for a, b in pairwise(_YEAR_STARTS)]


class LocalTimes:
    """The local times that an expression selects, unbounded in both directions."""

    __slots__ = ("_expression", "_hour_offsets", "_hours", "dates")

    def __init__(self, expression: Expression) -> None:
        second, minute, hour, day, month, weekday = expression
        self.dates = _get_shared_dates(
            day, month, weekday, expression.matches_either_day
        )
        self._expression = expression
        self._hours = hour.values
        # The selected times within any selected hour, in seconds past the hour.
        self._hour_offsets = _list_hour_offsets(minute.values, second.values)

    def next(self, local: int) -> int:
        """Return the first selected local time at or after `local`."""
        hours, offsets = self._hours, self._hour_offsets
        day, time = local // DAY_SECONDS, local % DAY_SECONDS
        hour = time // 3600
        # Try later in this hour, then a later hour of this day, then the next day.
        if hour in hours and time % 3600 <= offsets[-1]:
            time = hour * 3600 + offsets[bisect_left(offsets, time % 3600)]
        elif hour < hours[-1]:
            time = hours[bisect_right(hours, hour)] * 3600 + offsets[0]
        else:
            day, time = day + 1, hours[0] * 3600 + offsets[0]
        # If that day is not selected, take the first time of the next day that is.
        if not self.dates.is_every_day and (found := self.dates.next(day)) != day:
            day, time = found, hours[0] * 3600 + offsets[0]
        return day * DAY_SECONDS + time

    def previous(self, local: int) -> int:
        """Return the last selected local time at or before `local`."""
        day, time = divmod(local, DAY_SECONDS)
        times_so_far = self._count_times_before(time + 1)
        found = self.dates.previous(day if times_so_far else day - 1)
        # The index is among the day's times. For an earlier day it is -1, the last.
        index = times_so_far - 1 if found == day else -1
        hour, offset_index = divmod(index, len(self._hour_offsets))
        time = self._hours[hour] * 3600 + self._hour_offsets[offset_index]
        return found * DAY_SECONDS + time

    def count(self, start: int, end: int) -> int:
        """Count the selected local times from `start` up to but not including `end`."""
        if end <= start:
            return 0
        first_day, last_day = start // DAY_SECONDS, end // DAY_SECONDS
        flags = self.dates.get_flags(first_day, last_day + 1)
        # Count every day but the last in full, then correct for the two partial days.
        total = flags.count("1", 0, -1) * len(self._hours) * len(self._hour_offsets)
        if flags[0] == "1":
            total -= self._count_times_before(start % DAY_SECONDS)
        if flags[-1] == "1":
            total += self._count_times_before(end % DAY_SECONDS)
        return total

    def build_time_bitmap(self) -> int:
        """Return an integer whose bit N is set if second N of the day is selected."""
        one_minute = sum(1 << second for second in self._expression.second.values)
        one_hour = sum(
            one_minute << 60 * minute for minute in self._expression.minute.values
        )
        return sum(one_hour << 3600 * hour for hour in self._hours)

    def _count_times_before(self, time: int) -> int:
        """Count a day's selected times before `time`, in seconds since midnight."""
        hour, offset = divmod(time, 3600)
        total = bisect_left(self._hours, hour) * len(self._hour_offsets)
        if hour in self._hours:
            total += bisect_left(self._hour_offsets, offset)
        return total


@lru_cache(maxsize=512)
def _list_hour_offsets(minutes: bytes, seconds: bytes) -> "array[int]":
    """Return every pair of a minute and a second, as sorted seconds past the hour."""
    return array(
        "H", [60 * minute + second for minute in minutes for second in seconds]
    )


class Dates:
    """The days that the day, month and weekday fields select.

    Each of the 14 kinds of year is computed when first needed, and cached as "flags": a
    string with one character per day, "1" if the day is selected and "0" if not.
    """

    __slots__ = (
        "_day",
        "_flags_by_year_kind",
        "_matches_either_day",
        "_months",
        "_weekday",
        "is_every_day",
    )

    def __init__(
        self, day: Field, month: Field, weekday: Field, matches_either_day: bool
    ) -> None:
        self._day = day
        self._months = month.values
        self._weekday = weekday
        self._matches_either_day = matches_either_day
        self._flags_by_year_kind: dict[int, str] = {}
        unrestricted = (len(day.values) == 31, len(weekday.values) == 7)
        self.is_every_day = len(month.values) == 12 and (
            any(unrestricted) if matches_either_day else all(unrestricted)
        )

    def has_any_date(self) -> bool:
        """Return whether any date is selected. For February 30th, none is."""
        # Quick check: the lowest selected day exists in the first selected month. That
        # is enough, since a date falls on every weekday sooner or later. Otherwise try
        # every length and first weekday of each month.
        dates, longest = self._day.values, MONTH_LENGTHS[366][self._months[0] - 1]
        return bool(dates and self._weekday.values and dates[0] <= longest) or any(
            self._select_days_of_month(lengths[month - 1], first_weekday)
            for month in self._months
            for lengths in MONTH_LENGTHS.values()
            for first_weekday in range(7)
        )

    def next(self, day: int) -> int:
        """Return the first selected day at or after `day`. There must be one."""
        year = bisect_right(_YEAR_STARTS, day % _CYCLE_DAYS) - 1
        position = day % _CYCLE_DAYS - _YEAR_STARTS[year]
        while True:
            kind = _YEAR_KINDS[year % 400]
            flags = self._flags_by_year_kind.get(kind) or self._compute_year_flags(kind)
            if (found := flags.find("1", position)) >= 0:
                return day - position + found
            day, position, year = day - position + len(flags), 0, year + 1

    def previous(self, day: int) -> int:
        """Return the last selected day at or before `day`. There must be one."""
        while True:
            flags, position = self._locate_in_year(day)
            if (found := flags.rfind("1", 0, position + 1)) >= 0:
                return day - position + found
            day -= position + 1

    def get_flags(self, start: int, end: int) -> str:
        """Return a "1" or a "0" for each day from `start` to just before `end`."""
        parts = []
        while start < end:
            flags, position = self._locate_in_year(start)
            parts.append(flags[position : position + end - start])
            start += len(parts[-1])
        return "".join(parts)

    def _locate_in_year(self, day: int) -> tuple[str, int]:
        """Return the flags of the year that `day` is in, and its index in them."""
        year = bisect_right(_YEAR_STARTS, day % _CYCLE_DAYS) - 1
        kind = _YEAR_KINDS[year]
        flags = self._flags_by_year_kind.get(kind) or self._compute_year_flags(kind)
        return flags, day % _CYCLE_DAYS - _YEAR_STARTS[year]

    def _compute_year_flags(self, kind: int) -> str:
        """Compute, cache and return the flags for one kind of year."""
        year_length, first_weekday = divmod(kind, 7)
        flags, month_start = ["0"] * year_length, 0
        for month, length in enumerate(MONTH_LENGTHS[year_length], 1):
            if month in self._months:
                for day in self._select_days_of_month(
                    length, (first_weekday + month_start) % 7
                ):
                    flags[month_start + day - 1] = "1"
            month_start += length
        return self._flags_by_year_kind.setdefault(kind, "".join(flags))

    def _select_days_of_month(self, length: int, first_weekday: int) -> set[int]:
        """Return the selected days, from 1, of a month of `length` days.

        `first_weekday` is the weekday of the month's 1st, with Sunday as 0.
        """
        by_date = _select_by_date(self._day, length, first_weekday)
        by_weekday = _select_by_weekday(self._weekday, length, first_weekday)
        return (
            by_date | by_weekday if self._matches_either_day else by_date & by_weekday
        )


# Schedules that differ only in their time of day share one `Dates` and its cache.
_get_shared_dates = lru_cache(maxsize=512)(Dates)


def _select_by_date(field: Field, length: int, first_weekday: int) -> set[int]:
    """Return the days of one month that a day-of-month field selects."""
    days = set(field.values[: bisect_right(field.values, length)])
    if field.last_day:
        days.add(length)
    for target in field.nearest_weekdays:
        day = length if target == LAST else target
        if day <= length:
            days.add(_find_nearest_weekday(day, length, first_weekday))
    return days


def _find_nearest_weekday(day: int, length: int, first_weekday: int) -> int:
    """Return the Monday to Friday that is nearest to `day`, within the same month."""
    weekday = (first_weekday + day - 1) % 7
    if weekday == _SATURDAY:
        return day - 1 if day > 1 else day + 2
    if weekday == _SUNDAY:
        return day + 1 if day < length else day - 2
    return day


def _select_by_weekday(field: Field, length: int, first_weekday: int) -> set[int]:
    """Return the days of one month that a day-of-week field selects."""

    def days_on(weekday: int) -> range:
        return range(1 + (weekday - first_weekday) % 7, length + 1, 7)

    days = set[int]().union(*map(days_on, field.values))
    for weekday, nth in field.nth_weekdays:
        days.update(
            days_on(weekday)[-1:] if nth == LAST else days_on(weekday)[nth - 1 : nth]
        )
    return days
