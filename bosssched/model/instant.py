"""The `Instant` type, with its conversions, parsing and formatting.

An instant is a whole number of nanoseconds since the Unix epoch. It is not a datetime,
because stored times have up to nine decimals and a datetime keeps only six.
"""

import re
from datetime import UTC, datetime, timedelta
from typing import Annotated

from bosssched.cron.zones import load_zone
from bosssched.text import quote_text

Instant = Annotated[int, "nanoseconds since the epoch"]
# Durations, in nanoseconds.
SECOND = 10**9
HOUR = 3600 * SECOND
DAY = 24 * HOUR
# The latest time that can be a slot: 9999-12-31 00:00 UTC, which is still a valid
# datetime in every zone.
LAST_INSTANT: Instant = 253_402_214_400 * SECOND

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_NAIVE_EPOCH = datetime(1970, 1, 1)  # Without a zone, a time is formatted faster.
_RFC_3339 = re.compile(
    # Such as 2027-03-01T09:00:00.5+01:00. The groups are the date and time, the
    # decimals and the offset. It also accepts two forms that date(1) prints: +0100,
    # and a decimal comma.
    r"(\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d)(?:[.,](\d+))? ?(Z|[+-]\d\d(?::?[0-5]\d)?)",
    re.ASCII,
)


def from_datetime(moment: datetime) -> Instant:
    """Convert an aware datetime to an instant."""
    return (moment - _EPOCH) // timedelta(microseconds=1) * 1000


def to_datetime(instant: Instant) -> datetime:
    """Convert *instant* to a datetime in UTC, rounded down to a microsecond."""
    return _EPOCH + timedelta(microseconds=instant // 1000)


def ceil_seconds(instant: Instant) -> int:
    """Convert *instant* to Unix seconds, rounding up."""
    return -(-instant // SECOND)


def parse_instant(text: str) -> Instant:
    """Parse an RFC 3339 time that has an offset, or raise ValueError."""
    parts = _RFC_3339.fullmatch(text.upper())
    if parts is None:
        raise ValueError(
            f"{quote_text(text)} is not an RFC 3339 time with an offset, "
            "such as 2027-03-01T09:00:00+01:00"
        )
    seconds, decimals, offset = parts.groups("")
    try:
        moment = datetime.fromisoformat(seconds + offset).astimezone(UTC)
    except (ValueError, OverflowError) as error:
        raise ValueError(f"{quote_text(text)} is not a valid time: {error}") from None
    return int(moment.timestamp()) * SECOND + int(decimals[:9].ljust(9, "0"))


def format_instant(instant: Instant, utc_suffix: str = "Z") -> str:
    """Format *instant* as RFC 3339 in UTC, with 0, 3, 6 or 9 decimals as needed."""
    seconds, nanoseconds = divmod(instant, SECOND)
    text = (_NAIVE_EPOCH + timedelta(0, seconds)).isoformat()
    if nanoseconds:
        text += f".{nanoseconds:09}".removesuffix("000").removesuffix("000")
    return text + utc_suffix


def format_time_in_zone(instant: Instant, zone: str | None) -> str:
    """Format *instant* as a local time in *zone*, such as ``2027-03-01 09:00``.

    With no zone, or for a time out of range, fall back to RFC 3339 in UTC.
    """
    if zone is None or not 0 <= instant <= LAST_INSTANT:
        return format_instant(instant)
    moment = to_datetime(instant).astimezone(load_zone(zone)).replace(tzinfo=None)
    return moment.isoformat(" ", "seconds" if moment.second else "minutes")
