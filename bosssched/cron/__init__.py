"""Cron schedules that are right across clock changes."""

from .errors import CronError
from .schedule import Schedule, parse_schedule

__all__ = ["CronError", "Schedule", "parse_schedule"]
