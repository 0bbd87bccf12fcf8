"""The control socket's wire format: a JSON object per line, answered in order.

A connection holds one request, one reply and a little that was read ahead, and
there is a cap on connections. That bounds the daemon's memory whatever its clients
do, with no accounting between them.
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
from bosssched.model.requests import Request, read_request
from bosssched.model.validation import LARGEST_REQUEST, OVER_THE_LIMIT
from bosssched.scheduler.waiters import Waiters

T = TypeVar("T")

READ_AHEAD_BYTES = 1 << 20  # A client may send this much before it reads a reply.
_FAREWELL_SECONDS = 2  # A client that has stopped reading must not hold up a stop.
_LAST_BYTES = 1 << 20  # The socket is asked to hold this much for a late reader.
_TOO_LARGE = f"bad request: it is {OVER_THE_LIMIT} per request"
_log = Logger()


@implementer(IHalfCloseableProtocol)
class ControlProtocol(LineReceiver):
    """One client, which is the ``Caller`` of its requests.

    Each line pauses the receiver. The next is taken once the reply is on its way
    and the client is reading, in a later turn of the reactor, so that timers and
    other clients come in between.
    """

    delimiter = b"\n"
    MAX_LENGTH = LARGEST_REQUEST
    transport: Any
    factory: Any  # A Clients, which is defined below.

    def __init__(self) -> None:
        self.lost: Deferred[None] = Deferred()  # Fires when the connection has closed.
        self._backpressure = _Backpressure()
        self._read_ahead = 0  # Bytes received since the receiver last ran out of lines.
        self._held = bytearray()
        self._line_length = 0  # Bytes received since the last newline.
        self._waiting: Deferred[Any] | None = None  # Cancelled if the client leaves.
        self._is_busy = False  # A line has been taken, and the next must wait.
        self._owes_reply = self._is_dismissed = False
        self._is_winding_up = False  # The request under way is the last.
        self._ends_at_shutdown: Deferred[Any] | None = None  # wind_up cancels it.
        self._has_sent_all = False  # The client may still want its replies.
        self._has_left = False  # The client reads no more either.

    def connectionMade(self) -> None:
        self.transport.registerProducer(self._backpressure, streaming=True)
        self.factory.admit(self)

    def dataReceived(self, data: bytes) -> None:
        if self._is_busy:
            self._read_ahead += len(data)
        super().dataReceived(self._gathered(data))
        # Pausing the receiver pauses the transport too. The transport reads on, up
        # to a limit, because only a read can tell that the client has left.
        if self._has_sent_all or self._read_ahead > READ_AHEAD_BYTES:
            self.transport.pauseProducing()
        else:
            self.transport.resumeProducing()

    def lineReceived(self, line: bytes) -> None:
        self._is_busy = True
        self.pauseProducing()
        Deferred.fromCoroutine(self._serve(line))

    def lineLengthExceeded(self, line: bytes) -> None:
        self.send(_error_reply(SchedulerError(_TOO_LARGE, "too_large")))
        self.lineReceived(b"")  # The next line waits, as it does after any reply.
        self.setRawMode()
        self.rawDataReceived(line)

    def rawDataReceived(self, data: bytes) -> None:
        """Skip to the end of a line that is too long."""
        _, newline, rest = data.partition(self.delimiter)
        if newline:
            self.setLineMode(rest)

    def readConnectionLost(self) -> None:
        self._has_sent_all = True
        # One newline ends a last line that lacks its own. The other makes sure that
        # there is a line to serve, after which the connection is closed.
        self.dataReceived(2 * self.delimiter)
        if self._has_closed_both_ways():
            self._stop_waiting()

    def writeConnectionLost(self) -> None:
        """The daemon never closes only its sending side."""

    def connectionLost(self, reason: Failure = connectionDone) -> None:
        self.lost.callback(None)
        self._stop_waiting()

    def send(self, message: Mapping[str, object]) -> None:
        if self._is_open:
            line = json.dumps(message, ensure_ascii=False, separators=(",", ":"))
            self.sendLine(line.encode(errors="replace"))

    def when_writable(self) -> Deferred[None]:
        return self._backpressure.when_relieved()

    def has_left(self) -> bool:
        return self._has_left or self._has_closed_both_ways()

    def may_leave(self, waiting: Deferred[T]) -> Deferred[T]:
        self._waiting = waiting
        if self._has_left:
            waiting.cancel()
        return waiting

    def until_shutdown(self, waiting: Deferred[T]) -> Deferred[T]:
        self._ends_at_shutdown = waiting
        if self._is_winding_up:
            waiting.cancel()
        return self.may_leave(waiting)

    def wind_up(self) -> None:
        """Close after the request under way, which may still have much to send."""
        self._is_winding_up = True
        if not self._owes_reply:
            self.dismiss()
        elif self._ends_at_shutdown is not None:
            self._ends_at_shutdown.cancel()

    def hang_up(self) -> None:
        """Close now, and leave the last reply in the socket for the client to find."""
        self._stop_waiting()
        if self._owes_reply:
            self.send(_error_reply(ShuttingDown()))
        self.dismiss()
        with suppress(OSError):
            handle = self.transport.getHandle()
            handle.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _LAST_BYTES)
        # abortConnection drops what is unsent, and a socket takes more long after it
        # has stopped telling the reactor so.
        for _ in range(_LAST_BYTES // self.transport.SEND_LIMIT):
            self.transport.doWrite()
        self.transport.abortConnection()

    def dismiss(self) -> None:
        """Close once the client has read what was sent."""
        if self._is_open:
            self._is_dismissed = True
            self.transport.unregisterProducer()
            self.transport.loseConnection()

    def refuse(self, error: SchedulerError) -> None:
        """Send *error* in place of any reply, and close."""
        self.send(_error_reply(error))
        self.dismiss()

    @property
    def _is_open(self) -> bool:
        return not (self.lost.called or self._is_dismissed)

    def _gathered(self, data: bytes) -> bytes:
        """Hold a line back until it ends, as the receiver copies it for each piece."""
        self._held += data
        _, newline, rest = data.rpartition(self.delimiter)
        self._line_length = len(rest) + (0 if newline else self._line_length)
        if not newline and self._line_length <= self.MAX_LENGTH:
            return b""
        held, self._held = self._held, bytearray()
        return bytes(held)

    async def _serve(self, line: bytes) -> None:
        if line.strip():
            self._owes_reply = True
            reply = await self._reply_to(line)
            self._owes_reply, self._waiting = False, None
            self.send(reply)
            if self._is_winding_up:
                self.dismiss()
        await self.when_writable()
        await deferLater(self.factory.clock, 0)
        if self._is_open:
            self._take_next_line()

    async def _reply_to(self, line: bytes) -> dict[str, object]:
        try:
            result = await self.factory.answer(read_request(line), self)
            return {"ok": True, "result": result}
        except SchedulerError as error:
            return _error_reply(error)
        except CancelledError:
            left = SchedulerError("the client has left")
            return _error_reply(ShuttingDown() if self._is_winding_up else left)
        except Exception as error:
            _log.failure("could not answer a request")
            message = f"internal error: {error!r}"
            return _error_reply(SchedulerError(message, "internal_error"))

    def _take_next_line(self) -> None:
        self._is_busy = False
        self.resumeProducing()
        if self._is_busy:
            return
        if self._has_sent_all:
            self.dismiss()
        else:
            self._read_ahead = 0
            self.transport.resumeProducing()

    def _has_closed_both_ways(self) -> bool:
        """A read sees a half-close and a close alike, but only one fails a write."""
        try:
            self.transport.getHandle().send(b"")
        except OSError as error:
            return not isinstance(error, BlockingIOError)
        return False

    def _stop_waiting(self) -> None:
        self._has_left = True
        if self._waiting is not None:
            self._waiting.cancel()


class Clients(Factory):
    """All the connections to the socket."""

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
        if len(self.connected) < (most := self._descriptors.most_clients):
            self.connected.add(client)
            self._descriptors.count(clients=1)
            client.lost.addCallback(lambda _: self._release(client))
        else:
            message = f"too many clients: the limit is {most}"
            client.refuse(SchedulerError(message, "over_limit"))

    async def dismiss_all(self) -> None:
        """Close every connection. A client that is behind has a moment to catch up."""
        clients = list(self.connected)
        timer = self.clock.callLater(_FAREWELL_SECONDS, self._hang_up_all)
        for client in clients:
            client.wind_up()
        await DeferredList([client.lost for client in clients])
        if timer.active():
            timer.cancel()

    def _release(self, client: ControlProtocol) -> None:
        self.connected.remove(client)
        self._descriptors.count(clients=-1)

    def _hang_up_all(self) -> None:
        for client in list(self.connected):
            client.hang_up()


@implementer(IPushProducer)
class _Backpressure:
    """The producer that a transport pauses while its client is behind in reading.

    The protocol can't be that producer, since its own pause is for the receiver.
    """

    def __init__(self) -> None:
        self._is_paused = False
        self._waiters: Waiters[None] = Waiters()

    def when_relieved(self) -> Deferred[None]:
        if not self._is_paused:
            return succeed(None)
        # An earlier waiter may write so much that the transport pauses us again.
        return self._waiters.wait().addCallback(lambda _: self.when_relieved())

    def pauseProducing(self) -> None:
        self._is_paused = True

    def resumeProducing(self) -> None:
        self._is_paused = False
        self._waiters.fire(None)

    def stopProducing(self) -> None:
        """The protocol's connectionLost comes next, and does all that is needed."""


def _error_reply(error: SchedulerError) -> dict[str, object]:
    return {"ok": False, "error": str(error), "code": error.code, **error.details}
