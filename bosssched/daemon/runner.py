"""The scheduler's access to real processes."""

import os
from collections.abc import Sequence
from concurrent.futures import Future
from functools import partial
from typing import Any

from attrs import frozen
from twisted.internet.defer import Deferred, succeed
from twisted.logger import Logger
from zope.interface import implementer

from bosssched.core.interfaces import IProcess, IRunner, Order, Trace
from bosssched.core.job import Leader
from bosssched.core.record import Outcome, Status
from bosssched.daemon.descriptors import Descriptors
from bosssched.daemon.notes import PidNotes
from bosssched.daemon.probes import Probes
from bosssched.daemon.recovery import Census, Leftover
from bosssched.daemon.run import Run
from bosssched.daemon.slow_start import SlowStart
from bosssched.daemon.spawn import CannotStart, Child, Spawner
from bosssched.daemon.transport import ChildTransport, Reaper

# How long a spawn may take before we go on without it.
_PATIENCE_SECONDS = 0.25
_log = Logger()


@implementer(IProcess)
@frozen(eq=False)
class _Unstarted:
    ended: Deferred[Outcome]
    leader: Leader | None = None

    def stop(self, reason: str, grace_seconds: int) -> None:
        """There is nothing to stop."""


@implementer(IRunner)
class Runner:
    def __init__(
        self, reactor: Any, notes: PidNotes, descriptors: Descriptors, umask: int
    ) -> None:
        self._reactor, self._notes, self._descriptors = reactor, notes, descriptors
        self._spawner = Spawner(reactor, notes, dict(os.environ), umask)
        self._probes = Probes()
        self.reaper = Reaper(reactor)
        self.path = self._spawner.path

    def room(self) -> int:
        return self._descriptors.most_processes - self._descriptors.processes

    def start(self, orders: Sequence[Order]) -> Deferred[list[IProcess]]:
        return Deferred.fromCoroutine(self._start(orders))

    def recover(self, traces: Sequence[Trace]) -> list[IProcess | None]:
        noted, census = self._notes.load({trace.key for trace in traces}), Census()
        found: list[IProcess | None] = [None] * len(traces)
        for index, trace in enumerate(traces):
            with _log.failuresHandled("could not look for {key}", key=trace.key):
                leader = trace.leader or noted.get(trace.key)
                pgid = census.group_of(trace, leader)
                if leader or pgid or trace.key in noted:
                    grace = trace.grace_seconds
                    found[index] = Leftover(self._reactor, leader, pgid, grace)
        return found

    def forget(self, key: str) -> None:
        self._notes.remove(key)

    def is_directory(self, cwd: str) -> bool:
        return self._probes.is_directory(cwd)

    def finds(self, program: str, cwd: str | None, path: str | None) -> bool:
        return self._probes.finds(program, cwd, self.path if path is None else path)

    async def _start(self, orders: Sequence[Order]) -> list[IProcess]:
        """Spawn them all first, so that the last does not wait for our bookkeeping."""
        self._descriptors.count(processes=len(orders))
        spawns = [self._spawner.spawn(order.launch) for order in orders]
        if not await self._all_return(spawns):
            # Out of the line with them, so that only the stuck ones wait.
            with _log.failuresHandled("could not start more threads"):
                self._spawner.workers.widen()
            await self._all_return(spawns)
        processes = []
        for order, spawning in zip(orders, spawns, strict=True):
            watch = partial(self._watch, order, spawning)
            process = (
                watch()
                if spawning.done()
                else SlowStart(self._reactor, order.launch, spawning, watch)
            )
            process.ended.addCallback(self._release)
            processes.append(process)
        return processes

    async def _all_return(self, spawns: list[Future[Child]]) -> bool:
        """Wait for as long as they keep returning."""
        while waiting := [each for each in spawns if not each.done()]:
            await self._done_or_overdue(waiting[-1])
            if not any(each.done() for each in waiting):
                return False
        return True

    def _done_or_overdue(self, spawning: Future[Child]) -> Deferred[None]:
        over: Deferred[None] = Deferred()

        def done() -> None:
            if timer.active():
                timer.cancel()
                over.callback(None)

        timer = self._reactor.callLater(_PATIENCE_SECONDS, over.callback, None)
        spawning.add_done_callback(lambda _: self._reactor.callFromThread(done))
        return over

    def _watch(self, order: Order, spawned: Future[Child]) -> IProcess:
        try:
            child = spawned.result()
            run = Run(self._reactor, order, child.leader, child.started)
            ChildTransport(self._reactor, self.reaper, run, child.popen)
        except CannotStart as error:
            return _Unstarted(succeed(Outcome(Status.SPAWN_ERROR, str(error))))
        except Exception as error:
            _log.failure("could not start {key}", key=order.launch.key)
            outcome = Outcome(Status.FAILED, f"internal error: {error!r}")
            return _Unstarted(succeed(outcome))
        return run

    def _release(self, outcome: Outcome) -> Outcome:
        self._descriptors.count(processes=-1)
        return outcome
