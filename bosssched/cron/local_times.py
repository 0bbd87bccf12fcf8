"""Which dates and times of day an expression selects, whatever the zone.

A day is numbered from 1970-01-01. A local time is the seconds from that day's
midnight to what a wall clock shows, as if every day had 86,400 of them.
"""

from array import array
from bisect import bisect_left, bisect_right
from datetime import date
from functools import lru_cache
from itertools import pairwise

from .syntax import LAST, Expression, Field

DAY_SECONDS = 86400
MONTH_LENGTHS = {
    366: (31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31),
    365: (31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31),
}
_SUNDAY, _THURSDAY, _SATURDAY = 0, 4, 6

# The calendar repeats every 400 years, and has only 14 kinds of year: two
# lengths, starting on each weekday. A kind is 7 * length + weekday.
_YEAR_STARTS = [(date(1970 + n, 1, 1) - date(1970, 1, 1)).days for n in range(401)]
_CYCLE = _YEAR_STARTS[-1]
_YEAR_KINDS = [7 * (b - a) + (a + _THURSDAY) % 7 for a, b in pairwise(_YEAR_STARTS)]


class LocalTimes:
    """The local times of an expression, without end in either direction."""

    __slots__ = ("_expression", "_hours", "_past_the_hour", "dates")

    def __init__(self, expression: Expression) -> None:
        second, minute, hour, day, month, weekday = expression
        self.dates = _shared_dates(day, month, weekday, expression.either_day)
        self._expression = expression
        self._hours = hour.values
        self._past_the_hour = _seconds_past_the_hour(minute.values, second.values)

    def next(self, local: int) -> int:
        """The first at or after `local`."""
        hours, past = self._hours, self._past_the_hour
        day, time = local // DAY_SECONDS, local % DAY_SECONDS
        hour = time // 3600
        if hour in hours and time % 3600 <= past[-1]:
            time = hour * 3600 + past[bisect_left(past, time % 3600)]
        elif hour < hours[-1]:
            time = hours[bisect_right(hours, hour)] * 3600 + past[0]
        else:
            day, time = day + 1, hours[0] * 3600 + past[0]
        if not self.dates.all and (found := self.dates.next(day)) != day:
            day, time = found, hours[0] * 3600 + past[0]
        return day * DAY_SECONDS + time

    def previous(self, local: int) -> int:
        """The last at or before `local`."""
        day, time = divmod(local, DAY_SECONDS)
        so_far = self._times_before(time + 1)
        found = self.dates.previous(day if so_far else day - 1)
        # On an earlier day, the index is -1: its last time.
        index = so_far - 1 if found == day else -1
        hour, past = divmod(index, len(self._past_the_hour))
        time = self._hours[hour] * 3600 + self._past_the_hour[past]
        return found * DAY_SECONDS + time

    def count(self, start: int, end: int) -> int:
        """How many there are from `start` up to but not at `end`."""
        if end <= start:
            return 0
        first, last = start // DAY_SECONDS, end // DAY_SECONDS
        flags = self.dates.flags(first, last + 1)
        total = flags.count("1", 0, -1) * len(self._hours) * len(self._past_the_hour)
        if flags[0] == "1":
            total -= self._times_before(start % DAY_SECONDS)
        if flags[-1] == "1":
            total += self._times_before(end % DAY_SECONDS)
        return total

    def time_bits(self) -> int:
        """The times of day, as an integer with a bit for each second."""
        one_minute = sum(1 << each for each in self._expression.second.values)
        one_hour = sum(
            one_minute << 60 * each for each in self._expression.minute.values
        )
        return sum(one_hour << 3600 * hour for hour in self._hours)

    def _times_before(self, time: int) -> int:
        """How many of a day's times are before `time`."""
        hour, past = divmod(time, 3600)
        total = bisect_left(self._hours, hour) * len(self._past_the_hour)
        if hour in self._hours:
            total += bisect_left(self._past_the_hour, past)
        return total


@lru_cache(maxsize=512)
def _seconds_past_the_hour(minutes: bytes, seconds: bytes) -> "array[int]":
    return array("H", [60 * each + second for each in minutes for second in seconds])


