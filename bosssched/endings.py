"""How a run, a check or a hook ended, in a person's words.

The words are made from fields, and never from the ``detail``, which has its numbers
in seconds for programs and may quote a job's output. The daemon and the CLI share
this module, so it takes JSON data and does not load the model.
"""

from __future__ import annotations

from bosssched.text import exact_span, span

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def summary(ending: dict[str, Any]) -> str:
    """One phrase for a record or an outcome, such as ``failed, exit 3``."""
    status, detail = str(ending["status"]), _detail(ending)
    if status == "skipped":
        return detail or status  # The detail of a skip names the status itself.
    if status == "failed" and ending["exit_code"] is not None:
        status += f", exit {ending['exit_code']}"
    elif status == "failed" and ending["signal"] is not None:
        status += f", signal {ending['signal']}"
    return f"{status}: {detail}" if detail else status


def _detail(ending: dict[str, Any]) -> str | None:
    """An ending that passed a limit gives its numbers in people's units."""
    if ending.get("limit_seconds") is None:
        detail: str | None = ending["detail"]
        return detail
    limit = exact_span(ending["limit_seconds"])
    if ending["status"] == "timeout":
        words = f"timed out after {limit}"
    else:
        late = span(ending.get("late_seconds") or 0)
        words = f"skipped: too late ({late} past its slot, and the limit is {limit})"
    return f"{words}; {ending['note']}" if ending.get("note") else words
