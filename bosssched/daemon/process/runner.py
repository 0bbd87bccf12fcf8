"""The scheduler's access to real processes.

Nothing here touches a job's program or directory on the reactor's thread, since
either may be on a mount that hangs.
"""

import os
from collections.abc import Callable, Collection, Hashable, Sequence
from typing import Any

from attrs import evolve
from twisted.internet.defer import (
    Deferred,
    DeferredSemaphore,
    TimeoutError,
    gatherResults,
)
from zope.interface import implementer

from bosssched.daemon.descriptors import Descriptors
from bosssched.daemon.process.environment import Environment
from bosssched.daemon.process.pid_file import MARK, PidFile
from bosssched.daemon.process.pool import PATIENCE_SECONDS, Pool
from bosssched.daemon.process.protocol import Process
from bosssched.daemon.process.recovery import StaleProcess, find_sessions
from bosssched.daemon.process.spawn import Spawner
from bosssched.lookup import find_program, working_directory
from bosssched.model.record import Outcome
from bosssched.scheduler.interfaces import (
    IProcess,
    IRunner,
    Launch,
    OnOutput,
    Program,
    Trace,
)

_QUESTIONS_AT_ONCE = 4


@implementer(IRunner)
class Runner:
    """*path* is the ``PATH`` of a job that sets none."""

    def __init__(
        self, reactor: Any, pid_file: str, descriptors: Descriptors, umask: int
    ) -> None:
        self._reactor, self._descriptors = reactor, descriptors
        self._pids = PidFile(pid_file)
        # A question has a time limit, so it must not queue behind a burst of spawns.
        self._spawns, self._questions = Pool(reactor, "spawn"), Pool(reactor, "ask")
        environment = Environment(reactor, self._spawns)
        self._spawner = Spawner(reactor, self._spawns, self._pids, environment, umask)
        self.environment = environment
        self.path = environment.given.get("PATH", os.defpath)

    def reserve_threads(self) -> None:
        """Call this once no signal is blocked, as a child gets its thread's mask."""
        self._spawns.reserve_thread()
        self._questions.reserve_thread()

    def room(self) -> int:
        return self._descriptors.most_processes - self._descriptors.processes

    def inherited(self) -> Collection[str]:
        return self.environment.latest.keys()

    def start(self, launch: Launch, on_output: OnOutput) -> IProcess:
        def release(outcome: Outcome) -> Outcome:
            self._descriptors.count(processes=-1)
            return outcome

        self._descriptors.count(processes=1)
        process = Process(self._reactor, launch, on_output)
        process.watch(Deferred.fromCoroutine(self._spawner.spawn(launch, process)))
        process.ended.addCallback(release)
        return process

    def recover(self, traces: Sequence[Trace]) -> list[IProcess | None]:
        noted = self._pids.load()
        traces = [evolve(t, leader=t.leader or noted.get(t.key)) for t in traces]
        # The other notes are of checks and notifiers, which nobody waits for now.
        others = [
            Trace(key=k, leader=noted[k], since=0, variables={MARK: k}, grace_seconds=0)
            for k in noted.keys() - {trace.key for trace in traces}
        ]
        sessions = dict(find_sessions([*traces, *others]))
        for trace in others:
            stale = StaleProcess(self._reactor, trace, sessions.get(trace.key))
            stale.ended.addCallback(lambda _, key: self.forget(key), trace.key)
        return [
            StaleProcess(self._reactor, trace, sessions.get(trace.key))
            if trace.leader or trace.key in noted or trace.key in sessions
            else None
            for trace in traces
        ]

    def forget(self, key: str) -> None:
        self._spawns.run(self._pids.forget, key)

    def unusable(self, directories: Collection[str]) -> Deferred[dict[str, str]]:
        faults = {False: "is not a directory", None: "does not answer; is it mounted?"}
        return self._ask(_is_directory, directories).addCallback(
            lambda answers: {d: faults[a] for d, a in answers.items() if not a}
        )

    def missing(self, programs: Collection[Program]) -> Deferred[set[Program]]:
        return self._ask(self._is_found, programs).addCallback(
            lambda answers: {p for p, answer in answers.items() if answer is False}
        )

    def _ask(
        self, question: Callable[[Any], bool], subjects: Collection[Hashable]
    ) -> Deferred[dict[Any, bool | None]]:
        """Ask about each subject. The answer is None for one on a hung mount."""

        async def ask(subject: Hashable) -> tuple[Hashable, bool | None]:
            asked = self._questions.share(question, subject)
            try:
                return subject, await asked.addTimeout(PATIENCE_SECONDS, self._reactor)
            except TimeoutError:
                return subject, None
            except ValueError:  # No file can have such a name.
                return subject, False

        # Only a few are asked at once, or the last would time out in the queue.
        turns = DeferredSemaphore(_QUESTIONS_AT_ONCE)
        answers = [turns.run(ask, subject) for subject in set(subjects)]
        return gatherResults(answers, consumeErrors=True).addCallback(dict)

    def _is_found(self, program: Program) -> bool:
        path = self.path if program.path is None else program.path
        return find_program(program.name, program.cwd, path) is not None


def _is_directory(cwd: str) -> bool:
    return os.path.isdir(working_directory(cwd))
