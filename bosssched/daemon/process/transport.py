"""The transport of a child that ``subprocess`` has started.

Twisted's ``spawnProcess`` is not used, mainly because a run needs a session of its own
and no terminal. ``spawnProcess`` calls ``setsid`` only for a child with a PTY. The
parent can't make up for that: only the child can call ``setsid``, and ``setpgid`` from
the parent fails with EACCES once the child has called ``exec``.

``spawnProcess`` also starts the child on the reactor's thread, which a hung mount would
block, and when it forks it reports a missing program only as an exit code.
"""

import fcntl
import os
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any

from attrs import define, field
from twisted.internet.defer import Deferred
from twisted.internet.error import ProcessDone, ProcessTerminated
from twisted.internet.interfaces import IProcessProtocol, IReadDescriptor
from twisted.internet.process import reapProcessHandlers
from twisted.python.failure import Failure
from zope.interface import implementer

from bosssched.model.job import SessionLeader

_DEFAULT_PIPE_BYTES, _LARGE_PIPE_BYTES = 64 << 10, 1 << 20
# A pipe is enlarged once it has carried this much. A large pipe makes a flood of output
# cheaper to read, but one for every run that prints would cost too much memory.
_FLOOD_BYTES = 16 << 20


@implementer(IReadDescriptor)
@define(eq=False)
class _Pipe:
    """Reads a child's stdout or stderr, and passes the data to the protocol."""

    _reactor: Any
    file: IO[bytes]
    _protocol: IProcessProtocol
    _child_fd: int
    is_at_eof: bool = field(init=False, default=False)
    _bytes_read: int = field(init=False, default=0)
    _capacity: int = field(init=False, default=_DEFAULT_PIPE_BYTES)

    def fileno(self) -> int:
        return -1 if self.file.closed else self.file.fileno()

    def logPrefix(self) -> str:
        return "pipe"

    def doRead(self) -> None:
        """Read once. The pipe is non-blocking, so a read gives None if it is empty."""
        data = None if self.is_at_eof else self.file.read(self._capacity)
        if data == b"":
            self._close()
        elif data:
            self._bytes_read += len(data)
            if self._bytes_read > _FLOOD_BYTES and self._capacity < _LARGE_PIPE_BYTES:
                self._enlarge()
            self._protocol.childDataReceived(self._child_fd, data)

    def drain(self) -> None:
        """Read all that the pipe can hold, and close it if it has no writer left."""
        # The job itself may have enlarged the pipe, so allow for a large one.
        for _ in range(_LARGE_PIPE_BYTES // self._capacity + 1):
            self.doRead()

    def connectionLost(self, reason: Failure) -> None:
        self.drain()
        self._close()

    def _enlarge(self) -> None:
        self._capacity = _LARGE_PIPE_BYTES
        if sys.platform == "linux":
            with suppress(OSError):
                fcntl.fcntl(self.file, fcntl.F_SETPIPE_SZ, _LARGE_PIPE_BYTES)

    def _close(self) -> None:
        self._reactor.removeReader(self)
        self.is_at_eof = True
        # Close it in the next turn. The reactor's last poll may have found a hang-up on
        # this descriptor, and would deliver that to a new client that got its number.
        self._reactor.callLater(0, self.file.close)


@define(eq=False)
class ChildTransport:
    """Connects a running child to a process protocol.

    It calls ``processExited`` when the child exits, and goes on reading the pipes until
    ``loseConnection`` is called, since other processes in the session may still write.
    """

    _reactor: Any
    _popen: subprocess.Popen[bytes]
    # Called with each pipe that some process can still write to after the run's end.
    _hand_over_pipe: Callable[[IO[bytes]], object]
    leader: SessionLeader
    started_at: float  # The time of the fork, in seconds on the reactor's clock.
    cpu_seconds: float | None = field(init=False, default=None)  # Set when reaped.
    _protocol: IProcessProtocol = field(init=False)
    _pipes: list[_Pipe] = field(init=False, factory=list)

    def connect(self, protocol: Any) -> None:
        """Start delivering the child's output and its exit to *protocol*."""
        self._protocol = protocol
        # registerReapProcessHandler would reap a child that has already exited, and
        # lose its CPU time.
        reapProcessHandlers[self.leader.pid] = self  # type: ignore[assignment]
        protocol.makeConnection(self)
        for child_fd, file in enumerate([self._popen.stdout, self._popen.stderr], 1):
            assert file
            os.set_blocking(file.fileno(), False)
            self._pipes.append(_Pipe(self._reactor, file, protocol, child_fd))
            self._reactor.addReader(self._pipes[-1])
        self.reapProcess()  # Its SIGCHLD may have come already.

    def reapProcess(self) -> None:
        """Report the child's exit, if it has exited. Called at each SIGCHLD."""
        if self._popen.returncode is not None:
            return
        pid, status, usage = os.wait4(self.leader.pid, os.WNOHANG)
        if pid == 0:
            return
        del reapProcessHandlers[pid]
        code = self._popen.returncode = os.waitstatus_to_exitcode(status)
        self.cpu_seconds = round(usage.ru_utime + usage.ru_stime, 3)
        # A negative code is the number of the signal that killed the child.
        exit_code, signal = (code, None) if code > 0 else (None, -code)
        reason = (
            ProcessTerminated(exit_code, signal, status)
            if code
            else ProcessDone(status)
        )
        self._protocol.processExited(Failure(reason))

    def pause_reading(self, child_fd: int, until: Deferred[None]) -> None:
        """Stop reading the child's descriptor *child_fd* until the Deferred fires."""

        def resume(_: object) -> None:
            # The run may have ended meanwhile, and loseConnection emptied the list.
            if pipe in self._pipes and not pipe.is_at_eof:
                self._reactor.addReader(pipe)

        if self._pipes:
            pipe = self._pipes[child_fd - 1]
            self._reactor.removeReader(pipe)
            until.addBoth(resume)

    def loseConnection(self) -> None:
        """Deliver the output that is left in the pipes, and stop reading them."""
        pipes, self._pipes = self._pipes, []
        for pipe in pipes:
            pipe.drain()
            if not pipe.is_at_eof:  # A process outside the session still has it open.
                self._reactor.removeReader(pipe)
                self._hand_over_pipe(pipe.file)
