"""From the slot until the child is running, by the time that the child prints.

All the contenders are up together and take turns at the seconds of each minute, so
they share the machine's noise and stay out of each other's way. Seconds 0 and 1 are
left to the peers that can only run on the minute.

The child is ``date``. The floor is a Python loop that sleeps to the second, syncs one
file and spawns.
"""

import sys
import time
from contextlib import ExitStack

from benchmarks import peers
from benchmarks.figures import Row, Times, ratio_row
from benchmarks.peers import APScheduler, Busybox, Yacron
from benchmarks.rig import (
    PRINT_TIME,
    Rig,
    at_seconds,
    job,
    program,
    share,
    sleep_until,
)

JOB_COUNTS = (1, 20, 200)
MEASURE = "Slot to child, one job"


def measure(effort):
    present, absent = peers.find(APScheduler, Yacron, Busybox)
    turns = [range(first, 58, 7) for first in range(2, 9)]
    our_turns = {count: turns.pop() for count in JOB_COUNTS}
    minutes = share(5, effort)
    with ExitStack() as stack:

        def rig():
            return stack.enter_context(Rig())

        daemons = {n: rig().seed(n, n).settle() for n in JOB_COUNTS}
        minutely = {
            kind: _launch_apart(peer, [rig() for _ in range(share(16, effort))])
            for kind, peer in present.items()
            if kind is not APScheduler
        }
        seconds = ",".join(map(str, turns.pop()))
        loop = rig().launch(program("floor", seconds, "fsync", 1, *PRINT_TIME))
        if APScheduler in present:
            apscheduler = present[APScheduler].launch(rig(), turns.pop())
        for count, daemon in daemons.items():
            schedule = at_seconds(our_turns[count])
            daemon.apply([job(0, schedule=schedule, command=PRINT_TIME)])

        first = int(time.time()) + 3
        window = range(first, first + 60 * minutes)
        sleep_until(window.stop + 1)

        floor = loop.printed_lateness(window)
        ours = {
            count: Times(at - slot for slot, at in each.starts("job-0", window).items())
            for count, each in daemons.items()
        }
        assert all(len(times) == len(floor) for times in ours.values()), "slots lost"
        theirs = {
            kind: Times(float(each.log.split()[0]) % 60 for each in rigs)
            for kind, rigs in minutely.items()
        }
        if APScheduler in present:
            theirs[APScheduler] = apscheduler.printed_lateness(window)

    one = ours.pop(1)
    over = (one.median - floor.median) * 1000
    baseline = f"floor: {floor}"
    yield Row(MEASURE, one.with_tail, baseline, "≤ +5 ms", over <= 5, f"{over:+.1f} ms")
    others = [f"{present[kind].name}: {times}" for kind, times in theirs.items()]
    print("   Slot to child of others:", *others, *absent, sep="\n   ", file=sys.stderr)
    if Yacron in theirs:
        yield ratio_row(
            "Slot to child, beside a peer", one, "yacron", theirs[Yacron], 1
        )
    for count, times in ours.items():
        yield ratio_row(f"Slot to child, {count} jobs", times, "one job", one, 3)


def _launch_apart(peer, rigs):
    """These are late by the part of a second at which they were started.

    So each sample has a process of its own, and steps of the golden ratio spread
    their starts evenly over the second.
    """
    for rig in rigs:
        peer.launch(rig)
        time.sleep(0.618)
    return rigs
