"""Converts the calendars and intervals of launchd and systemd into a job's schedule.

A calendar may need both the day of the month and the weekday to match, where cron needs
only one of them, and a job can have only so many cron expressions. So the times are
first merged as sets of values, and only then written as cron expressions.
"""

from collections import defaultdict
from collections.abc import Iterable
from itertools import groupby
from typing import Any, NamedTuple

from bosssched.cron import CronError, parse_schedule
from bosssched.importers.shared.draft import JobDraft, SkippedSource
from bosssched.model.schedule import MAX_SCHEDULE_PARTS
from bosssched.options import schedule_kinds
from bosssched.text import format_exact_duration

# Special values of ``TimePattern.day``: a month's last day, and its last seven days.
LAST_DAY, LAST_WEEK = 32, 33
_FOUR_YEARS_SECONDS = (4 * 365 + 1) * 86_400
_WEEKDAY_NAMES = ("sun", "mon", "tue", "wed", "thu", "fri", "sat")
# The days of the month in each of its weeks, as cron's 'mon#2' counts weeks.
_DAYS_BY_WEEK = {
    n + 1: frozenset(range(7 * n + 1, min(7 * n + 8, 32))) for n in range(5)
}


class TimePattern(NamedTuple):
    """The instants that match every field. Unlike in cron, both day fields count."""

    second: frozenset[int] = frozenset(range(60))
    minute: frozenset[int] = frozenset(range(60))
    hour: frozenset[int] = frozenset(range(24))
    day: frozenset[int] = frozenset(range(1, 32))
    month: frozenset[int] = frozenset(range(1, 13))
    weekday: frozenset[int] = frozenset(range(7))  # Sunday is 0.


ANY_TIME = TimePattern()


def build_cron_schedules(
    patterns: Iterable[TimePattern], zone: str
) -> list[dict[str, Any]]:
    """Return a few cron schedules that together have exactly the patterns' slots."""
    expressions = [
        expression
        for pattern in _merge_patterns(patterns)
        for expression in _format_expressions(pattern)
    ]
    # Drop the expressions that never fire. If none fires, keep them all, so that
    # validation refuses the job and gives the reason.
    return [
        schedule_kinds.build_cron(expression, zone)
        for expression in [*filter(_can_fire, expressions)] or expressions
    ]


def choose_schedule(
    job: JobDraft, calendar: list[dict[str, Any]], interval: int | None, at_boot: bool
) -> None:
    """Set *job*'s schedule from a calendar, an interval in seconds, or neither.

    *calendar* is a list of cron schedules, or of a single one-shot. A job can't have
    both a calendar and an interval, so it gets the one that runs more often. Raise
    SkippedSource if nothing would ever start the job.
    """
    if calendar and interval:
        rule = "a job can't have both calendar times and an interval"
        every = f"every {format_exact_duration(interval)}"
        if _count_slots_in_four_years(calendar) >= _FOUR_YEARS_SECONDS // interval:
            job.add_remark(
                f"{rule}, so it runs at its calendar times, and no longer {every}"
            )
        else:
            job.add_remark(
                f"{rule}, so it runs {every}, and no longer at its calendar times, "
                "which are less frequent"
            )
            calendar = []
    if len(calendar) > MAX_SCHEDULE_PARTS:
        raise ValueError(
            f"its calendar needs more than the {MAX_SCHEDULE_PARTS} cron expressions "
            "that one job can have"
        )
    if len(calendar) > 1:
        job.set_schedule(schedule_kinds.build_any_of(calendar), at_boot)
    elif calendar:
        job.set_schedule(calendar[0], at_boot)
    elif interval:
        job.set_schedule(schedule_kinds.build_interval(interval), at_boot)
    elif at_boot:
        job.set_schedule(schedule_kinds.NEVER, at_boot)
    else:
        raise SkippedSource("; ".join(["it has no schedule", *job.remarks]))


def _count_slots_in_four_years(calendar: list[dict[str, Any]]) -> int:
    """Count the slots of the cron schedules, over a span that has one leap day."""
    return sum(
        parse_schedule(schedule["expr"], "UTC").count(0, _FOUR_YEARS_SECONDS)
        for schedule in calendar
        if "expr" in schedule
    )


def _can_fire(expression: str) -> bool:
    """Return False for an expression such as 30 February, which the parser refuses."""
    try:
        parse_schedule(expression, "UTC")
    except CronError:
        return False
    return True


