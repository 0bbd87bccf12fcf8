"""Passes a live run's output to the disk, and to the clients that follow it.

The first 15 MiB, called the head, are appended to the run's files as they come. Of what
follows, only the last MiB is kept. It stays in memory until the run ends, and is then
appended too.
"""

from collections import deque
from collections.abc import Callable, Iterator
from typing import Any

from attrs import Factory, define
from twisted.internet.defer import Deferred
from twisted.logger import Logger
from twisted.python.failure import Failure
from zope.interface import implementer

from bosssched.model.streams import STREAMS, Chunk, format_truncation_notice
from bosssched.scheduler.interfaces import IOutput
from bosssched.scheduler.waiters import Waiters
from bosssched.store.output import Position, has_output_between, read_chunks

HEAD_BYTES = 15 << 20
END_BYTES = 1 << 20
# With more than this waiting to be written, a run's pipe is not read for a while.
MAX_BACKLOG_BYTES, MAX_BACKLOG_WRITES = 64 << 10, 100
# How many switches between stdout and stderr the buffer remembers. Output from before
# those is still kept, but the order between its two streams is lost.
_MAX_SEGMENTS = 10_000
_log = Logger()


@define
class _OutputBuffer:
    """The most recent output of each stream, which is not in the run's files."""

    printed: Position = Factory(Position)  # All the bytes printed, for each stream.
    _buffers: dict[str, bytearray] = Factory(lambda: {s: bytearray() for s in STREAMS})
    # The order of the output: for each unbroken stretch of one stream, oldest first,
    # the stream and the offset in it at which the stretch ended.
    _segments: deque[tuple[str, int]] = Factory(lambda: deque(maxlen=_MAX_SEGMENTS))

    @property
    def size(self) -> int:
        """The number of bytes buffered."""
        return sum(map(len, self._buffers.values()))

    def add(self, chunk: Chunk) -> None:
        self._buffers[chunk.stream] += chunk.data
        self.printed[chunk.stream] += len(chunk.data)
        if self._segments and self._segments[-1][0] == chunk.stream:
            self._segments.pop()
        self._segments.append((chunk.stream, self.printed[chunk.stream]))

    def drop_before(self, at: Position) -> None:
        """Discard the output that comes before the position *at*."""
        for stream, buffer in self._buffers.items():
            del buffer[: max(0, at[stream] - self._first_offset(stream))]
        while self._segments:
            stream, end = self._segments[0]
            if end > self._first_offset(stream):
                break
            self._segments.popleft()

    def limit_to(self, size: int) -> None:
        """Discard the oldest output until at most *size* bytes are left.

        Each stream may keep half of *size*, so a flood on one does not push out the
        other.
        """
        for buffer in self._buffers.values():
            excess, beyond_half = self.size - size, len(buffer) - size // 2
            del buffer[: max(0, min(excess, beyond_half))]
        self.drop_before(Position())  # This drops only the segments that are gone.

    def read_from(self, at: Position) -> Iterator[Chunk]:
        """Yield the output that follows *at*, and advance *at* past it.

        Where output has been discarded, a line says how many bytes are missing.
        """
        # The totals come last, to cover output whose segment has been forgotten.
        for stream, until in (*self._segments, *self.printed.items()):
            start = self._first_offset(stream)
            if until > max(at[stream], start):
                # Positive if bytes are missing, negative if *at* is within the buffer.
                cut = start - at[stream]
                notice = b"\n" + format_truncation_notice(cut) if cut > 0 else b""
                at[stream] = until
                yield Chunk(
                    stream, notice + self._buffers[stream][max(0, -cut) : until - start]
                )

    def _first_offset(self, stream: str) -> int:
        """Return the offset in *stream* of the first byte that is still buffered."""
        return self.printed[stream] - len(self._buffers[stream])


