"""Lists the runs that stopping the daemon would interrupt, for use in warnings.

The runs are read from ``state.json`` and not asked of the daemon, which may not answer.
"""

from bosssched.client import find_daemon
from bosssched.errors import UnreadableState
from bosssched.home import Home
from bosssched.store.statefile import read_state
from bosssched.text import quote_text


def describe_live_runs(home: Home) -> str:
    """Return a phrase that lists the home's live runs, or "" if there are none."""
    pid, _ = find_daemon(home)
    try:
        return format_runs(
            read_state(home).build_snapshot().find_live_runs() if pid else {}
        )
    except UnreadableState:
        return ""


def format_runs(runs: dict[str, str]) -> str:
    """Format a mapping of run id to job id as ``run ID of 'JOB', ...``."""
    return ", ".join(
        f"run {run_id} of {quote_text(job_id)}" for run_id, job_id in runs.items()
    )
