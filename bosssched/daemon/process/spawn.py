"""Starts children from a thread, each in a session of its own.

The program and the directory are accessed before the fork. A hung mount then blocks
only a thread, and not a child that holds all our descriptors and can't be signalled.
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
from bosssched.daemon.process.identity import identify_leader
from bosssched.daemon.process.pid_file import KEY_VARIABLE, PidFile
from bosssched.daemon.process.pool import BlockingCallPool
from bosssched.daemon.process.protocol import CannotStart, CheckUnavailable, Process
from bosssched.daemon.process.transport import ChildTransport
from bosssched.daemon.threads import PROCESS_LIMIT_MESSAGE
from bosssched.lookup import expand_program, find_program, resolve_working_directory
from bosssched.scheduler.interfaces import Launch, Role

_MAX_CONCURRENT_FORKS = 3  # Each needs five more descriptors than its run keeps.


@define(eq=False)
class Spawner:
    """Starts a child for each ``Launch``, and enters it in the pid file."""

    _reactor: Any
    _pool: BlockingCallPool
    _pids: PidFile
    _environment: Environment
    _umask: int  # The umask that children get.
    _fork_permits: Semaphore = field(
        init=False, factory=lambda: Semaphore(_MAX_CONCURRENT_FORKS)
    )

    async def spawn(self, launch: Launch, process: Process) -> None:
        """Connect *process* to a new child, or raise CannotStart."""
        has_slot = bool(launch.env.get("BOSS_SCHED_SLOT"))
        inherited = await self._environment.get_current(has_slot)
        program, is_hook = launch.command[0], launch.role is Role.HOOK
        path = launch.env.get("PATH", inherited.get("PATH", os.defpath))
        unavailable = CheckUnavailable if launch.role is Role.CHECK else CannotStart
        try:
            cwd, program_exists = await self._pool.run_shared(
                _probe_paths, program, launch.cwd, path, is_hook
            )
        except TimeoutError:
            cause = (
                "the disk with the program or its working directory is still not "
                "responding"
            )
            raise unavailable(f"cannot start '{program}': {cause}") from None
        # An inherited PWD would name the daemon's directory, so correct it.
        env = inherited | ({"PWD": cwd} if "PWD" in inherited else {}) | launch.env
        if launch.role in (Role.CHECK, Role.NOTIFIER):
            env[KEY_VARIABLE] = launch.key
        try:
            transport = await self._pool.run(self._fork, launch, process, cwd, env)
        except (OSError, ValueError) as error:
            error_class = (
                unavailable if getattr(error, "filename", None) == cwd else CannotStart
            )
            raise error_class(
                _describe_spawn_error(error, program, cwd, program_exists)
            ) from None
        if transport:
            transport.connect(process)

    def _fork(
        self, launch: Launch, process: Process, cwd: str, env: dict[str, str]
    ) -> ChildTransport | None:
        """Start the child, or return None if cancelled. This runs in a thread."""
        # The forks ahead may be stuck, so after a second go on without a permit.
        has_permit = self._fork_permits.acquire(timeout=1)
        try:
            if not process.claim_spawn():
                return None
            # Recovery must know that a fork was tried. For a run, state.json says so.
            if launch.role is not Role.RUN:
                self._pids.add(launch.key, None)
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
            if has_permit:
                self._fork_permits.release()
        leader = identify_leader(popen.pid)
        self._pids.add(launch.key, leader)
        hand_over_pipe = partial(self._pool.run, _discard_later_output)
        return ChildTransport(self._reactor, popen, hand_over_pipe, leader, started_at)


def _probe_paths(
    program: str, cwd: str | None, path: str, is_hook: bool
) -> tuple[str, bool]:
    """Access the directory and the program, which blocks if their mount is hung.

    Return the directory to start in, and whether the program exists. *path* is the PATH
    to search. A hook whose directory is gone starts in the user's home directory.
    Errors are ignored here, because the fork meets them again and reports them.
    """
    directory, found = cwd or "", None
    with suppress(OSError, ValueError):
        directory = resolve_working_directory(cwd)
        if is_hook and not os.path.isdir(directory):
            directory = resolve_working_directory(None)
        os.statvfs(directory)  # Unlike stat, this is never answered from a cache.
        if found := find_program(program, directory, path):
            os.close(os.open(found, os.O_RDONLY))
    return directory, found is not None


def _discard_later_output(pipe: IO[bytes]) -> None:
    """Start a ``cat`` that reads *pipe* and throws the data away.

    A process that has left its run's session may still write to the pipe, and would die
    of SIGPIPE if there were no reader. The ``cat`` is not our child, costs the daemon
    nothing, and exits when the last writer does.
    """
    # A shell gives a background command /dev/null as stdin, so the pipe goes through
    # descriptor 3. The shell exits at once, which leaves the cat an orphan.
    command = ["/bin/sh", "-c", "exec 3<&0 >/dev/null 2>&1; exec cat <&3 &"]
    env = {"PATH": f"{os.defpath}:{os.environ.get('PATH', '')}"}
    with pipe, suppress(OSError):
        os.set_blocking(pipe.fileno(), True)
        Popen(command, stdin=pipe, cwd="/", env=env, start_new_session=True).wait()


def _describe_spawn_error(
    error: Exception, program: str, cwd: str, program_exists: bool
) -> str:
    """Return the message for a failed spawn, with a hint at the likely cause."""
    if not isinstance(error, OSError):
        return f"cannot start '{program}': {error}"
    cause = str(error.strerror)
    if error.filename == cwd:
        return f"cannot enter directory '{cwd}': {cause}"
    if error.errno == errno.ENOEXEC:
        cause += "; a script needs a #! line"
    elif error.errno == errno.EAGAIN:
        cause += f"; {PROCESS_LIMIT_MESSAGE}"
    elif error.errno == errno.ENOENT and program_exists:
        cause += (
            "; the interpreter in its #! line is missing, or the script has Windows "
            "(CRLF) line endings"
        )
    elif error.errno == errno.ENOENT and "/" not in program:
        cause += " on the job's PATH"
    return f"cannot start '{program}': {cause}"
