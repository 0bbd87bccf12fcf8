"""Listens on the control socket, and puts the socket back if it goes missing.

The listening socket is ours, and the reactor adopts each connection. A port from
``listenUNIX`` would unlink its path when it closes, and by then that path may lead
to another daemon's socket, or to nothing.
"""

import os
import socket
from contextlib import suppress
from typing import Any

from twisted.application.service import Service
from twisted.internet.defer import Deferred
from twisted.internet.interfaces import IReadDescriptor
from twisted.logger import Logger
from twisted.python.failure import Failure
from zope.interface import implementer

from bosssched.daemon.control.protocol import ControlFactory
from bosssched.daemon.lock import is_file_at

_log = Logger()


@implementer(IReadDescriptor)
class Listener(Service):
    """Accepts clients on the Unix socket at *path*.

    Start it only with the home's lock held, because it replaces whatever is at *path*.
    """

    _socket: socket.socket
    _file: os.stat_result  # The file that we bound, to tell if it has been replaced.

    def __init__(self, reactor: Any, path: str, clients: ControlFactory) -> None:
        self._reactor, self._path, self._clients = reactor, path, clients

    def startService(self) -> None:
        self._socket, self._file = _listen(self._path)
        self._reactor.addReader(self)
        super().startService()

    def restore_socket(self) -> None:
        """Listen on a new socket if the path no longer leads to ours."""
        if self.running and not is_file_at(self._file, self._path):
            fresh = _listen(self._path)
            self._close()
            self._socket, self._file = fresh
            self._reactor.addReader(self)
            _log.warn("the socket was deleted or replaced, and has been created again")

    def stopService(self) -> Deferred[None]:
        super().stopService()
        return Deferred.fromCoroutine(self._stop())

    def fileno(self) -> int:
        return self._socket.fileno()

    def logPrefix(self) -> str:
        return "listener"

    def doRead(self) -> None:
        # Accept only one client in each turn of the reactor. Clients over the limit
        # are then closed in between, and can't use up the descriptors that runs need.
        # The reactor duplicates the descriptor, so our own copy is closed.
        with suppress(OSError), self._socket.accept()[0] as connection:
            self._reactor.adoptStreamConnection(
                connection.fileno(), socket.AF_UNIX, self._clients
            )

    def connectionLost(self, reason: Failure) -> None:
        self._close()

    async def _stop(self) -> None:
        self._close()
        await self._clients.close_all()
        # Unlink last, or a command given meanwhile would report a deleted socket.
        if is_file_at(self._file, self._path):
            with suppress(OSError):
                os.unlink(self._path)

    def _close(self) -> None:
        self._reactor.removeReader(self)
        self._socket.close()


def _listen(path: str) -> tuple[socket.socket, os.stat_result]:
    """Return a private socket that listens at *path*, and the ``stat`` of its file."""
    listening = socket.socket(socket.AF_UNIX)
    try:
        with suppress(FileNotFoundError):
            os.unlink(path)
        listening.bind(path)
        listening.listen(socket.SOMAXCONN)
        listening.setblocking(False)
        os.chmod(path, 0o600)
        return listening, os.stat(path)
    except OSError as error:
        listening.close()
        error.filename = path  # The error from bind names no file.
        raise
