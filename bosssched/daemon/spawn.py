"""Starts a child in a session of its own. It blocks until the program is loaded."""

import errno
import os
import subprocess

from attrs import frozen
from twisted.internet.interfaces import IReactorTime

from bosssched.core.interfaces import Launch
from bosssched.core.job import Leader
from bosssched.daemon.identity import identify
from bosssched.daemon.notes import PidNotes
from bosssched.lookup import find_program, working_directory


class CannotStart(Exception):
    """The message names the program or the directory, and the cause."""


@frozen
class Child:
    popen: subprocess.Popen[bytes]
    leader: Leader
    started: float  # On the reactor's clock.


@frozen
class Spawner:
    _clock: IReactorTime
    _notes: PidNotes
    _environment: dict[str, str]
    _umask: int

    def spawn(self, launch: Launch) -> Child:
        if launch.is_hook:
            self._notes.write(
                launch.key, None
            )  # With no note, a crash would repeat it.
        started = self._clock.seconds()
        try:
            popen = self._open(launch)
        except OSError as error:
            raise CannotStart(self._explain(launch, error)) from None
        except ValueError as error:
            raise CannotStart(f"cannot start '{launch.command[0]}': {error}") from None
        leader = identify(popen.pid)
        self._notes.write(launch.key, leader)
        return Child(popen, leader, started)

    @property
    def path(self) -> str:
        return self._environment.get("PATH", os.defpath)

    def _open(self, launch: Launch) -> subprocess.Popen[bytes]:
        cwd = working_directory(launch.cwd)
        if launch.is_hook and not os.path.isdir(cwd):
            cwd = working_directory(None)
        moved = {"PWD": cwd} if "PWD" in self._environment else {}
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

    def _explain(self, launch: Launch, error: OSError) -> str:
        program = launch.command[0]
        if error.filename not in (None, program):
            return f"cannot enter directory '{error.filename}': {error.strerror}"
        hint = ""
        if error.errno == errno.ENOEXEC:
            hint = "; a script needs a #! line"
        elif error.errno == errno.ENOENT:
            if find_program(program, launch.cwd, launch.env.get("PATH", self.path)):
                hint = "; the interpreter in its #! line is missing, or ends in CRLF"
            elif "/" not in program:
                hint = " on the job's PATH"
        return f"cannot start '{program}': {error.strerror}{hint}"
