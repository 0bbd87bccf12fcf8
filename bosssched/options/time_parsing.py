"""Parses durations, times and days as people type them, in options and job files.

Only a fixed set of forms is accepted, because a wrong guess would show only when the
job ran. Ambiguous text, such as ``next friday``, ``03/04`` or a time that a clock
change repeats, is rejected with examples that work.

Every error is an ArgumentTypeError. A zone of None means the system's local time.
"""

import re
import time
from argparse import ArgumentTypeError
from collections.abc import Iterable
from datetime import UTC, date, datetime, timedelta, tzinfo
from datetime import time as TimeOfDay

from bosssched.cron import parse_schedule
from bosssched.model.instant import (
    SECOND,
    Instant,
    ceil_seconds,
    from_datetime,
    parse_instant,
    to_datetime,
)
from bosssched.model.period import Period
from bosssched.model.time_words import (
    normalize_words,
    parse_weekday,
    try_parse_time_of_day,
)
from bosssched.text import UNLIMITED, did_you_mean, quote_text

PERIODS = {"hourly": "hour", "daily": "day", "weekly": "week", "monthly": "month"}
MONTHS_OR_MINUTES_HINT = "M could mean months or minutes; for minutes, write min"

_RELATIVE_DAYS = {"yesterday": -1, "today": 0, "tomorrow": 1}
_SECONDS_PER_UNIT = {
    unit: seconds
    for seconds, units in {
        1: "s sec secs second seconds",
        60: "m min mins minute minutes",
        3600: "h hr hrs hour hours",
        86_400: "d day days",
        604_800: "w wk wks week weeks",
    }.items()
    for unit in units.split()
}
_MONTHS_PER_UNIT = {
    unit: months
    for months, units in {
        1: "mo mos month months",
        3: "quarter quarters quarterly",
        12: "y yr yrs year years yearly annual annually",
    }.items()
    for unit in units.split()
}
# These patterns are for text that normalize_words has returned.
_AMOUNT = r"([0-9]{1,20}) ?([a-z]+) ?"
_DATE = r"[0-9]{4}-[0-9]{2}-[0-9]{2}"
_TIME_WITH_OFFSET = (
    rf"({_DATE})[t ]([0-9]{{1,2}}:[0-9]{{2}})(:[0-9]{{2}}(?:[.,][0-9]+)?)?"
    r" ?(z|[+-][0-9]{2}(?::?[0-9]{2})?)"
)
_DAY_EXAMPLES = "2027-03-01, or on the command line today, tomorrow or fri"
_TIME_EXAMPLES = "17:00, 'tomorrow 9am', 'fri noon', '2027-03-01 09:00' or RFC 3339"


def parse_duration(text: str) -> int:
    """Parse ``90``, ``20m``, ``1h30m``, ``2 weeks`` or ``unlimited`` into seconds."""
    normalized = normalize_words(text)
    if normalized == "unlimited":
        return UNLIMITED
    if may_be_months(text):
        raise ArgumentTypeError(
            f"{quote_text(text)} is not a duration: {MONTHS_OR_MINUTES_HINT}"
        )
    with_unit = normalized + "s" if normalized.isdigit() else normalized
    if re.fullmatch(f"(?:{_AMOUNT})+", with_unit):
        amounts = re.findall(_AMOUNT, with_unit)
        if all(unit in _SECONDS_PER_UNIT for _, unit in amounts):
            return sum(
                int(number) * _SECONDS_PER_UNIT[unit] for number, unit in amounts
            )
    raise ArgumentTypeError(
        f"{quote_text(text)} is not a duration "
        "such as 90, 1h30m, '2 weeks' or unlimited"
    )


def may_be_months(text: str) -> bool:
    """Return whether *text* has a capital M that could mean months or minutes.

    After hours, as in ``1H30M``, it can only mean minutes.
    """
    return bool(re.match(r"[^hH]*[0-9]\s*M(?![a-zA-Z])", text))


def count_months(period: str) -> int | None:
    """Return the months in a normalized *period* such as ``3 months`` or ``year``."""
    parts = re.fullmatch(r"([0-9]{0,3}) ?([a-z]+)", period)
    if not parts or parts[2] not in _MONTHS_PER_UNIT:
        return None
    return int(parts[1] or 1) * _MONTHS_PER_UNIT[parts[2]]


