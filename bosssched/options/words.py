"""The grammar of durations, times and days, for options and job files alike.

It is closed, and never guesses: what could mean two things, such as ``next friday``,
``03/04`` or a time that a clock change repeats, is refused with spellings that work.
A wrong guess would show only when the job ran.

Every refusal is an ArgumentTypeError. A zone of None stands for the system's clocks.
"""

import re
import time
from argparse import ArgumentTypeError
from collections.abc import Iterable
from datetime import UTC, date, datetime, timedelta, tzinfo
from datetime import time as TimeOfDay

from bosssched.cron import parse_schedule
from bosssched.cron.syntax import WEEKDAY_NAMES
from bosssched.model.instant import (
    SECOND,
    Instant,
    ceil_seconds,
    from_datetime,
    parse_instant,
    to_datetime,
)
from bosssched.text import UNLIMITED, quoted

DAYS = tuple(name.lower() for name in WEEKDAY_NAMES)  # As cron numbers them.
PERIODS = {"hourly": "hour", "daily": "day", "weekly": "week", "monthly": "month"}
PARTS_OF_A_WEEK = {"weekdays": "mon-fri", "weekends": "sat-sun"}
MONTHS_OR_MINUTES = "M may mean months, so for minutes write min"

_DAYS_AHEAD = {"yesterday": -1, "today": 0, "tomorrow": 1}
_SECONDS_IN = {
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
_AMOUNT = r"([0-9]{1,20}) ?([a-z]+) ?"
_DATE = r"[0-9]{4}-[0-9]{2}-[0-9]{2}"
_TIME = r"([0-9]{1,2})(?::([0-9]{2})(?::([0-9]{2})(?:[.,]([0-9]+))?)?)? ?(am|pm)?"
_WITH_OFFSET = (
    rf"({_DATE})[t ]([0-9]{{1,2}}:[0-9]{{2}})(:[0-9]{{2}}(?:[.,][0-9]+)?)?"
    r" ?(z|[+-][0-9]{2}(?::?[0-9]{2})?)"
)
_DAY_SPELLINGS = "2027-03-01, or on the command line today, tomorrow or fri"
_SPELLINGS = "17:00, 'tomorrow 9am', 'fri noon', '2027-03-01 09:00' or RFC 3339"


def duration(text: str) -> int:
    """Seconds, from ``90``, ``20m``, ``1h30m``, ``2 weeks`` or ``unlimited``."""
    plain = _plain(text)
    if plain == "unlimited":
        return UNLIMITED
    if may_be_months(text):
        raise ArgumentTypeError(
            f"{quoted(text)} is not a duration: {MONTHS_OR_MINUTES}"
        )
    with_unit = plain + "s" if plain.isdigit() else plain
    if re.fullmatch(f"(?:{_AMOUNT})+", with_unit):
        amounts = re.findall(_AMOUNT, with_unit)
        if all(unit in _SECONDS_IN for _, unit in amounts):
            return sum(int(number) * _SECONDS_IN[unit] for number, unit in amounts)
    raise ArgumentTypeError(
        f"{quoted(text)} is not a duration such as 90, 1h30m, '2 weeks' or unlimited"
    )


def may_be_months(text: str) -> bool:
    """Only after hours, as in ``1H30M``, is a capital M clear."""
    return bool(re.match(r"[^hH]*[0-9]\s*M(?![a-zA-Z])", text))


def period(text: str) -> str:
    """Give ``day`` for ``Daily``, and so on. Any other text is only tidied."""
    return PERIODS.get(plain := _plain(text), plain)


def days_of_the_week(text: str) -> list[int] | None:
    """Cron's numbers for ``weekends``, ``mon-fri`` or ``mon thu``, if it is such."""
    numbers: set[int] = set()
    plain = re.sub(" ?- ?", "-", _plain(text)).replace("week ", "week")
    for word in re.split(" ?, ?| ", plain):
        span = PARTS_OF_A_WEEK.get(word.removesuffix("s") + "s", word)
        start, dash, end = span.replace("days", "day").partition("-")
        first, last = _weekday(start), _weekday(end if dash else start)
        if first is None or last is None:
            return None
        numbers.update((first + n) % 7 for n in range((last - first) % 7 + 1))
    return sorted(numbers)


def time_of_day(text: str) -> TimeOfDay:
    """From ``21:30``, ``9:30 pm`` or ``noon``."""
    reading = _reading(_plain(text))
    if reading is None or reading.microsecond:
        spellings = _if_bare_hour(text) or "9am, 9:30pm, noon, or from 00:00 to 23:59"
        if _day_and_time(text)[0]:
            spellings = "the time alone, and give the day with from or every"
        raise ArgumentTypeError(
            f"{quoted(text)} is not a time of day; write {spellings}"
        )
    return reading


def cron_fields(reading: TimeOfDay) -> str:
    """A time of day as the fields of a cron expression that come before the days."""
    second = f"{reading.second} " if reading.second else ""
    return f"{second}{reading.minute} {reading.hour}"


def moment(text: str, zone: tzinfo | None, looks_back: bool = False) -> Instant:
    """A day alone stands for its start. ``17:00`` is the next, or else the last."""
    now = time.time_ns()
    day, reading = _day_and_time(text)
    try:
        if parts := re.fullmatch(_WITH_OFFSET, _plain(text)):
            day, minute, seconds, offset = parts.groups()
            return parse_instant(f"{day}T{minute:0>5}{seconds or ':00'}{offset}")
        if recurs(text):  # It meets a clock change as a job on that schedule would.
            expr = f"{cron_fields(reading or TimeOfDay())} * * {day[:3] or '*'}"
            times, start = parse_schedule(expr, zone), ceil_seconds(now)
            return (times.before(start) if looks_back else times.next(start)) * SECOND
        if not day:
            spellings = _if_bare_hour(text) or _SPELLINGS
            raise ValueError(f"{quoted(text)} is not a clear time; write {spellings}")
        found = datetime.combine(_date_of(day, zone, now), reading or TimeOfDay(), zone)
        if reading and not looks_back:
            _check_that_it_comes_once(found)
        return from_datetime(found.astimezone(UTC))
    except (ValueError, OverflowError) as error:
        raise ArgumentTypeError(str(error)) from None


def coming(text: str, zone: tzinfo, needs_a_time: bool = False) -> Instant:
    """A moment to wait for. A date may lie in the past, but ``today`` may not."""
    instant, (day, reading) = moment(text, zone), _day_and_time(text)
    if day and reading is None and needs_a_time:
        raise ArgumentTypeError(f"{quoted(text)} needs a time too, as in '{day} 9am'")
    if day in _DAYS_AHEAD and instant <= time.time_ns():
        at = f" {reading:%H:%M}" if reading else ""
        raise ArgumentTypeError(
            f"{quoted(text)} has passed; write a later time, or 'tomorrow{at}'"
        )
    return instant


def first_day(text: str, times: Iterable[TimeOfDay], zone: tzinfo) -> date:
    """``today`` and ``fri`` can mean today only while one of *times* is to come."""
    day, reading = _day_and_time(text)
    if not day or reading is not None:
        raise ArgumentTypeError(f"{quoted(text)} is not a day; write {_DAY_SPELLINGS}")
    now, last = time.time_ns(), max(times)
    today = _date_of("today", zone, now)
    daily = parse_schedule(f"{cron_fields(last)} * * *", zone)
    has_passed = daily.after(to_datetime(now)).date() > today
    if day == "today" and has_passed:
        raise ArgumentTypeError(
            f"today's {last:%H:%M} has passed; write tomorrow, or {today} to count "
            "from today all the same"
        )
    if (weekday := _weekday(day)) is None:
        return _date_of(day, zone, now)
    ahead = (weekday - today.isoweekday()) % 7
    return today + timedelta(days=ahead or 7 * has_passed)


def has_offset(text: str) -> bool:
    return bool(re.fullmatch(_WITH_OFFSET, _plain(text)))


def recurs(text: str) -> bool:
    """Whether it is a time that comes again, each day or each week."""
    day, reading = _day_and_time(text)
    return _weekday(day) is not None if day else reading is not None


def depends_on_now(text: str) -> bool:
    return recurs(text) or _day_and_time(text)[0] in _DAYS_AHEAD


def _plain(text: str) -> str:
    """Letter case and spaces make no difference."""
    return re.sub(" ?: ?", ":", " ".join(text.lower().split()))


def _weekday(word: str) -> int | None:
    found = (number for number, day in enumerate(DAYS) if day.startswith(word))
    return next(found, None) if len(word) >= 3 else None


def _reading(plain: str) -> TimeOfDay | None:
    parts = re.fullmatch(_TIME, "12:00" if plain == "noon" else plain)
    if parts is None or not (parts[2] or parts[5]):
        return None
    hour, minute, second = (int(each or 0) for each in parts.group(1, 2, 3))
    if parts[5]:
        if not 1 <= hour <= 12:
            return None
        hour = hour % 12 + 12 * (parts[5] == "pm")
    if hour > 23 or minute > 59 or second > 59:
        return None
    return TimeOfDay(hour, minute, second, int((parts[4] or "")[:6].ljust(6, "0")))


def _day_and_time(text: str) -> tuple[str, TimeOfDay | None]:
    """Either may be missing, and both are if the text is not in the grammar."""
    parts = re.fullmatch(
        rf"(?:({_DATE})(?:[t ]|$)|((?:(?!noon)[a-z])+) ?)?(.*)", _plain(text)
    )
    assert parts
    dated, word, rest = parts.groups("")
    reading = _reading(rest)
    is_day = word in ("", *_DAYS_AHEAD) or _weekday(word) is not None
    return (dated or word, reading) if is_day and (reading or not rest) else ("", None)


def _date_of(day: str, zone: tzinfo | None, now: Instant) -> date:
    if day in _DAYS_AHEAD:
        today = datetime.fromtimestamp(now // SECOND, zone).date()
        return today + timedelta(days=_DAYS_AHEAD[day])
    try:
        return date.fromisoformat(day)
    except ValueError as error:
        raise ArgumentTypeError(f"{quoted(day)} is not a date: {error}") from None


def _check_that_it_comes_once(first: datetime) -> None:
    second = first.replace(fold=1)
    reading, zone = first.replace(tzinfo=None), first.tzinfo
    if first.astimezone(UTC) > second.astimezone(UTC):
        raise ValueError(f"{reading} does not exist in {zone}: a clock change skips it")
    if first.utcoffset() != second.utcoffset():
        raise ValueError(
            f"{reading} is ambiguous in {zone}: a clock change repeats it; "
            f"give {first.isoformat()} or {second.isoformat()}"
        )


def _if_bare_hour(text: str) -> str | None:
    """The two things that a time such as ``9`` or ``fri 9`` may mean."""
    plain = _plain(text)
    if not (plain[-1:].isdigit() and _day_and_time(plain + "am")[1]):
        return None
    return f"{quoted(plain + 'am')} or {quoted(plain + 'pm')}"
