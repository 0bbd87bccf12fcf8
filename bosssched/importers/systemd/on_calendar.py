"""Turns the values of OnCalendar into schedules.

The oncalendar library parses the values. Where it differs from systemd, the text is
rewritten first, so that the job gets the slots that the timer had.
"""

import calendar
import re
import time
from datetime import datetime
from typing import Any

from oncalendar import BaseIterator, OnCalendarError

from bosssched.cron.zones import find_local_zone_name, load_zone
from bosssched.importers.shared.draft import JobDraft, SkippedSource
from bosssched.importers.shared.schedules import (
    LAST_DAY,
    LAST_WEEK,
    TimePattern,
    build_cron_schedules,
)
from bosssched.model.schedule import LOCAL
from bosssched.options.schedule_kinds import build_one_shot
from bosssched.text import quote_text

_YEARS_AHEAD = 30  # An event in each of this many coming years counts as endless.
_HALF_YEARLY = re.compile(r"^(semi-|bi-?)annually", re.IGNORECASE)
_MISSPELT_YEARLY = re.compile(r"^anually", re.IGNORECASE)  # systemd allows it.


def convert_calendar(
    job: JobDraft, values: list[str], default_zone: str
) -> list[dict[str, Any]]:
    """Return cron schedules with the slots of all *values*, or a single one-shot.

    A value that is invalid or in the past is left out, with a remark on *job*.
    """
    patterns_by_zone: dict[str, list[TimePattern]] = {}
    one_shots = []
    for value in values:
        text, zone = _split_off_zone(value, default_zone)
        try:
            _check_steps(text)
            # Only the parsed fields are used, so the start date does not matter.
            event = BaseIterator(_simplify(text), datetime(2000, 1, 1))
        except OnCalendarError as error:
            job.add_remark(
                f"OnCalendar={quote_text(value)} is ignored, because it is not valid: "
                f"{str(error).lower()}"
            )
            continue
        if moment := _find_single_instant(event, zone):
            if moment.timestamp() > time.time():
                one_shots.append(build_one_shot(moment.isoformat()))
            else:
                job.add_remark(
                    f"OnCalendar={quote_text(value)} is ignored, because it is in the "
                    "past"
                )
        elif _can_fire_this_year(job, event, value):
            patterns_by_zone.setdefault(zone, []).extend(_convert_event(job, event))
    schedules = [
        schedule
        for zone, patterns in patterns_by_zone.items()
        for schedule in build_cron_schedules(patterns, zone)
    ] + one_shots
    if one_shots and len(schedules) > 1:
        raise ValueError(
            "one job can't have both a single date and other OnCalendar times; split "
            "the timer in two"
        )
    return schedules


def _split_off_zone(value: str, default: str) -> tuple[str, str]:
    """Return *value* without its time zone, and that zone or else *default*.

    The form ``@SECONDS``, a Unix time, becomes a date and time in UTC.
    """
    if seconds := re.match(r"@([0-9]{1,10})\b", value):
        return time.strftime("%F %T", time.gmtime(int(seconds[1]))), "UTC"
    *words, last = value.split()
    if not words or not last[0].isalpha():
        return value, default
    return " ".join(words), load_zone("UTC" if last.upper() == "UTC" else last).key


def _check_steps(text: str) -> None:
    """Raise for a step too large to repeat, as in ``*:0/90``.

    systemd refuses such a step, but the library would read ``*:0/90`` as hourly.
    """
    clock = text.split()[-1].split(":")
    for field, size in zip(clock, (24, 60, 60), strict=False):
        for first, step in re.findall(r"(?:^|,)(\d+)/(\d+)", field):
            if len(clock) > 1 and int(first) + int(step) >= size:
                raise OnCalendarError(f"the step of {first}/{step} is too large")


def _simplify(text: str) -> str:
    """Rewrite *text* in forms that the library knows, without fractions of seconds."""

    def list_range(match: re.Match[str]) -> str:
        first, last, step = map(int, match.groups())
        return ",".join(map(str, range(first, last + 1, step))) if step else match[0]

    text = _HALF_YEARLY.sub("semiannually", re.sub(r"(?<=\d)\.\d+", "", text))
    text = _MISSPELT_YEARLY.sub("yearly", text)
    # Write FIRST..LAST/STEP as a list, since the library differs from systemd for a
    # range of one value, and for days that count from the end of the month.
    return re.sub(r"\b(\d\d?)\.\.(\d\d?)/(\d\d?)\b", list_range, text)


def _find_single_instant(event: BaseIterator, zone: str) -> datetime | None:
    """Return the time of *event* if it names a single one, or else None."""
    date = (event.years, event.months, event.days)
    fields = (*date, event.hours, event.minutes, event.seconds)
    # A negative day counts from the end of the month, and is left to the patterns.
    if any(len(values) > 1 for values in fields) or min(event.days) < 1:
        return None
    year, month, day, hour, minute, second = map(min, fields)
    tzinfo = load_zone(find_local_zone_name() if zone == LOCAL else zone)
    moment = datetime(year, month, day, hour, minute, second, tzinfo=tzinfo)
    if moment.weekday() not in event.weekdays:
        raise SkippedSource(f"it never fires: {moment:%F} is a {moment:%A}")
    return moment


def _can_fire_this_year(job: JobDraft, event: BaseIterator, value: str) -> bool:
    """Return whether the years of *event* let it fire now, with a remark if not.

    A cron expression has no years. So raise ValueError if *event* skips this year but
    has later ones, and remark if it leaves out any year in the near future.
    """
    this_year = time.localtime(time.time()).tm_year
    if max(event.years) < this_year:
        job.add_remark(
            f"OnCalendar={quote_text(value)} is ignored, because it is in the past"
        )
        return False
    if this_year not in event.years:
        raise ValueError(
            f"OnCalendar={quote_text(value)} does not include this year, and a "
            "repeating schedule can't be limited to certain years"
        )
    if not event.years.issuperset(range(this_year, this_year + _YEARS_AHEAD)):
        job.note_dropped(
            f"the year in OnCalendar={quote_text(value)}", "the job runs every year"
        )
    return True


def _convert_event(job: JobDraft, event: BaseIterator) -> list[TimePattern]:
    """Convert *event* to patterns, ignoring its years.

    A negative day counts back from the end of the month, with -1 as the last. Such days
    need a pattern for each month, unless they are exactly the last seven.
    """
    pattern = TimePattern(
        second=frozenset(event.seconds),
        minute=frozenset(event.minutes),
        hour=frozenset(event.hours),
        day=frozenset(event.days - {0}),
        month=frozenset(event.months),
        # The library numbers the weekdays from Monday, and cron from Sunday.
        weekday=frozenset((day + 1) % 7 for day in event.weekdays),
    )
    if min(pattern.day) > 0:
        return [pattern]
    if pattern.day == set(range(-7, 0)):
        return [pattern._replace(day=frozenset({LAST_WEEK}))]
    if 2 in pattern.month and min(pattern.day) < -1:
        job.add_remark(
            "days that are counted back from the end of February assume 28 days, so "
            "in a leap year those runs come a day early"
        )
    return [
        pattern._replace(
            month=frozenset({month}),
            day=frozenset(
                LAST_DAY if day == -1 else _count_days(month) + 1 + day
                for day in pattern.day
            ),
        )
        for month in sorted(pattern.month)
    ]


def _count_days(month: int) -> int:
    """Return the number of days of *month* in a year that is not a leap year."""
    return calendar.monthrange(2001, month)[1]
