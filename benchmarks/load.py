"""Many runs, all in one second or second after second, and runs that print much."""

import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

from benchmarks.figures import MIB, Row, Times, ratio_row, worst_of
from benchmarks.rig import (
    PRINT_TIME,
    Rig,
    at_seconds,
    in_turns,
    job,
    jobs,
    program,
    share,
    sleep_until,
    timed,
)

BURST = 200
GIGABYTE = "head -c 1000000000 /dev/zero"
STATUS_INTERVAL = 0.017  # Out of step with the second, to meet every part of it.


def burst(effort):
    """The daemon and a bare spawn loop take turns, two seconds apart."""
    specs = jobs(BURST, schedule=at_seconds(range(0, 60, 4)), command=PRINT_TIME)
    between = ",".join(map(str, range(2, 60, 4)))
    rounds = share(7, effort)
    with Rig() as daemon, Rig() as loop:
        daemon.seed(BURST, BURST).settle().apply(specs)
        loop.launch(program("floor", between, "bare", BURST, *PRINT_TIME))
        first = int(time.time()) + 2
        window = range(first, first + 4 * rounds)
        sleep_until(window.stop + 1)
        bare = loop.printed_lateness(window)
        starts = [daemon.starts(spec["id"], window) for spec in specs]
    assert all(len(each) == rounds for each in starts), "slots lost"
    ours = Times(max(each[slot] for each in starts) - slot for slot in starts[0])
    measure = f"{BURST} jobs due at once, until the last starts"
    yield ratio_row(measure, ours, "spawn loop", bare)


def steady(effort):
    """200 jobs, each due every 10 seconds."""
    specs = [
        job(n, schedule=at_seconds(range(n % 10, 60, 10)), command=PRINT_TIME)
        for n in range(200)
    ]
    with Rig() as daemon:
        daemon.start().apply(specs)
        first = int(time.time()) + 2
        window = range(first, first + share(30, effort))
        busy = _status_times(daemon, first, len(window))
        sleep_until(window.stop + 1)
        lateness = Times(
            at - slot
            for spec in specs
            for slot, at in daemon.starts(spec["id"], window).items()
        )
    assert len(lateness) == 20 * len(window), "slots lost"
    measure, baseline = "``status``, at 20 runs a second", f"slot to child: {lateness}"
    yield Row(measure, busy.with_tail, baseline, "p99 < 50 ms", busy.p99 < 0.05)


def flood(effort):
    """One job prints a gigabyte, again and again."""
    with Rig() as daemon:
        daemon.start().apply([job(0, command=GIGABYTE.split()), job(1)])
        daemon.run_now("job-1")
        before = daemon.memory
        ours, cat = in_turns(
            share(7, effort),
            lambda: timed(daemon.run_now),
            lambda: timed(
                subprocess.check_call, f"{GIGABYTE} | cat >/dev/null", shell=True
            ),
        )
        grown = daemon.peak_memory - before
    yield ratio_row("A job prints 1 GB", ours, "into ``cat``", cat, 2)
    yield _growth_row("The daemon grows meanwhile", grown, 10)


def loud(effort):
    """Twenty jobs print on both streams, and each is run again as soon as it ends.

    Half of the output goes to each stream. Growth is the peak of RSS over what it
    was before.
    """
    rows = []
    for size, runs in ((48_000, 100), (1_000_000, 20)):
        script = f"yes | head -c {size // 2}; yes | head -c {size // 2} >&2"
        with Rig() as daemon, ThreadPoolExecutor(20) as clients:
            daemon.start().apply([*jobs(20, command=["sh", "-c", script]), job(20)])
            daemon.run_now("job-20")
            before = daemon.memory

            def repeat(number, runs=runs, daemon=daemon):
                for _ in range(share(runs, effort)):
                    daemon.run_now(f"job-{number}")

            list(clients.map(repeat, range(20)))
            grown = daemon.peak_memory - before
        rows.append(_growth_row(f"{size // 1000:,} KB a run", grown, 15))
    yield worst_of("Twenty loud jobs grow the daemon", rows)


def _growth_row(measure, grown, at_most):
    more, target = grown / MIB, f"≤ {at_most} MiB"
    return Row(measure, f"{more:+.1f} MiB", "", target, more <= at_most, size=more)


def _status_times(daemon, first, seconds):
    """Each counts from when it was to be sent, or a long stall would count as one."""
    times = Times()
    for number in range(int(seconds / STATUS_INTERVAL)):
        due = first + number * STATUS_INTERVAL
        sleep_until(due)
        daemon.ask("status")
        times.append(time.time() - due)
    return times
