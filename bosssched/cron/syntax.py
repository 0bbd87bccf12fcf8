"""Read cron text into the values that each field allows."""

import re
from difflib import get_close_matches
from functools import lru_cache
from typing import NamedTuple

from .errors import CronError, quote

MAX_LENGTH = 4096
LAST = -1

MONTH_NAMES = (
    *("January", "February", "March", "April", "May", "June", "July"),
    *("August", "September", "October", "November", "December"),
)
WEEKDAY_NAMES = (
    *("Sunday", "Monday", "Tuesday", "Wednesday"),
    *("Thursday", "Friday", "Saturday"),
)
MACROS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}


class Unit(NamedTuple):
    """What one position of an expression accepts."""

    name: str
    low: int
    high: int
    names: tuple[str, ...] = ()
    other_forms: str = ""


SECOND = Unit("second", 0, 59)
MINUTE = Unit("minute", 0, 59)
HOUR = Unit("hour", 0, 23)
DAY = Unit("day of month", 1, 31, (), ", L, LW, 15W")
MONTH = Unit("month", 1, 12, MONTH_NAMES, ", JAN-DEC")
WEEKDAY = Unit("day of week", 0, 7, WEEKDAY_NAMES, ", SUN-SAT, 5L, 5#1 to 5#5")
UNITS = (SECOND, MINUTE, HOUR, DAY, MONTH, WEEKDAY)


class Field(NamedTuple):
    """One field's meaning. Everything in it is sorted, and Sunday is 0."""

    values: bytes
    starred: bool
    # Day of month: L, and the days before each W (LAST for LW).
    last_day: bool = False
    nearest_weekdays: tuple[int, ...] = ()
    # Day of week: (weekday, n) for each 5#2, with n LAST for 5L.
    nth_weekdays: tuple[tuple[int, int], ...] = ()


class Expression(NamedTuple):
    """The six fields of an expression; five-field text has second 0."""

    second: Field
    minute: Field
    hour: Field
    day: Field
    month: Field
    weekday: Field

    @property
    def either_day(self) -> bool:
        """Whether a date need match only one of the two day fields."""
        return not (self.day.starred or self.weekday.starred)


_RANGE = re.compile(r"(?:\*|(\w+)(?:-(\w+))?)(?:/([0-9]+))?", re.ASCII)
_NEAREST_WEEKDAY = re.compile(r"(l|[0-9]+)w")
_NTH_WEEKDAY = re.compile(r"([0-9]+|[a-z]{3})(?:l|#0*([1-5]))")


def parse_expression(text: str) -> Expression:
    return Expression(*map(_parse_field, UNITS, split_fields(text)))


def split_fields(text: str) -> list[str]:
    """Give the text of all six fields, with macros and seconds filled in."""
    if len(text) > MAX_LENGTH:
        raise CronError(
            f"cron expression {quote(text)} is longer than {MAX_LENGTH} characters"
        )
    fields = text.split()
    if fields and fields[0].startswith("@"):
        fields = _expand_macro(" ".join(fields)).split()
    if len(fields) == 5:
        return ["0", *fields]
    if len(fields) == 6:
        return fields
    raise CronError(
        f"cron expression {quote(text)} needs 5 fields (minute, hour, day of month, "
        f"month, day of week) or 6 with seconds first, and has {len(fields)}"
    )


def _expand_macro(text: str) -> str:
    if expansion := MACROS.get(text.lower()):
        return expansion
    close = get_close_matches(text.lower(), MACROS, n=1, cutoff=0.75)
    hint = f" (did you mean {close[0]}?)" if close else ""
    raise CronError(f"unknown macro {quote(text)}{hint}; allowed: {', '.join(MACROS)}")


# Schedules repeat the same few fields, and so can share them.
@lru_cache(maxsize=512)
def _parse_field(unit: Unit, text: str) -> Field:
    try:
        return _parse_list(unit, text.lower())
    except CronError as problem:
        raise CronError(
            f"bad {unit.name} field {quote(text)}: {problem}; allowed: "
            f"{unit.low}-{unit.high}{unit.other_forms}, *, lists, ranges and steps"
        ) from None


def _parse_list(unit: Unit, text: str) -> Field:
    if text == "?" and unit in (DAY, WEEKDAY):
        text = "*"
    values: set[int] = set()
    last_day = False
    nearest: set[int] = set()
    nth: set[tuple[int, int]] = set()
    for item in text.split(","):
        if unit is DAY and item == "l":
            last_day = True
        elif unit is DAY and (match := _NEAREST_WEEKDAY.fullmatch(item)):
            nearest.add(LAST if match[1] == "l" else _parse_value(unit, match[1]))
        elif unit is WEEKDAY and (match := _NTH_WEEKDAY.fullmatch(item)):
            nth.add((_parse_value(unit, match[1]) % 7, int(match[2] or LAST)))
        else:
            values.update(parse_range(unit, item))
    if unit is WEEKDAY:
        values = {value % 7 for value in values}
    return Field(
        values=bytes(sorted(values)),
        starred=text.startswith("*"),
        last_day=last_day,
        nearest_weekdays=tuple(sorted(nearest)),
        nth_weekdays=tuple(sorted(nth)),
    )


def parse_range(unit: Unit, item: str) -> range:
    match = _RANGE.fullmatch(item)
    if not match:
        raise CronError(f"can't read {quote(item)}" if item else "an item is empty")
    first, last, step = match.groups()
    low = _parse_value(unit, first) if first else unit.low
    high = unit.high if step or not first else low
    if last:
        high = _parse_value(unit, last)
    if unit is WEEKDAY and high == 0 < low:
        high = 7
    if high < low:
        raise CronError(f"the range {quote(item)} runs backwards")
    if step and int(step) == 0:
        raise CronError("a step must be 1 or more")
    return range(low, high + 1, int(step or 1))


def _parse_value(unit: Unit, text: str) -> int:
    if text.isdigit():
        if unit.low <= int(text) <= unit.high:
            return int(text)
        raise CronError(f"{quote(text)} is out of range")
    for value, name in enumerate(unit.names, unit.low):
        if text == name[:3].lower():
            return value
    raise CronError(f"can't read {quote(text)}")
