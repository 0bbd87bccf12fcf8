"""Turns the values of OnCalendar into schedules.

The oncalendar library parses them. Where it differs from systemd, the text is put
right first, so that the job gets the slots that the timer had.
"""

import calendar
import re
import time
from datetime import datetime
from typing import Any

from oncalendar import BaseIterator, OnCalendarError

from bosssched.cron.zones import load_zone, local_zone_name
from bosssched.importers.shared.draft import Draft, PassedOver
from bosssched.importers.shared.schedules import LAST_DAY, LAST_WEEK, Times, crons
from bosssched.model.schedule import LOCAL
from bosssched.options.schedule_kinds import one_shot
from bosssched.text import quoted

_YEARS_AHEAD = 30
_HALF_YEARLY = re.compile(r"^(semi-|bi-?)annually", re.IGNORECASE)
_MISSPELT_YEARLY = re.compile(r"^anually", re.IGNORECASE)  # systemd allows it.


def schedules(job: Draft, values: list[str], default_zone: str) -> list[dict[str, Any]]:
    """Cron schedules with the slots of all *values*, or else a single one-shot."""
    times: dict[str, list[Times]] = {}
    one_shots = []
    for value in values:
        text, zone = _split_off_zone(value, default_zone)
        try:
            _check_steps(text)
            event = BaseIterator(_simplified(text), datetime(2000, 1, 1))
        except OnCalendarError as error:
            job.remark(f"OnCalendar={quoted(value)} is not valid: {str(error).lower()}")
            continue
        if only := _only_instant(event, zone):
            if only.timestamp() > time.time():
                one_shots.append(one_shot(only.isoformat()))
            else:
                job.remark(f"OnCalendar={quoted(value)} has passed")
        elif _is_current(job, event, value):
            times.setdefault(zone, []).extend(_times(job, event))
    found = [each for zone in times for each in crons(times[zone], zone)] + one_shots
    if one_shots and len(found) > 1:
        raise ValueError("one job can't have a single date beside other times")
    return found


def _split_off_zone(value: str, default: str) -> tuple[str, str]:
    if seconds := re.match(r"@([0-9]{1,10})\b", value):
        return time.strftime("%F %T", time.gmtime(int(seconds[1]))), "UTC"
    *words, last = value.split()
    if not words or not last[0].isalpha():
        return value, default
    return " ".join(words), load_zone("UTC" if last.upper() == "UTC" else last).key


def _check_steps(text: str) -> None:
    """systemd refuses ``*:0/90``, which the library takes as hourly."""
    clock = text.split()[-1].split(":")
    for field, size in zip(clock, (24, 60, 60), strict=False):
        for first, step in re.findall(r"(?:^|,)(\d+)/(\d+)", field):
            if len(clock) > 1 and int(first) + int(step) >= size:
                raise OnCalendarError(f"the step of {first}/{step} is too large")


def _simplified(text: str) -> str:
    """*text* in the forms that the library knows, with no parts of a second."""

    def listed(found: re.Match[str]) -> str:
        first, last, step = map(int, found.groups())
        return ",".join(map(str, range(first, last + 1, step))) if step else found[0]

    text = _HALF_YEARLY.sub("semiannually", re.sub(r"(?<=\d)\.\d+", "", text))
    text = _MISSPELT_YEARLY.sub("yearly", text)
    # The library steps unlike systemd through a range of one value, or of last days.
    return re.sub(r"\b(\d\d?)\.\.(\d\d?)/(\d\d?)\b", listed, text)


def _only_instant(event: BaseIterator, zone: str) -> datetime | None:
    date = (event.years, event.months, event.days)
    fields = (*date, event.hours, event.minutes, event.seconds)
    if any(len(each) > 1 for each in fields) or min(event.days) < 1:
        return None
    year, month, day, hour, minute, second = map(min, fields)
    clocks = load_zone(local_zone_name() if zone == LOCAL else zone)
    moment = datetime(year, month, day, hour, minute, second, tzinfo=clocks)
    if moment.weekday() not in event.weekdays:
        raise PassedOver(f"it never fires: {moment:%F} is a {moment:%A}")
    return moment


def _is_current(job: Draft, event: BaseIterator, value: str) -> bool:
    this_year = time.localtime(time.time()).tm_year
    if max(event.years) < this_year:
        job.remark(f"OnCalendar={quoted(value)} has passed")
        return False
    if this_year not in event.years:
        raise ValueError(f"a schedule has no years, as OnCalendar={quoted(value)} has")
    if not event.years.issuperset(range(this_year, this_year + _YEARS_AHEAD)):
        job.drop(f"the year in OnCalendar={quoted(value)}", "the job runs every year")
    return True


def _times(job: Draft, event: BaseIterator) -> list[Times]:
    times = Times(
        second=frozenset(event.seconds),
        minute=frozenset(event.minutes),
        hour=frozenset(event.hours),
        day=frozenset(event.days - {0}),  # The day -1 is the last of the month.
        month=frozenset(event.months),
        weekday=frozenset((day + 1) % 7 for day in event.weekdays),
    )
    if min(times.day) > 0:
        return [times]
    if times.day == set(range(-7, 0)):
        return [times._replace(day=frozenset({LAST_WEEK}))]
    if 2 in times.month and min(times.day) < -1:
        job.remark("in a leap year, days before the last of February run a day early")
    return [
        times._replace(
            month=frozenset({month}),
            day=frozenset(
                LAST_DAY if day == -1 else calendar.monthrange(2001, month)[1] + 1 + day
                for day in times.day
            ),
        )
        for month in sorted(times.month)
    ]
