"""Schedules as the daemon takes them, for the rows and for the importers."""

from collections.abc import Sequence

from bosssched.errors import UsageError
from bosssched.model.schedule import LOCAL, MOST_IN_ANY
from bosssched.options.values import Data

NEVER: Data = {"kind": "never"}


def cron(expr: str, zone: str | None) -> Data:
    return {"kind": "cron", "expr": expr} | in_zone(zone)


def any_of(members: list[Data]) -> Data:
    return {"kind": "any", "of": members}


def interval(seconds: int) -> Data:
    return {"kind": "every", "seconds": seconds}


def one_shot(at: str) -> Data:
    return {"kind": "at", "at": at}


def members_of(schedule: Data) -> list[Data]:
    """The schedules that this one is made of, which for most is only itself."""
    members: list[Data] = schedule.get("of", [schedule])
    return members


def crons(option: str, items: Sequence[str | Data], zone: str | None) -> Data:
    """An item that is a table has its own zone, and always makes an ``any``."""
    if not 0 < len(items) <= MOST_IN_ANY:
        raise UsageError(f"{option} takes 1 to {MOST_IN_ANY} values")
    members = [
        cron(item, zone) if isinstance(item, str) else cron(item["expr"], item["tz"])
        for item in items
    ]
    is_single = len(items) == 1 and isinstance(items[0], str)
    return members[0] if is_single else any_of(members)


def unless_local(zone: str) -> Data:
    return {} if zone == LOCAL else {"tz": zone}


def in_zone(zone: str | None) -> Data:
    """With no zone, a job that is updated keeps its own."""
    return {"tz": zone} if zone else {}
