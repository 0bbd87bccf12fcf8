"""Runners that call handlers on cron schedules, with threads, asyncio or Twisted.

They differ only in how they wait. `rules` has the behaviour that they share.
"""
