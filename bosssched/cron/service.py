"""The public service and function for running cron schedules in a Twisted program."""

from .runners.twisted import CrontabService, next_slot

__all__ = ["CrontabService", "next_slot"]
