"""Names the runs that a stop of the daemon would cut short, for any advice to stop it.

They are read from the home, so that an older daemon's are found, and a silent one's.
"""

from bosssched.client import daemon_of
from bosssched.errors import UnreadableState
from bosssched.home import Home
from bosssched.store.statefile import read_state
from bosssched.text import quoted


def live_runs(home: Home) -> str:
    """A phrase for the home's live runs, which is empty if there are none."""
    pid, _ = daemon_of(home)
    try:
        return name_runs(read_state(home).snapshot().live_runs() if pid else {})
    except UnreadableState:
        return ""


def name_runs(runs: dict[str, str]) -> str:
    """*runs* has the id of each one's job, by the run's id."""
    return ", ".join(f"run {key} of {quoted(job_id)}" for key, job_id in runs.items())
