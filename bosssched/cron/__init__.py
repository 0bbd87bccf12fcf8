"""Cron schedules that are right across clock changes.

Twisted programs will also want `bosssched.cron.service`.
"""

from .errors import CronError
from .schedule import Schedule, parse_schedule
from .threads import crontab

__all__ = ["CronError", "Schedule", "crontab", "parse_schedule"]
