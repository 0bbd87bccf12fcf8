"""Say in plain English when an expression fires."""

from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise, product

from .syntax import LAST, MONTH_NAMES, WEEKDAY_NAMES, Expression, Field

_NTH = {1: "first", 2: "second", 3: "third", 4: "fourth", 5: "fifth", LAST: "last"}
_WEEK_PARTS = {(1, 2, 3, 4, 5): "weekdays", (6, 7): "weekends"}
_ALWAYS_LISTED = 3
_LONGEST_LIST = 8


def describe(expression: Expression) -> str:
    second, minute, hour = (field.values for field in expression[:3])
    days = _days(expression)
    per_day = len(hour) * len(minute) * len(second)
    if per_day > _ALWAYS_LISTED and (steady := _steady_pace(hour, minute, second)):
        return f"{steady} {days}".rstrip()
    if per_day <= _LONGEST_LIST:
        times = (_clock(*time) for time in product(hour, minute, second))
        daily = days if days.startswith("on") else f"every day {days}".rstrip()
        return f"at {_join(times)} {daily}"
    return f"{_field_by_field(hour, minute, second)} {days}".rstrip()


def _steady_pace(hours: bytes, minutes: bytes, seconds: bytes) -> str | None:
    """Like "every 15 minutes from 09:00 to 17:45", if the times are so even."""
    if len(seconds) > 1:
        unit, step = "second", _step(seconds)
        steady = step * len(seconds) == len(minutes) == 60
    elif len(minutes) > 1:
        unit, step = "minute", _step(minutes)
        steady = step * len(minutes) == 60
    else:
        unit, step = "hour", _step(hours)
        steady = step > 0
    stretches = [(hours[0], hours[-1])] if unit == "hour" else _runs(hours)
    if not steady or len(stretches) > _ALWAYS_LISTED:
        return None
    pace = f"every {unit}" if step == 1 else f"every {step} {unit}s"
    all_day = len(hours) * (step if unit == "hour" else 1) == 24
    if all_day and hours[0] == minutes[0] == seconds[0] == 0:
        return pace
    if len(hours) == 24:
        return None
    return f"{pace} " + _join(
        f"from {_clock(first, minutes[0], seconds[0])} "
        f"to {_clock(last, minutes[-1], seconds[-1])}"
        for first, last in stretches
    )


def _field_by_field(hours: bytes, minutes: bytes, seconds: bytes) -> str:
    """Like "at minutes 5 and 10 of every hour"."""
    parts = [] if seconds == b"\0" else [_numbers("second", seconds, 60)]
    parts.append(_numbers("minute", minutes, 60))
    if len(minutes) < 60 or len(hours) < 24:
        parts.append(_numbers("hour", hours, 24))
    phrase = " of ".join(parts)
    return phrase if phrase.startswith("every") else f"at {phrase}"


def _numbers(unit: str, values: bytes, size: int) -> str:
    if len(values) == size:
        return f"every {unit}"
    return f"{unit}{'s' if len(values) > 1 else ''} {_join(_spans(values, str))}"


def _days(expression: Expression) -> str:
    """Like "on weekdays" or "in May"; empty for every day of the year."""
    day, month, weekday = expression[3:]
    months = ""
    if len(month.values) < 12:
        months = _join(_spans(month.values, lambda number: MONTH_NAMES[number - 1]))
    within = f" in {months}" if months else ""
    any_date, any_weekday = len(day.values) == 31, len(weekday.values) == 7
    if expression.either_day and (any_date or any_weekday):
        any_date = any_weekday = True
    if any_date and any_weekday:
        return within.lstrip()
    if any_date:
        return f"on {_weekdays(weekday)}{within}"
    on_dates = f"on {_dates(day)} of {months or 'every month'}"
    if any_weekday:
        return on_dates
    if expression.either_day:
        return f"{on_dates} or on {_weekdays(weekday)}{within}"
    return f"{on_dates}, but only on {_weekdays(weekday)}"


def _dates(field: Field) -> str:
    days = field.values
    if len(days) > _LONGEST_LIST and (step := _step(days)) > 1:
        first, last = _ordinal(days[0]), _ordinal(days[-1])
        parts = [f"every {_ordinal(step)} day from the {first} to the {last}"]
    else:
        parts = _spans(days, lambda day: f"the {_ordinal(day)}")
    parts += [
        f"the weekday nearest the {_ordinal(day)}"
        for day in field.nearest_weekdays
        if day != LAST
    ]
    if LAST in field.nearest_weekdays:
        parts.append("the last weekday")
    if field.last_day:
        parts.append("the last day")
    return _join(parts)


def _weekdays(field: Field) -> str:
    from_monday = tuple(sorted(weekday or 7 for weekday in field.values))
    if from_monday in _WEEK_PARTS:
        parts = [_WEEK_PARTS[from_monday]]
    else:
        parts = _spans(from_monday, lambda weekday: f"{WEEKDAY_NAMES[weekday % 7]}s")
    if field.nth_weekdays:
        nths = (f"the {_NTH[n]} {WEEKDAY_NAMES[day]}" for day, n in field.nth_weekdays)
        parts.append(f"{_join(nths)} of the month")
    return _join(parts)


def _step(values: bytes) -> int:
    """The distance between the values, or 0 if they are not evenly spaced."""
    steps = {b - a for a, b in pairwise(values)}
    return steps.pop() if len(steps) == 1 else 0


def _runs(values: Sequence[int]) -> list[tuple[int, int]]:
    """The first and last of each stretch of consecutive values."""
    firsts = (value for value in values if value - 1 not in set(values))
    lasts = (value for value in values if value + 1 not in set(values))
    return list(zip(firsts, lasts, strict=True))


def _spans(values: Sequence[int], name: Callable[[int], str]) -> list[str]:
    """Name the values, with three or more in a row as "first to last"."""
    parts: list[str] = []
    for first, last in _runs(values):
        if last - first >= 2:
            parts.append(f"{name(first)} to {name(last)}")
        else:
            parts.extend(map(name, range(first, last + 1)))
    return parts


def _join(parts: Iterable[str]) -> str:
    *others, last = parts
    return f"{', '.join(others)} and {last}" if others else last


def _clock(hour: int, minute: int, second: int) -> str:
    return f"{hour:02}:{minute:02}" + (f":{second:02}" if second else "")


def _ordinal(day: int) -> str:
    suffixes = {} if 10 < day < 14 else {1: "st", 2: "nd", 3: "rd"}
    return f"{day}{suffixes.get(day % 10, 'th')}"
