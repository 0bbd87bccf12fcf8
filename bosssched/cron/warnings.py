"""Warnings about valid expressions that probably don't do what their author meant.

Such an expression still runs as written, as it would under any other cron.
"""

import re
from collections.abc import Iterator

from .description import format_ordinal, join_with_and
from .errors import quote
from .local_times import MONTH_LENGTHS
from .syntax import (
    DAY,
    FIELD_TYPES,
    HOUR,
    MINUTE,
    MONTH,
    MONTH_NAMES,
    SECOND,
    WEEKDAY,
    Expression,
    FieldType,
    parse_range,
    split_fields,
)

# For each field: the unit that it counts, the cycle after which it starts again, and a
# number that a step must divide to be even. Months differ in length, so for the day of
# month that number is 1.
_CYCLES = {
    SECOND: ("second", "minute", 60),
    MINUTE: ("minute", "hour", 60),
    HOUR: ("hour", "day", 24),
    DAY: ("day", "month", 1),
    MONTH: ("month", "year", 12),
    WEEKDAY: ("day", "week", 7),
}
# How long one matching value of each field lasts. A month is reported per day.
_SECONDS_PER_MATCH = {MINUTE: 60, HOUR: 3600, DAY: 86400, WEEKDAY: 86400, MONTH: 86400}


def find_warnings(text: str, expression: Expression) -> Iterator[str]:
    """Yield a sentence for each likely mistake in `text`, parsed as `expression`."""
    field_texts = dict(zip(FIELD_TYPES, split_fields(text), strict=True))
    for field_type in FIELD_TYPES:
        yield from _warn_of_uneven_step(field_type, field_texts)
    yield from _warn_of_unintended_star(field_texts, expression)
    yield from _warn_of_missing_days(field_texts[DAY], expression)
    yield from _warn_of_two_day_fields(
        field_texts[DAY], field_texts[WEEKDAY], expression
    )


def _warn_of_uneven_step(
    field_type: FieldType, field_texts: dict[FieldType, str]
) -> Iterator[str]:
    """Warn of a step such as `*/45`, which does not give an even interval.

    A step within a narrower range, such as `9-17/5`, is not meant as an interval, and
    gets no warning.
    """
    # A step runs to the end of the field in "*/7", "5/7" and "0-59/7".
    text, whole_range = field_texts[field_type], rf"\*|\w+|[01]-{field_type.high}"
    match = re.fullmatch(rf"(?:{whole_range})/([0-9]+)", text) if "/" in text else None
    unit_name, cycle, size = _CYCLES[field_type]
    if not match or size % (step := int(match[1])) == 0:
        return
    values = parse_range(field_type, text.lower())
    if len(values) == 1:
        outcome = f"it matches only {field_type.name} {values[0]}"
    else:
        outcome = f"{field_type.name} {values[-1]} is followed by {values[0]}"
    # --every takes no number of months, and a huge step is not worth repeating.
    if field_type is not MONTH and step < 10_000:
        suggestion = f"an interval: --every {step}{unit_name[0]}"
        if unit_name == "day":
            suggestion = f"--every '{step} days' --at TIME"
        outcome += f"; for evenly spaced runs use {suggestion}"
        later_fields = FIELD_TYPES[FIELD_TYPES.index(field_type) + 1 :]
        if any(field_texts[later] not in ("*", "?") for later in later_fields):
            outcome += ", though that ignores the other fields"
    yield (
        f"{quote(text)} is not an even interval: the count of {unit_name}s starts "
        f"again every {cycle}, so {outcome}"
    )


def _warn_of_unintended_star(
    field_texts: dict[FieldType, str], expression: Expression
) -> Iterator[str]:
    """Warn of a star such as the first in `* 2 * * *`, which runs 60 times, not once.

    Before a plain range, as in `* 9-17 * * *`, the star is probably intended.
    """
    if field_texts[SECOND] == "*":
        star, interval_seconds = SECOND, 1
    elif field_texts[MINUTE] == "*" and len(expression.second.values) == 1:
        star, interval_seconds = MINUTE, 60
    else:
        return
    # The first of the larger fields that is not a star.
    restricted = next(
        (
            field_type
            for field_type in _SECONDS_PER_MATCH
            if field_texts[field_type] not in ("*", "?")
        ),
        None,
    )
    if restricted is None or (
        "-" in field_texts[restricted] and "/" not in field_texts[restricted]
    ):
        return
    period = "day" if restricted is MONTH else _CYCLES[restricted][0]
    # Only the second, minute and hour fields are named.
    start, end = FIELD_TYPES.index(star), min(FIELD_TYPES.index(restricted), 3)
    star_names = [field_type.name for field_type in FIELD_TYPES[start:end]]
    run_count = _SECONDS_PER_MATCH[restricted] // interval_seconds
    yield (
        f"the {join_with_and(star_names)} "
        f"{'fields are' if star_names[1:] else 'field is'} *, "
        f"so it runs {run_count:,} times in each matching {period}; "
        f"write 0{' in each' if star_names[1:] else ''} to run once, "
        f"or 0-59 if every {star.name} is meant"
    )


def _warn_of_missing_days(text: str, expression: Expression) -> Iterator[str]:
    """Warn of a day that some months lack, such as the 31st or a fifth Friday.

    `28-31` and `27,29` get no warning, because they also select a day at most two days
    before the missing one. Nor does February 29th alone, which is clearly intended.
    """
    day, months = expression.day, expression.month.values
    late_days = [n for n in day.nearest_weekdays if n > 28]
    if "/" not in text and not day.last_day:
        late_days += [
            n for n in day.values if n > 28 and not {n - 1, n - 2} & {*day.values}
        ]
    if late_days and (min(late_days), months) != (29, b"\2"):
        short_months = [
            MONTH_NAMES[n - 1]
            for n in months
            if MONTH_LENGTHS[365][n - 1] < min(late_days)
        ]
        unless = " except in leap years" if min(late_days) == 29 else ""
        if short_months:
            yield (
                f"there is no {format_ordinal(min(late_days))} in "
                f"{join_with_and(short_months)}{unless}, so that run is skipped; "
                "write L for the last day of the month"
            )
    for weekday, nth in expression.weekday.nth_weekdays:
        if nth == 5:
            yield (
                f"most months have no day that fits {weekday}#5, so that run is "
                f"skipped; write {weekday}L for the last one of the month"
            )


def _warn_of_two_day_fields(
    day: str, weekday: str, expression: Expression
) -> Iterator[str]:
    """Warn of how the day of month and the day of week combine, if both are set."""
    unrestricted = (
        len(expression.day.values) == 31,
        len(expression.weekday.values) == 7,
    )
    if expression.matches_either_day and not all(unrestricted):
        yield (
            "both day fields are set, so it runs when either matches: on day of month "
            f"{quote(day)} and also on day of week {quote(weekday)}"
        )
    elif not any(unrestricted):
        yield (
            "a day field starts with *, so it runs only when both match: on day of "
            f"month {quote(day)} if that is also day of week {quote(weekday)}"
        )
