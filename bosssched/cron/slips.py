"""Spot valid expressions that probably don't do what their author meant."""

import re
from collections.abc import Iterator

from .errors import quote
from .syntax import (
    DAY,
    HOUR,
    MINUTE,
    MONTH,
    SECOND,
    UNITS,
    WEEKDAY,
    Expression,
    Unit,
    parse_range,
    split_fields,
)

# What each field counts, within what, and how many of them always fit in that.
_CYCLES = {
    SECOND: ("second", "minute", 60),
    MINUTE: ("minute", "hour", 60),
    HOUR: ("hour", "day", 24),
    DAY: ("day", "month", 1),
    MONTH: ("month", "year", 12),
    WEEKDAY: ("day", "week", 7),
}


def find_slips(text: str, expression: Expression) -> Iterator[str]:
    texts = dict(zip(UNITS, split_fields(text), strict=True))
    for unit in UNITS:
        yield from _uneven_step(unit, texts[unit])
    some_hours = len(expression.hour.values) < 24
    if texts[SECOND] == "*" and (some_hours or len(expression.minute.values) < 60):
        yield _sixty_times(SECOND)
    if texts[MINUTE] == "*" and some_hours:
        yield _sixty_times(MINUTE)
    if expression.either_day:
        yield (
            "both day fields are set, so it runs when either matches: on day of month "
            f"{quote(texts[DAY])} and also on day of week {quote(texts[WEEKDAY])}"
        )


def _uneven_step(unit: Unit, text: str) -> Iterator[str]:
    """Only a step across the whole field is meant as an interval."""
    match = re.fullmatch(rf"(?:\*|\w+|{unit.low}-{unit.high})/([0-9]+)", text)
    counted, cycle, size = _CYCLES[unit]
    if not match or size % int(match[1]) == 0:
        return
    values = parse_range(unit, text.lower())
    if len(values) == 1:
        outcome = f"it matches only {unit.name} {values[0]}"
    else:
        outcome = f"{unit.name} {values[-1]} is followed by {values[0]}"
    yield (
        f"{quote(text)} is not an even interval of that many {counted}s: "
        f"the step starts again every {cycle}, so {outcome}"
    )


def _sixty_times(unit: Unit) -> str:
    counted, cycle, size = _CYCLES[unit]
    return (
        f"the {counted} field is *, so it runs {size} times in each matching {cycle}; "
        f"write 0 to run once, or 0-59 if every {counted} is meant"
    )
