"""Describes in plain English when a cron expression fires.

A description is built from the values that the fields select, not from their text. It
therefore shows what an expression does even if its author meant something else.

A field's values are `bytes`, sorted, with one number per byte.
"""

from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise, product

from .local_times import DAY_SECONDS
from .syntax import LAST, MONTH_NAMES, WEEKDAY_NAMES, Expression, Field

_NTH_WORDS = {
    1: "first",
    2: "second",
    3: "third",
    4: "fourth",
    5: "fifth",
    LAST: "last",
}
_WEEKDAY_SET_NAMES = {(1, 2, 3, 4, 5): "weekdays", (0, 6): "weekends"}
_UNIT_SECONDS = {"second": 1, "minute": 60, "hour": 3600}
# The most "from ... to ..." ranges, and the most times of day, in one description.
_MAX_RANGES_LISTED = 3
_MAX_TIMES_LISTED = 8
# Evenly spaced values are listed up to this many. More are described by their step.
_MAX_STEPS_LISTED = 4


def describe(expression: Expression) -> str:
    """Return a phrase such as "at 02:30 on weekdays".

    It uses the first of three forms that fits: an even interval ("every 15 minutes"), a
    short list of times ("at 09:00 and 17:00"), or field by field.
    """
    seconds, minutes, hours = (field.values for field in expression[:3])
    days = _describe_days(expression)
    times_per_day = len(hours) * len(minutes) * len(seconds)
    # Up to three times read better as a list, even if they are evenly spaced.
    if times_per_day > 3 and (
        interval := _describe_even_interval(seconds, minutes, hours)
    ):
        return interval + days
    if times_per_day > _MAX_TIMES_LISTED:
        return _describe_field_by_field(seconds, minutes, hours) + days
    times = (h * 3600 + m * 60 + s for h, m, s in product(hours, minutes, seconds))
    # Add "every day" unless *days* names some, as " on Monday" does and " in May" does
    # not.
    daily = "" if days.startswith((" on", ",")) else " every day"
    listed = join_with_and(_format_time(time, seconds) for time in times)
    return f"at {listed}{daily}{days}"


