"""The error that this package raises for bad input, and quoting for its messages."""

_MAX_QUOTED_LENGTH = 60


class CronError(ValueError):
    """Raised for an expression, a time zone or a time that can't be used.

    `field` is the name of the invalid cron field, "tz" if the zone is invalid, or else
    None.
    """

    def __init__(self, message: str, field: str | None = None) -> None:
        super().__init__(message)
        self.field = field


def quote(text: str) -> str:
    """Shorten, escape and quote user input, so that it fits a one-line message."""
    if len(text) > _MAX_QUOTED_LENGTH:
        text = text[:_MAX_QUOTED_LENGTH] + "..."
    return repr(text)
