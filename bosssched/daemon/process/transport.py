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

from bosssched.model.job import Leader

_USUAL_PIPE, _LARGE_PIPE = 64 << 10, 1 << 20
# A large pipe makes a flood cheaper to read, but would cost memory for every loud run.
_FLOOD_BYTES = 16 << 20


@implementer(IReadDescriptor)
@define(eq=False)
class _Pipe:
    _reactor: Any
    file: IO[bytes]
    _protocol: IProcessProtocol
    _child_fd: int
    is_at_end: bool = field(init=False, default=False)
    _bytes_read: int = field(init=False, default=0)
    _size: int = field(init=False, default=_USUAL_PIPE)

    def fileno(self) -> int:
        return -1 if self.file.closed else self.file.fileno()

    def logPrefix(self) -> str:
        return "pipe"

    def doRead(self) -> None:
        data = None if self.is_at_end else self.file.read(self._size)
        if data == b"":
            self._close()
        elif data:
            self._bytes_read += len(data)
            if self._bytes_read > _FLOOD_BYTES and self._size < _LARGE_PIPE:
                self._enlarge()
            self._protocol.childDataReceived(self._child_fd, data)

    def drain(self) -> None:
        """Read all that the pipe can hold, and then its end if it has no writer."""
        for _ in range(_LARGE_PIPE // self._size + 1):  # The job may have enlarged it.
            self.doRead()

    def connectionLost(self, reason: Failure) -> None:
        self.drain()
        self._close()

    def _enlarge(self) -> None:
        self._size = _LARGE_PIPE
        if sys.platform == "linux":
            with suppress(OSError):
                fcntl.fcntl(self.file, fcntl.F_SETPIPE_SZ, _LARGE_PIPE)

    def _close(self) -> None:
        self._reactor.removeReader(self)
        self.is_at_end = True
        # The reactor may still hold a hang-up for this pipe from its last poll. A
        # client that got the pipe's number in this turn would get the hang-up too.
        self._reactor.callLater(0, self.file.close)


@define(eq=False)
class ChildTransport:
    """Calls ``processExited`` when the child exits; the pipes stay open until lost."""

    _reactor: Any
    _popen: subprocess.Popen[bytes]
    _abandon: Callable[[IO[bytes]], object]  # It takes a pipe that has a writer.
    leader: Leader
    started_at: float  # It is read from the reactor's clock.
    cpu_seconds: float | None = field(init=False, default=None)
    _protocol: IProcessProtocol = field(init=False)
    _pipes: list[_Pipe] = field(init=False, factory=list)

    def connect(self, protocol: Any) -> None:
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
        """The reactor calls this at each SIGCHLD."""
        if self._popen.returncode is not None:
            return
        pid, status, usage = os.wait4(self.leader.pid, os.WNOHANG)
        if pid == 0:
            return
        del reapProcessHandlers[pid]
        code = self._popen.returncode = os.waitstatus_to_exitcode(status)
        self.cpu_seconds = round(usage.ru_utime + usage.ru_stime, 3)
        exit_code, signal = (code, None) if code > 0 else (None, -code)
        failed = ProcessTerminated(exit_code, signal, status)
        self._protocol.processExited(Failure(failed if code else ProcessDone(status)))

    def pause_reading(self, child_fd: int, until: Deferred[None]) -> None:
        def resume(_: object) -> None:
            if pipe in self._pipes and not pipe.is_at_end:
                self._reactor.addReader(pipe)

        if self._pipes:
            pipe = self._pipes[child_fd - 1]
            self._reactor.removeReader(pipe)
            until.addBoth(resume)

    def loseConnection(self) -> None:
        pipes, self._pipes = self._pipes, []
        for pipe in pipes:
            pipe.drain()
            if not pipe.is_at_end:  # A process has left the session with the pipe.
                self._reactor.removeReader(pipe)
                self._abandon(pipe.file)
