"""Parses cron text into the values that each field selects.

Nothing is guessed: invalid text raises a `CronError` that names the invalid field.
"""

import re
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from .errors import CronError, quote

# The longest expression that is accepted, in characters.
MAX_LENGTH = 4096
# Stands for the L ("last") of `LW` and `5L`, in place of a number.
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
# Every value that a field can have. A slice of this is a field's values.
_NUMBERS = bytes(range(60))


class FieldType:
    """One of the six positions in an expression, and the values that it accepts.

    `low` and `high` are inclusive. `names` are those of the values from `low` on, and
    their first three letters may be typed in place of a number. `extra_syntax` is added
    to what error messages list as allowed.
    """

    def __init__(
        self,
        name: str,
        low: int,
        high: int,
        names: tuple[str, ...] = (),
        extra_syntax: str = "",
    ) -> None:
        self.name = name
        self.low = low
        self.high = high
        self.values_by_name = {word[:3].lower(): n for n, word in enumerate(names, low)}
        self.allowed_syntax = f"{low}-{high}{extra_syntax}, *, lists, ranges and steps"


SECOND = FieldType("second", 0, 59)
MINUTE = FieldType("minute", 0, 59)
HOUR = FieldType("hour", 0, 23)
DAY = FieldType("day of month", 1, 31, (), ", L, LW, 15W")
MONTH = FieldType("month", 1, 12, MONTH_NAMES, ", JAN-DEC")
WEEKDAY = FieldType("day of week", 0, 7, WEEKDAY_NAMES, ", SUN-SAT, 5L, 5#1 to 5#5")
FIELD_TYPES = (SECOND, MINUTE, HOUR, DAY, MONTH, WEEKDAY)


class Field(NamedTuple):
    """One parsed field. Its sequences are sorted, and Sunday is 0."""

    values: bytes  # The selected numbers, one per byte.
    starts_with_star: bool
    # For the day of month only: whether it has L, and the number of each item such as
    # 15W (LAST for LW).
    last_day: bool = False
    nearest_weekdays: tuple[int, ...] = ()
    # For the day of week only: (weekday, n) for each item such as 5#2. For 5L, n is
    # LAST.
    nth_weekdays: tuple[tuple[int, int], ...] = ()


class Expression(NamedTuple):
    """The six parsed fields of an expression. Five-field text gets second 0."""

    second: Field
    minute: Field
    hour: Field
    day: Field
    month: Field
    weekday: Field

    @property
    def matches_either_day(self) -> bool:
        """Whether a date need match only one of the two day fields.

        As in classic cron, it must match both if either field starts with `*`.
        """
        return not (self.day.starts_with_star or self.weekday.starts_with_star)


# Most fields are a star or a single number, so those are built in advance.
_SINGLE_NUMBER_FIELDS = {str(n): Field(bytes([n]), False) for n in _NUMBERS}
_STAR_FIELDS = {
    field_type: Field(_NUMBERS[field_type.low : field_type.high + 1], True)
    for field_type in FIELD_TYPES
}
_STAR_FIELDS[WEEKDAY] = Field(_NUMBERS[:7], True)


def parse_expression(text: str) -> Expression:
    """Parse five fields, six fields or a macro such as @daily, or raise `CronError`."""
    if len(text) > MAX_LENGTH:
        raise CronError(
            f"cron expression {quote(text)} is longer than {MAX_LENGTH} characters"
        )
    try:
        return Expression._make(map(_parse_field, FIELD_TYPES, split_fields(text)))
    except CronError as error:
        raise _explain_stray_space(text, error) from None


def split_fields(text: str) -> list[str]:
    """Return the text of all six fields, with a macro expanded and seconds added."""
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


def _explain_stray_space(text: str, error: CronError) -> CronError:
    """Return a better error if `text` has a stray space, as in "mon, tue".

    Such a space shifts the later fields, so `error` names the wrong one. If the text
    parses without the space, the new error names the field that contained it. Otherwise
    this returns `error`, with a hint about seconds if there are six fields.
    """
    typed = text.split()
    without_spaces = re.sub(r" ?([,/#-]) ?", r"\1", " ".join(typed))
    with suppress(CronError):
        fields = split_fields(without_spaces)
        Expression._make(map(_parse_field, FIELD_TYPES, fields))
        for field_type, field in zip(FIELD_TYPES, fields, strict=True):
            # The rejoined field is the one that was not typed. "0" is added seconds.
            if field not in ("0", *typed):
                return CronError(
                    f"bad {field_type.name} field: a field can't have a space in it; "
                    f"write {quote(field)}",
                    field_type.name,
                )
    if len(typed) == 6 and error.field:
        return CronError(
            f"{error} (with six fields, the first is seconds)", error.field
        )
    return error


