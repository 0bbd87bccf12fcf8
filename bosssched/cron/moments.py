"""Convert between the two kinds of moment: aware datetimes and Unix seconds.

All of it is integer arithmetic from the epoch. `timestamp()` rounds, and
`fromtimestamp()` fails on Windows before 1970.
"""

from datetime import UTC, datetime, timedelta, tzinfo

from .errors import CronError

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
ONE_SECOND = timedelta(seconds=1)
EARLIEST = (datetime.min.replace(tzinfo=UTC) - EPOCH) // ONE_SECOND
LATEST = (datetime.max.replace(tzinfo=UTC) - EPOCH) // ONE_SECOND


def to_seconds(moment: datetime | int, *, round_up: bool) -> int:
    if isinstance(moment, datetime):
        try:
            since = moment - EPOCH
        except TypeError:
            raise CronError(
                f"the datetime {moment} is naive; give it a time zone"
            ) from None
        seconds = since.days * 86400 + since.seconds
        return seconds + 1 if round_up and since.microseconds else seconds
    if not isinstance(moment, int) or isinstance(moment, bool):
        raise TypeError(
            "a moment is an aware datetime or whole Unix seconds, "
            f"not {type(moment).__name__}"
        )
    if not EARLIEST <= moment <= LATEST:
        raise CronError("the moment is outside the years 1 to 9999")
    return moment


def to_datetime(seconds: int, tz: tzinfo) -> datetime:
    try:
        return (EPOCH + ONE_SECOND * seconds).astimezone(tz)
    except OverflowError:
        raise CronError("no slot is left within the years 1 to 9999") from None
