"""Events on their way to a client, held in bounded memory while it does not read."""

import codecs
from collections import deque
from typing import Protocol

from bosssched.core.events import Event
from bosssched.core.instant import format_instant
from bosssched.core.output import STREAMS, Chunk, Tail

_OUTPUT_BYTES = 1 << 20
_EVENTS = 20_000  # One apply can remove 10,000 jobs and add as many.


class Outlet(Protocol):
    congested: bool

    def send(self, message: dict[str, object]) -> None: ...

    def hold(self, size: int) -> None:
        """Count *size* bytes as kept for the client, in place of the last count."""


class Feed(Protocol):
    def flush(self) -> None:
        """Send what was held back."""


class OutputFeed:
    def __init__(self, outlet: Outlet) -> None:
        self._outlet = outlet
        self._held = {stream: Tail(_OUTPUT_BYTES) for stream in STREAMS}
        # A chunk may end in the middle of a character.
        decoder = codecs.getincrementaldecoder("utf-8")
        self._decoders = {stream: decoder("replace") for stream in STREAMS}

    def add(self, chunk: Chunk) -> None:
        self._held[chunk.stream].write(chunk.data)
        if self._outlet.congested:
            self._outlet.hold(sum(map(len, self._held.values())))
        else:
            self.flush()

    def flush(self, final: bool = False) -> None:
        for stream, tail in self._held.items():
            if text := self._decoders[stream].decode(tail.take(), final):
                self._outlet.send({"event": "output", "stream": stream, "text": text})


class EventFeed:
    def __init__(self, outlet: Outlet) -> None:
        self._outlet = outlet
        self._held: deque[Event] = deque(maxlen=_EVENTS)
        self._lost = 0

    def add(self, event: Event) -> None:
        self._lost += len(self._held) == _EVENTS
        self._held.append(event)
        self.flush()

    def flush(self) -> None:
        while self._held and not self._outlet.congested:
            event = self._held.popleft()
            at = format_instant(event.at)
            if lost := self._lost:
                self._lost = 0
                message = f"{lost} events were lost, because they were not read"
                self._outlet.send(
                    {
                        "event": "events_lost",
                        "at": at,
                        "job_id": None,
                        "message": message,
                    }
                )
            self._outlet.send(
                {
                    "event": event.kind,
                    "at": at,
                    "job_id": event.job_id,
                    **event.details,
                    "message": event.message,
                }
            )
