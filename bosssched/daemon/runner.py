"""The scheduler's access to real processes."""

import errno
import os
from collections.abc import Callable, Sequence
from typing import Any

from attrs import frozen
from twisted.internet.defer import Deferred, succeed
from twisted.logger import Logger
from zope.interface import implementer

from bosssched.core.interfaces import IProcess, IRunner, Launch, Trace
from bosssched.core.job import Leader
from bosssched.core.output import Chunk
from bosssched.core.record import Outcome, Status
from bosssched.daemon.descriptors import Descriptors
from bosssched.daemon.notes import PidNotes
from bosssched.daemon.recovery import Census, Leftover
from bosssched.daemon.run import Run
from bosssched.daemon.transport import ChildTransport, Reaper
from bosssched.lookup import find_program, working_directory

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
        self.reaper = Reaper(reactor)
        self._reactor, self._notes = reactor, notes
        self._descriptors, self._umask = descriptors, umask
        self._environment = dict(os.environ)
        self.path = self._environment.get("PATH", os.defpath)

    def room(self) -> int:
        return self._descriptors.most_processes - self._descriptors.processes

    def start(self, launch: Launch, on_output: Callable[[Chunk], None]) -> IProcess:
        self._descriptors.count(processes=+1)
        self._notes.write(launch.key, None)
        process = self._spawn(launch, on_output)
        self._notes.write(launch.key, process.leader)
        process.ended.addCallback(self._release)
        return process

    def recover(self, traces: Sequence[Trace]) -> list[IProcess | None]:
        self._notes.keep_only(trace.key for trace in traces)
        census = Census()
        found: list[IProcess | None] = []
        for trace in traces:
            leader = trace.leader or self._notes.read(trace.key)
            pgid = census.group_of(trace, leader)
            if leader or pgid or self._notes.exists(trace.key):
                found.append(Leftover(self._reactor, leader, pgid, trace.grace_seconds))
            else:
                found.append(None)
        return found

    def forget(self, key: str) -> None:
        self._notes.remove(key)

    def is_directory(self, cwd: str) -> bool:
        return os.path.isdir(os.path.expanduser(cwd))

    def finds(self, program: str, cwd: str | None, path: str | None) -> bool:
        return bool(find_program(program, cwd, self.path if path is None else path))

    def _spawn(self, launch: Launch, on_output: Callable[[Chunk], None]) -> IProcess:
        run = Run(self._reactor, launch, on_output)
        try:
            cwd = working_directory(launch.cwd)
            if launch.may_start_at_home and not os.path.isdir(cwd):
                cwd = working_directory(None)
            env = self._environment.copy()
            if "PWD" in env:
                env["PWD"] = cwd
            env |= launch.env
            ChildTransport(
                self._reactor, self.reaper, run, launch.command, cwd, env, self._umask
            )
        except Exception as error:
            detail = self._why_not_started(launch, error)
            return _Unstarted(succeed(Outcome(Status.SPAWN_ERROR, detail)))
        return run

    def _why_not_started(self, launch: Launch, error: Exception) -> str:
        program = launch.command[0]
        if not isinstance(error, OSError):
            return f"cannot start '{program}': {error}"
        if error.filename not in (None, program):
            return f"cannot enter directory '{error.filename}': {error.strerror}"
        hint = ""
        if error.errno == errno.ENOEXEC:
            hint = "; a script needs a #! line"
        elif error.errno == errno.ENOENT:
            if self.finds(program, launch.cwd, launch.env.get("PATH")):
                hint = "; the interpreter in its #! line is missing, or ends in CRLF"
            elif "/" not in program:
                hint = " on the job's PATH"
        return f"cannot start '{program}': {error.strerror}{hint}"

    def _release(self, outcome: Outcome) -> Outcome:
        self._descriptors.count(processes=-1)
        return outcome
