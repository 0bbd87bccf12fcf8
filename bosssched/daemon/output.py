"""A run's whole output, on its way to the disk and to clients.

The first 15 MiB, the head, are in memory only until they are written. The last
MiB stays in memory, and is written over the end of the files twice a second.
"""

from collections import deque
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from itertools import chain, takewhile
from typing import Any, NamedTuple

from attrs import Factory, define
from twisted.internet.defer import Deferred, TimeoutError
from twisted.internet.interfaces import IDelayedCall, IReactorTime
from twisted.internet.task import deferLater
from twisted.logger import Logger
from zope.interface import implementer

from bosssched.model.streams import CUT_NOTICE, STREAMS, Chunk
from bosssched.scheduler.interfaces import IOutput
from bosssched.store.output import READ_BYTES, OutputFiles, Position, end_of, read

HEAD_BYTES = 15 << 20
TAIL_BYTES = 1 << 20
_WRITE_SECONDS = 0.5
_WRITE_BYTES = 256 << 10  # This much of the head is written without that delay.
# A run can print faster than the writer's thread wakes. When it is this far ahead
# it is held for a moment, unless the disk has shown itself to be slow.
_BEHIND_BYTES = 1 << 20
_PATIENCE_SECONDS = 0.05
# A flood and our reading of it keep two cores busy, and each step of a commit and of
# the spawn after it would wait for a turn. They take about this long on a free core.
_GIVE_WAY_SECONDS = 0.005
# Each piece costs memory, so small ones are joined, and their number is limited.
_SMALL_PIECE = 4096
_TAIL_PIECES = 50_000
_log = Logger()

InThread = Callable[..., Deferred[Any]]


class _Piece(NamedTuple):
    stream: str
    offset: int
    data: bytes

    @property
    def end(self) -> int:
        return self.offset + len(self.data)

    def follows(self, other: "_Piece") -> bool:
        return self.stream == other.stream and self.offset == other.end


@define
class _Buffer:
    """Output in memory, oldest first."""

    pieces: deque[_Piece] = Factory(deque)
    size: int = 0

    def add(self, piece: _Piece) -> None:
        self.size += len(piece.data)
        last = self.pieces[-1] if self.pieces else None
        if last and len(last.data) < _SMALL_PIECE and piece.follows(last):
            self.pieces[-1] = last._replace(data=last.data + piece.data)
        else:
            self.pieces.append(piece)

    def drop_first(self, size: int) -> None:
        while size > 0:
            stream, offset, data = self.pieces.popleft()
            if rest := data[size:]:
                self.pieces.appendleft(_Piece(stream, offset + size, rest))
            self.size -= len(data) - len(rest)
            size -= len(data)


@define
class Outputs:
    """The output of every run."""

    files: OutputFiles
    clock: IReactorTime
    in_writer: InThread
    in_reader: InThread
    in_history: InThread  # For what reads history/, which must hold up no output.
    _live: dict[str, "Output"] = Factory(dict)  # By stem.
    gives_way_until: float = 0

    def give_way(self) -> None:
        """Leave runs that print past their head unread, for a moment."""
        self.gives_way_until = self.clock.seconds() + _GIVE_WAY_SECONDS

    def open(self, job_id: str, run_id: str) -> "Output":
        output = Output(self, job_id, self.files.stem(job_id, run_id))
        self._live[output.stem] = output
        self.files.live.add(output.stem)
        return output

    async def find(self, job_id: str, run_id: str) -> "Output":
        stem = self.files.stem(job_id, run_id)
        if stem in self._live:
            return self._live[stem]
        end = await self.in_reader(end_of, stem)
        return Output(self, job_id, stem, end, end.copy(), is_closed=True)

    def note_record(self, job_id: str, run_id: str) -> None:
        """The run's files may now give way, and an older run's may have expired."""
        stem = self.files.stem(job_id, run_id)

        async def release() -> None:
            if output := self._live.get(stem):
                await output.when_written()
                self._live.pop(stem, None)
            self.files.live.discard(stem)
            with suppress(OSError):
                if expired := await self.in_history(self.files.expired, job_id):
                    await self.attempt(self.files.discard, *expired)

        Deferred.fromCoroutine(release())

    def drop_strays(self, job_ids: Collection[str]) -> None:
        self.attempt(self.files.drop_strays, job_ids)

    def forget(self, job_ids: set[str]) -> None:
        for output in [each for each in self._live.values() if each.job_id in job_ids]:
            output.stop_writing()
            del self._live[output.stem]
            self.files.live.discard(output.stem)
        self.attempt(self.files.forget, job_ids)

    async def when_written(self) -> None:
        for output in list(self._live.values()):
            await output.when_written()
        await self.in_writer(lambda: None)

    def attempt(self, chore: Callable[..., None], *args: object) -> Deferred[None]:
        done = self.in_writer(chore, *args)
        return done.addErrback(
            lambda failure: _log.warn("cannot tidy output: {why}", why=failure.value)
        )


