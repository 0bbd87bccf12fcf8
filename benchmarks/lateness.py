"""Measures the delay from a slot until the job's process is running.

The job is ``date``, so it prints the time at which it ran. The baseline, called the
floor, is a Python loop that sleeps until the second, syncs one file and spawns.

All the schedulers run at once and take turns at the seconds of each minute, so they
share the machine's noise and stay out of each other's way. Seconds 0 and 1 are left to
the schedulers that can only run on the minute.
"""

import sys
import time
from contextlib import ExitStack

from benchmarks import peers
from benchmarks.figures import Row, Times, make_ratio_row
from benchmarks.peers import APScheduler, Busybox, Punctual, Yacron
from benchmarks.rig import (
    PRINT_TIME,
    Rig,
    build_program_argv,
    make_job,
    make_seconds_schedule,
    scale_by_effort,
    sleep_until,
)

JOB_COUNTS = (1, 20, 200)


def measure(effort):
    present, absent = peers.find_available(APScheduler, Punctual, Yacron, Busybox)
    # Seven disjoint sets of seconds. Each scheduler that can use seconds takes one.
    turns = [range(first_second, 58, 7) for first_second in range(2, 9)]
    our_turns = {count: turns.pop() for count in JOB_COUNTS}
    minutes = scale_by_effort(5, effort)
    with ExitStack() as stack:

        def make_rig():
            return stack.enter_context(Rig())

        daemons = {n: make_rig().seed(n, n).start_migrated() for n in JOB_COUNTS}
        minutely = {
            kind: _launch_staggered(
                peer, [make_rig() for _ in range(scale_by_effort(16, effort))]
            )
            for kind, peer in present.items()
            if kind in (Yacron, Busybox)
        }
        seconds = ",".join(map(str, turns.pop()))
        loop = make_rig().launch(
            build_program_argv("floor", seconds, "fsync", 1, *PRINT_TIME)
        )
        if APScheduler in present:
            apscheduler = present[APScheduler].launch(make_rig(), turns.pop())
        if Punctual in present:
            punctual = present[Punctual].launch(make_rig(), turns.pop())
        for count, daemon in daemons.items():
            schedule = make_seconds_schedule(our_turns[count])
            daemon.apply([make_job(0, schedule=schedule, command=PRINT_TIME)])

        first_second = int(time.time()) + 3
        window = range(first_second, first_second + 60 * minutes)
        sleep_until(window.stop + 1)

        floor = loop.read_printed_lateness(window)
        ours = {
            count: Times(
                at - slot
                for slot, at in daemon.read_start_times("job-0", window).items()
            )
            for count, daemon in daemons.items()
        }
        assert all(len(times) == len(floor) for times in ours.values()), "slots lost"
        theirs = {
            kind: Times(float(rig.log.split()[0]) % 60 for rig in rigs)
            for kind, rigs in minutely.items()
        }
        if APScheduler in present:
            theirs[APScheduler] = apscheduler.read_printed_lateness(window)
        if Punctual in present:
            theirs[Punctual] = present[Punctual].read_lateness(punctual, window)

    one_job = ours.pop(1)
    extra_ms = (one_job.median - floor.median) * 1000
    baseline = f"floor: {floor}"
    yield Row(
        "One job",
        one_job.with_tail,
        baseline,
        "≤ +5 ms",
        extra_ms <= 5,
        f"{extra_ms:+.1f} ms",
    )
    others = [f"{present[kind].name}: {times}" for kind, times in theirs.items()]
    print("   Slot to child of others:", *others, *absent, sep="\n   ", file=sys.stderr)
    for kind in (Punctual, Yacron):
        if kind in theirs:
            name = kind.__name__.lower()
            yield make_ratio_row(f"Beside {name}", one_job, name, theirs[kind], 1)
    for count, times in ours.items():
        yield make_ratio_row(f"One job among {count}", times, "one job", one_job, 3)


def _launch_staggered(peer, rigs):
    """Start one process of *peer* in each rig, 0.618 seconds apart, and return *rigs*.

    These schedulers are late by the fraction of a second at which they were started. So
    each sample needs a process of its own, and steps of the golden ratio spread their
    starts evenly over the second.
    """
    for rig in rigs:
        peer.launch(rig)
        time.sleep(0.618)
    return rigs
