"""The control socket's wire format: a JSON object per line, answered in order."""

import json
from typing import Any, TypeVar

from twisted.internet.defer import CancelledError, Deferred, succeed
from twisted.internet.interfaces import IHalfCloseableProtocol, IPushProducer
from twisted.internet.protocol import connectionDone
from twisted.logger import Logger
from twisted.protocols.basic import LineReceiver
from twisted.python.failure import Failure
from zope.interface import implementer

from bosssched.errors import SchedulerError

T = TypeVar("T")

READ_AHEAD_BYTES = 1 << 20  # For a client that sends it all before it reads.
_TOO_LARGE = "bad request: it is over the limit of 8 MiB per request"
_log = Logger()


@implementer(IHalfCloseableProtocol)
class ControlProtocol(LineReceiver):
    """One client, which is the ``Caller`` of its requests.

    Each line pauses the receiver. The next is taken once the reply is on its way
    and the client is reading, in a later turn of the reactor, so that timers and
    other clients come in between. The transport reads on meanwhile, up to a limit,
    because that is how we learn that a client has left.
    """

    delimiter = b"\n"
    MAX_LENGTH = 8 << 20
    transport: Any
    factory: Any  # The Clients.

    def __init__(self) -> None:
        self.is_answering = False  # A request has yet to get its reply.
        self.lost: Deferred[None] = Deferred()  # Fires when the connection has closed.
        self._unread = _Unread()
        self._waiting: Deferred[Any] | None = None  # To cancel if the client leaves.
        self._has_sent_all = False  # It may still want its replies.
        self._has_left = False  # It reads no more either.

    @property
    def held_bytes(self) -> int:
        """Of requests that have not been begun, and of replies that are not read."""
        return len(self._buffer) + self._unread.size

    def connectionMade(self) -> None:
        self.last_heard: float = self.factory.clock.seconds()
        self.transport.registerProducer(self._unread, streaming=True)
        self.factory.admit(self)

    def dataReceived(self, data: bytes) -> None:
        self.last_heard = self.factory.clock.seconds()
        super().dataReceived(data)
        if self.paused and len(self._buffer) > READ_AHEAD_BYTES:
            self.transport.pauseProducing()
        if data:
            self.factory.limit_memory(self)

    def lineReceived(self, line: bytes) -> None:
        self.paused = True
        Deferred.fromCoroutine(self._serve(line))

    def lineLengthExceeded(self, line: bytes) -> None:
        self.send(_error_reply(SchedulerError(_TOO_LARGE, "too_large")))
        self.lineReceived(b"")  # It takes a turn like any other line.
        self.setRawMode()
        self.rawDataReceived(line)

    def rawDataReceived(self, data: bytes) -> None:
        """Skip to the end of a line that is too long."""
        _, newline, rest = data.partition(self.delimiter)
        if newline:
            self.setLineMode(rest)

    def readConnectionLost(self) -> None:
        self._has_sent_all = True
        # The last line may lack its newline. The blank one has a turn, which closes.
        self.dataReceived(2 * self.delimiter)
        try:
            self.transport.getHandle().send(b"")  # Fails if it has closed both ways.
        except BlockingIOError:
            pass
        except OSError:
            self._stop_waiting()

    def writeConnectionLost(self) -> None:
        """We never close only our own side."""

    def connectionLost(self, reason: Failure = connectionDone) -> None:
        self.connected = False
        self.factory.release(self)
        self._stop_waiting()
        self.lost.callback(None)

    def send(self, message: dict[str, object]) -> None:
        if self._is_open:
            line = json.dumps(message, ensure_ascii=False, separators=(",", ":"))
            data = line.encode(errors="replace")
            self.sendLine(data)
            if self._unread.is_full:
                self._unread.size += len(data)
                self.factory.limit_memory(self)

    def when_writable(self) -> Deferred[None]:
        return self._unread.when_read()

    def may_leave(self, waiting: Deferred[T]) -> Deferred[T]:
        self._waiting = waiting
        if self._has_left:
            waiting.cancel()
        return waiting

    def dismiss(self, error: SchedulerError | None = None) -> None:
        """Close once what we have sent has been read."""
        if error:
            self.send(_error_reply(error))
        if self._is_open:
            self.clearLineBuffer()
            self.transport.unregisterProducer()
            self.transport.loseConnection()

    def evict(self, error: SchedulerError) -> None:
        """Close now. The client gets the error if there is room for it."""
        if self.is_answering:
            message = f"{error}; the outcome is unknown"
            error = SchedulerError(message, "outcome_unknown")
        self.dismiss(error)
        self.transport.doWrite()
        self.transport.abortConnection()

    @property
    def _is_open(self) -> bool:
        return bool(self.connected) and not self.transport.disconnecting

    async def _serve(self, line: bytes) -> None:
        if line.strip():
            self.is_answering = True
            reply = await self._reply_to(line)
            self.is_answering, self._waiting = False, None
            self.send(reply)
        self.when_writable().addCallback(
            lambda _: self.factory.clock.callLater(0, self._take_next_line)
        )

    async def _reply_to(self, line: bytes) -> dict[str, object]:
        try:
            return {"ok": True, "result": await self.factory.answer(line, self)}
        except SchedulerError as error:
            return _error_reply(error)
        except CancelledError:
            return _error_reply(SchedulerError("the client has left"))
        except Exception as error:
            _log.failure("could not answer a request")
            message = f"internal error: {error!r}"
            return _error_reply(SchedulerError(message, "internal_error"))

    def _take_next_line(self) -> None:
        if not self._is_open:
            return
        self.paused = False
        self.dataReceived(b"")
        if self.paused:
            return
        if self._has_sent_all:
            self.dismiss()
        else:
            self.transport.resumeProducing()

    def _stop_waiting(self) -> None:
        self._has_left = True
        if self._waiting is not None:
            self._waiting.cancel()


@implementer(IPushProducer)
class _Unread:
    """What a client has yet to read, from when the transport's buffer fills."""

    def __init__(self) -> None:
        self.is_full = False
        self.size = 0  # Of the replies that were sent while it was full.
        self._waiters: list[Deferred[None]] = []

    def when_read(self) -> Deferred[None]:
        if not self.is_full:
            return succeed(None)
        self._waiters.append(Deferred())
        return self._waiters[-1]

    def pauseProducing(self) -> None:
        self.is_full = True

    def resumeProducing(self) -> None:
        self.is_full, self.size = False, 0
        while self._waiters and not self.is_full:
            self._waiters.pop(0).callback(None)

    def stopProducing(self) -> None:
        """The connection is lost next, which does all that is needed."""


def _error_reply(error: SchedulerError) -> dict[str, object]:
    return {"ok": False, "error": str(error), "code": error.code, **error.details}
