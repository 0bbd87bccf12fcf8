"""The one error that this package raises for bad input."""

_LONGEST_QUOTE = 60


class CronError(ValueError):
    """An expression, zone or moment that can't be used, and why."""


def quote(text: str) -> str:
    """Make anybody's text safe and short enough for a one-line message."""
    if len(text) > _LONGEST_QUOTE:
        text = text[:_LONGEST_QUOTE] + "..."
    return repr(text)
