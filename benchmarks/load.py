"""Many runs: all in one second, and second after second."""

import time

from benchmarks.figures import Row, Times, ratio_row
from benchmarks.rig import (
    PRINT_TIME,
    Rig,
    at_seconds,
    job,
    jobs,
    program,
    share,
    sleep_until,
)

BURST = 200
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
    measure = f"{BURST} jobs with full histories due at once, until the last starts"
    yield ratio_row(measure, ours, "spawn loop", bare, 2)


def steady(effort):
    """1,000 jobs, each due every 20 seconds."""
    specs = [
        job(n, schedule=at_seconds(range(n % 20, 60, 20)), command=PRINT_TIME)
        for n in range(1_000)
    ]
    with Rig() as daemon:
        daemon.start().apply(jobs(len(specs)))
        at_rest = _status_times(daemon, time.time(), 2)
        daemon.apply(specs)
        first = int(time.time()) + 2
        window = range(first, first + share(30, effort))
        busy = _status_times(daemon, first, len(window))
        sleep_until(window.stop + 1)
        lateness = Times(
            at - slot
            for spec in specs
            for slot, at in daemon.starts(spec["id"], window).items()
        )
    ran, due = len(lateness), 50 * len(window)
    measure = "1,000 jobs, 50 runs a second"
    yield Row(f"{measure}: slots run", f"{ran:,}", f"due: {due:,}", "all", ran == due)
    yield Row(f"{measure}: slot to child", lateness)
    met = busy.p99 < 0.05
    yield Row(f"{measure}: ``status``", busy, f"at rest: {at_rest}", "p99 < 50 ms", met)


def _status_times(daemon, first, seconds):
    """Each counts from when it was to be sent, or a long stall would count as one."""
    times = Times()
    for number in range(int(seconds / STATUS_INTERVAL)):
        due = first + number * STATUS_INTERVAL
        sleep_until(due)
        daemon.ask("status")
        times.append(time.time() - due)
    return times
