"""The control socket's wire format: a JSON object per line, answered in order."""

import json
from typing import TYPE_CHECKING, Any, TypeVar

from twisted.internet.defer import CancelledError, Deferred
from twisted.internet.interfaces import (
    IHalfCloseableProtocol,
    IPushProducer,
)
from twisted.internet.protocol import connectionDone
from twisted.logger import Logger
from twisted.protocols.basic import LineReceiver
from twisted.python.failure import Failure
from zope.interface import implementer

from bosssched.core.codec import expect, parse_json
from bosssched.daemon.feeds import Feed
from bosssched.daemon.requests import Request
from bosssched.errors import SchedulerError

if TYPE_CHECKING:
    from bosssched.daemon.clients import Clients

T = TypeVar("T")

LARGEST_REQUEST = 8 << 20
_TOO_LARGE = "bad request: it is over the limit of 8 MiB per request"
_TURN_BYTES = 2048  # Of requests from one client, before the others get a turn.
_READ_AHEAD_BYTES = 1 << 20  # For a client that sends it all before it reads.
_log = Logger()


@implementer(IHalfCloseableProtocol, IPushProducer)
class ControlProtocol(LineReceiver):
    """Takes the next line only when the last is answered and the client is reading."""

    delimiter = b"\n"
    MAX_LENGTH = 2 * LARGEST_REQUEST  # The real limit is applied before this one.
    transport: Any

    def __init__(self, clients: "Clients") -> None:
        self.feed: Feed | None = None
        self.congested = self.answering = False
        self.lost: Deferred[None] = Deferred()
        self._clients = clients
        # LineReceiver's own buffer is copied whole for each piece of a long line.
        self._inbox = bytearray()
        self._searched = 0  # The inbox has no newline before here.
        self._discarding = self._delivering = self._turn_is_booked = False
        self._read_all = self._has_left = self._closing = False
        self._unsent = self._in_feed = 0
        self._waiting: Deferred[Any] | None = None

    @property
    def held_bytes(self) -> int:
        return len(self._inbox) + self._unsent + self._in_feed

    def connectionMade(self) -> None:
        self.transport.registerProducer(self, streaming=True)
        self._clients.admit(self)

    def dataReceived(self, data: bytes) -> None:
        if self._discarding:
            _, newline, data = data.partition(b"\n")
            self._discarding = not newline
        self._inbox += data
        if len(self._inbox) > _READ_AHEAD_BYTES:
            self.transport.pauseProducing()
        self._carry_on()
        self._clients.note_activity(self)

    def lineReceived(self, line: bytes) -> None:
        if line.strip():
            self.paused = self.answering = True
            Deferred.fromCoroutine(self._answer(line))

    def readConnectionLost(self) -> None:
        if not self._read_all:
            self.dataReceived(b"\n")  # The last line may lack its newline.
            self._read_all = True
        try:
            self.transport.getHandle().send(b"")
        except BlockingIOError:
            pass
        except OSError:
            # It has closed its reading side too: stop any waiting on its behalf.
            self._cancel_waiting()
        self._carry_on()

    def writeConnectionLost(self) -> None:
        """We never close only our own side."""

    def connectionLost(self, reason: Failure = connectionDone) -> None:
        self._closing = True
        self._clients.release(self)
        self._cancel_waiting()
        self.lost.callback(None)

    def pauseProducing(self) -> None:
        self.congested = self.paused = True

    def resumeProducing(self) -> None:
        self.congested = False
        self._unsent = self._in_feed = 0
        if self.feed is not None:
            self.feed.flush()
        self._carry_on()

    def stopProducing(self) -> None:
        """The connection is lost next, which does all that is needed."""

    def send(self, message: dict[str, object]) -> None:
        if self._closing:
            return
        line = json.dumps(message, ensure_ascii=False, separators=(",", ":"))
        data = line.encode(errors="replace")
        self.sendLine(data)
        if self.congested:
            self._unsent += len(data)
            self._clients.note_activity(self)

    def hold(self, size: int) -> None:
        self._in_feed = size
        self._clients.note_activity(self)

    def may_leave(self, waiting: Deferred[T]) -> Deferred[T]:
        self._waiting = waiting
        if self._has_left:
            waiting.cancel()
        return waiting

    def dismiss(self, reason: str | None) -> None:
        """Close once what we have sent has been read."""
        if reason is not None:
            self.send({"ok": False, "error": reason})
        if not self._closing:
            self._closing = self.paused = True
            self.transport.unregisterProducer()
            self.transport.loseConnection()

    def evict(self, reason: str) -> None:
        """Close now, whether or not the client is reading."""
        if self.answering:
            reason += "; the outcome is unknown"
        self.dismiss(reason)
        self.transport.doWrite()
        self.transport.abortConnection()

    async def _answer(self, line: bytes) -> None:
        reply: dict[str, object]
        try:
            with self._clients.answering(len(line)):
                result = await self._clients.requests.answer(
                    Request(_parse(line), self)
                )
            reply = {"ok": True, "result": result}
        except SchedulerError as error:
            reply = {"ok": False, "error": str(error)}
        except CancelledError:
            reply = {"ok": False, "error": "the client has left"}
        except Exception as error:
            _log.failure("could not answer a request")
            reply = {"ok": False, "error": f"internal error: {error!r}"}
        self.feed = self._waiting = None
        self.answering = False
        self.send(reply)
        self._carry_on()

    def _carry_on(self) -> None:
        """Answer a turn's worth of lines, unless something is in the way."""
        self.paused = self.answering or self.congested or self._closing
        if self.paused or self._delivering or self._turn_is_booked:
            return
        self._deliver(b"")  # What LineReceiver still holds.
        lines = b"" if self.paused else self._take_lines()
        self._deliver(lines)
        if self.paused:
            return
        if lines and self._inbox:
            self._turn_is_booked = True
            self._clients.clock.callLater(0, self._take_turn)
        elif self._read_all:
            self.dismiss(None)
        else:
            if len(self._inbox) > LARGEST_REQUEST:
                self._inbox, self._searched, self._discarding = bytearray(), 0, True
                self.send({"ok": False, "error": _TOO_LARGE})
            self.transport.resumeProducing()

    def _take_turn(self) -> None:
        self._turn_is_booked = False
        self._carry_on()

    def _take_lines(self) -> bytes:
        inbox = self._inbox
        end = 1 + max(
            inbox.rfind(b"\n", 0, _TURN_BYTES), inbox.find(b"\n", self._searched)
        )
        lines = bytes(inbox[:end])
        del inbox[:end]
        self._searched = 0 if end else len(inbox)
        return lines

    def _deliver(self, lines: bytes) -> None:
        self._delivering = True
        super().dataReceived(lines)
        self._delivering = False

    def _cancel_waiting(self) -> None:
        self._has_left = True
        if self._waiting is not None:
            self._waiting.cancel()


def _parse(line: bytes) -> dict[str, object]:
    if len(line) > LARGEST_REQUEST:
        raise SchedulerError(_TOO_LARGE)
    try:
        return expect(parse_json(line), dict)
    except ValueError as error:
        raise SchedulerError(f"bad request: {error}") from None
