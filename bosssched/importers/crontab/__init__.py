"""Turns the lines of a crontab into jobs."""
