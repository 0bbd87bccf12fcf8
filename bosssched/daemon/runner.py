"""The scheduler's access to real processes."""

import os
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future
from functools import partial
from typing import Any

import psutil
from attrs import frozen
from twisted.internet.defer import Deferred, succeed
from twisted.logger import Logger
from zope.interface import implementer

from bosssched.core.interfaces import IProcess, IRunner, Order, Trace
from bosssched.core.job import Leader
from bosssched.core.record import Outcome, Status
from bosssched.daemon.descriptors import Descriptors
from bosssched.daemon.identity import identify
from bosssched.daemon.notes import PidNotes
from bosssched.daemon.recovery import Census, Leftover
from bosssched.daemon.run import Run
from bosssched.daemon.slow_start import SlowStart
from bosssched.daemon.spawn import CannotStart, Child, Spawner
from bosssched.daemon.transport import ChildTransport, Reaper
from bosssched.daemon.worker import Worker
from bosssched.errors import SchedulerError
from bosssched.lookup import find_program
from bosssched.text import quoted

# How long we wait for the file system before we go on without it.
_PATIENCE_SECONDS = 0.25
_CWD_PATIENCE_SECONDS = 1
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
        self._worker, self._prober = Worker(), Worker()
        self._stuck: set[int] = set()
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
        answer = self._prober.attempt(
            lambda: os.path.isdir(os.path.expanduser(cwd)), _CWD_PATIENCE_SECONDS
        )
        if answer is None:
            raise SchedulerError(f"cwd {quoted(cwd)} does not answer; is it mounted?")
        return answer

    def finds(self, program: str, cwd: str | None, path: str | None) -> bool:
        def is_missing() -> bool:
            return not find_program(program, cwd, self.path if path is None else path)

        return not self._prober.attempt(is_missing, _PATIENCE_SECONDS)

    async def _start(self, orders: Sequence[Order]) -> list[IProcess]:
        """Spawn them all first, so that the last does not wait for our bookkeeping."""
        self._descriptors.count(processes=len(orders))
        waiting = deque(
            (order, self._worker.submit(partial(self._spawner.spawn, order.launch)))
            for order in orders
        )
        processes: list[IProcess] = []
        while waiting:
            await self._done_or_overdue(waiting[-1][1])
            if not waiting[0][1].done():
                processes.append(self._watch_when_started(*waiting.popleft()))
                self._worker.replace()
                continue
            while waiting and waiting[0][1].done():
                processes.append(self._watch(*waiting.popleft()))
        for process in processes:
            process.ended.addCallback(self._release)
        # Their SIGCHLD may have come before we knew them.
        self._reactor.callLater(0, self.reaper.reap)
        return processes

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

    def _watch_when_started(self, order: Order, spawning: Future[Child]) -> IProcess:
        # Spawns take turns, so a child that we don't know yet is this one.
        known = self._stuck | {child.pid for child in self.reaper.children}
        pids = {child.pid for child in psutil.Process().children()} - known
        self._stuck |= pids
        leader = identify(min(pids)) if len(pids) == 1 else None
        stand_in = SlowStart(self._reactor, order.launch, leader)

        def started() -> None:
            self._stuck -= pids
            stand_in.started(self._watch(order, spawning))
            self.reaper.reap()  # Its SIGCHLD may have come first.

        spawning.add_done_callback(lambda _: self._reactor.callFromThread(started))
        return stand_in

    def _release(self, outcome: Outcome) -> Outcome:
        self._descriptors.count(processes=-1)
        return outcome
