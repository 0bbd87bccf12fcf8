"""A schedule is a set of slots, and the scheduler asks every kind the same questions.

So a new kind is a class and a line in KINDS, and no rule has to know of it.
"""

from bosssched.model.schedule.base import LOCAL, LocalZone, Schedule
from bosssched.model.schedule.zoned import MOST_IN_ANY, AnyOf, Cron, EveryDays
from bosssched.model.schedule.zoneless import After, Interval, Never, OneShot

__all__ = ["KINDS", "LOCAL", "MOST_IN_ANY", "LocalZone", "Never", "Schedule"]

KINDS: dict[str, type[Schedule]] = {
    "cron": Cron,
    "at": OneShot,
    "every": Interval,
    "days": EveryDays,
    "any": AnyOf,
    "after": After,
    "never": Never,
}
