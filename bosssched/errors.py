"""The errors whose messages are shown to the user.

A SchedulerError has a code beside its message, so that programs need not match text.
"""


class SchedulerError(Exception):
    """A request was refused, or something went wrong.

    The message gives people the cause. Programs use the *code*, and any *details*,
    which become extra fields in the socket's reply.
    """

    code = "error"

    def __init__(
        self,
        message: str,
        code: str | None = None,
        details: dict[str, object] | None = None,
    ) -> None:
        super().__init__(message)
        self.code, self.details = code or self.code, details or {}


class UsageError(Exception):
    """An option is mistyped, or the options don't go together. The exit code is 2."""


class CommandLineError(SchedulerError):
    """The command line is mistyped. The exit code is 2."""

    code = "bad_request"


class NotRunning(SchedulerError):
    """No daemon serves this home."""

    code = "no_daemon"


class BadRequest(SchedulerError):
    """A request is malformed, or one of its fields has an invalid value."""

    code = "bad_request"

    def __init__(self, cause: object) -> None:
        super().__init__(f"bad request: {cause}")


class BadField(ValueError):
    """One field has an invalid value.

    The message is *field*, *separator* and *cause*. The *cause* must not name the
    field, so that it can be reused with the name that the field has in a job file.
    """

    def __init__(self, field: str, cause: object, separator: str = " ") -> None:
        super().__init__(f"{field}{separator}{cause}")
        self.field, self.cause = field, str(cause)


class BadJob(SchedulerError):
    """A job is not valid. Its *cause* is a BadField if one field is to blame."""

    code = "bad_job"

    def __init__(self, cause: object) -> None:
        super().__init__(f"bad job: {cause}")
        self.cause = cause


class ShuttingDown(SchedulerError):
    """The daemon is stopping, so it refuses the request."""

    code = "shutting_down"

    def __init__(self) -> None:
        super().__init__("scheduler is shutting down")


class UnreadableState(SchedulerError):
    """state.json can't be loaded. *restore_command* restores the backup."""

    code = "state_unreadable"

    def __init__(self, cause: str, restore_command: str | None = None) -> None:
        advice = f"; to restore your jobs from the automatic backup: {restore_command}"
        super().__init__(cause + advice if restore_command else cause)
        self.cause, self.restore_command = cause, restore_command


class StateReplaced(SchedulerError):
    """Another program has replaced state.json while the daemon was running.

    *cli* is the command that runs boss-sched for this home, for use in the advice.
    """

    code = "state_replaced"
    cause = "state.json was replaced while the daemon was running"
    problem = (
        f"{cause}, so no job starts and no change is accepted. To keep the daemon's "
        "current jobs, move that file away"
    )

    def __init__(self, cli: str) -> None:
        super().__init__(f"{self.problem}. To load that file instead: {cli} restart")


class WriteError(SchedulerError):
    """The store could not save a change.

    *outcome_unknown* means that the change may have reached the disk all the same.
    """

    def __init__(self, cause: str, outcome_unknown: bool = False) -> None:
        if outcome_unknown:
            super().__init__(f"{cause}; the outcome is unknown", "outcome_unknown")
        else:
            super().__init__(f"{cause}; nothing was changed", "cannot_write")
        self.cause = cause
