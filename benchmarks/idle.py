"""Measures the wakeups and the memory of a daemon while nothing is due."""

import sys
import time
from contextlib import ExitStack

from benchmarks import peers
from benchmarks.figures import MIB, Row, make_ratio_row, pick_worst_row
from benchmarks.rig import LARGE_OUTPUT, Rig, make_job, make_jobs

RUN_REACTOR = "from twisted.internet import reactor; reactor.run()"


def measure(effort):
    """Watch idle daemons for a minute, each a few seconds after it has done a run.

    *effort* is ignored.
    """
    present, absent = peers.find_available(
        peers.APScheduler, peers.Punctual, peers.Yacron, peers.Busybox
    )
    with ExitStack() as stack:

        def make_rig():
            return stack.enter_context(Rig())

        reactor = make_rig().launch([sys.executable, "-c", RUN_REACTOR])
        others = {peer.name: peer.launch(make_rig()) for peer in present.values()}
        plain, many = (
            make_rig().start().apply(make_jobs(count)) for count in (20, 200)
        )
        full = make_rig().seed(20, 20, LARGE_OUTPUT).start_migrated()
        live = (
            make_rig()
            .start()
            .apply([make_job(0), make_job(1, command=["sleep", "300"])])
        )
        live.ask("run_now", id="job-1")
        for daemon in (plain, many, full, live):
            daemon.run_now()
        time.sleep(5)  # Let the last commit finish.

        watched = {"20 jobs": plain, "200 jobs": many, "a quiet run live": live}
        before = {name: _count_wakeups(daemon) for name, daemon in watched.items()}
        time.sleep(60)
        rows = []
        for name, daemon in watched.items():
            wakeups = _count_wakeups(daemon) - before[name]
            rows.append(
                Row(name, wakeups, target="≤ 2", is_met=wakeups <= 2, badness=wakeups)
            )
        yield pick_worst_row("Wakeups a minute", rows)
        assert live.state("job-1")["running"]

        memory = plain.memory
        yield make_ratio_row("Memory, 20 jobs", memory, "reactor", reactor.memory, 1.14)
        if punctual := present.get(peers.Punctual):
            theirs = others[punctual.name].memory
            # There is no target, as punctual is about as small as a bare reactor.
            yield make_ratio_row("Memory, beside punctual", memory, "punctual", theirs)
        sizes = [f"{name}: {peer.memory}" for name, peer in others.items()]
        sizes.append(f"ours with 200 jobs: {many.memory}")
        print(
            "   Idle memory of others:", *sizes, *absent, sep="\n   ", file=sys.stderr
        )
        yield _make_extra_memory_row(
            "Memory, large history", full.memory, "no history", memory, 10
        )


def _count_wakeups(daemon):
    """Count the daemon's wakeups so far, as its voluntary context switches.

    A thread makes one such switch each time that it goes back to sleep.
    """
    return daemon.read_proc_counter("status", "voluntary_ctxt_switches")


def _make_extra_memory_row(label, ours, baseline_name, baseline, at_most):
    """Return a row whose target is that *ours* is *at_most* MiB above *baseline*."""
    extra_mib = (ours - baseline) / MIB
    target, is_met = f"≤ +{at_most} MiB", extra_mib <= at_most
    return Row(
        label,
        ours,
        f"{baseline_name}: {baseline}",
        target,
        is_met,
        f"{extra_mib:+.1f} MiB",
        extra_mib,
    )