def normalize_period(text: str) -> str:
    """Turn ``Daily`` into ``day``, and so on. Any other text is only normalized."""
    return PERIODS.get(normalized := normalize_words(text), normalized)


def parse_period(text: str) -> str:
    """Parse ``day``, ``week`` or ``month``, or a word such as ``daily``."""
    if (period := normalize_period(text)) not in list(Period):
        hint = did_you_mean(period, Period) if period.isalpha() else ""
        raise ArgumentTypeError(f"{quote_text(text)} is not day, week or month{hint}")
    return period


def parse_hours(text: str) -> str:
    """Parse hours such as ``weekdays 9am-5pm``, into the text that a job stores."""
    # This loads attrs, which commands that only parse --since have no use for.
    from bosssched.model.hours import Hours

    try:
        return str(Hours.parse(text))
    except ValueError as error:
        raise ArgumentTypeError(str(error)) from None


def parse_time_of_day(text: str) -> TimeOfDay:
    """Parse ``21:30``, ``9:30 pm`` or ``noon``."""
    clock_time = try_parse_time_of_day(normalize_words(text))
    if clock_time is None or clock_time.microsecond:
        examples = (
            _suggest_am_or_pm(text) or "9am, 9:30pm, noon, or from 00:00 to 23:59"
        )
        if _split_day_and_time(text)[0]:
            examples = "only the time here, and give the day with 'every' or 'from'"
        raise ArgumentTypeError(
            f"{quote_text(text)} is not a time of day; write {examples}"
        )
    return clock_time


def format_cron_time(clock_time: TimeOfDay) -> str:
    """Return the second (unless 0), minute and hour fields of a cron expression."""
    second = f"{clock_time.second} " if clock_time.second else ""
    return f"{second}{clock_time.minute} {clock_time.hour}"


def parse_time(text: str, zone: tzinfo | None, prefer_past: bool = False) -> Instant:
    """Parse a day, a time of day, or both into an instant.

    A day alone means the start of that day. A recurring time such as ``17:00`` or
    ``fri`` means its next occurrence, or with *prefer_past* its latest one.
    """
    now = time.time_ns()
    day, clock_time = _split_day_and_time(text)
    try:
        if parts := re.fullmatch(_TIME_WITH_OFFSET, normalize_words(text)):
            day, minute, seconds, offset = parts.groups()
            return parse_instant(f"{day}T{minute:0>5}{seconds or ':00'}{offset}")
        if is_recurring(text):
            # Ask cron, so that a clock change has the same effect as on a cron job.
            expr = f"{format_cron_time(clock_time or TimeOfDay())} * * {day[:3] or '*'}"
            schedule, start = parse_schedule(expr, zone), ceil_seconds(now)
            slot = schedule.before(start) if prefer_past else schedule.next(start)
            return slot * SECOND
        if not day:
            examples = _suggest_am_or_pm(text) or _TIME_EXAMPLES
            raise ValueError(
                f"{quote_text(text)} is not understood as a time; write {examples}"
            )
        found = datetime.combine(
            _resolve_date(day, zone, now), clock_time or TimeOfDay(), zone
        )
        if clock_time and not prefer_past:
            _check_occurs_once(found)
        return from_datetime(found.astimezone(UTC))
    except (ValueError, OverflowError) as error:
        raise ArgumentTypeError(str(error)) from None


def parse_future_time(text: str, zone: tzinfo, needs_time: bool = False) -> Instant:
    """Parse the time of something that is to happen, such as a one-shot's run.

    A time given with ``today`` or ``yesterday`` is an error if it has passed, but a
    full date may be in the past. With *needs_time*, a day alone is an error too.
    """
    instant, (day, clock_time) = parse_time(text, zone), _split_day_and_time(text)
    if day and clock_time is None and needs_time:
        raise ArgumentTypeError(
            f"{quote_text(text)} needs a time too, as in '{day} 9am'"
        )
    if day in _RELATIVE_DAYS and instant <= time.time_ns():
        at = f" {clock_time:%H:%M}" if clock_time else ""
        raise ArgumentTypeError(
            f"{quote_text(text)} has passed; write a later time, or 'tomorrow{at}'"
        )
    return instant


