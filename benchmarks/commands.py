"""Measures how long each CLI command takes, as a whole process.

A figure of CPU time includes what the daemon spends on the command, except in
``measure``, which is about how fast the client starts.
"""

import json
import sys
import time
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import cycle

from benchmarks.figures import Row, make_ratio_row, pick_worst_row
from benchmarks.histories import write_history
from benchmarks.rig import Rig, make_jobs, sample_in_turns, scale_by_effort
from tests.e2e.harness import EXECUTABLE

BASELINE = (sys.executable, "-c", "import argparse, json, socket")
JSON_COMMANDS = [
    *("version", "status", "list", "history job-0"),
    *("run-now job-1", "disable job-2", "enable job-2"),
]
HUMAN_COMMANDS = [
    *("list", "status", "show job-0", "history job-0", "history"),
    *("logs job-0", "report", "--help"),
]
LATEST_RUN_COMMANDS = ["logs job-0", "history job-0"]
LONG_HISTORY_RECORDS = 120_000


def measure(effort):
    """Compare the commands' CPU time with that of a Python that only imports.

    The daemon has 20 jobs that have each run 20 times.
    """
    with Rig() as daemon:
        daemon.start().apply(make_jobs(20, command=["/bin/echo", "done"]))
        for _, number in zip(range(400), cycle(range(20))):
            daemon.run_now(f"job-{number}")

        measure_cpu = partial(daemon.measure_cpu, counts_daemon=False)
        for label, option, commands, at_most in (
            ("A ``--json`` command", ["--json"], JSON_COMMANDS, 1.25),
            ("A command for people", [], HUMAN_COMMANDS, 2.5),
        ):
            baseline, *ours = sample_in_turns(
                scale_by_effort(60, effort),
                partial(measure_cpu, *BASELINE),
                *(
                    partial(measure_cpu, EXECUTABLE, *option, *command.split())
                    for command in commands
                ),
            )
            rows = [
                make_ratio_row(command, times, "imports", baseline, at_most)
                for command, times in zip(commands, ours, strict=True)
            ]
            yield pick_worst_row(label, rows)


def measure_with_history(effort):
    """Check that showing the latest runs is hardly slower with ten times the history.

    Each of 20 jobs has run every half hour, for 9 days or for 90. This measures elapsed
    time.
    """
    with Rig() as small, Rig() as large:
        for daemon, days in ((small, 9), (large, 90)):
            for spec in make_jobs(20):
                write_history(daemon, spec["id"], 48 * days, 1800, failure_every=97)
            daemon.start().apply(make_jobs(20, command=["/bin/echo", "done"])).run_now()
        rows = []
        for command in LATEST_RUN_COMMANDS:
            argv = (EXECUTABLE, *command.split())
            small_times, large_times = sample_in_turns(
                scale_by_effort(30, effort),
                *(partial(daemon.time_command, *argv) for daemon in (small, large)),
            )
            rows.append(
                make_ratio_row(command, large_times, "a tenth", small_times, 1.5)
            )
    yield pick_worst_row("Latest runs, 10x the history", rows)


def measure_long_history(effort):
    """Measure the commands that must look through all of a long history.

    It is that of one job, which ran each minute for 83 days and never failed.
    """
    with Rig() as daemon:
        paths = write_history(daemon, "job-0", LONG_HISTORY_RECORDS, 60)
        daemon.start().apply(make_jobs(1)).run_now()
        [row] = daemon.ask("report", since=_format_days_ago(90))
        assert row["success"] == LONG_HISTORY_RECORDS + 1

        def parse_lines():
            began = time.process_time()
            for path in paths:
                for line in path.read_text().splitlines():
                    json.loads(line)
            return time.process_time() - began

        floor, parsing, doctor, show, report = sample_in_turns(
            scale_by_effort(20, effort),
            partial(daemon.measure_cpu, *BASELINE),
            parse_lines,
            # It exits 1, because no service is installed.
            partial(daemon.measure_cpu, EXECUTABLE, "doctor", exit_code=1),
            partial(daemon.measure_cpu, EXECUTABLE, "show", "job-0"),
            partial(daemon.measure_cpu, EXECUTABLE, "report", "--since", "90d"),
        )
    yield make_ratio_row("``doctor``, long history", doctor, "imports", floor, 7)
    yield make_ratio_row("``show``, long history", show, "imports", floor, 2.5)
    yield make_ratio_row("``report``, long history", report, "parsing", parsing, 2)


def _format_days_ago(days):
    return (datetime.now(UTC) - timedelta(days)).isoformat()


def measure_edits(effort):
    """Measure ``add`` and ``update``, in a home with 20 other jobs."""
    with Rig() as daemon:
        daemon.start().apply(make_jobs(20))

        def add():
            line = "add --name new --every day --at 02:30 -- true"
            return daemon.measure_cpu(EXECUTABLE, *line.split())

        def update():
            line = "update new --every mon --timeout 2h"
            seconds = daemon.measure_cpu(EXECUTABLE, *line.split())
            daemon.ask("remove", id="new")
            return seconds

        floor, *ours = sample_in_turns(
            scale_by_effort(60, effort),
            partial(daemon.measure_cpu, *BASELINE),
            add,
            update,
        )
    rows = [
        make_ratio_row(command, times, "imports", floor, 2.5)
        for command, times in zip(("add", "update"), ours, strict=True)
    ]
    yield pick_worst_row("``add`` and ``update``", rows)


def measure_shell_start(effort):
    """Measure the time that the manual's line for completion adds to bash's start."""
    with Rig() as rig:
        script = rig.cli("completions", "bash").stdout
        (rig.user_home / ".boss-sched.bash").write_text(script)
        bare, ours = sample_in_turns(
            scale_by_effort(40, effort),
            *(
                partial(rig.time_command, "bash", "--norc", "-c", line)
                for line in (":", "source ~/.boss-sched.bash; complete -p boss-sched")
            ),
        )
    label = "Opening a shell"
    yield Row(label, ours, f"no completion: {bare}", "< 10 ms", ours.median < 0.01)
