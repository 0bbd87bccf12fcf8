"""Values as people type them on a command line."""

import re
from argparse import ArgumentParser, ArgumentTypeError
from datetime import UTC, datetime

from bosssched.core.codec import parse_json
from bosssched.core.instant import Instant, from_datetime, parse_instant
from bosssched.core.job import LARGEST_NUMBER
from bosssched.cron import CronError
from bosssched.cron.zones import load_zone, local_zone_name
from bosssched.errors import SchedulerError
from bosssched.text import quoted

_SECONDS = {"w": 604_800, "d": 86_400, "h": 3600, "m": 60, "s": 1}
_DURATION = re.compile(r"(?:[0-9]{1,20}[wdhms] ?)+")
_DATE_AND_TIME = re.compile(
    r"(\d{4}-\d\d-\d\d)(?:T| +)(\d\d?:\d\d)(:\d\d(?:\.\d+)?)? ?(Z|[+-]\d\d:\d\d)?",
    re.ASCII,
)


def add_job_id(parser: ArgumentParser, optional: bool = False) -> None:
    parser.add_argument(
        "job_id", metavar="ID", nargs="?" if optional else None, help="the job's id"
    )


def whole_number(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,20}", text.strip()):
        raise ArgumentTypeError(f"{quoted(text)} is not a whole number of 0 or more")
    return int(text)


def duration(text: str) -> int:
    """Seconds, from ``90``, ``20m``, ``1h30m`` or ``unlimited``."""
    text = text.strip()
    if text == "unlimited":
        return LARGEST_NUMBER
    with_unit = text + "s" if text.isdigit() else text
    if not _DURATION.fullmatch(with_unit):
        raise ArgumentTypeError(
            f"{quoted(text)} is not a duration such as 90, 20m, 1h30m, 1d or unlimited"
        )
    parts = re.findall(r"(\d+)(\w)", with_unit)
    return sum(int(number) * _SECONDS[unit] for number, unit in parts)


def variable(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise ArgumentTypeError(f"{quoted(text)} is not NAME=VALUE")
    return name, value


def json_argv(text: str) -> list[str]:
    try:
        argv = parse_json(text)
    except ValueError:
        argv = None
    if isinstance(argv, list) and all(isinstance(word, str) for word in argv):
        return argv
    raise ArgumentTypeError(
        f"""{quoted(text)} is not a JSON array of strings, as in '["notify", "-v"]'"""
    )


def zone_name(text: str) -> str:
    """An IANA name, with ``local`` for the machine's."""
    try:
        return local_zone_name() if text == "local" else load_zone(text).key
    except CronError as error:
        raise SchedulerError(f"--tz: {error}") from None


def moment(option: str, text: str, zone: str | None) -> Instant:
    """RFC 3339, or a date and a time on the clocks of *zone*."""
    try:
        parts = _DATE_AND_TIME.fullmatch(text.strip().upper())
        if parts is None:
            raise ValueError(
                f"{quoted(text)} is not RFC 3339, such as 2027-03-01T09:00:00+01:00, "
                "nor a date and a time, such as '2027-03-01 09:00' with --tz"
            )
        day, minute, seconds, offset = parts.groups()
        reading = f"{day}T{minute:0>5}{seconds or ':00'}"
        if offset:
            return parse_instant(reading + offset)
        if zone is None:
            raise ValueError(f"{quoted(text)} has no offset; add one, or --tz ZONE")
        return _on_the_clocks(datetime.fromisoformat(reading), zone)
    except (ValueError, OverflowError) as error:
        raise SchedulerError(f"{option}: {error}") from None


def _on_the_clocks(reading: datetime, zone: str) -> Instant:
    first = reading.replace(tzinfo=load_zone(zone))
    second = first.replace(fold=1)
    if first.astimezone(UTC) > second.astimezone(UTC):
        raise ValueError(f"{reading} does not exist in {zone}: a clock change skips it")
    if first.utcoffset() != second.utcoffset():
        raise ValueError(
            f"{reading} is ambiguous in {zone}: a clock change repeats it; "
            f"give {first.isoformat()} or {second.isoformat()}"
        )
    return from_datetime(first)
