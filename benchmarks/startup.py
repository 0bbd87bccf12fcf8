"""How long a start takes, and what the largest home costs."""

import json
import sys

from benchmarks.figures import Row, Times, ratio_row, worst_of
from benchmarks.rig import LARGE_OUTPUT, Rig, in_turns, jobs, share
from tests.e2e.harness import EXECUTABLE

LIST = (EXECUTABLE, "--json", "list")
# A daemon that answers has not yet paid for Python's exit, so neither does this.
IMPORT_REACTOR = "from twisted.internet import reactor; import os; os._exit(0)"


def measure(effort):
    with Rig() as plain, Rig() as full:
        plain.start().apply(jobs(20))
        full.seed(20, 20, LARGE_OUTPUT).settle()

        def import_reactor():
            return plain.time_command(sys.executable, "-c", IMPORT_REACTOR)

        empty, large, reactor = in_turns(
            share(25, effort), plain.restart, full.restart, import_reactor
        )
    rows = [
        ratio_row(stored, times, "reactor", reactor, 1.6)
        for stored, times in (("20 jobs", empty), ("large history", large))
    ]
    yield worst_of("Start", rows)


def scale(effort):
    """The limit has to work, and has no target. Commands are whole processes."""
    runs = [_costs(10_000) for _ in range(share(3, effort))]
    costs = (f"{name} {Times(each[name] for each in runs)}" for name in runs[0])
    yield Row("10,000 jobs", ", ".join(costs))


def _costs(count):
    with Rig() as daemon:
        file = daemon.root / "jobs.json"
        file.write_text(json.dumps(jobs(count)))
        apply = daemon.start().time_command(EXECUTABLE, "--json", "apply", file)
        start = daemon.restart()
        daemon.run_now()  # So that the list does not race with the start's chores.
        assert daemon.ask("status")["jobs"] == count
        listing = daemon.time_command(*LIST)
    return {"start": start, "list": listing, "apply": apply}
