"""What a daemon costs while nothing is due."""

import sys
import time
from contextlib import ExitStack

from benchmarks import peers
from benchmarks.figures import MIB, Row, ratio_row, worst_of
from benchmarks.rig import LARGE_OUTPUT, Rig, job, jobs

RUN_REACTOR = "from twisted.internet import reactor; reactor.run()"


def measure(effort):
    """Every daemon has done a run a few seconds before. Effort changes nothing."""
    present, absent = peers.find(peers.APScheduler, peers.Yacron, peers.Busybox)
    with ExitStack() as stack:

        def rig():
            return stack.enter_context(Rig())

        reactor = rig().launch([sys.executable, "-c", RUN_REACTOR])
        others = {peer.name: peer.launch(rig()) for peer in present.values()}
        plain, many = (rig().start().apply(jobs(count)) for count in (20, 200))
        full = rig().seed(20, 20, LARGE_OUTPUT).settle()
        live = rig().start().apply([job(0), job(1, command=["sleep", "300"])])
        live.ask("run_now", id="job-1")
        for daemon in (plain, many, full, live):
            daemon.run_now()
        time.sleep(5)  # For the last commit.

        watched = {"20 jobs": plain, "200 jobs": many, "a quiet run live": live}
        before = {k: _wakeups(each) for k, each in watched.items()}
        time.sleep(60)
        rows = []
        for name, daemon in watched.items():
            woke = _wakeups(daemon) - before[name]
            rows.append(Row(name, woke, target="≤ 2", met=woke <= 2, size=woke))
        yield worst_of("Wakeups in an idle minute", rows)
        assert live.state("job-1")["running"]

        memory = plain.memory
        yield ratio_row("Idle memory, 20 jobs", memory, "reactor", reactor.memory, 1.3)
        sizes = [f"{name}: {peer.memory}" for name, peer in others.items()]
        sizes.append(f"ours with 200 jobs: {many.memory}")
        print(
            "   Idle memory of others:", *sizes, *absent, sep="\n   ", file=sys.stderr
        )
        yield _more_row(
            "Idle memory, large history", full.memory, "no history", memory, 10
        )


def _wakeups(daemon):
    """A voluntary context switch is a sleep, so there is one for each wakeup."""
    return daemon.counter("status", "voluntary_ctxt_switches")


def _more_row(measure, ours, name, baseline, at_most):
    more = (ours - baseline) / MIB
    target, met = f"≤ +{at_most} MiB", more <= at_most
    return Row(
        measure, ours, f"{name}: {baseline}", target, met, f"{more:+.1f} MiB", more
    )
