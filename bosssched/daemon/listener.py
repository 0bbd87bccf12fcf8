"""Listens on the control socket, and puts the socket back if it goes missing."""

import os
import socket
import stat
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from twisted.application.service import Service
from twisted.internet import tcp, unix
from twisted.internet.defer import Deferred
from twisted.internet.interfaces import IReadDescriptor
from twisted.logger import Logger
from twisted.python.failure import Failure
from zope.interface import implementer

from bosssched.daemon.clients import Clients
from bosssched.daemon.lock import is_at

_log = Logger()


class _Port(unix.Port):
    def doRead(self) -> None:
        # Accept few at a time, so that those they displace are closed in between.
        self.numberAccepts = 4
        super().doRead()

    def connectionLost(self, reason: Failure) -> None:
        # unix.Port would unlink the path, which by now may be another socket's.
        tcp.Port.connectionLost(self, reason)


class Listener(Service):
    """Binds when it is made, so that a failure can still be the exit code."""

    def __init__(self, reactor: Any, path: str, clients: Clients) -> None:
        self._reactor, self._path, self._clients = reactor, path, clients
        self._bind()

    def mend(self) -> None:
        if not is_at(self._file, self._path):
            old = self._port
            self._bind()
            old.stopListening()
            _log.warn("the socket was deleted or replaced, and has been put back")

    def stopService(self) -> Deferred[None]:
        super().stopService()
        return Deferred.fromCoroutine(self._stop())

    async def _stop(self) -> None:
        if is_at(self._file, self._path):
            with suppress(OSError):
                os.unlink(self._path)
        await self._port.stopListening()
        await self._clients.dismiss_all()

    def _bind(self) -> None:
        with suppress(FileNotFoundError):
            os.unlink(self._path)  # We hold the lock, so it is stale.
        port = _Port(
            os.fsencode(self._path),
            self._clients,
            socket.SOMAXCONN,
            0o600,
            self._reactor,
        )
        port.startListening()
        self._port, self._file = port, os.stat(self._path)


@implementer(IReadDescriptor)
class Doorbell(Service):
    """A FIFO that a client writes to when it finds no socket.

    That spares us polling. It also tells the client, without its touching the
    lock, whether a daemon is there: with no reader the FIFO won't open.
    """

    def __init__(self, reactor: Any, path: str) -> None:
        self.on_ring: Callable[[], None] = lambda: None
        self._reactor, self._path = reactor, path
        self._descriptor = -1
        self.mend()

    def mend(self) -> None:
        if self._descriptor >= 0 and is_at(os.fstat(self._descriptor), self._path):
            return
        self._close()
        with suppress(OSError):  # Without it, a lost socket returns at the next tick.
            os.makedirs(os.path.dirname(self._path), 0o700, exist_ok=True)
            if os.path.lexists(self._path) and not stat.S_ISFIFO(
                os.lstat(self._path).st_mode
            ):
                os.unlink(self._path)
            with suppress(FileExistsError):
                os.mkfifo(self._path, 0o600)
            # Being a writer too, we never see the end of the file.
            self._descriptor = os.open(self._path, os.O_RDWR | os.O_NONBLOCK)
            self._reactor.addReader(self)

    def stopService(self) -> None:
        super().stopService()
        self._close()

    def fileno(self) -> int:
        return self._descriptor

    def logPrefix(self) -> str:
        return "doorbell"

    def doRead(self) -> None:
        with suppress(BlockingIOError):
            os.read(self._descriptor, 4096)
        self.on_ring()

    def connectionLost(self, reason: Failure) -> None:
        self._close()

    def _close(self) -> None:
        if self._descriptor >= 0:
            self._reactor.removeReader(self)
            os.close(self._descriptor)
            self._descriptor = -1
