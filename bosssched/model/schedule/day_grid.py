"""Computes the local times of an "every N days" schedule, for the cron timeline.

The timeline converts them to Unix seconds, so a clock change affects them exactly as it
does a daily cron schedule. ``cron.local_times`` defines "local time".
"""

from bisect import bisect_left
from datetime import date, time
from functools import lru_cache

from attrs import frozen

from bosssched.cron.local_times import DAY_SECONDS
from bosssched.cron.timeline import EPOCH, Timeline, get_shared_zone
from bosssched.cron.zones import load_zone


@frozen
class DayGrid:
    """Given times of day on every Nth day from a first day, as local times.

    It implements ``cron.timeline.Times``. Internally the times are numbered, with 0 for
    the first time on the first day.
    """

    _start: int  # The local time of the midnight that begins the first day.
    _period_seconds: int  # From one selected day to the next.
    _times: list[int]  # The times of day, in seconds since midnight, sorted.

    def next(self, local: int) -> int:
        """Return the first of the grid's times at or after *local*."""
        return self._get_time_by_number(self._count_before(local))

    def previous(self, local: int) -> int:
        """Return the last of the grid's times at or before *local*.

        If there is none, the result is a time before the first day.
        """
        return self._get_time_by_number(self._count_before(local + 1) - 1)

    def count(self, start: int, end: int) -> int:
        """Count the grid's times from *start* up to but not including *end*."""
        return max(0, self._count_before(end) - self._count_before(start))

    def _count_before(self, local: int) -> int:
        """Count the grid's times before *local*. That is the next time's number."""
        periods, rest = divmod(max(0, local - self._start), self._period_seconds)
        return periods * len(self._times) + bisect_left(self._times, rest)

    def _get_time_by_number(self, number: int) -> int:
        periods, index = divmod(number, len(self._times))
        return self._start + periods * self._period_seconds + self._times[index]


@lru_cache(maxsize=1024)
def build_timeline(
    first_day: str, days: int, times: tuple[str, ...], zone: str
) -> Timeline[DayGrid]:
    """Return the slots at *times* on *first_day* and every *days* days after it."""
    start = (date.fromisoformat(first_day) - EPOCH.date()).days * DAY_SECONDS
    times_of_day = map(time.fromisoformat, times)
    seconds = {3600 * at.hour + 60 * at.minute + at.second for at in times_of_day}
    grid = DayGrid(start, days * DAY_SECONDS, sorted(seconds))
    return Timeline(grid, get_shared_zone(load_zone(zone)), repeats_in_fold=False)
