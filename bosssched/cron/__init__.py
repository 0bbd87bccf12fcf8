"""A cron library that handles daylight saving and other clock changes.

A slot is a time at which a schedule fires. `syntax` parses an expression, `local_times`
finds the wall-clock times that it selects, and `timeline` converts those to Unix
seconds in a zone. `schedule` is the public interface to all three.

`runners` calls a handler at each slot, from threads (`crontab`), Twisted (`service`) or
asyncio (`aio`).
"""

from typing import TYPE_CHECKING

from .errors import CronError
from .schedule import Schedule, parse_schedule

__all__ = ["CronError", "Schedule", "crontab", "parse_schedule"]

if TYPE_CHECKING:
    from .runners.threads import crontab
else:

    def __getattr__(name):
        # `crontab` is imported on first use, so that a program that only computes slots
        # does not load threading and logging.
        if name != "crontab":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from .runners.threads import crontab

        return crontab
