"""Finds a stored job's times of day, which it keeps when an update changes its days."""

from datetime import UTC, datetime, time, timedelta
from itertools import islice

from bosssched.cron import CronError, parse_schedule
from bosssched.cron.syntax import MACROS
from bosssched.errors import UsageError
from bosssched.model.schedule import MAX_SCHEDULE_PARTS
from bosssched.options import value_parsing
from bosssched.options.schedule_kinds import get_members
from bosssched.options.value_parsing import JsonObject

_ARBITRARY_DAY = datetime(2001, 1, 1, tzinfo=UTC)


def find_times_of_day(schedule: JsonObject, zone: str) -> list[time]:
    """Return the times of day at which *schedule* runs.

    A one-shot's time is converted to *zone*. An interval has no times of day, and
    neither has a job that runs in every hour. Raises UsageError if it is unclear which
    times the job should keep.
    """
    match schedule["kind"]:
        case "days":
            return [time.fromisoformat(text) for text in schedule["times"]]
        case "at":
            moment = datetime.fromisoformat(schedule["at"])
            local = moment.astimezone(value_parsing.parse_zone(zone, "--tz"))
            return [local.time().replace(microsecond=0)]
        case "cron" | "any":
            return _find_cron_times(get_members(schedule))
    return []


def _find_cron_times(members: list[JsonObject]) -> list[time]:
    """Return the times of day that the cron schedules in *members* have, in order.

    Raises UsageError unless one list of times, in one zone, describes all their days.
    """
    times_by_days: dict[str, set[time]] = {}
    for member in members:
        expr: str = member["expr"]
        fields = MACROS.get(expr.strip().lower(), expr).split()
        time_fields, day_fields = fields[:-3], fields[-3:]
        times = times_by_days.setdefault(" ".join(day_fields), set())
        if time_fields[-1:] != ["*"]:  # The last of these fields is the hour.
            times.update(_list_times(time_fields))
    first, *others = times_by_days.values()
    if any(times != first for times in others):
        raise _build_error("has different times on different days")
    if len({member["tz"] for member in members}) > 1:
        raise _build_error("has times in several zones")
    if len(first) > MAX_SCHEDULE_PARTS:
        raise _build_error(f"runs over {MAX_SCHEDULE_PARTS} times a day")
    return sorted(first)


def _list_times(time_fields: list[str]) -> list[time]:
    """List the times of day that the time fields of a cron expression give.

    The list stops at one more than a schedule may have, so that the caller can tell
    that there are too many.
    """
    try:
        daily = parse_schedule(" ".join([*time_fields, "* * *"]), UTC)
    except CronError:
        raise _build_error("has no valid time of day") from None
    slots = daily.slots(_ARBITRARY_DAY, _ARBITRARY_DAY + timedelta(days=1))
    return [slot.time() for slot in islice(slots, MAX_SCHEDULE_PARTS + 1)]


def _build_error(reason: str) -> UsageError:
    """Return the error that asks the user for a time, since the job's can't be kept."""
    return UsageError(
        f"this job {reason}, so give its new time with --at, or a whole new schedule "
        "with --cron"
    )
