"""What stored history costs a run."""

from typing import NamedTuple

from benchmarks.figures import KIB, Row, ratio_row
from benchmarks.rig import LARGE_OUTPUT, Rig, in_turns, jobs, share, timed
from tests.e2e.harness import wait_for

LIMIT = 40 * KIB
LINES = "history/*/*.jsonl"


class Written(NamedTuple):
    """Per run: what was given to write(), the log too, and what went to the disk."""

    wchar: float
    write_bytes: float

    def __str__(self):
        return f"{max(self) / KIB:.0f} KiB"


def written(effort):
    """The runs print nothing, and each job has a history."""
    runs = 20 * share(5, effort)
    few, many = _per_run(20, runs), _per_run(200, runs)
    yield Row("Written per quiet run, 20 jobs", few, "", "≤ 40 KiB", max(few) <= LIMIT)
    yield Row("Written per quiet run, 200 jobs", many)


def _per_run(job_count, runs):
    with Rig() as daemon:
        daemon.seed(job_count, job_count).settle()

        def run_all(count):
            for number in range(count):
                daemon.run_now(f"job-{number % 20}")
            # To file a record is part of what its run costs.
            last = daemon.history(f"job-{(count - 1) % 20}")[-1]["run_id"]
            wait_for(
                lambda: any(last in f.read_text() for f in daemon.home.glob(LINES))
            )
            return [daemon.counter("io", name) for name in Written._fields]

        before, after = run_all(20), run_all(runs)
    return Written(*((b - a) / runs for a, b in zip(before, after, strict=True)))


def run_now(effort):
    """The runs go round the 20 jobs, so that they change each history little."""
    rounds = share(200, effort)

    def sampler(daemon):
        ids = (f"job-{number % 20}" for number in range(rounds))
        return lambda: timed(daemon.run_now, next(ids))

    with Rig() as full, Rig() as empty:
        full.seed(20, 20, LARGE_OUTPUT).settle()
        empty.start().apply(jobs(20))
        ours, none = in_turns(rounds, sampler(full), sampler(empty))
    measure = "``run_now`` and wait, large history"
    yield ratio_row(measure, ours, "no history", none, 1.5)
