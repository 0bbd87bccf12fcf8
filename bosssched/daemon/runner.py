"""The scheduler's access to real processes."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from functools import partial
from typing import Any

import psutil
from attrs import frozen
from twisted.internet.defer import Deferred, succeed
from twisted.logger import Logger
from zope.interface import implementer

from bosssched.core.interfaces import IProcess, IRunner, Launch, Trace
from bosssched.core.job import Leader
from bosssched.core.output import Chunk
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

# How long the reactor waits for the file system before it goes on without.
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
        self._spawner = Spawner(notes, dict(os.environ), umask)
        self._worker = Worker()
        self._stuck: set[int] = set()
        self.reaper = Reaper(reactor)
        self.path = self._spawner.path

    def room(self) -> int:
        return self._descriptors.most_processes - self._descriptors.processes

    def start(self, launch: Launch, on_output: Callable[[Chunk], None]) -> IProcess:
        run = Run(self._reactor, launch, on_output)
        spawn = partial(self._spawner.spawn, launch)
        spawning = self._worker.attempt(spawn, _PATIENCE_SECONDS)
        watch = self._watch if spawning.done() else self._watch_when_started
        process = watch(run, spawning)
        self._descriptors.count(processes=+1)
        process.ended.addCallback(self._release)
        return process

    def recover(self, traces: Sequence[Trace]) -> list[IProcess | None]:
        self._notes.keep_only(trace.key for trace in traces)
        census = Census()
        found: list[IProcess | None] = [None] * len(traces)
        for index, trace in enumerate(traces):
            with _log.failuresHandled("could not look for {key}", key=trace.key):
                found[index] = self._recover(trace, census)
        return found

    def forget(self, key: str) -> None:
        self._notes.remove(key)

    def is_directory(self, cwd: str) -> bool:
        answer = self._worker.attempt(
            lambda: os.path.isdir(os.path.expanduser(cwd)), _CWD_PATIENCE_SECONDS
        )
        if not answer.done():
            raise SchedulerError(f"cwd {quoted(cwd)} does not answer; is it mounted?")
        return answer.result()

    def finds(self, program: str, cwd: str | None, path: str | None) -> bool:
        find = partial(find_program, program, cwd, self.path if path is None else path)
        answer = self._worker.attempt(find, _PATIENCE_SECONDS)
        return not answer.done() or answer.result() is not None

    def _watch(self, run: Run, spawned: Future[Child]) -> IProcess:
        try:
            child = spawned.result()
            run.leader = child.leader
            ChildTransport(self._reactor, self.reaper, run, child.popen)
        except CannotStart as error:
            return _Unstarted(succeed(Outcome(Status.SPAWN_ERROR, str(error))))
        except Exception as error:
            _log.failure("could not start {key}", key=run.launch.key)
            outcome = Outcome(Status.FAILED, f"internal error: {error!r}")
            return _Unstarted(succeed(outcome))
        return run

    def _watch_when_started(self, run: Run, spawning: Future[Child]) -> IProcess:
        # Spawns take turns, so a child that we don't know yet is this one.
        known = self._stuck | {child.pid for child in self.reaper.children}
        pids = {child.pid for child in psutil.Process().children()} - known
        self._stuck |= pids
        leader = identify(min(pids)) if len(pids) == 1 else None
        stand_in = SlowStart(self._reactor, run.launch, leader)

        def started() -> None:
            self._stuck -= pids
            stand_in.started(self._watch(run, spawning))
            self.reaper.reap()  # Its SIGCHLD may have come first.

        spawning.add_done_callback(lambda _: self._reactor.callFromThread(started))
        return stand_in

    def _recover(self, trace: Trace, census: Census) -> IProcess | None:
        leader = trace.leader or self._notes.read(trace.key)
        pgid = census.group_of(trace, leader)
        if leader or pgid or self._notes.exists(trace.key):
            return Leftover(self._reactor, leader, pgid, trace.grace_seconds)
        return None

    def _release(self, outcome: Outcome) -> Outcome:
        self._descriptors.count(processes=-1)
        return outcome
