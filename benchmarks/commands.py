"""Measures how long each CLI command takes, as a whole process."""

import json
import resource
import sys
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import cycle

from benchmarks.figures import make_ratio_row, pick_worst_row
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


def measure(effort):
    """Compare the commands' CPU time with that of a Python that only imports.

    The daemon has 20 jobs that have each run 20 times.
    """
    with Rig() as daemon:
        daemon.start().apply(make_jobs(20, command=["/bin/echo", "done"]))
        for _, number in zip(range(400), cycle(range(20))):
            daemon.run_now(f"job-{number}")

        def measure_cpu_seconds(*argv):
            before = _read_children_cpu_seconds()
            daemon.time_command(*argv)
            return _read_children_cpu_seconds() - before

        for label, option, commands, at_most in (
            ("A ``--json`` command", ["--json"], JSON_COMMANDS, 1.25),
            ("A command for people", [], HUMAN_COMMANDS, 2.5),
        ):
            baseline, *ours = sample_in_turns(
                scale_by_effort(60, effort),
                partial(measure_cpu_seconds, *BASELINE),
                *(
                    partial(measure_cpu_seconds, EXECUTABLE, *option, *command.split())
                    for command in commands
                ),
            )
            rows = [
                make_ratio_row(command, times, "imports", baseline, at_most)
                for command, times in zip(commands, ours, strict=True)
            ]
            yield pick_worst_row(label, rows)


def _read_children_cpu_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure_with_history(effort):
    """Check that showing the latest runs is hardly slower with ten times the history.

    This measures elapsed time, so that the daemon's work counts too.
    """
    with Rig() as small, Rig() as large:
        for daemon, days in ((small, 9), (large, 90)):
            _write_history_lines(daemon, days)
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
    yield pick_worst_row("The latest runs, ten times the history", rows)


def _write_history_lines(daemon, days):
    """Write *days* of half-hourly runs, a few of them failed, for each of 20 jobs."""
    from bosssched.store.history import make_directory_name

    now = datetime.now(UTC).replace(microsecond=0)

    def write_job_history(job_id, half_hours_ago):
        lines = []
        for ago in half_hours_ago:
            at = (now - timedelta(minutes=30 * ago)).isoformat()
            record = {
                "run_id": f"r{ago}-{job_id}",
                "job_id": job_id,
                "missed_slots": 1,
                "slot": at,
                "started_at": at,
                "finished_at": at,
                "trigger": "schedule",
                "status": "success" if ago % 97 else "failed",
            }
            lines.append(json.dumps(record) + "\n")
        directory = daemon.home / "history" / make_directory_name(job_id)
        directory.mkdir(0o700, parents=True)
        for number, first in enumerate(range(0, len(lines), 120), 1):
            file = directory / f"runs-{number:08}.jsonl"
            file.write_text("".join(lines[first : first + 120]))

    for spec in make_jobs(20):
        write_job_history(spec["id"], range(48 * days, 0, -1))
