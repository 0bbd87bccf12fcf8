"""Streams events and output to a client, only as fast as it reads them.

A client that does not read therefore takes bounded memory, and blocks no job.
"""

from codecs import getincrementaldecoder
from collections import deque
from collections.abc import Callable, Coroutine
from itertools import groupby
from operator import attrgetter
from typing import Any, NoReturn, cast

from twisted.internet.defer import (
    CancelledError,
    Deferred,
    DeferredQueue,
    ensureDeferred,
)

from bosssched.daemon.control.caller import Caller
from bosssched.daemon.control.last_lines import LastLines
from bosssched.errors import SchedulerError
from bosssched.model.instant import format_instant
from bosssched.model.streams import STREAMS, Chunk
from bosssched.reply_types import WatchEvent, WatchEventDetails
from bosssched.scheduler.broadcast import Broadcast
from bosssched.scheduler.transaction import Event
from bosssched.store.output import Position, has_output_between

_MAX_BUFFERED_EVENTS = 20_000  # One apply can remove 10,000 jobs and add as many.
_Chunks = Deferred[list[Chunk]] | Coroutine[Any, Any, list[Chunk]]


async def send_events(events: Broadcast[Event], caller: Caller) -> NoReturn:
    """Send each of *events* to the client, until it disconnects or the daemon stops.

    If the client falls too far behind, the oldest events are dropped, and an
    ``events_lost`` event says how many.
    """
    buffered: deque[Event] = deque(maxlen=_MAX_BUFFERED_EVENTS)
    wake_ups: DeferredQueue[None] = DeferredQueue()
    lost = 0

    def buffer_event(event: Event) -> None:
        nonlocal lost
        lost += len(buffered) == _MAX_BUFFERED_EVENTS
        buffered.append(event)
        if wake_ups.waiting:
            wake_ups.put(None)

    def send(event: Event) -> None:
        reply: WatchEvent = {
            "event": event.kind,
            "at": format_instant(event.at),
            "job_id": event.job_id,
            **cast(WatchEventDetails, event.details),
            "message": event.message,
        }
        caller.send(reply)

    def send_loss(count: int) -> None:
        message = f"{count} events were lost, because they were not read fast enough"
        send(Event("events_lost", buffered[0].at, None, message))

    with events.listening(buffer_event):
        caller.send({"event": "watching"})
        try:
            while True:
                if not buffered:
                    await caller.cancel_on_disconnect_or_stop(wake_ups.get())
                await caller.cancel_on_disconnect(caller.when_writable())
                if lost:
                    send_loss(lost)
                    lost = 0
                send(buffered.popleft())
        except CancelledError:
            if buffered:
                send_loss(lost + len(buffered))
            raise


async def send_output(
    read: Callable[[Position], _Chunks],
    printed: Position,
    caller: Caller,
    tail: int | None,
    follow: bool = False,
) -> None:
    """Send a run's output as events, up to the position *printed*.

    With *tail*, send only that many last lines. With *follow*, go on until the run
    ends. *read* returns the next chunks, and advances the position that it is given.
    """
    # A chunk may end in the middle of a character.
    decoders = {name: getincrementaldecoder("utf-8")("replace") for name in STREAMS}
    position = Position()

    def send(chunk: Chunk, final: bool = False) -> None:
        if text := decoders[chunk.stream].decode(chunk.data, final):
            caller.send({"event": "output", "stream": chunk.stream, "text": text})

    async def read_more() -> list[Chunk]:
        """Wait for the client, and return the next chunks, merged by stream."""
        await caller.cancel_on_disconnect(caller.when_writable())
        chunks = await caller.cancel_on_disconnect(ensureDeferred(read(position)))
        if not (chunks or follow):
            message = (
                "the rest of this output was deleted to save space while it was being "
                "read"
            )
            raise SchedulerError(message, "cannot_read")
        return [
            Chunk(stream, b"".join(chunk.data for chunk in neighbours))
            for stream, neighbours in groupby(chunks, attrgetter("stream"))
        ]

    if tail is not None:
        last = LastLines(tail)
        while has_output_between(position, printed) and (chunks := await read_more()):
            last.add(chunks)
        for chunk in last.take():
            await caller.cancel_on_disconnect(caller.when_writable())
            send(chunk)
    while (follow or has_output_between(position, printed)) and (
        chunks := await read_more()
    ):
        for chunk in chunks:
            send(chunk)
    # Flush the decoders, in case a stream ended in the middle of a character.
    for stream in STREAMS:
        send(Chunk(stream, b""), final=True)
