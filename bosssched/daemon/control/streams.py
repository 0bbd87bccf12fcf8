"""Events and output go to a client only as fast as it reads them.

So one that does not read takes bounded memory, and holds up no job.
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
from bosssched.store.output import Position, is_before

_EVENTS = 20_000  # One apply can remove 10,000 jobs and add as many.
_Chunks = Deferred[list[Chunk]] | Coroutine[Any, Any, list[Chunk]]


async def send_events(events: Broadcast[Event], caller: Caller) -> NoReturn:
    held: deque[Event] = deque(maxlen=_EVENTS)
    more: DeferredQueue[None] = DeferredQueue()
    lost = 0

    def hold(event: Event) -> None:
        nonlocal lost
        lost += len(held) == _EVENTS
        held.append(event)
        if more.waiting:
            more.put(None)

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
        message = f"{count} events were lost, because they were not read"
        send(Event("events_lost", held[0].at, None, message))

    with events.listening(hold):
        caller.send({"event": "watching"})
        try:
            while True:
                if not held:
                    await caller.until_shutdown(more.get())
                await caller.may_leave(caller.when_writable())
                if lost:
                    send_loss(lost)
                    lost = 0
                send(held.popleft())
        except CancelledError:
            if held:
                send_loss(lost + len(held))
            raise


async def send_output(
    read: Callable[[Position], _Chunks],
    printed: Position,
    caller: Caller,
    tail: int | None,
    follow: bool = False,
) -> None:
    """Send what is *printed*, or its last *tail* lines; with *follow*, go on."""
    # A chunk may end in the middle of a character.
    decoders = {name: getincrementaldecoder("utf-8")("replace") for name in STREAMS}
    at = Position()

    def send(chunk: Chunk, final: bool = False) -> None:
        if text := decoders[chunk.stream].decode(chunk.data, final):
            caller.send({"event": "output", "stream": chunk.stream, "text": text})

    async def more() -> list[Chunk]:
        await caller.may_leave(caller.when_writable())
        chunks = await caller.may_leave(ensureDeferred(read(at)))
        if not (chunks or follow):
            message = "the rest of this output was tidied away while it was being read"
            raise SchedulerError(message, "cannot_read")
        return [
            Chunk(stream, b"".join(each.data for each in neighbours))
            for stream, neighbours in groupby(chunks, attrgetter("stream"))
        ]

    if tail is not None:
        last = LastLines(tail)
        while is_before(at, printed) and (chunks := await more()):
            last.add(chunks)
        for chunk in last.take():
            await caller.may_leave(caller.when_writable())
            send(chunk)
    while (follow or is_before(at, printed)) and (chunks := await more()):
        for chunk in chunks:
            send(chunk)
    for stream in STREAMS:
        send(Chunk(stream, b""), final=True)
