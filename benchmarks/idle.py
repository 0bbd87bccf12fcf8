"""What a daemon costs while nothing is due."""

import operator
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from benchmarks import peers
from benchmarks.figures import MIB, Row, ratio_row
from benchmarks.rig import LARGE_OUTPUT, Rig, job, jobs, share

RUN_REACTOR = "from twisted.internet import reactor; reactor.run()"


def measure(effort):
    """Every daemon has done a run a few seconds before. Effort changes nothing."""
    present, absent = peers.find(peers.APScheduler, peers.Yacron, peers.Busybox)
    with ExitStack() as stack:

        def rig():
            return stack.enter_context(Rig())

        reactor = rig().launch([sys.executable, "-c", RUN_REACTOR])
        others = {peer.name: peer.launch(rig()) for peer in present.values()}
        plain, many = (rig().start().apply(jobs(count)) for count in (20, 10_000))
        full = rig().seed(20, 20, LARGE_OUTPUT).settle()
        imported = rig().seed(20, 20, LARGE_OUTPUT).start()
        live = rig().start().apply([job(0), job(1, command=["sleep", "300"])])
        live.ask("run_now", id="job-1")
        for daemon in (plain, many, full, imported, live):
            daemon.run_now()
        time.sleep(5)  # For the last commit, and for history to move out.

        watched = {"20 jobs": plain, "10,000 jobs": many, "a quiet run live": live}
        before = {k: _switches(each) for k, each in watched.items()}
        time.sleep(60)
        for name, daemon in watched.items():
            woke, preempted = map(operator.sub, _switches(daemon), before[name])
            measure = f"Wakeups in an idle minute, all threads, {name}"
            ours = f"{woke} (and {preempted} preemptions)"
            yield Row(measure, ours, target="≤ 2", met=woke <= 2)
        assert live.state("job-1")["running"]

        measure, memory = "Idle memory, 20 jobs", plain.memory
        yield ratio_row(measure, memory, "the reactor alone", reactor.memory, 1.25)
        for name, peer in others.items():
            yield ratio_row(measure, memory, name, peer.memory)
        yield from (Row(measure, memory, reason) for reason in absent)
        for name, daemon, at_most in (
            ("large history", full, 10),
            ("large history just imported", imported, 10),
            ("10,000 jobs", many, None),
        ):
            measure = f"Idle memory, {name}"
            yield _more_row(measure, daemon.memory, "20 jobs", memory, at_most)


def growth(effort):
    """The first tenth of the runs fills the histories and warms the allocator."""
    tenth = share(2_000, effort)
    with Rig() as daemon, ThreadPoolExecutor(20) as clients:
        daemon.start().apply(jobs(20))

        def memory_after(runs):
            def repeat(number):
                for _ in range(number, runs, 20):
                    daemon.run_now(f"job-{number}")

            list(clients.map(repeat, range(20)))
            return daemon.memory

        early, late = memory_after(tenth), memory_after(9 * tenth)
    measure = f"Memory after {10 * tenth:,} runs"
    yield _more_row(measure, late, f"after {tenth:,}", early, 1)


def _switches(daemon):
    """Context switches. A voluntary one is a sleep, so there is one for each wakeup."""
    kinds = ("voluntary", "nonvoluntary")
    return [daemon.counter("status", f"{kind}_ctxt_switches") for kind in kinds]


def _more_row(measure, ours, name, baseline, at_most):
    more = (ours - baseline) / MIB
    target, met = (f"≤ +{at_most} MiB", more <= at_most) if at_most else ("", None)
    return Row(measure, ours, f"{name}: {baseline}", target, met, f"{more:+.1f} MiB")
