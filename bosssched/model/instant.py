"""A point in time is a whole number of nanoseconds since the Unix epoch.

Stored times have up to nine decimals, three more than a datetime keeps.
"""

import re
from datetime import UTC, datetime, timedelta
from typing import Annotated

from bosssched.cron.zones import load_zone
from bosssched.text import quoted

Instant = Annotated[int, "nanoseconds since the epoch"]
SECOND = 10**9
HOUR = 3600 * SECOND
DAY = 24 * HOUR
LAST_INSTANT: Instant = 253_402_214_400 * SECOND  # Any zone can still show this date.

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_RFC_3339 = re.compile(
    # date(1) also prints an offset as +0100, and a comma before the decimals.
    r"(\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d)(?:[.,](\d+))? ?(Z|[+-]\d\d(?::?[0-5]\d)?)",
    re.ASCII,
)


def from_datetime(moment: datetime) -> Instant:
    return (moment - _EPOCH) // timedelta(microseconds=1) * 1000


def to_datetime(instant: Instant) -> datetime:
    return _EPOCH + timedelta(microseconds=instant // 1000)


def ceil_seconds(instant: Instant) -> int:
    """The first whole Unix second at or after *instant*."""
    return -(-instant // SECOND)


def parse_instant(text: str) -> Instant:
    parts = _RFC_3339.fullmatch(text.upper())
    if parts is None:
        raise ValueError(
            f"{quoted(text)} is not an RFC 3339 time with an offset, "
            "such as 2027-03-01T09:00:00+01:00"
        )
    seconds, decimals, offset = parts.groups("")
    try:
        moment = datetime.fromisoformat(seconds + offset).astimezone(UTC)
    except (ValueError, OverflowError) as error:
        raise ValueError(f"{quoted(text)} is not a valid time: {error}") from None
    return from_datetime(moment) + int(decimals[:9].ljust(9, "0"))


def format_instant(instant: Instant, utc: str = "Z") -> str:
    """RFC 3339 in UTC, with 0, 3, 6 or 9 decimals."""
    decimals = f"{instant % SECOND:09}"
    while decimals.endswith("000"):
        decimals = decimals[:-3]
    seconds = to_datetime(instant).isoformat()[:19]
    return f"{seconds}.{decimals}{utc}" if decimals else seconds + utc


def on_the_clocks(instant: Instant, zone: str | None) -> str:
    """For people, as in ``2027-03-01 09:00``. With no zone it says that it is UTC."""
    if zone is None or not 0 <= instant <= LAST_INSTANT:
        return format_instant(instant)
    moment = to_datetime(instant).astimezone(load_zone(zone)).replace(tzinfo=None)
    return moment.isoformat(" ", "seconds" if moment.second else "minutes")
