"""The errors that a user is meant to read."""


class SchedulerError(Exception):
    """Something was refused or went wrong. The message names the cause."""


class NotRunning(SchedulerError):
    """No daemon serves this home."""


class UnreadableState(SchedulerError):
    """state.json can't be used. *way_back* is a command that restores the backup."""

    def __init__(self, cause: str, way_back: str | None = None) -> None:
        advice = f"; to go back to the jobs as of their last change: {way_back}"
        super().__init__(cause + advice if way_back else cause)
        self.cause, self.way_back = cause, way_back


class WriteError(SchedulerError):
    """The store could not save a change."""

    def __init__(self, cause: str, outcome_unknown: bool = False) -> None:
        outcome = "the outcome is unknown" if outcome_unknown else "nothing was changed"
        super().__init__(f"{cause}; {outcome}")
        self.cause = cause