class Dates:
    """The days that the day, month and weekday fields select.

    Each kind of year is worked out when first needed, as a string with a "1"
    or a "0" for each of its days.
    """

    __slots__ = ("_day", "_either", "_months", "_weekday", "_years", "all")

    def __init__(self, day: Field, month: Field, weekday: Field, either: bool) -> None:
        self._day = day
        self._months = month.values
        self._weekday = weekday
        self._either = either
        self._years: dict[int, str] = {}
        whole = (len(day.values) == 31, len(weekday.values) == 7)
        self.all = len(month.values) == 12 and (any(whole) if either else all(whole))

    def exist(self) -> bool:
        """Whether any date is selected."""
        # Every date falls on every weekday sooner or later.
        dates, longest = self._day.values, MONTH_LENGTHS[366][self._months[0] - 1]
        return bool(dates and self._weekday.values and dates[0] <= longest) or any(
            self._days_of_month(lengths[month - 1], first_weekday)
            for month in self._months
            for lengths in MONTH_LENGTHS.values()
            for first_weekday in range(7)
        )

    def next(self, day: int) -> int:
        """The first at or after `day`."""
        year = bisect_right(_YEAR_STARTS, day % _CYCLE) - 1
        position = day % _CYCLE - _YEAR_STARTS[year]
        while True:
            kind = _YEAR_KINDS[year % 400]
            flags = self._years.get(kind) or self._work_out(kind)
            if (found := flags.find("1", position)) >= 0:
                return day - position + found
            day, position, year = day - position + len(flags), 0, year + 1

    def previous(self, day: int) -> int:
        """The last at or before `day`."""
        while True:
            flags, position = self._year_of(day)
            if (found := flags.rfind("1", 0, position + 1)) >= 0:
                return day - position + found
            day -= position + 1

    def flags(self, start: int, end: int) -> str:
        """A "1" or a "0" for each day from `start` up to but not at `end`."""
        parts = []
        while start < end:
            flags, position = self._year_of(start)
            parts.append(flags[position : position + end - start])
            start += len(parts[-1])
        return "".join(parts)

    def _year_of(self, day: int) -> tuple[str, int]:
        """The flags of the year that `day` is in, and its position in them."""
        year = bisect_right(_YEAR_STARTS, day % _CYCLE) - 1
        kind = _YEAR_KINDS[year]
        flags = self._years.get(kind) or self._work_out(kind)
        return flags, day % _CYCLE - _YEAR_STARTS[year]

    def _work_out(self, kind: int) -> str:
        year_length, first_weekday = divmod(kind, 7)
        flags, start = ["0"] * year_length, 0
        for month, length in enumerate(MONTH_LENGTHS[year_length], 1):
            if month in self._months:
                for day in self._days_of_month(length, (first_weekday + start) % 7):
                    flags[start + day - 1] = "1"
            start += length
        return self._years.setdefault(kind, "".join(flags))

    def _days_of_month(self, length: int, first_weekday: int) -> set[int]:
        by_date = _by_date(self._day, length, first_weekday)
        by_weekday = _by_weekday(self._weekday, length, first_weekday)
        return by_date | by_weekday if self._either else by_date & by_weekday


# Schedules that differ only in their time of day share the work.
_shared_dates = lru_cache(maxsize=512)(Dates)


def _by_date(field: Field, length: int, first_weekday: int) -> set[int]:
    days = set(field.values[: bisect_right(field.values, length)])
    if field.last_day:
        days.add(length)
    for target in field.nearest_weekdays:
        day = length if target == LAST else target
        if day <= length:
            days.add(_nearest_weekday(day, length, first_weekday))
    return days


def _nearest_weekday(day: int, length: int, first_weekday: int) -> int:
    weekday = (first_weekday + day - 1) % 7
    if weekday == _SATURDAY:
        return day - 1 if day > 1 else day + 2
    if weekday == _SUNDAY:
        return day + 1 if day < length else day - 2
    return day


def _by_weekday(field: Field, length: int, first_weekday: int) -> set[int]:
    def every(weekday: int) -> range:
        return range(1 + (weekday - first_weekday) % 7, length + 1, 7)

    days = set[int]().union(*map(every, field.values))
    for weekday, nth in field.nth_weekdays:
        days.update(
            every(weekday)[-1:] if nth == LAST else every(weekday)[nth - 1 : nth]
        )
    return days
