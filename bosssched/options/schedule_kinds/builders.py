"""Builds schedules in the JSON form that the daemon accepts."""

from collections.abc import Sequence

from bosssched.errors import UsageError
from bosssched.model.schedule import LOCAL, MAX_SCHEDULE_PARTS
from bosssched.options.value_parsing import JsonObject

NEVER: JsonObject = {"kind": "never"}


def build_cron(expr: str, zone: str | None) -> JsonObject:
    """Return the schedule for one cron expression."""
    return {"kind": "cron", "expr": expr} | build_tz_field(zone)


def build_any_of(members: list[JsonObject]) -> JsonObject:
    """Return a schedule that is due whenever any of *members* is."""
    return {"kind": "any", "of": members}


def build_interval(seconds: int) -> JsonObject:
    """Return a schedule that is due every *seconds* seconds."""
    return {"kind": "every", "seconds": seconds}


def build_one_shot(at: str) -> JsonObject:
    """Return a schedule that is due once, at the RFC 3339 time *at*."""
    return {"kind": "at", "at": at}


def get_members(schedule: JsonObject) -> list[JsonObject]:
    """Return the members of an ``any`` schedule, or else a list of just *schedule*."""
    members: list[JsonObject] = schedule.get("of", [schedule])
    return members


def build_cron_or_any(
    option: str, items: Sequence[str | JsonObject], zone: str | None
) -> JsonObject:
    """Return a ``cron`` schedule for one expression, or an ``any`` for several.

    An item is an expression in *zone*, or a table with its own ``expr`` and ``tz``. A
    table always makes an ``any``. *option* is named in the error for too few or too
    many items.
    """
    if not 0 < len(items) <= MAX_SCHEDULE_PARTS:
        raise UsageError(f"{option} takes 1 to {MAX_SCHEDULE_PARTS} values")
    members = [
        build_cron(item, zone)
        if isinstance(item, str)
        else build_cron(item["expr"], item["tz"])
        for item in items
    ]
    is_single = len(items) == 1 and isinstance(items[0], str)
    return members[0] if is_single else build_any_of(members)


def build_tz_option(zone: str) -> JsonObject:
    """Return the ``tz`` option for *zone*, or nothing for the default, ``local``."""
    return {} if zone == LOCAL else {"tz": zone}


def build_tz_field(zone: str | None) -> JsonObject:
    """Return a schedule's ``tz`` field, or nothing so that a job keeps its own zone."""
    return {"tz": zone} if zone else {}