def _merge_patterns(patterns: Iterable[TimePattern]) -> list[TimePattern]:
    """For each field in turn, join the patterns that differ in that field only."""
    for name in reversed(TimePattern._fields):
        values_by_rest: dict[TimePattern, frozenset[int]] = defaultdict(frozenset)
        for pattern in patterns:
            rest = pattern._replace(**{name: frozenset()})
            values_by_rest[rest] |= getattr(pattern, name)
        patterns = [
            rest._replace(**{name: values}) for rest, values in values_by_rest.items()
        ]
    return list(patterns)


def _format_expressions(pattern: TimePattern) -> list[str]:
    """Return the cron expressions for *pattern*. Its days may need more than one."""
    second, minute, hour, _, month, _ = map(_format_field, pattern, ANY_TIME)
    seconds = "" if second == "0" else f"{second} "
    return [
        f"{seconds}{minute} {hour} {day} {month} {weekday}"
        for day, weekday in _format_day_fields(pattern.day, pattern.weekday)
    ]


def _format_day_fields(
    days: frozenset[int], weekdays: frozenset[int]
) -> list[tuple[str, str]]:
    """Return pairs of cron's two day fields, for the dates that are in both sets.

    Raise ValueError if cron can't express those dates.
    """

    def name_weekdays(suffix: str = "") -> str:
        return ",".join(_WEEKDAY_NAMES[day] + suffix for day in sorted(weekdays))

    def list_days(values: frozenset[int]) -> str:
        return _format_field(values, ANY_TIME.day)

    if LAST_WEEK in days:
        others = days - {LAST_WEEK}
        other_fields = _format_day_fields(others, weekdays) if others else []
        return [("*", name_weekdays("L")), *other_fields]
    if weekdays == ANY_TIME.weekday:
        return [(list_days(days), "*")]
    if days >= ANY_TIME.day:
        return [("*", _format_field(weekdays, ANY_TIME.weekday))]
    days_by_suffix = {
        f"#{number}": days & week
        for number, week in _DAYS_BY_WEEK.items()
        if days & week
    }
    whole_weeks = (week for week in _DAYS_BY_WEEK.values() if week <= days)
    if days == frozenset().union(*whole_weeks):  # Days 8 to 14 and Monday: 'mon#2'.
        return [("*", ",".join(map(name_weekdays, days_by_suffix)))]
    # Cron needs both fields to match if one starts with '*'. So start one with '*/31',
    # which adds only the 1st, or with '*/7', which adds only Sunday.
    if 1 in days:
        return [(f"*/31,{list_days(days)}", name_weekdays())]
    if 0 in weekdays:
        return [(list_days(days), f"*/7,{name_weekdays()}")]
    if "#1" in days_by_suffix:
        raise ValueError(
            "a cron expression can't combine these weekdays with only some of the "
            "days 2 to 7 of the month; add this job with another schedule"
        )
    # Here '*/31' adds the 1st, which is not wanted. But a weekday with a suffix such as
    # '#2' or 'L' never falls on the 1st, so write one expression for each week.
    days_by_suffix |= {"L": days & {LAST_DAY}}
    return [
        (f"*/31,{list_days(days_in_week)}", name_weekdays(suffix))
        for suffix, days_in_week in days_by_suffix.items()
        if days_in_week
    ]


def _format_field(values: frozenset[int], all_values: frozenset[int]) -> str:
    """Write *values* as one cron field, such as ``*``, ``*/15`` or ``1-5,9,L``."""
    if values >= all_values:
        return "*"
    # Only in the day field does 32 mean LAST_DAY. It is also a minute and a second.
    ordered = sorted(values - {LAST_DAY} if all_values is ANY_TIME.day else values)
    has_last_day = len(ordered) < len(values)
    if len(ordered) > 2 and len(all_values) == 60:  # Seconds or minutes.
        step = ordered[1]
        if ordered == list(range(0, 60, step)) and 60 % step == 0:
            return f"*/{step}"
    items = []
    # Consecutive values have the same difference from their index.
    for _, pairs in groupby(enumerate(ordered), lambda pair: pair[1] - pair[0]):
        series = [str(value) for _, value in pairs]
        items += [f"{series[0]}-{series[-1]}"] if len(series) > 2 else series
    return ",".join([*items, "L"] if has_last_day else items)