@implementer(IOutput)
@define(eq=False)
class Output:
    _outputs: Outputs
    job_id: str
    stem: str
    total: Position = Factory(Position)  # The end of what has been printed.
    _on_disk: Position = Factory(Position)  # The end of what the head has there.
    is_closed: bool = False

    _head: _Buffer = Factory(_Buffer)  # What is yet to be written of it.
    _head_room: int = Factory(lambda: HEAD_BYTES)
    _tail: _Buffer = Factory(_Buffer)
    _tail_is_new: bool = False
    _may_write: bool = True
    _is_writing: bool = False
    _waits_for_disk: bool = True
    _timer: IDelayedCall | None = None
    _waiters: list[Deferred[None]] = Factory(list)

    def write(self, chunk: Chunk) -> Deferred[None] | None:
        stream, data = chunk.stream, chunk.data
        offset = self.total.offsets[stream]
        self.total.offsets[stream] += len(data)
        if head := data[: self._head_room]:
            self._head.add(_Piece(stream, offset, head))
            self._head_room -= len(head)
        if rest := data[len(head) :]:
            self._add_to_tail(_Piece(stream, offset + len(head), rest))
        self._write_soon()
        self._wake_waiters()
        if self._head.size > _BEHIND_BYTES and self._waits_for_disk:
            return Deferred.fromCoroutine(self._catch_up())
        clock, until = self._outputs.clock, self._outputs.gives_way_until
        if rest and (left := until - clock.seconds()) > 0:
            return deferLater(clock, left)
        return None

    def close(self) -> None:
        self.is_closed = True
        self._write_soon()
        self._wake_waiters()

    def stop_writing(self) -> None:
        """From now on it is only for those who follow it."""
        self._may_write = False
        self._end_head()

    async def when_written(self) -> None:
        while self._is_writing:
            await self._when_changed()

    async def read(self, at: Position) -> list[Chunk]:
        """Some of what follows *at*, which moves on. It waits if the run may print."""
        while not (self.is_closed or at.is_before(self.total)):
            await self._when_changed()
        while at.is_before(end := self._on_disk):
            chunks: list[Chunk] = await self._outputs.in_reader(
                read, self.stem, at, end
            )
            if chunks:
                return chunks
            if end is self._on_disk:
                break  # The files have been deleted.
        chunks, size = [], 0
        for chunk in self._from_memory(at):
            chunks.append(chunk)
            size += len(chunk.data)
            if size >= READ_BYTES:
                break
        return chunks

    async def _catch_up(self) -> None:
        written = Deferred.fromCoroutine(self.when_written())
        try:
            await written.addTimeout(_PATIENCE_SECONDS, self._outputs.clock)
        except TimeoutError:
            self._waits_for_disk = False

    def _from_memory(self, at: Position) -> Iterator[Chunk]:
        """What follows *at*, which moves on, with a line wherever some was cut."""
        offsets = at.offsets
        newest_first = chain(reversed(self._tail.pieces), reversed(self._head.pieces))
        unread = list(takewhile(lambda p: p.end > offsets[p.stream], newest_first))
        ends = [_Piece(name, self.total.offsets[name], b"") for name in STREAMS]
        for stream, offset, data in (*reversed(unread), *ends):
            place, offsets[stream] = offsets[stream], offset + len(data)
            if offset > place:
                notice = b"\n" + CUT_NOTICE % (offset - place)
                yield Chunk(stream, notice + data)
            elif data:
                yield Chunk(stream, data[place - offset :])

    def _add_to_tail(self, piece: _Piece) -> None:
        tail, self._tail_is_new = self._tail, True
        tail.add(piece)
        tail.drop_first(tail.size - TAIL_BYTES)
        if len(tail.pieces) > _TAIL_PIECES:
            tail.drop_first(len(tail.pieces[0].data))

    def _end_head(self) -> None:
        """What the disk has not taken joins the tail."""
        pieces = self._head.pieces + self._tail.pieces
        self._head, self._tail, self._head_room = _Buffer(), _Buffer(), 0
        for piece in pieces:
            self._add_to_tail(piece)

    def _when_changed(self) -> Deferred[None]:
        """Until the run has printed or ended, or a write has finished."""
        self._waiters.append(Deferred(self._waiters.remove))
        return self._waiters[-1]

    def _wake_waiters(self) -> None:
        waiters, self._waiters = self._waiters, []
        for waiter in waiters:
            waiter.callback(None)

    def _write_soon(self, is_time: bool = False) -> None:
        timer = self._timer if self._timer and self._timer.active() else None
        if timer and self.is_closed:
            timer.cancel()
        if not (self._may_write and (self._head.size or self._tail_is_new)):
            return
        # The tail can only be written after all of the head.
        is_head_due = self._head.size > (_WRITE_BYTES if self._head_room else 0)
        if is_time or self.is_closed or is_head_due:
            if not self._is_writing:
                Deferred.fromCoroutine(self._write_out())
        elif timer is None:
            clock = self._outputs.clock
            self._timer = clock.callLater(_WRITE_SECONDS, self._write_soon, True)

    async def _write_out(self) -> None:
        self._is_writing = True
        try:
            await (self._write_head() if self._head.size else self._write_tail())
        finally:
            self._is_writing = False
        self._write_soon()
        self._wake_waiters()

    async def _write_head(self) -> None:
        head, outputs = self._head, self._outputs
        size, chunks = (
            head.size,
            [Chunk(each.stream, each.data) for each in head.pieces],
        )
        try:
            self._on_disk = await outputs.in_writer(
                outputs.files.write, self.stem, self._on_disk, chunks, 2 * TAIL_BYTES
            )
        except OSError:
            self._end_head()
        else:
            head.drop_first(size)

    async def _write_tail(self) -> None:
        self._tail_is_new, outputs = False, self._outputs
        chunks = list(self._from_memory(self._on_disk.copy()))
        try:
            await outputs.in_writer(
                outputs.files.write, self.stem, self._on_disk, chunks, 0
            )
        except OSError as error:
            # Files with no end would mislead, and the record has the end.
            self.stop_writing()
            _log.warn(
                "job '{id}': only the end of its output is kept: {why}",
                id=self.job_id,
                why=error.strerror,
            )
            await outputs.attempt(outputs.files.discard, self.stem)
