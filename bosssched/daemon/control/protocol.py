"""The control socket's protocol: one JSON object per line, answered in order.

A connection holds one request, one reply and a little input that was read ahead, and
the number of connections is limited. That bounds the daemon's memory whatever its
clients do, with no accounting between them.
"""

import json
import socket
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from typing import Any, TypeVar

from twisted.internet.defer import CancelledError, Deferred, DeferredList, succeed
from twisted.internet.interfaces import (
    IHalfCloseableProtocol,
    IPushProducer,
    IReactorTime,
)
from twisted.internet.protocol import Factory, connectionDone
from twisted.internet.task import deferLater
from twisted.logger import Logger
from twisted.protocols.basic import LineReceiver
from twisted.python.failure import Failure
from zope.interface import implementer

from bosssched.daemon.control.caller import Caller
from bosssched.daemon.descriptors import Descriptors
from bosssched.errors import SchedulerError, ShuttingDown
from bosssched.model.requests import Request, parse_request
from bosssched.model.validation import MAX_REQUEST_BYTES, OVER_REQUEST_LIMIT_PHRASE
from bosssched.scheduler.waiters import Waiters

T = TypeVar("T")

READ_AHEAD_BYTES = 1 << 20  # A client may send this much before it reads a reply.
# How long a shutdown waits for requests to finish and for clients to read the replies.
_SHUTDOWN_WAIT_SECONDS = 2
# After that, the socket is asked to hold this much for the client to read later.
_FINAL_BUFFER_BYTES = 1 << 20
_TOO_LARGE = f"bad request: it is {OVER_REQUEST_LIMIT_PHRASE} per request"
_log = Logger()