def _expand_macro(text: str) -> str:
    """Return the five fields that a macro such as @daily stands for.

    For an unknown macro, raise `CronError` with a suggestion if it looks like a typo.
    """
    if expansion := MACROS.get(text.lower()):
        return expansion
    from difflib import get_close_matches

    # Match strictly: neither @biweekly nor @weekday is a typo for @weekly.
    same_initial = [macro for macro in MACROS if macro[:2] == text[:2].lower()]
    close = get_close_matches(text.lower(), same_initial, n=1, cutoff=0.81)
    hint = f" (did you mean {close[0]}?)" if close else ""
    raise CronError(f"unknown macro {quote(text)}{hint}; allowed: {', '.join(MACROS)}")


# Cached, because many schedules use the same few fields.
@lru_cache(maxsize=512)
def _parse_field(field_type: FieldType, text: str) -> Field:
    """Parse one field, or raise a `CronError` that names it and says what it allows."""
    if text == "*" or (text == "?" and field_type in (DAY, WEEKDAY)):
        return _STAR_FIELDS[field_type]
    if text in _SINGLE_NUMBER_FIELDS and int(text) in _STAR_FIELDS[field_type].values:
        return _SINGLE_NUMBER_FIELDS[text]
    try:
        if field_type is DAY:
            return _parse_days(text.lower())
        if field_type is WEEKDAY:
            return _parse_weekdays(text.lower())
        return Field(_parse_list(field_type, text.lower().split(",")), text[0] == "*")
    except CronError as error:
        raise CronError(
            f"bad {field_type.name} field {quote(text)}: {error}; "
            f"allowed: {field_type.allowed_syntax}",
            field_type.name,
        ) from None


def _parse_days(text: str) -> Field:
    """Parse a lower-case day-of-month field, whose items may be L, LW or like 15W."""
    items = text.split(",")
    plain_items, nearest = [], set()
    for item in items:
        if item[1:] and item[-1] == "w":
            nearest.add(LAST if item == "lw" else _parse_value(DAY, item[:-1]))
        elif item != "l":
            plain_items.append(item)
    values = _parse_list(DAY, plain_items)
    return Field(values, text[0] == "*", "l" in items, tuple(sorted(nearest)))


def _parse_weekdays(text: str) -> Field:
    """Parse a lower-case day-of-week field, whose items may be like 5L or 5#2."""
    plain_items, nth_weekdays = [], set()
    for item in text.split(","):
        if item[1:] and item[-1] == "l":
            nth_weekdays.add((_parse_value(WEEKDAY, item[:-1]) % 7, LAST))
        elif "#" in item and (match := re.fullmatch(r"(.+)#0*([1-5])", item)):
            nth_weekdays.add((_parse_value(WEEKDAY, match[1]) % 7, int(match[2])))
        else:
            plain_items.append(item)
    values = _parse_list(WEEKDAY, plain_items)
    # Both 0 and 7 mean Sunday. Keep only 0. The values are sorted, so strip finds both.
    if 7 in values:
        values = b"\0" + values.strip(b"\0\7")
    return Field(values, text[0] == "*", False, (), tuple(sorted(nth_weekdays)))


def _parse_list(field_type: FieldType, items: list[str]) -> bytes:
    """Return the sorted, distinct values of a field's comma-separated items."""
    if len(items) == 1:
        return parse_range(field_type, items[0])
    return bytes(
        sorted({value for item in items for value in parse_range(field_type, item)})
    )


def parse_range(field_type: FieldType, item: str) -> bytes:
    """Return the values of one item, such as "5", "mon-fri" or "*/15"."""
    span, slash, step = item.partition("/")
    if span == "*":
        low, high = field_type.low, field_type.high
    else:
        first, dash, last = span.partition("-")
        if not first or (dash and not last):
            raise CronError(f"can't read {quote(item)}" if item else "an item is empty")
        low = _parse_value(field_type, first)
        # With a step and no end, as in "5/15", the range goes to the field's maximum.
        high = (
            _parse_value(field_type, last)
            if dash
            else field_type.high
            if slash
            else low
        )
        if field_type is WEEKDAY and high == 0 < low:
            high = 7  # In "fri-sun", Sunday ends the week.
        if high < low:
            raise CronError(f"the range {quote(item)} runs backwards")
    if not slash:
        return _NUMBERS[low : high + 1]
    if not (step.isascii() and step.isdigit() and int(step)):
        raise CronError("a step must be 1 or more")
    return _NUMBERS[low : high + 1 : int(step)]


def _parse_value(field_type: FieldType, text: str) -> int:
    """Parse one number, or a three-letter name such as "jan", and check its range."""
    if text.isdigit() and text.isascii():
        if field_type.low <= (value := int(text)) <= field_type.high:
            return value
        raise CronError(f"{quote(text)} is out of range")
    if text in field_type.values_by_name:
        return field_type.values_by_name[text]
    raise CronError(f"can't read {quote(text)}")
