"""Measures how stored history affects a run: the bytes written, and the time taken."""

from typing import NamedTuple

from benchmarks.figures import KIB, Row, make_ratio_row
from benchmarks.rig import (
    LARGE_OUTPUT,
    Rig,
    make_jobs,
    sample_in_turns,
    scale_by_effort,
    time_call,
)
from tests.e2e.harness import wait_for

MAX_BYTES_PER_RUN = 40 * KIB
HISTORY_FILES = "history/*/*.jsonl"


class BytesWritten(NamedTuple):
    """The bytes that the daemon writes per run, named as in /proc/PID/io."""

    wchar: float  # Passed to write(), including the log.
    write_bytes: float  # Sent to the disk.

    def __str__(self):
        return f"{max(self) / KIB:.0f} KiB"


def measure_bytes_written(effort):
    """Measure the bytes written for a run that prints nothing, with full histories."""
    runs = 20 * scale_by_effort(5, effort)
    few, many = _measure_writes_per_run(20, runs), _measure_writes_per_run(200, runs)
    yield Row(
        "Written per run, 20 jobs",
        few,
        "",
        "≤ 40 KiB",
        max(few) <= MAX_BYTES_PER_RUN,
    )
    yield Row("Written per run, 200 jobs", many)


def _measure_writes_per_run(job_count, runs):
    with Rig() as daemon:
        daemon.seed(job_count, job_count).start_migrated()

        def run_all(count):
            for number in range(count):
                daemon.run_now(f"job-{number % 20}")
            # Archiving a record is part of what its run costs, so wait for it.
            last = daemon.history(f"job-{(count - 1) % 20}")[-1]["run_id"]
            wait_for(
                lambda: any(
                    last in file.read_text() for file in daemon.home.glob(HISTORY_FILES)
                )
            )
            return [
                daemon.read_proc_counter("io", name) for name in BytesWritten._fields
            ]

        before, after = run_all(20), run_all(runs)
    return BytesWritten(*((b - a) / runs for a, b in zip(before, after, strict=True)))


def measure_run_now(effort):
    """Compare the time of a ``run_now`` with a large history and with none.

    The runs rotate through the 20 jobs, so that they change each history little.
    """
    rounds = scale_by_effort(200, effort)

    def make_sampler(daemon):
        ids = (f"job-{number % 20}" for number in range(rounds))
        return lambda: time_call(daemon.run_now, next(ids))

    with Rig() as full, Rig() as empty:
        full.seed(20, 20, LARGE_OUTPUT).start_migrated()
        empty.start().apply(make_jobs(20))
        ours, none = sample_in_turns(rounds, make_sampler(full), make_sampler(empty))
    label = "``run_now``, large history"
    yield make_ratio_row(label, ours, "no history", none, 1.5)