@implementer(IOutput)
@define(eq=False)
class LiveOutput:
    """One live run's output, of which some is on disk and some in memory."""

    job_id: str
    _stem: str  # The path of the run's output files, without the extension.
    # Appends to the files in the store's writer thread, and fires with their new end.
    _append: Callable[[list[Chunk]], Deferred[Position]]
    _run_in_reader: Callable[..., Deferred[Any]]  # Makes a call in a reader thread.

    _buffer: _OutputBuffer = Factory(_OutputBuffer)
    _submitted: Position = Factory(Position)  # The end of what went to the writer.
    _on_disk: Position = Factory(Position)  # The end of what it has written.
    _pending_writes: int = 0  # How many writes of the head are under way.
    _can_write: bool = True
    _is_closed: bool = False
    # Fired when the run has printed or ended, or a write has finished.
    _changes: Waiters[None] = Factory(Waiters)

    @property
    def printed(self) -> Position:
        """How many bytes the run has printed on each stream."""
        return self._buffer.printed.copy()

    def write(self, chunk: Chunk) -> Deferred[None] | None:
        """Add *chunk*. If the disk is far behind, return a Deferred to wait for."""
        self._buffer.add(chunk)
        if head := chunk.data[: self._head_bytes_left]:
            self._submitted[chunk.stream] += len(head)
            self._pending_writes += 1
            written = self._append([Chunk(chunk.stream, head)])
            written.addCallbacks(self._mark_written, self._handle_write_error)
            written.addCallback(self._finish_write)
        self._trim_and_wake_waiters()
        return (
            Deferred.fromCoroutine(self._wait_for_disk()) if self._is_behind else None
        )

    def close(self) -> None:
        """Queue the buffered end for writing, ahead of the commit of the record."""
        self._is_closed = True
        if self._can_write:
            unwritten = list(self._buffer.read_from(self._submitted.copy()))
            if unwritten:
                self._append(unwritten).addErrback(self._handle_write_error)
        self._trim_and_wake_waiters()

    def stop_writing(self) -> None:
        """Write no more to the disk. Clients that follow the run still get output."""
        self._can_write = False

    async def read(self, at: Position) -> list[Chunk]:
        """Return some of the output that follows *at*, and advance *at* past it.

        If there is none yet, wait until the run prints more or ends.
        """
        while not (self._is_closed or has_output_between(at, self._buffer.printed)):
            await self._changes.wait()
        while has_output_between(at, end := self._on_disk):
            chunks: list[Chunk] = await self._run_in_reader(
                read_chunks, self._stem, at, end
            )
            if chunks:
                return chunks
            # If no write has finished meanwhile, the files must have been deleted.
            if end is self._on_disk:
                break
        return list(self._buffer.read_from(at))

    @property
    def _head_bytes_left(self) -> int:
        return HEAD_BYTES - self._submitted.total() if self._can_write else 0

    @property
    def _is_behind(self) -> bool:
        """Whether so much waits to be written that the run should be slowed down."""
        return self._pending_writes > 0 and (
            self._buffer.size > MAX_BACKLOG_BYTES
            or self._pending_writes > MAX_BACKLOG_WRITES
        )

    async def _wait_for_disk(self) -> None:
        while self._is_behind:
            await self._changes.wait()

    def _mark_written(self, end: Position) -> None:
        self._on_disk = end
        self._buffer.drop_before(end)

    def _handle_write_error(self, failure: Failure) -> None:
        if self._can_write:
            _log.warn(
                "job '{id}': cannot save all of this run's output, so only the end is "
                "kept: {why}",
                id=self.job_id,
                why=failure.value,
            )
        self.stop_writing()

    def _finish_write(self, _: object) -> None:
        self._pending_writes -= 1
        self._trim_and_wake_waiters()

    def _trim_and_wake_waiters(self) -> None:
        """Keep the buffer within its limit, and wake whoever waits for a change."""
        # Output that waits to be written is in no file yet, so followers still need it.
        if not self._pending_writes:
            self._buffer.limit_to(END_BYTES)
        self._changes.fire(None)
