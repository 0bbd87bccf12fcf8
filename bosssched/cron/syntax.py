"""Read cron text into the values that each field allows.

Nothing is guessed: text that is not valid raises a `CronError` that names its field.
"""

import re
from contextlib import suppress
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
_NUMBERS = bytes(range(60))


class Unit:
    """What one position of an expression accepts."""

    def __init__(
        self,
        name: str,
        low: int,
        high: int,
        names: tuple[str, ...] = (),
        also: str = "",
    ) -> None:
        self.name = name
        self.low = low
        self.high = high
        self.names = {each[:3].lower(): n for n, each in enumerate(names, low)}
        self.allowed = f"{low}-{high}{also}, *, lists, ranges and steps"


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


# Most fields are a star or one number, so those are made in advance.
_SINGLES = {str(n): Field(bytes([n]), False) for n in _NUMBERS}
_STARS = {unit: Field(_NUMBERS[unit.low : unit.high + 1], True) for unit in UNITS}
_STARS[WEEKDAY] = Field(_NUMBERS[:7], True)


def parse_expression(text: str) -> Expression:
    if len(text) > MAX_LENGTH:
        raise CronError(
            f"cron expression {quote(text)} is longer than {MAX_LENGTH} characters"
        )
    try:
        return Expression._make(map(_parse_field, UNITS, split_fields(text)))
    except CronError as error:
        raise _blame_spaces(text, error) from None


def split_fields(text: str) -> list[str]:
    """Give the text of all six fields, with macros and seconds filled in."""
    fields = text.split()
    if fields and fields[0][0] == "@":
        fields = _expand_macro(" ".join(fields)).split()
    if len(fields) == 5:
        return ["0", *fields]
    if len(fields) == 6:
        return fields
    raise CronError(
        f"cron expression {quote(text)} needs 5 fields (minute, hour, day of month, "
        f"month, day of week) or 6 with seconds first, and has {len(fields)}"
    )


def _blame_spaces(text: str, error: CronError) -> CronError:
    """A stray space shifts the fields, so that `error` blames the wrong one."""
    typed = text.split()
    mended = re.sub(r" ?([,/#-]) ?", r"\1", " ".join(typed))
    with suppress(CronError):
        fields = split_fields(mended)
        Expression._make(map(_parse_field, UNITS, fields))
        for unit, field in zip(UNITS, fields, strict=True):
            if field not in ("0", *typed):
                return CronError(
                    f"bad {unit.name} field: a field can't have a space in it; "
                    f"write {quote(field)}",
                    unit.name,
                )
    if len(typed) == 6 and error.field:
        return CronError(f"{error} (of six fields, the first is seconds)", error.field)
    return error


def _expand_macro(text: str) -> str:
    if expansion := MACROS.get(text.lower()):
        return expansion
    from difflib import get_close_matches

    # Neither @biweekly nor @weekday is a slip for @weekly.
    alike = [macro for macro in MACROS if macro[:2] == text[:2].lower()]
    close = get_close_matches(text.lower(), alike, n=1, cutoff=0.81)
    hint = f" (did you mean {close[0]}?)" if close else ""
    raise CronError(f"unknown macro {quote(text)}{hint}; allowed: {', '.join(MACROS)}")


# Schedules repeat the same few fields, and so can share them.
@lru_cache(maxsize=512)
def _parse_field(unit: Unit, text: str) -> Field:
    if text == "*" or (text == "?" and unit in (DAY, WEEKDAY)):
        return _STARS[unit]
    if text in _SINGLES and int(text) in _STARS[unit].values:
        return _SINGLES[text]
    try:
        if unit is DAY:
            return _parse_days(text.lower())
        if unit is WEEKDAY:
            return _parse_weekdays(text.lower())
        return Field(_parse_list(unit, text.lower().split(",")), text[0] == "*")
    except CronError as problem:
        raise CronError(
            f"bad {unit.name} field {quote(text)}: {problem}; allowed: {unit.allowed}",
            unit.name,
        ) from None


def _parse_days(text: str) -> Field:
    items = text.split(",")
    plain, nearest = [], set()
    for item in items:
        if item[1:] and item[-1] == "w":
            nearest.add(LAST if item == "lw" else _parse_value(DAY, item[:-1]))
        elif item != "l":
            plain.append(item)
    values = _parse_list(DAY, plain)
    return Field(values, text[0] == "*", "l" in items, tuple(sorted(nearest)))


def _parse_weekdays(text: str) -> Field:
    plain, nth = [], set()
    for item in text.split(","):
        if item[1:] and item[-1] == "l":
            nth.add((_parse_value(WEEKDAY, item[:-1]) % 7, LAST))
        elif "#" in item and (match := re.fullmatch(r"(.+)#0*([1-5])", item)):
            nth.add((_parse_value(WEEKDAY, match[1]) % 7, int(match[2])))
        else:
            plain.append(item)
    values = _parse_list(WEEKDAY, plain)
    if 7 in values:
        values = b"\0" + values.strip(b"\0\7")
    return Field(values, text[0] == "*", False, (), tuple(sorted(nth)))


def _parse_list(unit: Unit, items: list[str]) -> bytes:
    if len(items) == 1:
        return parse_range(unit, items[0])
    return bytes(sorted({value for item in items for value in parse_range(unit, item)}))


def parse_range(unit: Unit, item: str) -> bytes:
    """The values of one item, such as "5", "mon-fri" or "*/15"."""
    span, slash, step = item.partition("/")
    if span == "*":
        low, high = unit.low, unit.high
    else:
        first, dash, last = span.partition("-")
        if not first or (dash and not last):
            raise CronError(f"can't read {quote(item)}" if item else "an item is empty")
        low = _parse_value(unit, first)
        high = _parse_value(unit, last) if dash else unit.high if slash else low
        if unit is WEEKDAY and high == 0 < low:
            high = 7
        if high < low:
            raise CronError(f"the range {quote(item)} runs backwards")
    if not slash:
        return _NUMBERS[low : high + 1]
    if not (step.isascii() and step.isdigit() and int(step)):
        raise CronError("a step must be 1 or more")
    return _NUMBERS[low : high + 1 : int(step)]


def _parse_value(unit: Unit, text: str) -> int:
    if text.isdigit() and text.isascii():
        if unit.low <= (value := int(text)) <= unit.high:
            return value
        raise CronError(f"{quote(text)} is out of range")
    if text in unit.names:
        return unit.names[text]
    raise CronError(f"can't read {quote(text)}")
