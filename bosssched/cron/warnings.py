"""Spot valid expressions that probably don't do what their author meant.

Such an expression is still obeyed as written, since other crons would obey it too.
"""

import re
from collections.abc import Iterator

from .description import join, ordinal
from .errors import quote
from .local_times import MONTH_LENGTHS
from .syntax import (
    DAY,
    HOUR,
    MINUTE,
    MONTH,
    MONTH_NAMES,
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
_SECONDS_IN = {MINUTE: 60, HOUR: 3600, DAY: 86400, WEEKDAY: 86400, MONTH: 86400}


def find_warnings(text: str, expression: Expression) -> Iterator[str]:
    texts = dict(zip(UNITS, split_fields(text), strict=True))
    for unit in UNITS:
        yield from _uneven_step(unit, texts)
    yield from _forgotten_star(texts, expression)
    yield from _missing_days(texts[DAY], expression)
    yield from _two_day_fields(texts[DAY], texts[WEEKDAY], expression)


def _uneven_step(unit: Unit, texts: dict[Unit, str]) -> Iterator[str]:
    """Spot a step like `*/45`. Only one across the field is meant as an interval."""
    text, whole = texts[unit], rf"\*|\w+|[01]-{unit.high}"
    match = re.fullmatch(rf"(?:{whole})/([0-9]+)", text) if "/" in text else None
    counted, cycle, size = _CYCLES[unit]
    if not match or size % (step := int(match[1])) == 0:
        return
    values = parse_range(unit, text.lower())
    if len(values) == 1:
        outcome = f"it matches only {unit.name} {values[0]}"
    else:
        outcome = f"{unit.name} {values[-1]} is followed by {values[0]}"
    if unit is not MONTH and step < 10_000:
        way = f"an interval: --every {step}{counted[0]}"
        if counted == "day":
            way = f"--every '{step} days' --at TIME"
        outcome += f"; for an even pace use {way}"
        if any(
            texts[each] not in ("*", "?") for each in UNITS[UNITS.index(unit) + 1 :]
        ):
            outcome += ", if it need not keep to the other fields"
    yield (
        f"{quote(text)} is not an even interval of that many {counted}s: "
        f"the step starts again every {cycle}, so {outcome}"
    )


def _forgotten_star(texts: dict[Unit, str], expression: Expression) -> Iterator[str]:
    """Spot a star like that in `* 2 * * *`. Before a range of hours it is meant."""
    if texts[SECOND] == "*":
        star, pace = SECOND, 1
    elif texts[MINUTE] == "*" and len(expression.second.values) == 1:
        star, pace = MINUTE, 60
    else:
        return
    chosen = next((unit for unit in _SECONDS_IN if texts[unit] not in ("*", "?")), None)
    if chosen is None or ("-" in texts[chosen] and "/" not in texts[chosen]):
        return
    period = "day" if chosen is MONTH else _CYCLES[chosen][0]
    stars = [
        unit.name for unit in UNITS[UNITS.index(star) : min(UNITS.index(chosen), 3)]
    ]
    yield (
        f"the {join(stars)} {'fields are' if stars[1:] else 'field is'} *, so it runs "
        f"{_SECONDS_IN[chosen] // pace:,} times in each matching {period}; "
        f"write 0{' in each' if stars[1:] else ''} to run once, "
        f"or 0-59 if every {star.name} is meant"
    )


def _missing_days(text: str, expression: Expression) -> Iterator[str]:
    """Spot a day that some months lack, such as the 31st or a fifth Friday.

    `28-31` and `27,29` don't rely on one.
    """
    day, months = expression.day, expression.month.values
    late = [n for n in day.nearest_weekdays if n > 28]
    if "/" not in text and not day.last_day:
        late += [n for n in day.values if n > 28 and not {n - 1, n - 2} & {*day.values}]
    if late and (min(late), months) != (29, b"\2"):
        short = [
            MONTH_NAMES[n - 1] for n in months if MONTH_LENGTHS[365][n - 1] < min(late)
        ]
        unless = " except in leap years" if min(late) == 29 else ""
        if short:
            yield (
                f"there is no {ordinal(min(late))} in {join(short)}{unless}, so that "
                "run is skipped; write L for the last day of the month"
            )
    for weekday, nth in expression.weekday.nth_weekdays:
        if nth == 5:
            yield (
                f"most months have no day that fits {weekday}#5, so that run is "
                f"skipped; write {weekday}L for the last one of the month"
            )


def _two_day_fields(day: str, weekday: str, expression: Expression) -> Iterator[str]:
    whole = (len(expression.day.values) == 31, len(expression.weekday.values) == 7)
    if expression.either_day and not all(whole):
        yield (
            "both day fields are set, so it runs when either matches: on day of month "
            f"{quote(day)} and also on day of week {quote(weekday)}"
        )
    elif not any(whole):
        yield (
            "a day field starts with *, so it runs only when both match: on day of "
            f"month {quote(day)} if that is also day of week {quote(weekday)}"
        )
