"""The table of the kinds of schedule."""

from bosssched.model.schedule.base import Schedule
from bosssched.model.schedule.zoned import AnyOf, Cron, EveryDays
from bosssched.model.schedule.zoneless import After, Interval, Never, OneShot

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
