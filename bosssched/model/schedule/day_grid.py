"""Times of day on every Nth day, in the form that the cron engine's timeline takes.

The timeline then places them on real time, so they meet a clock change exactly as a
daily cron schedule does. A local time is as ``cron.local_times`` defines it.
"""

from bisect import bisect_left
from datetime import date, time
from functools import lru_cache

from attrs import frozen

from bosssched.cron.local_times import DAY_SECONDS
from bosssched.cron.timeline import EPOCH, Timeline, shared_zone
from bosssched.cron.zones import load_zone


@frozen
class DayGrid:
    """Its times are numbered from 0, which is the first on the first day."""

    _start: int  # The midnight that begins the first day.
    _period: int
    _times: list[int]  # In seconds past midnight, and in order.

    def next(self, local: int) -> int:
        return self._numbered(self._count_before(local))

    def previous(self, local: int) -> int:
        """If there is none, this gives a time before the first day."""
        return self._numbered(self._count_before(local + 1) - 1)

    def count(self, start: int, end: int) -> int:
        return max(0, self._count_before(end) - self._count_before(start))

    def _count_before(self, local: int) -> int:
        periods, rest = divmod(max(0, local - self._start), self._period)
        return periods * len(self._times) + bisect_left(self._times, rest)

    def _numbered(self, number: int) -> int:
        periods, index = divmod(number, len(self._times))
        return self._start + periods * self._period + self._times[index]


@lru_cache(maxsize=1024)
def timeline(
    first_day: str, days: int, times: tuple[str, ...], zone: str
) -> Timeline[DayGrid]:
    start = (date.fromisoformat(first_day) - EPOCH.date()).days * DAY_SECONDS
    readings = map(time.fromisoformat, times)
    seconds = {3600 * each.hour + 60 * each.minute + each.second for each in readings}
    grid = DayGrid(start, days * DAY_SECONDS, sorted(seconds))
    return Timeline(grid, shared_zone(load_zone(zone)), repeats_in_fold=False)