@implementer(IHalfCloseableProtocol)
class ControlProtocol(LineReceiver):
    """The connection to one client. Handlers get it as the request's ``Caller``.

    Each line pauses the receiver, which is the ``LineReceiver`` part of this object.
    The next line is handled once the reply has been written and the client is reading.
    That is in a later turn of the reactor, so timers and other clients aren't starved.
    """

    delimiter = b"\n"
    MAX_LENGTH = MAX_REQUEST_BYTES
    transport: Any
    factory: Any  # A ControlFactory, which is defined below.

    def __init__(self) -> None:
        self.lost: Deferred[None] = Deferred()  # Fires when the connection has closed.
        self._backpressure = _Backpressure()
        # Bytes received since the receiver last ran out of lines.
        self._read_ahead_bytes = 0
        self._partial_line = bytearray()  # Received, but not yet given to the receiver.
        self._line_length = 0  # Bytes received since the last newline.
        # What the handler of the current request is waiting for.
        self._cancel_at_disconnect: Deferred[Any] | None = None
        self._cancel_at_shutdown: Deferred[Any] | None = None
        self._is_busy = False  # A line is being handled, and the next must wait.
        self._is_reply_pending = False
        self._is_shutting_down = False  # The current request is the last.
        self._is_closing = False  # We have asked the transport to close.
        self._has_input_ended = False  # The client sends no more, but may still read.
        self._is_client_gone = False  # The client reads no more either.

    def connectionMade(self) -> None:
        self.transport.registerProducer(self._backpressure, streaming=True)
        self.factory.admit(self)

    def dataReceived(self, data: bytes) -> None:
        if self._is_busy:
            self._read_ahead_bytes += len(data)
        super().dataReceived(self._buffer_partial_line(data))
        # Pausing the receiver has paused the transport too. Keep the transport reading,
        # up to a limit, because only a read can tell that the client has left.
        if self._has_input_ended or self._read_ahead_bytes > READ_AHEAD_BYTES:
            self.transport.pauseProducing()
        else:
            self.transport.resumeProducing()

    def lineReceived(self, line: bytes) -> None:
        self._is_busy = True
        self.pauseProducing()
        Deferred.fromCoroutine(self._handle_line(line))

    def lineLengthExceeded(self, line: bytes) -> None:
        """Reply with an error, and skip the rest of the line."""
        self.send(_build_error_reply(SchedulerError(_TOO_LARGE, "too_large")))
        self.lineReceived(b"")  # The next line waits, as it does after any reply.
        self.setRawMode()
        self.rawDataReceived(line)

    def rawDataReceived(self, data: bytes) -> None:
        """Skip to the end of a line that is too long."""
        _, newline, rest = data.partition(self.delimiter)
        if newline:
            self.setLineMode(rest)

    def readConnectionLost(self) -> None:
        """Answer the requests that the client has already sent, and then close."""
        self._has_input_ended = True
        # One newline ends a last line that lacks its own. The other makes sure that
        # there is a line to handle, after which the connection is closed.
        self.dataReceived(2 * self.delimiter)
        if self._has_closed_both_ways():
            self._mark_client_gone()

    def writeConnectionLost(self) -> None:
        """Do nothing, since the daemon never closes only its sending side."""

    def connectionLost(self, reason: Failure = connectionDone) -> None:
        self.lost.callback(None)
        self._mark_client_gone()

    def send(self, message: Mapping[str, object]) -> None:
        if self._is_open:
            line = json.dumps(message, ensure_ascii=False, separators=(",", ":"))
            self.sendLine(line.encode(errors="replace"))

    def when_writable(self) -> Deferred[None]:
        return self._backpressure.when_resumed()

    def has_disconnected(self) -> bool:
        return self._is_client_gone or self._has_closed_both_ways()

    def cancel_on_disconnect(self, waiting: Deferred[T]) -> Deferred[T]:
        self._cancel_at_disconnect = waiting
        if self._is_client_gone:
            waiting.cancel()
        return waiting

    def cancel_on_disconnect_or_stop(self, waiting: Deferred[T]) -> Deferred[T]:
        self._cancel_at_shutdown = waiting
        if self._is_shutting_down:
            waiting.cancel()
        return self.cancel_on_disconnect(waiting)

    def close_after_reply(self) -> None:
        """Close once the current request, if any, has been answered."""
        self._is_shutting_down = True
        if not self._is_reply_pending:
            self.close_when_flushed()
        elif self._cancel_at_shutdown is not None:
            self._cancel_at_shutdown.cancel()

    def close_now(self) -> None:
        """Abort the connection, leaving the last reply in the socket for the client."""
        self._mark_client_gone()
        if self._is_reply_pending:
            self.send(_build_error_reply(ShuttingDown()))
        self.close_when_flushed()
        with suppress(OSError):
            handle = self.transport.getHandle()
            handle.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _FINAL_BUFFER_BYTES)
        # abortConnection drops what is unsent, so write it first. A socket accepts much
        # more data after it has stopped reporting to the reactor that it is writable.
        for _ in range(_FINAL_BUFFER_BYTES // self.transport.SEND_LIMIT):
            self.transport.doWrite()
        self.transport.abortConnection()

    def close_when_flushed(self) -> None:
        """Close once all that was sent has been written to the socket."""
        if self._is_open:
            self._is_closing = True
            self.transport.unregisterProducer()
            self.transport.loseConnection()

    def refuse(self, error: SchedulerError) -> None:
        """Send *error* in place of any reply, and close."""
        self.send(_build_error_reply(error))
        self.close_when_flushed()

    @property
    def _is_open(self) -> bool:
        return not (self.lost.called or self._is_closing)

    def _buffer_partial_line(self, data: bytes) -> bytes:
        """Return the bytes to give to the receiver: none until a line ends.

        ``LineReceiver`` copies its whole buffer for each piece of data, which takes
        seconds for a very long line. A line that is over the limit is passed on
        unfinished, to be refused.
        """
        self._partial_line += data
        _, newline, rest = data.rpartition(self.delimiter)
        self._line_length = len(rest) + (0 if newline else self._line_length)
        if not newline and self._line_length <= self.MAX_LENGTH:
            return b""
        complete, self._partial_line = self._partial_line, bytearray()
        return bytes(complete)

    async def _handle_line(self, line: bytes) -> None:
        """Answer *line* unless it is blank, and then go on to the next line."""
        if line.strip():
            self._is_reply_pending = True
            reply = await self._compute_reply(line)
            self._is_reply_pending, self._cancel_at_disconnect = False, None
            self.send(reply)
            if self._is_shutting_down:
                self.close_when_flushed()
        await self.when_writable()
        await deferLater(self.factory.clock, 0)
        if self._is_open:
            self._take_next_line()

    async def _compute_reply(self, line: bytes) -> dict[str, object]:
        """Run the request in *line*, and return its result or its error as a reply."""
        try:
            result = await self.factory.answer(parse_request(line), self)
            return {"ok": True, "result": result}
        except SchedulerError as error:
            return _build_error_reply(error)
        except CancelledError:
            gone = SchedulerError("the client has disconnected")
            return _build_error_reply(
                ShuttingDown() if self._is_shutting_down else gone
            )
        except Exception as error:
            _log.failure("could not answer a request")
            message = f"internal error: {error!r}"
            return _build_error_reply(SchedulerError(message, "internal_error"))

    def _take_next_line(self) -> None:
        """Handle the next buffered line, or else read on, or close if input ended."""
        self._is_busy = False
        self.resumeProducing()  # If a line is buffered, this calls lineReceived.
        if self._is_busy:
            return
        if self._has_input_ended:
            self.close_when_flushed()
        else:
            self._read_ahead_bytes = 0
            self.transport.resumeProducing()

    def _has_closed_both_ways(self) -> bool:
        """Return whether the client has closed its reading side as well.

        A read sees a half-close and a full close alike, but only a full close makes a
        write fail.
        """
        try:
            self.transport.getHandle().send(b"")
        except OSError as error:
            return not isinstance(error, BlockingIOError)
        return False

    def _mark_client_gone(self) -> None:
        """Treat the client as gone, and cancel what its request is waiting for."""
        self._is_client_gone = True
        if self._cancel_at_disconnect is not None:
            self._cancel_at_disconnect.cancel()


class ControlFactory(Factory):
    """The factory of the control socket, which tracks and limits its connections.

    *answer* is called with each request and its caller, and returns the result.
    """

    protocol = ControlProtocol

    def __init__(
        self,
        answer: Callable[[Request, Caller], Awaitable[object]],
        descriptors: Descriptors,
        clock: IReactorTime,
    ) -> None:
        self.answer, self._descriptors, self.clock = answer, descriptors, clock
        self.connected: set[ControlProtocol] = set()

    def admit(self, client: ControlProtocol) -> None:
        """Count a new connection, or refuse it if there are too many."""
        if len(self.connected) < (limit := self._descriptors.max_clients):
            self.connected.add(client)
            self._descriptors.count(clients=1)
            client.lost.addCallback(lambda _: self._release(client))
        else:
            message = f"too many clients: the limit is {limit}"
            client.refuse(SchedulerError(message, "over_limit"))

    async def close_all(self) -> None:
        """Close every connection, giving each a moment to finish its request."""
        clients = list(self.connected)
        timer = self.clock.callLater(_SHUTDOWN_WAIT_SECONDS, self._close_all_now)
        for client in clients:
            client.close_after_reply()
        await DeferredList([client.lost for client in clients])
        if timer.active():
            timer.cancel()

    def _release(self, client: ControlProtocol) -> None:
        self.connected.remove(client)
        self._descriptors.count(clients=-1)

    def _close_all_now(self) -> None:
        for client in list(self.connected):
            client.close_now()


@implementer(IPushProducer)
class _Backpressure:
    """The producer that a transport pauses while its client is behind in reading.

    The protocol itself can't be that producer, because ``LineReceiver`` uses its
    ``pauseProducing`` to stop the delivery of lines.
    """

    def __init__(self) -> None:
        self._is_paused = False
        self._waiters: Waiters[None] = Waiters()

    def when_resumed(self) -> Deferred[None]:
        """Fire when the transport can take more data, which may be at once."""
        if not self._is_paused:
            return succeed(None)
        # An earlier waiter may write so much that the transport pauses us again.
        return self._waiters.wait().addCallback(lambda _: self.when_resumed())

    def pauseProducing(self) -> None:
        self._is_paused = True

    def resumeProducing(self) -> None:
        self._is_paused = False
        self._waiters.fire(None)

    def stopProducing(self) -> None:
        """Do nothing. The protocol's ``connectionLost`` comes next, and cleans up."""


def _build_error_reply(error: SchedulerError) -> dict[str, object]:
    return {"ok": False, "error": str(error), "code": error.code, **error.details}
