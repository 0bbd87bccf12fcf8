"""What a run printed, in files that are only appended to.

RUN.stdout and RUN.stderr are the streams. Each time that the run turned from one to
the other, RUN.order got a line such as ``stdout 1234``: that stream, up to this
byte, came first. A *stem* is the path of these files without their endings.

A record's tails are the ends of the streams, so they are stored only once.
"""

import errno
import os
import re
import shutil
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from io import BytesIO

from attrs import Factory, define, frozen

from bosssched.model.fields import when_set
from bosssched.model.streams import KEPT_BYTES, STREAMS, Chunk, cut_notice
from bosssched.store import durable

FREE_BYTES = 256 << 20  # Only tails may use this last part of a disk.
READ_BYTES = 128 << 10
ORDER = "order"
_TURN = re.compile(rb"(stdout|stderr) (\d+)\n")
_NOTICE = re.compile(rb"\[\.\.\. ([1-9]\d{0,18}) bytes truncated \.\.\.\]\n")

# A place in a run's output: an offset in each of its files.
Position = Counter[str]


@define
class OutputWriter:
    """Appends one run's output. After a failure it takes no more, to leave no hole."""

    _stem: str
    _check_home: Callable[[], None]
    _end: Position = Factory(Position)
    _stream: str | None = None  # The one that was written last.
    _has_failed: bool = False

    def append(self, chunks: Iterable[Chunk]) -> Position:
        """Returns where the files now end."""
        if self._has_failed:
            raise OSError(errno.EIO, "an earlier write failed")
        parts = defaultdict(list)
        for chunk in chunks:
            if self._stream and self._stream != chunk.stream:
                turn = f"{self._stream} {self._end[self._stream]}\n".encode()
                parts[ORDER].append(turn)
                self._end[ORDER] += len(turn)
            parts[chunk.stream].append(chunk.data)
            self._end[chunk.stream] += len(chunk.data)
            self._stream = chunk.stream
        try:
            self._check_home()
            _check_room(
                self._stem, sum(len(b) for each in parts.values() for b in each)
            )
            for name, data in parts.items():
                durable.append(f"{self._stem}.{name}", data)
        except OSError:
            self._has_failed = True
            raise
        return self._end.copy()


def _check_room(stem: str, size: int) -> None:
    home = os.path.dirname(durable.with_directories(stem)[0])
    if shutil.disk_usage(home).free - size < FREE_BYTES:
        raise OSError(errno.ENOSPC, "the disk is nearly full")


def is_before(at: Position, end: Position) -> bool:
    return any(at[stream] < end[stream] for stream in STREAMS)


def end_of(stem: str) -> Position:
    return Position({name: _size(f"{stem}.{name}") for name in (*STREAMS, ORDER)})


def read(stem: str, at: Position, end: Position) -> list[Chunk]:
    """Some of what lies between two places, moving *at*. Nothing, if it is gone."""

    def ahead(name: str) -> bytes:
        return _read(f"{stem}.{name}", at[name], min(READ_BYTES, end[name] - at[name]))

    def turns() -> Iterator[tuple[str, int]]:
        """Each turn's stream and end. A turn is passed once the next is asked for."""
        while found := list(_TURN.finditer(ahead(ORDER))):
            start = at[ORDER]
            for turn in found:
                yield turn[1].decode(), int(turn[2])
                at[ORDER] = start + turn.end()
        yield from ((stream, end[stream]) for stream in STREAMS)

    chunks, room = [], READ_BYTES
    streams = {name: BytesIO(ahead(name)) for name in STREAMS}
    for stream, until in turns():
        if data := streams[stream].read(max(0, min(room, until - at[stream]))):
            chunks.append(Chunk(stream, data))
            at[stream] += len(data)
            room -= len(data)
        if not room:
            break
    return chunks


@frozen
class StoredTail:
    """Where a record's tail is: the last *size* bytes of its stream's file.

    The run printed *cut* bytes before those.
    """

    size: int
    cut: int = when_set(0)

    @classmethod
    def of(cls, text: str) -> "StoredTail":
        """For a record's ``stdout`` or ``stderr``, which may begin with a notice."""
        data = text.encode(errors="replace")
        notice = _NOTICE.match(data)
        return (
            cls(len(data) - notice.end(), int(notice[1])) if notice else cls(len(data))
        )

    @classmethod
    def at_end_of(cls, path: str) -> "StoredTail":
        """For a file that holds all that is known of its stream."""
        size = _size(path)
        return cls(min(size, KEPT_BYTES), max(0, size - KEPT_BYTES))

    def read(self, path: str) -> bytes | None:
        """With its notice of the cut. None if the file has gone."""
        data = _last_bytes(path, self.size)
        return cut_notice(self.cut) + data if len(data) == self.size else None


def store_tail(path: str, text: str) -> StoredTail:
    """See to it that a stream's file ends with *text*, the tail in a run's record.

    As a rule it does already. It may not after a power cut or on a full disk.
    """
    found = StoredTail.at_end_of(path)
    if not text:
        return found  # A run that outlived its daemon has its output only in the file.
    tail, data = StoredTail.of(text), text.encode(errors="replace")
    data = data[len(data) - tail.size :]
    # A byte that is not UTF-8 has become three in the text, so the sizes may differ.
    if _last_bytes(path, found.size).decode(errors="replace").encode() == data:
        return StoredTail(found.size, tail.cut)
    if _last_bytes(path, tail.size) != data:
        durable.append(path, _missing_part(path, data, tail.cut))
    return tail


def _missing_part(path: str, tail: bytes, cut: int) -> list[bytes]:
    size = _size(path)
    if size >= cut and tail.startswith(_read(path, cut, len(tail) + 1)):
        return [tail[size - cut :]]
    if re.search(_NOTICE.pattern + rb"\Z", _last_bytes(path, 100)):
        return [tail]  # The gap has its notice already.
    return [b"\n" if size else b"", cut_notice(cut - size if size < cut else cut), tail]


def cut_to_tails(stem: str, tails: dict[str, StoredTail]) -> None:
    """Replace each stream by its tail."""
    with suppress(FileNotFoundError):
        os.unlink(f"{stem}.{ORDER}")
    for stream, tail in tails.items():
        if tail.cut and (data := tail.read(f"{stem}.{stream}")):
            durable.replace(f"{stem}.{stream}", data)


def _last_bytes(path: str, size: int) -> bytes:
    return _read(path, max(0, _size(path) - size), size)


def _size(path: str) -> int:
    with suppress(FileNotFoundError, NotADirectoryError):
        return os.stat(path).st_size
    return 0


def _read(path: str, offset: int, size: int) -> bytes:
    if size > 0:
        with suppress(FileNotFoundError, NotADirectoryError), open(path, "rb") as file:
            file.seek(offset)
            return file.read(size)
    return b""