def parse_first_day(text: str, times: Iterable[TimeOfDay], zone: tzinfo) -> date:
    """Parse the first day of a schedule that runs at *times*, as given with ``--from``.

    Once the last of *times* has passed today, ``today`` is an error, and today's
    weekday means that day next week.
    """
    day, clock_time = _split_day_and_time(text)
    if not day or clock_time is not None:
        raise ArgumentTypeError(
            f"{quote_text(text)} is not a day; write {_DAY_EXAMPLES}"
        )
    now, last = time.time_ns(), max(times)
    today = _resolve_date("today", zone, now)
    daily = parse_schedule(f"{format_cron_time(last)} * * *", zone)
    has_passed = daily.after(to_datetime(now)).date() > today
    if day == "today" and has_passed:
        raise ArgumentTypeError(
            f"{last:%H:%M} has already passed today; write tomorrow, or write {today} "
            "to count the period from today anyway"
        )
    if (weekday := parse_weekday(day)) is None:
        return _resolve_date(day, zone, now)
    days_ahead = (weekday - today.isoweekday()) % 7
    if days_ahead == 0 and has_passed:
        days_ahead = 7
    return today + timedelta(days=days_ahead)


def has_offset(text: str) -> bool:
    """Return whether *text* is a date and time that ends in a UTC offset or ``Z``."""
    return bool(re.fullmatch(_TIME_WITH_OFFSET, normalize_words(text)))


def is_recurring(text: str) -> bool:
    """Return whether *text* comes every day or week, as ``9am`` and ``fri 9am`` do."""
    day, clock_time = _split_day_and_time(text)
    return parse_weekday(day) is not None if day else clock_time is not None


def is_relative_to_now(text: str) -> bool:
    """Return whether the meaning of *text* depends on when it is parsed."""
    return is_recurring(text) or _split_day_and_time(text)[0] in _RELATIVE_DAYS


def _split_day_and_time(text: str) -> tuple[str, TimeOfDay | None]:
    """Split *text* into its day, as text, and its parsed time of day.

    A missing day is an empty string and a missing time is None. If *text* is not
    understood, both are missing.
    """
    parts = re.fullmatch(
        # A date, or a word other than "noon", or neither; and then the rest.
        rf"(?:({_DATE})(?:[t ]|$)|((?:(?!noon)[a-z])+) ?)?(.*)",
        normalize_words(text),
    )
    assert parts
    iso_date, word, rest = parts.groups("")
    clock_time = try_parse_time_of_day(rest)
    is_day = word in ("", *_RELATIVE_DAYS) or parse_weekday(word) is not None
    if is_day and (clock_time or not rest):
        return iso_date or word, clock_time
    return "", None


def _resolve_date(day: str, zone: tzinfo | None, now: Instant) -> date:
    """Return the date for ``today``, ``tomorrow``, ``yesterday`` or ``YYYY-MM-DD``."""
    if day in _RELATIVE_DAYS:
        today = datetime.fromtimestamp(now // SECOND, zone).date()
        return today + timedelta(days=_RELATIVE_DAYS[day])
    try:
        return date.fromisoformat(day)
    except ValueError as error:
        raise ArgumentTypeError(f"{quote_text(day)} is not a date: {error}") from None


def _check_occurs_once(first: datetime) -> None:
    """Raise ValueError if a clock change skips or repeats the local time *first*."""
    second = first.replace(fold=1)
    clock_time, zone = first.replace(tzinfo=None), first.tzinfo
    # Only for a skipped time does fold=0 give a later instant than fold=1.
    if first.astimezone(UTC) > second.astimezone(UTC):
        raise ValueError(
            f"{clock_time} does not exist in {zone}: a clock change skips it"
        )
    if first.utcoffset() != second.utcoffset():
        raise ValueError(
            f"{clock_time} is ambiguous in {zone}: a clock change repeats it; "
            f"give {first.isoformat()} or {second.isoformat()}"
        )


def _suggest_am_or_pm(text: str) -> str | None:
    """Suggest both meanings of a bare hour such as ``fri 9``, or else return None."""
    normalized = normalize_words(text)
    if not (normalized[-1:].isdigit() and _split_day_and_time(normalized + "am")[1]):
        return None
    return f"{quote_text(normalized + 'am')} or {quote_text(normalized + 'pm')}"
