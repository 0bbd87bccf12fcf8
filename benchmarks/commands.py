"""What a command costs, as a whole process."""

import json
import resource
import sys
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import cycle

from benchmarks.figures import ratio_row, worst_of
from benchmarks.rig import Rig, in_turns, jobs, share
from tests.e2e.harness import EXECUTABLE

BASELINE = (sys.executable, "-c", "import argparse, json, socket")
FOR_PROGRAMS = [
    *("version", "status", "list", "history job-0"),
    *("run-now job-1", "disable job-2", "enable job-2"),
]
FOR_PEOPLE = [
    *("list", "status", "show job-0", "history job-0", "history"),
    *("logs job-0", "report", "--help"),
]
ABOUT_THE_END = ["logs job-0", "history job-0"]


def measure(effort):
    """In CPU time, with 20 jobs that have each run 20 times."""
    with Rig() as daemon:
        daemon.start().apply(jobs(20, command=["/bin/echo", "done"]))
        for _, number in zip(range(400), cycle(range(20))):
            daemon.run_now(f"job-{number}")

        def cpu_time(*argv):
            before = _children_cpu()
            daemon.time_command(*argv)
            return _children_cpu() - before

        for measure, option, commands, at_most in (
            ("A ``--json`` command", ["--json"], FOR_PROGRAMS, 1.25),
            ("A command for people", [], FOR_PEOPLE, 2.5),
        ):
            baseline, *ours = in_turns(
                share(60, effort),
                partial(cpu_time, *BASELINE),
                *(partial(cpu_time, EXECUTABLE, *option, *c.split()) for c in commands),
            )
            rows = [
                ratio_row(command, times, "imports", baseline, at_most)
                for command, times in zip(commands, ours, strict=True)
            ]
            yield worst_of(measure, rows)


def _children_cpu():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def with_history(effort):
    """In real time, so that the daemon's share counts."""
    with Rig() as small, Rig() as large:
        for daemon, days in ((small, 9), (large, 90)):
            _seed_lines(daemon, days)
            daemon.start().apply(jobs(20, command=["/bin/echo", "done"])).run_now()
        rows = []
        for command in ABOUT_THE_END:
            argv = (EXECUTABLE, *command.split())
            once, tenfold = in_turns(
                share(30, effort),
                *(partial(each.time_command, *argv) for each in (small, large)),
            )
            rows.append(ratio_row(command, tenfold, "a tenth", once, 1.5))
    yield worst_of("The latest runs, ten times the history", rows)


def _seed_lines(daemon, days):
    """Half-hourly runs of 20 jobs, of which a few failed."""
    from bosssched.store.history import directory_name

    now = datetime.now(UTC).replace(microsecond=0)

    def write(job_id, half_hours_ago):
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
        directory = daemon.home / "history" / directory_name(job_id)
        directory.mkdir(0o700, parents=True)
        for number, first in enumerate(range(0, len(lines), 120), 1):
            file = directory / f"runs-{number:08}.jsonl"
            file.write_text("".join(lines[first : first + 120]))

    for spec in jobs(20):
        write(spec["id"], range(48 * days, 0, -1))
