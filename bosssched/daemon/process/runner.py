"""The scheduler's access to real processes, programs and directories.

Nothing here touches a job's program or directory on the reactor's thread, since either
may be on a mount that hangs.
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
from bosssched.daemon.process.pid_file import KEY_VARIABLE, PidFile
from bosssched.daemon.process.pool import STUCK_AFTER_SECONDS, BlockingCallPool
from bosssched.daemon.process.protocol import Process
from bosssched.daemon.process.recovery import StaleProcess, find_sessions
from bosssched.daemon.process.spawn import Spawner
from bosssched.lookup import find_program, resolve_working_directory
from bosssched.model.instant import Instant
from bosssched.model.record import Outcome
from bosssched.scheduler.interfaces import (
    IProcess,
    IRunner,
    Launch,
    OnOutput,
    ProcessTrace,
    Program,
)

_MAX_CONCURRENT_LOOKUPS = 4


@implementer(IRunner)
class Runner:
    """Starts and recovers processes. ``IRunner`` documents the methods.

    ``path`` is the ``PATH`` of a job that sets none, and *umask* is the umask for
    children.
    """

    def __init__(
        self, reactor: Any, pid_file: str, descriptors: Descriptors, umask: int
    ) -> None:
        self._reactor, self._descriptors = reactor, descriptors
        self._pids = PidFile(pid_file)
        # A lookup has a time limit, so it must not queue behind a burst of spawns.
        self._spawn_pool = BlockingCallPool(reactor, "spawn")
        self._lookup_pool = BlockingCallPool(reactor, "lookup")
        environment = Environment(reactor, self._spawn_pool)
        self._spawner = Spawner(
            reactor, self._spawn_pool, self._pids, environment, umask
        )
        self.environment = environment
        self.path = environment.original.get("PATH", os.defpath)

    def reserve_threads(self) -> None:
        """Start one thread in each pool, in case none can be started later.

        Call this only when no signal is blocked, because a child inherits the signal
        mask of the thread that starts it.
        """
        self._spawn_pool.reserve_thread()
        self._lookup_pool.reserve_thread()

    def count_free_capacity(self) -> int:
        return self._descriptors.max_processes - self._descriptors.processes

    def list_inherited_variables(self) -> Collection[str]:
        return self.environment.latest.keys()

    def expect_slot(self, slot: Instant, seconds: float) -> None:
        self.environment.expect_slot(slot, seconds)

    def start(self, launch: Launch, on_output: OnOutput) -> IProcess:
        def release(outcome: Outcome) -> Outcome:
            self._descriptors.count(processes=-1)
            return outcome

        self._descriptors.count(processes=1)
        process = Process(self._reactor, launch, on_output)
        process.watch(Deferred.fromCoroutine(self._spawner.spawn(launch, process)))
        process.ended.addCallback(release)
        return process

    def recover(self, traces: Sequence[ProcessTrace]) -> list[IProcess | None]:
        saved_leaders = self._pids.load()
        traces = [
            evolve(
                trace,
                session_leader=trace.session_leader or saved_leaders.get(trace.key),
            )
            for trace in traces
        ]
        # The other entries are checks and notifiers, whose results nobody wants now.
        short_commands = [
            ProcessTrace(
                key=key,
                session_leader=saved_leaders[key],
                since=0,
                variables={KEY_VARIABLE: key},
                grace_seconds=0,
            )
            for key in saved_leaders.keys() - {trace.key for trace in traces}
        ]
        sessions = dict(find_sessions([*traces, *short_commands]))
        for trace in short_commands:
            stale = StaleProcess(self._reactor, trace, sessions.get(trace.key))
            stale.ended.addCallback(lambda _, key: self.forget(key), trace.key)
        return [
            StaleProcess(self._reactor, trace, sessions.get(trace.key))
            if trace.session_leader
            or trace.key in saved_leaders
            or trace.key in sessions
            else None
            for trace in traces
        ]

    def forget(self, key: str) -> None:
        self._spawn_pool.run(self._pids.forget, key)

    def find_unusable_directories(
        self, directories: Collection[str]
    ) -> Deferred[dict[str, str]]:
        # The keys are the answers of _look_up_all, where None means no answer in time.
        reasons = {
            False: "is not a directory",
            None: "is not responding; is it mounted?",
        }
        return self._look_up_all(_is_directory, directories).addCallback(
            lambda answers: {
                directory: reasons[answer]
                for directory, answer in answers.items()
                if not answer
            }
        )

    def find_missing_programs(
        self, programs: Collection[Program]
    ) -> Deferred[set[Program]]:
        return self._look_up_all(self._program_exists, programs).addCallback(
            lambda answers: {
                program for program, answer in answers.items() if answer is False
            }
        )

    def _look_up_all(
        self, predicate: Callable[[Any], bool], subjects: Collection[Hashable]
    ) -> Deferred[dict[Any, bool | None]]:
        """Return ``{subject: predicate(subject)}``, calling *predicate* in threads.

        The value is None if the call took too long, as it does on a hung mount.
        """

        async def look_up(subject: Hashable) -> tuple[Hashable, bool | None]:
            lookup = self._lookup_pool.run_shared(predicate, subject)
            lookup.addTimeout(STUCK_AFTER_SECONDS, self._reactor)
            try:
                return subject, await lookup
            except TimeoutError:
                return subject, None
            except ValueError:  # No file can have such a name.
                return subject, False

        # Start only a few at once, or the last would time out in the pool's queue.
        permits = DeferredSemaphore(_MAX_CONCURRENT_LOOKUPS)
        answers = [permits.run(look_up, subject) for subject in set(subjects)]
        return gatherResults(answers, consumeErrors=True).addCallback(dict)

    def _program_exists(self, program: Program) -> bool:
        path = self.path if program.path is None else program.path
        return find_program(program.name, program.cwd, path) is not None


def _is_directory(cwd: str) -> bool:
    return os.path.isdir(resolve_working_directory(cwd))
