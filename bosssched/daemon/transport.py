"""A process transport for a child that ``subprocess`` has started.

``spawnProcess`` makes no group without a PTY, and reports a missing program as an
exit code.
"""

import os
import signal
import subprocess
from typing import IO, Any, NoReturn

from twisted.internet.error import ProcessDone, ProcessExitedAlready, ProcessTerminated
from twisted.internet.interfaces import (
    IProcessProtocol,
    IProcessTransport,
    IReadDescriptor,
)
from twisted.python.failure import Failure
from zope.interface import implementer

_READ_BYTES = 65_536
_LARGEST_PIPE = 1 << 20


class Reaper:
    """Collects the exit status of our children, and of nobody else's."""

    def __init__(self, reactor: Any) -> None:
        self._reactor = reactor
        self.children: set[ChildTransport] = set()
        self._called = False

    def install(self) -> None:
        """Call once the reactor runs: starting it replaces the handler."""
        signal.signal(signal.SIGCHLD, self._child_signalled)
        signal.siginterrupt(signal.SIGCHLD, False)

    def add(self, child: "ChildTransport") -> None:
        self.children.add(child)
        self._child_signalled()  # Its SIGCHLD may have come before we knew it.

    def _child_signalled(self, *_: object) -> None:
        if not self._called:
            self._called = True
            self._reactor.callFromThread(self._reap)

    def _reap(self) -> None:
        self._called = False
        for child in list(self.children):
            child.reap()


@implementer(IReadDescriptor)
class _Pipe:
    def __init__(
        self, reactor: Any, file: IO[bytes], protocol: IProcessProtocol, child_fd: int
    ) -> None:
        self._reactor, self._file = reactor, file
        self._protocol, self._child_fd = protocol, child_fd
        os.set_blocking(file.fileno(), False)
        reactor.addReader(self)

    def fileno(self) -> int:
        return -1 if self._file.closed else self._file.fileno()

    def logPrefix(self) -> str:
        return "pipe"

    def doRead(self) -> None:
        self._read()

    def connectionLost(self, reason: Failure) -> None:
        self.drain_and_close()

    def drain_and_close(self) -> None:
        """Take what the pipe holds. Whoever else has it open may never stop."""
        for _ in range(_LARGEST_PIPE // _READ_BYTES):
            if not self._read():
                break
        self.close()

    def close(self) -> None:
        if not self._file.closed:
            self._reactor.removeReader(self)
            self._file.close()

    def _read(self) -> bool:
        data = None if self._file.closed else self._file.read(_READ_BYTES)
        if data:
            self._protocol.childDataReceived(self._child_fd, data)
        elif data is not None:
            self.close()
        return bool(data)


@implementer(IProcessTransport)
class ChildTransport:
    """Calls ``processExited`` when the child exits; the pipes stay open until lost."""

    def __init__(
        self,
        reactor: Any,
        reaper: Reaper,
        protocol: IProcessProtocol,
        popen: subprocess.Popen[bytes],
    ) -> None:
        self._popen = popen  # Kept until reaped, or a later Popen would reap it.
        self.pid = self._popen.pid
        self.cpu_seconds: float | None = None
        self._reaper, self._protocol = reaper, protocol
        reaper.add(self)
        assert self._popen.stdout and self._popen.stderr
        self._pipes: dict[int, _Pipe] = {}
        try:
            self._pipes[1] = _Pipe(reactor, self._popen.stdout, protocol, 1)
            self._pipes[2] = _Pipe(reactor, self._popen.stderr, protocol, 2)
            protocol.makeConnection(self)
        except Exception:
            os.killpg(self.pid, signal.SIGKILL)  # Nobody would be watching it.
            self.loseConnection()
            raise

    def reap(self) -> None:
        if self._popen.returncode is not None:
            return
        pid, status, usage = os.wait4(self.pid, os.WNOHANG)
        if pid == 0:
            return
        self._reaper.children.remove(self)
        code = self._popen.returncode = os.waitstatus_to_exitcode(status)
        self.cpu_seconds = usage.ru_utime + usage.ru_stime
        reason: Exception
        if code == 0:
            reason = ProcessDone(status)
        elif code > 0:
            reason = ProcessTerminated(code, None, status)
        else:
            reason = ProcessTerminated(None, -code, status)
        self._protocol.processExited(Failure(reason))

    def signalProcess(self, signalID: str | int) -> None:
        if self._popen.returncode is not None:
            raise ProcessExitedAlready()
        named = isinstance(signalID, str)
        os.kill(self.pid, signal.Signals[f"SIG{signalID}"] if named else int(signalID))

    def loseConnection(self) -> None:
        for pipe in self._pipes.values():
            pipe.drain_and_close()

    def closeChildFD(self, descriptor: int) -> None:
        if descriptor in self._pipes:
            self._pipes[descriptor].close()

    def closeStdin(self) -> None:
        """There is nothing to close: stdin is /dev/null."""

    def closeStdout(self) -> None:
        self.closeChildFD(1)

    def closeStderr(self) -> None:
        self.closeChildFD(2)

    def _unsupported(self, *args: object, **kwargs: object) -> NoReturn:
        raise NotImplementedError("a job has no input and no address")

    write = writeSequence = writeToChild = getPeer = getHost = _unsupported
