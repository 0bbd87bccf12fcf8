"""Say in plain English when an expression fires.

The words come from the values that the fields select and not from their text, so
they show what an expression does even where its author meant something else.
"""

from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise, product

from .local_times import DAY_SECONDS
from .syntax import LAST, MONTH_NAMES, WEEKDAY_NAMES, Expression, Field

_NTH = {1: "first", 2: "second", 3: "third", 4: "fourth", 5: "fifth", LAST: "last"}
_WEEK_PARTS = {(1, 2, 3, 4, 5): "weekdays", (0, 6): "weekends"}
_UNIT_SECONDS = {"second": 1, "minute": 60, "hour": 3600}
_MOST_STRETCHES = 3
_MOST_TIMES_LISTED = 8
# More evenly spaced values than this are given by their step.
_MOST_STEPS_LISTED = 4


def describe(expression: Expression) -> str:
    seconds, minutes, hours = (field.values for field in expression[:3])
    days = _days(expression)
    per_day = len(hours) * len(minutes) * len(seconds)
    if per_day > 3 and (steady := _steady_pace(seconds, minutes, hours)):
        return steady + days
    if per_day > _MOST_TIMES_LISTED:
        return _field_by_field(seconds, minutes, hours) + days
    times = (h * 3600 + m * 60 + s for h, m, s in product(hours, minutes, seconds))
    daily = "" if days.startswith((" on", ",")) else " every day"
    return f"at {join(_clock(time, seconds) for time in times)}{daily}{days}"


