"""Measures the daemon under load: many runs, and runs that print a lot."""

import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

from benchmarks.figures import MIB, Row, Times, make_ratio_row, pick_worst_row
from benchmarks.rig import (
    PRINT_TIME,
    Rig,
    build_program_argv,
    make_job,
    make_jobs,
    make_seconds_schedule,
    sample_in_turns,
    scale_by_effort,
    sleep_until,
    time_call,
)

BURST_JOBS = 200
PRINT_GIGABYTE = "head -c 1000000000 /dev/zero"
# Seconds. It does not divide a second, so that requests fall on every part of one.
STATUS_INTERVAL = 0.017


def measure_burst(effort):
    """Measure how long it takes to start 200 jobs that are due in the same second.

    The daemon and a bare spawn loop take turns, two seconds apart.
    """
    specs = make_jobs(
        BURST_JOBS, schedule=make_seconds_schedule(range(0, 60, 4)), command=PRINT_TIME
    )
    loop_seconds = ",".join(map(str, range(2, 60, 4)))
    rounds = scale_by_effort(7, effort)
    with Rig() as daemon, Rig() as loop:
        daemon.seed(BURST_JOBS, BURST_JOBS).start_migrated().apply(specs)
        loop.launch(
            build_program_argv("floor", loop_seconds, "bare", BURST_JOBS, *PRINT_TIME)
        )
        first = int(time.time()) + 2
        window = range(first, first + 4 * rounds)
        sleep_until(window.stop + 1)
        bare = loop.read_printed_lateness(window)
        starts = [daemon.read_start_times(spec["id"], window) for spec in specs]
    assert all(len(job_starts) == rounds for job_starts in starts), "slots lost"
    ours = Times(
        max(job_starts[slot] for job_starts in starts) - slot for slot in starts[0]
    )
    label = f"Last of {BURST_JOBS} due at once"
    yield make_ratio_row(label, ours, "spawn loop", bare)


def measure_steady_load(effort):
    """Measure how fast ``status`` answers while 200 jobs each run every 10 seconds."""
    specs = [
        make_job(
            n, schedule=make_seconds_schedule(range(n % 10, 60, 10)), command=PRINT_TIME
        )
        for n in range(200)
    ]
    with Rig() as daemon:
        daemon.start().apply(specs)
        first = int(time.time()) + 2
        window = range(first, first + scale_by_effort(30, effort))
        status_times = _time_status_requests(daemon, first, len(window))
        sleep_until(window.stop + 1)
        lateness = Times(
            at - slot
            for spec in specs
            for slot, at in daemon.read_start_times(spec["id"], window).items()
        )
    assert len(lateness) == 20 * len(window), "slots lost"
    label, baseline = "``status``, 20 runs a second", f"slot to child: {lateness}"
    yield Row(
        label, status_times.with_tail, baseline, "p99 < 50 ms", status_times.p99 < 0.05
    )


def measure_output_flood(effort):
    """Measure the time and the daemon's memory growth when a job prints a gigabyte."""
    with Rig() as daemon:
        daemon.start().apply([make_job(0, command=PRINT_GIGABYTE.split()), make_job(1)])
        daemon.run_now("job-1")
        before = daemon.memory
        ours, cat = sample_in_turns(
            scale_by_effort(7, effort),
            lambda: time_call(daemon.run_now),
            lambda: time_call(
                subprocess.check_call, f"{PRINT_GIGABYTE} | cat >/dev/null", shell=True
            ),
        )
        grown = daemon.peak_memory - before
    yield make_ratio_row("A job prints 1 GB", ours, "into ``cat``", cat, 2)
    yield _make_growth_row("Memory meanwhile", grown, 10)


def measure_concurrent_output(effort):
    """Measure the daemon's memory growth while twenty jobs print at once.

    Each job is run again as soon as it ends, and sends half of its output to each
    stream. Growth is the peak RSS minus the RSS before the runs.
    """
    rows = []
    for size, runs in ((48_000, 100), (1_000_000, 20)):
        script = f"yes | head -c {size // 2}; yes | head -c {size // 2} >&2"
        with Rig() as daemon, ThreadPoolExecutor(20) as clients:
            daemon.start().apply(
                [*make_jobs(20, command=["sh", "-c", script]), make_job(20)]
            )
            daemon.run_now("job-20")
            before = daemon.memory

            def repeat(number, runs=runs, daemon=daemon):
                for _ in range(scale_by_effort(runs, effort)):
                    daemon.run_now(f"job-{number}")

            list(clients.map(repeat, range(20)))
            grown = daemon.peak_memory - before
        rows.append(_make_growth_row(f"{size // 1000:,} KB a run", grown, 15))
    yield pick_worst_row("Memory, 20 loud jobs", rows)


def _make_growth_row(label, grown, at_most):
    """Return a row whose target is that *grown* bytes are *at_most* MiB."""
    grown_mib, target = grown / MIB, f"≤ {at_most} MiB"
    return Row(
        label,
        f"{grown_mib:+.1f} MiB",
        "",
        target,
        grown_mib <= at_most,
        badness=grown_mib,
    )


def _time_status_requests(daemon, first, seconds):
    """Send ``status`` at a steady rate for *seconds* from *first*, and time each.

    A request is timed from when it should have been sent. Otherwise a long stall would
    count as only one slow request.
    """
    times = Times()
    for number in range(int(seconds / STATUS_INTERVAL)):
        due = first + number * STATUS_INTERVAL
        sleep_until(due)
        daemon.ask("status")
        times.append(time.time() - due)
    return times
