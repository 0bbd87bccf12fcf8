"""Starts children, each in a session of its own, off the reactor's thread."""

import errno
import os
import subprocess
from concurrent.futures import Future
from contextlib import suppress
from threading import Semaphore

from attrs import define, field, frozen
from twisted.internet.interfaces import IReactorTime

from bosssched.core.interfaces import Launch
from bosssched.core.job import Leader
from bosssched.daemon.identity import identify
from bosssched.daemon.notes import PidNotes
from bosssched.daemon.workers import Workers
from bosssched.lookup import find_program, working_directory

_AT_ONCE = 3  # Each takes five descriptors more than the run will keep.


class CannotStart(Exception):
    """The message names the program or the directory, and the cause."""


@frozen
class Child:
    popen: subprocess.Popen[bytes]
    leader: Leader
    started: float  # On the reactor's clock.


@define
class Spawner:
    _clock: IReactorTime
    _notes: PidNotes
    _environment: dict[str, str]
    _umask: int
    workers: Workers = field(init=False, factory=Workers)
    _forks: Semaphore = field(init=False, factory=lambda: Semaphore(_AT_ONCE))
    # The last spawn to wait for each program and directory, while it waits.
    _reaching: dict[object, Future[Child]] = field(init=False, factory=dict)

    @property
    def path(self) -> str:
        return self._environment.get("PATH", os.defpath)

    def spawn(self, launch: Launch) -> Future[Child]:
        """If cancelling the future succeeds, there will never be a child."""
        child: Future[Child] = Future()
        earlier = self._reaching.get(_place(launch))
        if earlier is not None and earlier.cancelled():
            # Another try would only cost another thread.
            cause = "it, or its directory, still does not answer"
            child.set_exception(_cannot_start(launch, cause))
        else:
            self.workers.submit(lambda: self._spawn(launch, child))
        return child

    def _spawn(self, launch: Launch, child: Future[Child]) -> None:
        self._reaching[_place(launch)] = child
        cwd, found = self._reach(launch)
        self._reaching.pop(_place(launch), None)
        if launch.is_hook:
            self._notes.write(launch.key, None)  # With no note, a crash repeats it.
        with self._forks:
            if not child.set_running_or_notify_cancel():
                return
            try:
                started = self._clock.seconds()
                popen = self._open(launch, cwd, found)
                leader = identify(popen.pid)
            except Exception as error:
                child.set_exception(error)
                return
        child.set_result(Child(popen, leader, started))
        self._notes.write(launch.key, leader)

    def _reach(self, launch: Launch) -> tuple[str, bool]:
        """The directory to start in, and whether the program is there.

        A hung mount is met here, and not by a child that we could not yet name or
        signal and that would hold all our descriptors. Errors are left for the spawn.
        """
        cwd, program = launch.cwd or "", None
        with suppress(OSError, ValueError):
            cwd = working_directory(launch.cwd)
            if launch.is_hook and not os.path.isdir(cwd):
                cwd = working_directory(None)
            os.statvfs(cwd)  # Unlike stat, it is not answered from a cache.
            path = launch.env.get("PATH", self.path)
            program = find_program(launch.command[0], cwd, path)
            if program is not None:
                os.close(os.open(program, os.O_RDONLY))
        return cwd, program is not None

    def _open(self, launch: Launch, cwd: str, found: bool) -> subprocess.Popen[bytes]:
        moved = {"PWD": cwd} if "PWD" in self._environment else {}
        try:
            return subprocess.Popen(
                launch.command,
                bufsize=0,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                cwd=cwd,
                env={**self._environment, **moved, **launch.env},
                umask=self._umask,
                start_new_session=True,
            )
        except ValueError as error:
            raise _cannot_start(launch, str(error)) from None
        except OSError as error:
            raise _explain(launch, error, found) from None


def _place(launch: Launch) -> object:
    return launch.command[0], launch.cwd, launch.env.get("PATH")


def _cannot_start(launch: Launch, cause: str) -> CannotStart:
    return CannotStart(f"cannot start '{launch.command[0]}': {cause}")


def _explain(launch: Launch, error: OSError, found: bool) -> CannotStart:
    program, cause = launch.command[0], str(error.strerror)
    if error.filename not in (None, program):
        return CannotStart(f"cannot enter directory '{error.filename}': {cause}")
    if error.errno == errno.ENOEXEC:
        cause += "; a script needs a #! line"
    elif error.errno == errno.ENOENT and found:
        cause += "; the interpreter in its #! line is missing, or ends in CRLF"
    elif error.errno == errno.ENOENT and "/" not in program:
        cause += " on the job's PATH"
    return _cannot_start(launch, cause)
