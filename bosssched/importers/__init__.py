"""Reads the files of cron, launchd and systemd, and turns them into jobs.

A job should do what it did before. Whatever does not carry over gets a remark, because
a job that differs in silence is worse than one that is left out.
"""
