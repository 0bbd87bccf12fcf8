"""Works out a job's hours and periods from what the clocks show, for tests to compare.

It is slow, and shares no code with the scheduler.
"""

from datetime import datetime, timedelta
from functools import lru_cache
from zoneinfo import ZoneInfo

from bosssched.model.instant import SECOND

MINUTE = 60 * SECOND


def to_local_time(instant, zone):
    return datetime.fromtimestamp(instant // SECOND, ZoneInfo(zone))


def is_within(hours, instant, zone):
    """Return whether the clocks of *zone* show a time within *hours* at *instant*."""
    if hours is None:
        return True
    local = to_local_time(instant, zone)
    seconds = 3600 * local.hour + 60 * local.minute + local.second
    return any(
        (local.isoweekday() - days_ago) % 7 in hours.days
        and hours.start_seconds <= seconds + 86_400 * days_ago < hours.end_seconds
        for days_ago in (0, 1)
    )


@lru_cache(maxsize=1024)
def find_opening(hours, instant, zone):
    """Return the first time from *instant* on within *hours*, of whole minutes."""
    while not is_within(hours, instant, zone):
        instant += MINUTE - instant % MINUTE
    return instant


def move_slots(hours, slots, zone):
    """Return the distinct times that *slots*, which are in order, move to."""
    moved = []
    for slot in slots:
        if not moved or slot > moved[-1]:
            moved.append(find_opening(hours, slot, zone))
    return moved


def find_first_day(period, day):
    """Return the first date of the day, week or month that has the date *day*."""
    days_before = {"day": 0, "week": day.weekday(), "month": day.day - 1}[period]
    return day - timedelta(days_before)


def find_period(period, instant, zone):
    """Return the first date of the period that *instant* is in."""
    return find_first_day(period, to_local_time(instant, zone).date())
