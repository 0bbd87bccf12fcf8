"""The public functions for running cron schedules in an asyncio program."""

from .runners.asyncio import crontab, next_slot

__all__ = ["crontab", "next_slot"]
