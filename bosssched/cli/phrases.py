"""Times, spans and schedules in a person's words, and in local time."""

import time

from bosssched.core.instant import SECOND, Instant, format_instant, to_datetime
from bosssched.core.job import LARGEST_NUMBER, Job
from bosssched.core.timetable import OneShot, Timetable
from bosssched.cron import CronError

_UNITS = (("y", 365 * 86400), ("d", 86400), ("h", 3600), ("m", 60), ("s", 1))


def span(seconds: float) -> str:
    """The two largest units, as in ``3h 20m``; decimals only for a short time."""
    if 0 < seconds < 0.9995:
        return f"{max(1, seconds * 1000):.0f}ms"
    if seconds < 10:
        return f"{round(seconds, 1):g}s"
    return " ".join(filter(None, _parts(round(seconds))[:2]))


def setting(seconds: int) -> str:
    """A job's number of seconds, exactly, as it could be typed."""
    if seconds >= LARGEST_NUMBER:
        return "unlimited"
    return "".join(_parts(seconds, _UNITS[1:])) or "0s"


def local(instant: Instant, seconds: bool = False) -> str:
    try:
        moment = to_datetime(instant).astimezone()
    except (OverflowError, ValueError):
        return format_instant(instant)
    precision = "seconds" if seconds or moment.second else "minutes"
    return moment.replace(tzinfo=None).isoformat(" ", precision)


def when(instant: Instant) -> str:
    """As in ``2027-03-01 09:00 (in 3h 20m)``."""
    ahead = (instant - time.time_ns()) / SECOND
    distance = span(max(1, int(abs(ahead))))
    return f"{local(instant)} ({f'in {distance}' if ahead > 0 else f'{distance} ago'})"


def next_run(job: Job) -> str:
    state = job.state
    if not job.spec.enabled:
        return "auto-disabled" if job.is_auto_disabled else "disabled"
    at = state.owed.slot if state.owed else state.next_run_at
    return "never" if at is None else when(at)


def in_english(schedule: Timetable) -> str:
    if isinstance(schedule, OneShot):
        return f"once, at {local(schedule.at)}"
    try:
        return f"{schedule.parsed().describe()} ({schedule.tz})"
    except CronError as error:
        return f"invalid: {error}"


def _parts(seconds: int, units: tuple[tuple[str, int], ...] = _UNITS) -> list[str]:
    """From the largest unit that is needed; empty for one that counts 0."""
    parts: list[str] = []
    for unit, size in units:
        number, seconds = divmod(seconds, size)
        if number or parts:
            parts.append(f"{number}{unit}" if number else "")
    return parts
