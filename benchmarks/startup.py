"""How long commands and starts take, and how that grows with the number of jobs."""

import json
import sys

from benchmarks.figures import Times, ratio_row
from benchmarks.rig import LARGE_OUTPUT, Rig, in_turns, jobs, share, timed
from tests.e2e.harness import EXECUTABLE

LIST = (EXECUTABLE, "--json", "list")
# A daemon that answers has not yet paid for Python's exit, so neither does this.
IMPORT_REACTOR = "from twisted.internet import reactor; import os; os._exit(0)"


def measure(effort):
    with Rig() as plain, Rig() as full:
        plain.start().apply(jobs(20))
        full.seed(20, 20, LARGE_OUTPUT).settle()

        def python(code):
            return lambda: plain.time_command(sys.executable, "-c", code)

        listing, imports = in_turns(
            share(100, effort),
            lambda: plain.time_command(*LIST),
            python("import argparse, json, socket"),
        )
        empty, large, reactor = in_turns(
            share(15, effort), plain.restart, full.restart, python(IMPORT_REACTOR)
        )
    imported = Times(_first_start() for _ in range(share(3, effort)))
    measure = "``boss-sched --json list``, 20 jobs, whole process"
    yield ratio_row(measure, listing, "importing argparse, json, socket", imports, 1.25)
    for stored, times, at_most in (
        ("20 jobs", empty, 1.5),
        ("large history", large, 1.5),
        ("large history just imported", imported, None),
    ):
        measure = f"Start until the socket answers, {stored}"
        yield ratio_row(measure, times, "importing the reactor", reactor, at_most)


def _first_start():
    with Rig() as daemon:
        return timed(daemon.seed(20, 20, LARGE_OUTPUT).start)


def scale(effort):
    """Commands are whole processes. ``apply`` adds every job to an empty home."""
    few, many = in_turns(
        share(3, effort), lambda: _costs(1_000), lambda: _costs(10_000)
    )
    for name in few[0]:
        ours, baseline = (Times(each[name] for each in runs) for runs in (many, few))
        yield ratio_row(f"10,000 jobs: {name}", ours, "1,000 jobs", baseline, 12)


def _costs(count):
    with Rig() as daemon:
        file = daemon.root / "jobs.json"
        file.write_text(json.dumps(jobs(count)))
        apply = daemon.start().time_command(EXECUTABLE, "--json", "apply", file)
        start = daemon.restart()
        daemon.run_now()  # So that the list does not race with the start's chores.
        assert daemon.ask("status")["jobs"] == count
        listing = daemon.time_command(*LIST)
    return {"start": start, "``--json list``": listing, "``apply``": apply}