def _describe_even_interval(seconds: bytes, minutes: bytes, hours: bytes) -> str | None:
    """Return a phrase such as "every 15 minutes from 09:00 to 17:45".

    Return None if the times are not evenly spaced within a few ranges, each of several
    times.
    """
    fields = list(zip((seconds, minutes, hours), _UNIT_SECONDS.items(), strict=True))
    # The smallest unit that has several values sets the interval.
    values, (unit, size) = next(field for field in fields if len(field[0]) > 1)
    step = (values[1] - values[0]) * size
    ranges = _find_evenly_spaced_ranges(seconds, minutes, hours, step)
    times_per_day = len(hours) * len(minutes) * len(seconds)
    if (
        not ranges
        or times_per_day < 3 * len(ranges)
        or any(first == last for first, last in ranges)
    ):
        return None
    interval = _describe_step(step // size, unit)
    if ranges == [(0, DAY_SECONDS - step)]:
        return interval
    if len(hours) == 24:
        return None  # Every hour is alike, so field by field is shorter.
    return f"{interval} " + join_with_and(
        f"from {_format_time(first, seconds)} to {_format_time(last, seconds)}"
        for first, last in ranges
    )


def _find_evenly_spaced_ranges(
    seconds: bytes, minutes: bytes, hours: bytes, step: int
) -> list[tuple[int, int]]:
    """Group a day's times into ranges whose times are `step` seconds apart.

    Return each range's first and last time, in seconds since midnight, or an empty list
    if there are too many ranges to describe.
    """
    # Build the ranges of a minute, then of an hour, then of the day. Each pass repeats
    # the previous ranges at every value of its field, and merges those that are one
    # step apart.
    ranges = [(0, 0)]
    for values, size in ((seconds, 1), (minutes, 60), (hours, 3600)):
        smaller_ranges, ranges = ranges, []
        for value, (first, last) in product(values, smaller_ranges):
            first, last = first + value * size, last + value * size
            if ranges and first - ranges[-1][1] == step:
                first = ranges.pop()[0]
            ranges.append((first, last))
        if len(ranges) > _MAX_RANGES_LISTED:
            return []
    return ranges


def _describe_field_by_field(seconds: bytes, minutes: bytes, hours: bytes) -> str:
    """Return a phrase such as "at minutes 5 and 10 of every hour"."""
    unit, values = ("minute", minutes) if seconds == b"\0" else ("second", seconds)
    within = _describe_hours(hours)
    step = _find_step(values)
    # The step is even all the way round the hour or the minute, as with */15.
    if step * len(values) == 60 and values[0] == 0:
        if unit == "second" and len(minutes) < 60:
            within = f"{_describe_minutes(minutes)} of {within}"
        return f"{_describe_step(step, unit)} during {within}"
    if unit == "second":
        always = len(minutes) == 60 and len(hours) == 24
        within = (
            "every minute" if always else f"{_describe_minutes(minutes)} of {within}"
        )
    if step and len(values) > _MAX_STEPS_LISTED:
        span = f"from {unit} {values[0]} to {values[-1]}"
        return f"{_describe_step(step, unit)} {span} of {within}"
    return f"at {_describe_values(unit, values)} of {within}"


def _describe_minutes(values: bytes) -> str:
    """Describe a minute field, as in "every minute" or "minutes 5 and 10"."""
    if len(values) == 60:
        return "every minute"
    if len(values) > _MAX_STEPS_LISTED and (step := _find_step(values)) > 1:
        return f"every {format_ordinal(step)} minute from {values[0]} to {values[-1]}"
    return _describe_values("minute", values)


def _describe_hours(values: bytes) -> str:
    """Describe an hour field, as in "every hour from 09:00 to 17:59"."""

    def format_range(first: int, last: int) -> str:
        return f"from {first:02}:00 to {last:02}:59"

    if len(values) == 24:
        return "every hour"
    if len(values) > _MAX_STEPS_LISTED and (step := _find_step(values)) > 1:
        return (
            f"every {format_ordinal(step)} hour {format_range(values[0], values[-1])}"
        )
    ranges = _find_consecutive_ranges(values)
    if len(ranges) <= _MAX_RANGES_LISTED and all(
        first < last for first, last in ranges
    ):
        return f"every hour {join_with_and(format_range(*hours) for hours in ranges)}"
    starts = join_with_and(_format_ranges(values, "{:02}:00".format))
    return f"the hour{'s' if values[1:] else ''} starting at {starts}"


def _describe_values(unit: str, values: bytes) -> str:
    """Return a phrase such as "minute 5" or "minutes 1 to 9 and 20"."""
    ranges = join_with_and(_format_ranges(values, str))
    return f"{unit}{'s' if values[1:] else ''} {ranges}"


def _describe_step(step: int, unit: str) -> str:
    """Return a phrase such as "every minute" or "every 5 minutes"."""
    return f"every {unit}" if step == 1 else f"every {step} {unit}s"


def _describe_days(expression: Expression) -> str:
    """Return the phrase that follows the times, such as " on weekdays".

    It describes the day, month and weekday fields, and begins with a space or a comma.
    It is empty if the expression fires every day.
    """
    day, month, weekday = expression[3:]
    if len(month.values) == 12:
        in_months, of_months = "", "every month"
    elif span := _describe_cyclic_range([n - 1 for n in month.values], MONTH_NAMES):
        in_months, of_months = f" from {span}", f"every month from {span}"
    else:
        of_months = join_with_and(MONTH_NAMES[n - 1] for n in month.values)
        in_months = f" in {of_months}"
    any_date, any_weekday = len(day.values) == 31, len(weekday.values) == 7
    # Every day matches if one field is full and either may match, or if both are full.
    if (any if expression.matches_either_day else all)((any_date, any_weekday)):
        return in_months
    if any_date:
        phrase = _describe_weekdays(weekday, in_months, of_months)
        # A range of days reads best with no "on": "at 09:00, Sunday to Thursday".
        is_span = phrase.split()[1:2] == ["to"] and not weekday.nth_weekdays
        return f", {phrase}" if is_span else f" on {phrase}"
    on_dates = f" on {_describe_days_of_month(day)} of {of_months}"
    numbers = (*day.values, *day.nearest_weekdays)
    if not in_months and not day.last_day and min(numbers) > 28:
        on_dates += " that has one"
    if any_weekday:
        return on_dates
    if expression.matches_either_day:
        weekdays = _describe_weekdays(weekday, in_months, of_months)
        return f"{on_dates}, and also on {weekdays}"
    return f"{on_dates}, but only on {_describe_weekdays(weekday, '', 'the month')}"


def _describe_days_of_month(field: Field) -> str:
    """Describe a day-of-month field, as in "the 1st and the last day"."""
    days, parts = field.values, []
    if len(days) > _MAX_STEPS_LISTED and (step := _find_step(days)) > 1:
        first, last = format_ordinal(days[0]), format_ordinal(days[-1])
        parts.append(f"every {format_ordinal(step)} day from the {first} to the {last}")
    elif days:
        parts.append(f"the {join_with_and(_format_ranges(days, format_ordinal))}")
    if nearest := [
        format_ordinal(day) for day in field.nearest_weekdays if day != LAST
    ]:
        plural = "s" if nearest[1:] else ""
        parts.append(f"the weekday{plural} nearest the {join_with_and(nearest)}")
    if LAST in field.nearest_weekdays:
        parts.append("the last weekday")
    if field.last_day:
        parts.append("the last day")
    return join_with_and(parts)


def _describe_weekdays(field: Field, in_months: str, of_months: str) -> str:
    """Describe a day-of-week field, as in "Fridays in May".

    `in_months` (" in May", or empty for all months) follows plain weekdays, and
    `of_months` ("May") follows the likes of "the last Friday of".
    """
    parts = []
    if days := field.values:
        from_monday = sorted(days, key=lambda day: day or 7)
        listed = join_with_and(f"{WEEKDAY_NAMES[day]}s" for day in from_monday)
        as_group = _WEEKDAY_SET_NAMES.get(tuple(days)) or _describe_cyclic_range(
            days, WEEKDAY_NAMES
        )
        parts.append((as_group or listed) + in_months)
    if field.nth_weekdays:
        nths = (
            f"the {_NTH_WORDS[n]} {WEEKDAY_NAMES[day]}" for day, n in field.nth_weekdays
        )
        parts.append(
            f"{join_with_and(nths)} of {of_months if in_months else 'the month'}"
        )
    return " and on ".join(parts)


def _describe_cyclic_range(indexes: Sequence[int], names: Sequence[str]) -> str | None:
    """Return a phrase such as "Friday to Monday", for a range that may wrap around.

    Return None unless `indexes`, which are positions in `names`, form exactly one range
    of three or more.
    """
    range_starts = [n for n in indexes if (n - 1) % len(names) not in indexes]
    if len(range_starts) != 1 or len(indexes) < 3:
        return None
    first = range_starts[0]
    last = (first + len(indexes) - 1) % len(names)
    return f"{names[first]} to {names[last]}"


def _find_step(values: bytes) -> int:
    """Return the distance between the values, or 0 if they are not evenly spaced."""
    steps = {b - a for a, b in pairwise(values)}
    return steps.pop() if len(steps) == 1 else 0


def _find_consecutive_ranges(values: bytes) -> list[tuple[int, int]]:
    """Return the first and last value of each range of consecutive values."""
    members = set(values)
    firsts = (value for value in values if value - 1 not in members)
    lasts = (value for value in values if value + 1 not in members)
    return list(zip(firsts, lasts, strict=True))


def _format_ranges(values: bytes, format_value: Callable[[int], str]) -> list[str]:
    """Format each value, but three or more in a row as one "first to last"."""
    parts: list[str] = []
    for first, last in _find_consecutive_ranges(values):
        if last - first >= 2:
            parts.append(f"{format_value(first)} to {format_value(last)}")
        else:
            parts.extend(map(format_value, range(first, last + 1)))
    return parts


def _format_time(time: int, seconds: bytes) -> str:
    """Format `time`, in seconds since midnight, as HH:MM or HH:MM:SS.

    `seconds` holds the values of the expression's second field. If 0 is the only value,
    the seconds are left out.
    """
    clock = f"{time // 3600:02}:{time // 60 % 60:02}"
    return clock if seconds == b"\0" else f"{clock}:{time % 60:02}"


def join_with_and(parts: Iterable[str]) -> str:
    """Join one or more phrases as in "a, b and c"."""
    *others, last = parts
    return f"{', '.join(others)} and {last}" if others else last


def format_ordinal(number: int) -> str:
    """Return "1st", "2nd" and so on, for a number below 100."""
    suffixes = {} if 10 < number < 14 else {1: "st", 2: "nd", 3: "rd"}
    return f"{number}{suffixes.get(number % 10, 'th')}"
