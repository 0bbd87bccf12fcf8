"""Which readings of a wall clock an expression selects, whatever the zone.

A reading is the seconds since 1970-01-01 00:00 on the clock's face, where
every day has 86,400 of them.
"""

from bisect import bisect_left

from .days import shared_days
from .syntax import Expression

DAY_SECONDS = 86400


class Readings:
    """A set of readings without end in either direction."""

    __slots__ = ("_days", "_hours", "_minutes", "_per_day", "_per_hour", "_seconds")

    def __init__(self, expression: Expression) -> None:
        second, minute, hour, day, month, weekday = expression
        self._days = shared_days(day, month, weekday, expression.either_day)
        self._hours = hour.values
        self._minutes = minute.values
        self._seconds = second.values
        self._per_hour = len(minute.values) * len(second.values)
        self._per_day = len(hour.values) * self._per_hour

    def __bool__(self) -> bool:
        return self._days.all or bool(self._days)

    def next(self, reading: int) -> int:
        """The first member at or after `reading`."""
        day = reading // DAY_SECONDS
        index = self._times_before(reading % DAY_SECONDS)
        if index == self._per_day:
            day, index = day + 1, 0
        if not self._days.all and (found := self._days.next(day)) != day:
            day, index = found, 0
        return day * DAY_SECONDS + self._time_at(index)

    def previous(self, reading: int) -> int:
        """The last member at or before `reading`."""
        day = reading // DAY_SECONDS
        index = self._times_before(reading % DAY_SECONDS + 1) - 1
        if index < 0:
            day, index = day - 1, self._per_day - 1
        if (found := self._days.previous(day)) != day:
            day, index = found, self._per_day - 1
        return day * DAY_SECONDS + self._time_at(index)

    def count(self, start: int, end: int) -> int:
        """The number of members from `start` up to but not at `end`."""
        if end <= start:
            return 0
        days = self._days.count(start // DAY_SECONDS, end // DAY_SECONDS)
        return (
            days * self._per_day
            - self._earlier_that_day(start)
            + self._earlier_that_day(end)
        )

    def _earlier_that_day(self, reading: int) -> int:
        day, time = divmod(reading, DAY_SECONDS)
        return self._times_before(time) if day in self._days else 0

    def _times_before(self, time: int) -> int:
        """How many of a day's times are before `time`."""
        hour = time // 3600
        total = bisect_left(self._hours, hour) * self._per_hour
        if hour in self._hours:
            minute = time // 60 % 60
            total += bisect_left(self._minutes, minute) * len(self._seconds)
            if minute in self._minutes:
                total += bisect_left(self._seconds, time % 60)
        return total

    def _time_at(self, index: int) -> int:
        """The time of day that has `index` others before it."""
        per_minute = len(self._seconds)
        return (
            self._hours[index // self._per_hour] * 3600
            + self._minutes[index % self._per_hour // per_minute] * 60
            + self._seconds[index % per_minute]
        )
