"""Turns other schedulers' times into one job's schedule.

They match both day fields where cron matches either, and a job holds only so many
expressions. So times are first merged as sets, and then written as cron.
"""

from collections import defaultdict
from collections.abc import Iterable
from itertools import groupby
from typing import Any, NamedTuple

from bosssched.cron import CronError, parse_schedule
from bosssched.importers.shared.draft import Draft, PassedOver
from bosssched.model.schedule import MOST_IN_ANY
from bosssched.options import schedule_kinds
from bosssched.text import exact_span

LAST_DAY, LAST_WEEK = 32, 33  # These stand among the days of the month.
_FOUR_YEARS = (4 * 365 + 1) * 86_400
_WEEKDAYS = ("sun", "mon", "tue", "wed", "thu", "fri", "sat")
_WEEKS = {n + 1: frozenset(range(7 * n + 1, min(7 * n + 8, 32))) for n in range(5)}


class Times(NamedTuple):
    """The instants that match every field. Unlike in cron, both day fields count."""

    second: frozenset[int] = frozenset(range(60))
    minute: frozenset[int] = frozenset(range(60))
    hour: frozenset[int] = frozenset(range(24))
    day: frozenset[int] = frozenset(range(1, 32))
    month: frozenset[int] = frozenset(range(1, 13))
    weekday: frozenset[int] = frozenset(range(7))  # Sunday is 0.


ALWAYS = Times()


def crons(times: Iterable[Times], zone: str) -> list[dict[str, Any]]:
    """Few cron schedules that have, together, exactly these slots."""
    expressions = [text for each in _merged(times) for text in _expressions(each)]
    # If no expression ever fires they all stay, so that the refusal has the cause.
    return [
        schedule_kinds.cron(expression, zone)
        for expression in [*filter(_ever_fires, expressions)] or expressions
    ]


def one_schedule(
    job: Draft, calendar: list[dict[str, Any]], interval: int | None, at_boot: bool
) -> None:
    """Schedule *job* by its calendar and its interval, as well as one job can be."""
    if calendar and interval:
        both = "a job has a calendar or an interval, not both"
        if _count(calendar) >= _FOUR_YEARS // interval:
            job.remark(f"{both}: every {exact_span(interval)} is left out")
        else:
            job.remark(f"{both}: the calendar is left out, as it runs less often")
            calendar = []
    if len(calendar) > MOST_IN_ANY:
        raise ValueError(f"its times take more than {MOST_IN_ANY} cron expressions")
    if len(calendar) > 1:
        job.schedule(schedule_kinds.any_of(calendar), at_boot)
    elif calendar:
        job.schedule(calendar[0], at_boot)
    elif interval:
        job.schedule(schedule_kinds.interval(interval), at_boot)
    elif at_boot:
        job.schedule(schedule_kinds.NEVER, at_boot)
    else:
        raise PassedOver("; ".join(["it has no schedule", *job.remarks]))


def _count(calendar: list[dict[str, Any]]) -> int:
    expressions = (each["expr"] for each in calendar if "expr" in each)
    return sum(parse_schedule(e, "UTC").count(0, _FOUR_YEARS) for e in expressions)


def _ever_fires(expression: str) -> bool:
    try:
        parse_schedule(expression, "UTC")
    except CronError:
        return False
    return True


def _merged(times: Iterable[Times]) -> list[Times]:
    """Join the times that differ in one field only."""
    for name in reversed(Times._fields):
        joined: dict[Times, frozenset[int]] = defaultdict(frozenset)
        for each in times:
            joined[each._replace(**{name: frozenset()})] |= getattr(each, name)
        times = [rest._replace(**{name: values}) for rest, values in joined.items()]
    return list(times)


def _expressions(times: Times) -> list[str]:
    second, minute, hour, _, month, _ = map(_field, times, ALWAYS)
    seconds = "" if second == "0" else f"{second} "
    return [
        f"{seconds}{minute} {hour} {day} {month} {weekday}"
        for day, weekday in _day_fields(times.day, times.weekday)
    ]


def _day_fields(
    days: frozenset[int], weekdays: frozenset[int]
) -> list[tuple[str, str]]:
    """Pairs of cron's two day fields, for the days that are in both sets."""

    def named(suffix: str = "") -> str:
        return ",".join(_WEEKDAYS[each] + suffix for each in sorted(weekdays))

    def listed(values: frozenset[int]) -> str:
        return _field(values, ALWAYS.day)

    if LAST_WEEK in days:
        others = days - {LAST_WEEK}
        return [("*", named("L")), *(_day_fields(others, weekdays) if others else [])]
    if weekdays == ALWAYS.weekday:
        return [(listed(days), "*")]
    if days >= ALWAYS.day:
        return [("*", _field(weekdays, ALWAYS.weekday))]
    weeks = {f"#{n}": days & week for n, week in _WEEKS.items() if days & week}
    if days == frozenset().union(*(w for w in _WEEKS.values() if w <= days)):
        return [("*", ",".join(map(named, weeks)))]
    # Cron needs both fields to match if one starts with '*'. '*/31' adds only the
    # 1st, and '*/7' only Sunday.
    if 1 in days:
        return [(f"*/31,{listed(days)}", named())]
    if 0 in weekdays:
        return [(listed(days), f"*/7,{named()}")]
    if "#1" in weeks:
        raise ValueError(
            "cron can't say these weekdays together with only some of the days 2 to 7"
        )
    # The 1st that '*/31' adds is in none of the later weeks.
    weeks |= {"L": days & {LAST_DAY}}
    return [(f"*/31,{listed(some)}", named(n)) for n, some in weeks.items() if some]


def _field(values: frozenset[int], every: frozenset[int]) -> str:
    if values >= every:
        return "*"
    ordered = sorted(values - {LAST_DAY} if every is ALWAYS.day else values)
    if len(ordered) > 2 and len(every) == 60:
        step = ordered[1]
        if ordered == list(range(0, 60, step)) and 60 % step == 0:
            return f"*/{step}"
    items = []
    for _, pairs in groupby(enumerate(ordered), lambda pair: pair[1] - pair[0]):
        run = [str(value) for _, value in pairs]
        items += [f"{run[0]}-{run[-1]}"] if len(run) > 2 else run
    return ",".join(items + ["L"] * (len(ordered) < len(values)))
