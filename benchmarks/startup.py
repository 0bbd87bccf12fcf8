"""Measures how fast the daemon starts, and how it copes with 10,000 jobs."""

import json
import sys

from benchmarks.figures import Row, Times, make_ratio_row, pick_worst_row
from benchmarks.rig import (
    LARGE_OUTPUT,
    Rig,
    make_jobs,
    sample_in_turns,
    scale_by_effort,
)
from tests.e2e.harness import EXECUTABLE

LIST = (EXECUTABLE, "--json", "list")
# The baseline skips Python's exit, which the daemon's start does not include either.
IMPORT_REACTOR = "from twisted.internet import reactor; import os; os._exit(0)"


def measure(effort):
    """Compare the daemon's start with a Python that only imports the reactor."""
    with Rig() as plain, Rig() as full:
        plain.start().apply(make_jobs(20))
        full.seed(20, 20, LARGE_OUTPUT).start_migrated()

        def import_reactor():
            return plain.time_command(sys.executable, "-c", IMPORT_REACTOR)

        empty, large, reactor = sample_in_turns(
            scale_by_effort(25, effort), plain.restart, full.restart, import_reactor
        )
    rows = [
        make_ratio_row(stored, times, "reactor", reactor, 1.6)
        for stored, times in (("20 jobs", empty), ("large history", large))
    ]
    yield pick_worst_row("Time to start", rows)


def measure_scale(effort):
    """Time a start, ``list`` and ``apply`` with 10,000 jobs.

    This size only has to work, and has no target. Commands are timed as whole
    processes.
    """
    runs = [_time_large_home(10_000) for _ in range(scale_by_effort(3, effort))]
    for name in runs[0]:
        yield Row(f"{name}, 10,000 jobs", Times(run[name] for run in runs))


def _time_large_home(count):
    """Return the seconds for a start, ``list`` and ``apply`` with *count* jobs."""
    with Rig() as daemon:
        file = daemon.root / "jobs.json"
        file.write_text(json.dumps(make_jobs(count)))
        apply = daemon.start().time_command(EXECUTABLE, "--json", "apply", file)
        start = daemon.restart()
        # Let the start's housekeeping finish before timing the list.
        daemon.run_now()
        assert daemon.ask("status")["jobs"] == count
        listing = daemon.time_command(*LIST)
    return {"``list``": listing, "``apply``": apply, "``daemon``": start}
