"""A live run's output, on its way to the disk and to clients that follow it.

The first 15 MiB, the head, are appended to the run's files as they come. Of what
follows, only the last MiB is kept: in memory, until the run ends.
"""

from collections import deque
from collections.abc import Callable, Iterator
from typing import Any

from attrs import Factory, define
from twisted.internet.defer import Deferred
from twisted.logger import Logger
from twisted.python.failure import Failure
from zope.interface import implementer

from bosssched.model.streams import STREAMS, Chunk, cut_notice
from bosssched.scheduler.interfaces import IOutput
from bosssched.scheduler.waiters import Waiters
from bosssched.store.output import Position, is_before, read

HEAD_BYTES = 15 << 20
END_BYTES = 1 << 20
# A run that is this far ahead of the disk is not read until the disk catches up.
BEHIND_BYTES, BEHIND_WRITES = 64 << 10, 100
_MOST_TURNS = 10_000  # Beyond these, older output only loses its exact order.
_log = Logger()


@define
class _Unwritten:
    """The end of each stream, which the files don't have."""

    printed: Position = Factory(Position)
    _ends: dict[str, bytearray] = Factory(lambda: {s: bytearray() for s in STREAMS})
    # Each stream that had a turn, oldest first, and where that turn ended.
    _turns: deque[tuple[str, int]] = Factory(lambda: deque(maxlen=_MOST_TURNS))

    @property
    def size(self) -> int:
        return sum(map(len, self._ends.values()))

    def add(self, chunk: Chunk) -> None:
        self._ends[chunk.stream] += chunk.data
        self.printed[chunk.stream] += len(chunk.data)
        if self._turns and self._turns[-1][0] == chunk.stream:
            self._turns.pop()
        self._turns.append((chunk.stream, self.printed[chunk.stream]))

    def drop_before(self, at: Position) -> None:
        for stream, end in self._ends.items():
            del end[: max(0, at[stream] - self._start(stream))]
        while self._turns and self._turns[0][1] <= self._start(self._turns[0][0]):
            self._turns.popleft()

    def limit_to(self, size: int) -> None:
        """Each stream is sure of half, so that a flood on one spares the other."""
        for end in self._ends.values():
            del end[: max(0, min(self.size - size, len(end) - size // 2))]
        self.drop_before(Position())

    def after(self, at: Position) -> Iterator[Chunk]:
        """What follows *at*, which moves on, with a line wherever some was cut."""
        for stream, until in (*self._turns, *self.printed.items()):
            start = self._start(stream)
            if until > max(at[stream], start):
                cut = start - at[stream]
                notice = b"\n" + cut_notice(cut) if cut > 0 else b""
                at[stream] = until
                yield Chunk(
                    stream, notice + self._ends[stream][max(0, -cut) : until - start]
                )

    def _start(self, stream: str) -> int:
        return self.printed[stream] - len(self._ends[stream])


@implementer(IOutput)
@define(eq=False)
class LiveOutput:
    job_id: str
    _stem: str
    _append: Callable[[list[Chunk]], Deferred[Position]]  # In the thread that writes.
    _in_reader: Callable[..., Deferred[Any]]

    _unwritten: _Unwritten = Factory(_Unwritten)
    _head: Position = Factory(Position)  # The end of what the writer has been given.
    _on_disk: Position = Factory(Position)  # The end of what it has written of that.
    _writes: int = 0  # How many writes of the head are under way.
    _may_write: bool = True
    _is_closed: bool = False
    # Fired when the run has printed or ended, or a write has finished.
    _changes: Waiters[None] = Factory(Waiters)

    @property
    def printed(self) -> Position:
        return self._unwritten.printed.copy()

    def write(self, chunk: Chunk) -> Deferred[None] | None:
        self._unwritten.add(chunk)
        if head := chunk.data[: self._head_room]:
            self._head[chunk.stream] += len(head)
            self._writes += 1
            written = self._append([Chunk(chunk.stream, head)])
            written.addCallbacks(self._note_written, self._give_up)
            written.addCallback(self._end_write)
        self._note_change()
        return Deferred.fromCoroutine(self._catch_up()) if self._is_behind else None

    def close(self) -> None:
        """The end is given to the writer now, so that it comes before the record."""
        self._is_closed = True
        if self._may_write and (end := [*self._unwritten.after(self._head.copy())]):
            self._append(end).addErrback(self._give_up)
        self._note_change()

    def stop_writing(self) -> None:
        """From now on the output is only for those who follow it."""
        self._may_write = False

    async def read(self, at: Position) -> list[Chunk]:
        """Some of what follows *at*, which moves on. It waits if the run may print."""
        while not (self._is_closed or is_before(at, self._unwritten.printed)):
            await self._changes.wait()
        while is_before(at, end := self._on_disk):
            chunks: list[Chunk] = await self._in_reader(read, self._stem, at, end)
            if chunks:
                return chunks
            if end is self._on_disk:
                break  # The files have been deleted.
        return list(self._unwritten.after(at))

    @property
    def _head_room(self) -> int:
        return HEAD_BYTES - self._head.total() if self._may_write else 0

    @property
    def _is_behind(self) -> bool:
        is_much = self._unwritten.size > BEHIND_BYTES or self._writes > BEHIND_WRITES
        return self._writes > 0 and is_much

    async def _catch_up(self) -> None:
        while self._is_behind:
            await self._changes.wait()

    def _note_written(self, end: Position) -> None:
        self._on_disk = end
        self._unwritten.drop_before(end)

    def _give_up(self, failure: Failure) -> None:
        if self._may_write:
            _log.warn(
                "job '{id}': only the end of its output is kept: {why}",
                id=self.job_id,
                why=failure.value,
            )
        self.stop_writing()

    def _end_write(self, _: object) -> None:
        self._writes -= 1
        self._note_change()

    def _note_change(self) -> None:
        # What the writer has yet to take is in no file, so followers still need it.
        if not self._writes:
            self._unwritten.limit_to(END_BYTES)
        self._changes.fire(None)
