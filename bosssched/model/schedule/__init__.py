"""The kinds of schedule that a job can have.

A schedule is a set of slots, and every kind implements the interface in ``base``. A new
kind therefore needs only a class and an entry in KINDS, and no change to the scheduler.
"""

from bosssched.model.schedule.base import LOCAL, LocalZone, Schedule
from bosssched.model.schedule.zoned import MAX_SCHEDULE_PARTS, AnyOf, Cron, EveryDays
from bosssched.model.schedule.zoneless import After, Interval, Never, OneShot

__all__ = ["KINDS", "LOCAL", "MAX_SCHEDULE_PARTS", "LocalZone", "Never", "Schedule"]

# Each class, by the value of "kind" in a schedule's JSON.
KINDS: dict[str, type[Schedule]] = {
    "cron": Cron,
    "at": OneShot,
    "every": Interval,
    "days": EveryDays,
    "any": AnyOf,
    "after": After,
    "never": Never,
}
