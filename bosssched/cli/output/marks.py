"""The one-character marks for outcomes, which ``show`` and ``report`` share."""

from __future__ import annotations

from bosssched.cli.output.screen import apply_style

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

# For each outcome of a run or a day: its mark, the mark's style, and its meaning.
_MARKS = {
    "success": ("+", "success", "succeeded"),
    "waiting": ("w", "waiting", "waiting"),
    "partial": ("~", "skipped", "some skipped"),
    "skipped": ("-", "skipped", "skipped"),
    "interrupted": ("!", "interrupted", "interrupted"),
    "failed": ("x", "failed", "failed"),
    None: (".", "dim", "no run"),
}
# These statuses of a run share the mark of another.
_OUTCOME_BY_STATUS: dict[str | None, str] = {
    "timeout": "failed",
    "spawn_error": "failed",
}


def format_mark(outcome: str | None) -> str:
    """Return the coloured mark for a run's status, or for a day's outcome."""
    mark, style, _ = _MARKS[_OUTCOME_BY_STATUS.get(outcome, outcome)]
    return apply_style(mark, style)


def format_legend(outcomes: Iterable[str | None]) -> str:
    """Explain the marks of these *outcomes*, as in ``+ succeeded, x failed``."""
    used = {_OUTCOME_BY_STATUS.get(outcome, outcome) for outcome in outcomes}
    return ", ".join(
        f"{mark} {meaning}"
        for outcome, (mark, _, meaning) in _MARKS.items()
        if outcome in used
    )
