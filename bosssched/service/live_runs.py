"""Lists the runs that stopping the daemon would interrupt, for use in warnings.

The runs are read from ``state.json`` and not asked of the daemon, which may not answer.
"""

from bosssched.client import daemon_of
from bosssched.errors import UnreadableState
from bosssched.home import Home
from bosssched.store.statefile import read_state
from bosssched.text import quoted


def live_runs(home: Home) -> str:
    """Return a phrase that lists the home's live runs, or "" if there are none."""
    pid, _ = daemon_of(home)
    try:
        return name_runs(read_state(home).snapshot().live_runs() if pid else {})
    except UnreadableState:
        return ""


def name_runs(runs: dict[str, str]) -> str:
    """Format a mapping of run id to job id as ``run ID of 'JOB', ...``."""
    return ", ".join(
        f"run {run_id} of {quoted(job_id)}" for run_id, job_id in runs.items()
    )
