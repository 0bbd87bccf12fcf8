"""The errors that a user is meant to read."""


class SchedulerError(Exception):
    """Something was refused or went wrong. The message names the cause."""


class NotRunning(SchedulerError):
    """No daemon serves this home."""
