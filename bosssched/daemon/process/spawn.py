"""Starts children, each in a session of its own, off the reactor's thread.

The program and the directory are looked at before the fork. A hung mount then holds
only a thread, and not a child that has all our descriptors and can't be signalled.
"""

import errno
import os
from contextlib import suppress
from functools import partial
from subprocess import DEVNULL, PIPE, Popen
from threading import Semaphore
from typing import IO, Any

from attrs import define, field
from twisted.internet.defer import TimeoutError

from bosssched.daemon.process.environment import Environment
from bosssched.daemon.process.identity import identify
from bosssched.daemon.process.pid_file import MARK, PidFile
from bosssched.daemon.process.pool import Pool
from bosssched.daemon.process.protocol import CannotStart, NotYet, Process
from bosssched.daemon.process.transport import ChildTransport
from bosssched.daemon.threads import PROCESS_LIMIT
from bosssched.lookup import expand_program, find_program, working_directory
from bosssched.scheduler.interfaces import Launch, Role

_FORKS_AT_ONCE = 3  # Each takes five descriptors more than the run will keep.


@define(eq=False)
class Spawner:
    _reactor: Any
    _pool: Pool
    _pids: PidFile
    _environment: Environment
    _umask: int
    _turns: Semaphore = field(init=False, factory=lambda: Semaphore(_FORKS_AT_ONCE))

    async def spawn(self, launch: Launch, process: Process) -> None:
        """Connect *process* to a new child, or raise CannotStart."""
        has_slot = bool(launch.env.get("BOSS_SCHED_SLOT"))
        inherited = await self._environment.current(has_slot)
        program, is_hook = launch.command[0], launch.role is Role.HOOK
        path = launch.env.get("PATH", inherited.get("PATH", os.defpath))
        away = NotYet if launch.role is Role.CHECK else CannotStart
        try:
            cwd, is_found = await self._pool.share(
                _look, program, launch.cwd, path, is_hook
            )
        except TimeoutError:
            cause = "it, or its directory, still does not answer"
            raise away(f"cannot start '{program}': {cause}") from None
        env = inherited | ({"PWD": cwd} if "PWD" in inherited else {}) | launch.env
        if launch.role in (Role.CHECK, Role.NOTIFIER):
            env[MARK] = launch.key
        try:
            transport = await self._pool.run(self._fork, launch, process, cwd, env)
        except (OSError, ValueError) as error:
            kind = away if getattr(error, "filename", None) == cwd else CannotStart
            raise kind(_explain(error, program, cwd, is_found)) from None
        if transport:
            transport.connect(process)

    def _fork(
        self, launch: Launch, process: Process, cwd: str, env: dict[str, str]
    ) -> ChildTransport | None:
        """In a thread. Returns None if the spawn has been called off."""
        has_turn = self._turns.acquire(timeout=1)  # The forks ahead may be stuck.
        try:
            if not process.claim_spawn():
                return None
            # Recovery must know that a fork was tried. For a run, state.json says so.
            if launch.role is not Role.RUN:
                self._pids.note(launch.key, None)
            started_at = self._reactor.seconds()
            popen = Popen(
                [expand_program(launch.command[0]), *launch.command[1:]],
                bufsize=0,
                stdin=DEVNULL,
                stdout=PIPE,
                stderr=PIPE,
                cwd=cwd,
                env=env,
                umask=self._umask,
                start_new_session=True,
            )
        finally:
            if has_turn:
                self._turns.release()
        leader = identify(popen.pid)
        self._pids.note(launch.key, leader)
        abandon = partial(self._pool.run, _discard)
        return ChildTransport(self._reactor, popen, abandon, leader, started_at)


def _look(program: str, cwd: str | None, path: str, is_hook: bool) -> tuple[str, bool]:
    """The directory to start in, and whether the program is there.

    Errors are ignored here, because the fork meets them again and reports them.
    """
    directory, found = cwd or "", None
    with suppress(OSError, ValueError):
        directory = working_directory(cwd)
        if is_hook and not os.path.isdir(directory):
            directory = working_directory(None)
        os.statvfs(directory)  # Unlike stat, it is not answered from a cache.
        if found := find_program(program, directory, path):
            os.close(os.open(found, os.O_RDONLY))
    return directory, found is not None


def _discard(pipe: IO[bytes]) -> None:
    """Leave a ``cat`` to read what a process that has left its run still prints.

    With no reader, the process would die of SIGPIPE. The cat is no child of ours,
    costs us nothing, and exits when the last writer does.
    """
    command = ["/bin/sh", "-c", "exec 3<&0 >/dev/null 2>&1; exec cat <&3 &"]
    env = {"PATH": f"{os.defpath}:{os.environ.get('PATH', '')}"}
    with pipe, suppress(OSError):
        os.set_blocking(pipe.fileno(), True)
        Popen(command, stdin=pipe, cwd="/", env=env, start_new_session=True).wait()


def _explain(error: Exception, program: str, cwd: str, is_found: bool) -> str:
    if not isinstance(error, OSError):
        return f"cannot start '{program}': {error}"
    cause = str(error.strerror)
    if error.filename == cwd:
        return f"cannot enter directory '{cwd}': {cause}"
    if error.errno == errno.ENOEXEC:
        cause += "; a script needs a #! line"
    elif error.errno == errno.EAGAIN:
        cause += f"; {PROCESS_LIMIT}"
    elif error.errno == errno.ENOENT and is_found:
        cause += "; the interpreter in its #! line is missing, or ends in CRLF"
    elif error.errno == errno.ENOENT and "/" not in program:
        cause += " on the job's PATH"
    return f"cannot start '{program}': {cause}"