def _steady_pace(seconds: bytes, minutes: bytes, hours: bytes) -> str | None:
    """Like "every 15 minutes from 09:00 to 17:45", if the times are that even."""
    fields = list(zip((seconds, minutes, hours), _UNIT_SECONDS.items(), strict=True))
    values, (unit, size) = next(field for field in fields if len(field[0]) > 1)
    step = (values[1] - values[0]) * size
    stretches = _stretches(seconds, minutes, hours, step)
    per_day = len(hours) * len(minutes) * len(seconds)
    if (
        not stretches
        or per_day < 3 * len(stretches)
        or any(a == b for a, b in stretches)
    ):
        return None
    pace = _every(step // size, unit)
    if stretches == [(0, DAY_SECONDS - step)]:
        return pace
    if len(hours) == 24:
        return None  # It is the same in every hour, which is shorter to say.
    return f"{pace} " + join(
        f"from {_clock(first, seconds)} to {_clock(last, seconds)}"
        for first, last in stretches
    )


def _stretches(
    seconds: bytes, minutes: bytes, hours: bytes, step: int
) -> list[tuple[int, int]]:
    """The first and last of each stretch of times `step` apart; none if many."""
    stretches = [(0, 0)]
    for values, size in ((seconds, 1), (minutes, 60), (hours, 3600)):
        within, stretches = stretches, []
        for value, (first, last) in product(values, within):
            first, last = first + value * size, last + value * size
            if stretches and first - stretches[-1][1] == step:
                first = stretches.pop()[0]
            stretches.append((first, last))
        if len(stretches) > _MOST_STRETCHES:
            return []
    return stretches


def _field_by_field(seconds: bytes, minutes: bytes, hours: bytes) -> str:
    """Like "at minutes 5 and 10 of every hour"."""
    unit, values = ("minute", minutes) if seconds == b"\0" else ("second", seconds)
    within = _hours(hours)
    step = _step(values)
    if step * len(values) == 60 and values[0] == 0:
        if unit == "second" and len(minutes) < 60:
            within = f"{_minutes(minutes)} of {within}"
        return f"{_every(step, unit)} during {within}"
    if unit == "second":
        always = len(minutes) == 60 and len(hours) == 24
        within = "every minute" if always else f"{_minutes(minutes)} of {within}"
    if step and len(values) > _MOST_STEPS_LISTED:
        span = f"from {unit} {values[0]} to {values[-1]}"
        return f"{_every(step, unit)} {span} of {within}"
    return f"at {_numbered(unit, values)} of {within}"


def _minutes(values: bytes) -> str:
    if len(values) == 60:
        return "every minute"
    if len(values) > _MOST_STEPS_LISTED and (step := _step(values)) > 1:
        return f"every {ordinal(step)} minute from {values[0]} to {values[-1]}"
    return _numbered("minute", values)


def _hours(values: bytes) -> str:
    def span(first: int, last: int) -> str:
        return f"from {first:02}:00 to {last:02}:59"

    if len(values) == 24:
        return "every hour"
    if len(values) > _MOST_STEPS_LISTED and (step := _step(values)) > 1:
        return f"every {ordinal(step)} hour {span(values[0], values[-1])}"
    runs = _runs(values)
    if len(runs) <= _MOST_STRETCHES and all(first < last for first, last in runs):
        return f"every hour {join(span(*run) for run in runs)}"
    starts = join(_spans(values, "{:02}:00".format))
    return f"the hour{'s' if values[1:] else ''} starting at {starts}"


def _numbered(unit: str, values: bytes) -> str:
    return f"{unit}{'s' if values[1:] else ''} {join(_spans(values, str))}"


def _every(step: int, unit: str) -> str:
    return f"every {unit}" if step == 1 else f"every {step} {unit}s"


def _days(expression: Expression) -> str:
    """What follows the times, like " on weekdays"; empty for every day."""
    day, month, weekday = expression[3:]
    if len(month.values) == 12:
        in_months, of_months = "", "every month"
    elif span := _cyclic_span([n - 1 for n in month.values], MONTH_NAMES):
        in_months, of_months = f" from {span}", f"every month from {span}"
    else:
        of_months = join(MONTH_NAMES[n - 1] for n in month.values)
        in_months = f" in {of_months}"
    any_date, any_weekday = len(day.values) == 31, len(weekday.values) == 7
    if (any if expression.either_day else all)((any_date, any_weekday)):
        return in_months
    if any_date:
        phrase = _weekdays(weekday, in_months, of_months)
        # A span of days reads best with no "on": "at 09:00, Sunday to Thursday".
        is_span = phrase.split()[1:2] == ["to"] and not weekday.nth_weekdays
        return f", {phrase}" if is_span else f" on {phrase}"
    on_dates = f" on {_dates(day)} of {of_months}"
    numbers = (*day.values, *day.nearest_weekdays)
    if not in_months and not day.last_day and min(numbers) > 28:
        on_dates += " that has one"
    if any_weekday:
        return on_dates
    if expression.either_day:
        return f"{on_dates}, and also on {_weekdays(weekday, in_months, of_months)}"
    return f"{on_dates}, but only on {_weekdays(weekday, '', 'the month')}"


def _dates(field: Field) -> str:
    days, parts = field.values, []
    if len(days) > _MOST_STEPS_LISTED and (step := _step(days)) > 1:
        first, last = ordinal(days[0]), ordinal(days[-1])
        parts.append(f"every {ordinal(step)} day from the {first} to the {last}")
    elif days:
        parts.append(f"the {join(_spans(days, ordinal))}")
    if nearest := [ordinal(day) for day in field.nearest_weekdays if day != LAST]:
        plural = "s" if nearest[1:] else ""
        parts.append(f"the weekday{plural} nearest the {join(nearest)}")
    if LAST in field.nearest_weekdays:
        parts.append("the last weekday")
    if field.last_day:
        parts.append("the last day")
    return join(parts)


def _weekdays(field: Field, in_months: str, of_months: str) -> str:
    parts = []
    if days := field.values:
        from_monday = sorted(days, key=lambda day: day or 7)
        listed = join(f"{WEEKDAY_NAMES[day]}s" for day in from_monday)
        whole = _WEEK_PARTS.get(tuple(days)) or _cyclic_span(days, WEEKDAY_NAMES)
        parts.append((whole or listed) + in_months)
    if field.nth_weekdays:
        nths = (f"the {_NTH[n]} {WEEKDAY_NAMES[day]}" for day, n in field.nth_weekdays)
        parts.append(f"{join(nths)} of {of_months if in_months else 'the month'}")
    return " and on ".join(parts)


def _cyclic_span(indexes: Sequence[int], names: Sequence[str]) -> str | None:
    """Like "Friday to Monday", for three or more in a row and no others."""
    firsts = [n for n in indexes if (n - 1) % len(names) not in indexes]
    if len(firsts) != 1 or len(indexes) < 3:
        return None
    return f"{names[firsts[0]]} to {names[(firsts[0] + len(indexes) - 1) % len(names)]}"


def _step(values: bytes) -> int:
    """The distance between the values, or 0 if they are not evenly spaced."""
    steps = {b - a for a, b in pairwise(values)}
    return steps.pop() if len(steps) == 1 else 0


def _runs(values: bytes) -> list[tuple[int, int]]:
    """The first and last of each run of consecutive values."""
    members = set(values)
    firsts = (value for value in values if value - 1 not in members)
    lasts = (value for value in values if value + 1 not in members)
    return list(zip(firsts, lasts, strict=True))


def _spans(values: bytes, name: Callable[[int], str]) -> list[str]:
    """Name the values, with three or more in a row as "first to last"."""
    parts: list[str] = []
    for first, last in _runs(values):
        if last - first >= 2:
            parts.append(f"{name(first)} to {name(last)}")
        else:
            parts.extend(map(name, range(first, last + 1)))
    return parts


def _clock(time: int, seconds: bytes) -> str:
    """A time of day, with its seconds unless those are always 0."""
    clock = f"{time // 3600:02}:{time // 60 % 60:02}"
    return clock if seconds == b"\0" else f"{clock}:{time % 60:02}"


def join(parts: Iterable[str]) -> str:
    *others, last = parts
    return f"{', '.join(others)} and {last}" if others else last


def ordinal(number: int) -> str:
    suffixes = {} if 10 < number < 14 else {1: "st", 2: "nd", 3: "rd"}
    return f"{number}{suffixes.get(number % 10, 'th')}"
