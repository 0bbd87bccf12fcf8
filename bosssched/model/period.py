"""The Period class, which holds a job's ``once_per``: a calendar day, week or month."""

from datetime import date, datetime, time, timedelta
from enum import StrEnum
from functools import lru_cache

from bosssched.cron.zones import load_zone
from bosssched.model.instant import LAST_INSTANT, Instant, from_datetime, to_datetime


class Period(StrEnum):
    """A kind of calendar period. A week starts on Monday."""

    DAY = "day"
    WEEK = "week"
    MONTH = "month"


def find_local_date(instant: Instant, zone: str) -> str:
    """Return the date of *instant* in *zone*, such as ``2027-03-01``."""
    return to_datetime(instant).astimezone(load_zone(zone)).date().isoformat()


@lru_cache(maxsize=256)  # Every search for a slot of a job with once_per needs this.
def find_period_bounds(period: Period, day: str, zone: str) -> tuple[Instant, Instant]:
    """Return the start of the period that has the date *day*, and that of the next."""
    first = date.fromisoformat(day)
    if period is Period.WEEK:
        first -= timedelta(days=first.weekday())
    elif period is Period.MONTH:
        first = first.replace(day=1)
    try:
        if period is Period.MONTH:
            following = (first + timedelta(days=31)).replace(day=1)
        else:
            following = first + timedelta(days=7 if period is Period.WEEK else 1)
    except OverflowError:  # The calendar ends with the year 9999.
        return _find_start_of_day(first, zone), LAST_INSTANT + 1
    return _find_start_of_day(first, zone), _find_start_of_day(following, zone)


def _find_start_of_day(day: date, zone: str) -> Instant:
    return from_datetime(datetime.combine(day, time(), load_zone(zone)))
