"""Stores and reads what a run printed, in files that are only appended to.

RUN.stdout and RUN.stderr hold the two streams. RUN.order records how they interleave:
each time the run switches streams, that file gets a line such as ``stdout 1234``, which
means that stdout up to that byte came before the switch. A *stem* is the path of these
files without the extension.

A record's *tails* are the last 16 KiB of each stream. They are the ends of the stream
files, so they need no copy of their own.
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
from bosssched.model.streams import KEPT_BYTES, STREAMS, Chunk, format_truncation_notice
from bosssched.store import durable

# Live output stops being stored when a disk has only this much free. Tails still are.
RESERVED_DISK_BYTES = 256 << 20
READ_BYTES = 128 << 10  # The most output that one read returns.
ORDER = "order"  # The extension of the order file.
_SWITCH = re.compile(rb"(stdout|stderr) (\d+)\n")
# Such as "[... 512 bytes truncated ...]", as format_truncation_notice writes it.
_CUT_NOTICE = re.compile(rb"\[\.\.\. ([1-9]\d{0,18}) bytes truncated \.\.\.\]\n")

# A place in a run's output: a byte offset in each of its files, keyed by extension.
Position = Counter[str]


@define
class OutputWriter:
    """Appends one run's output to its files.

    After a failed write it refuses all further output, so that no file gets a hole.
    """

    _stem: str
    _check_home: Callable[[], None]  # Raises OSError if the home was replaced.
    _end: Position = Factory(Position)
    _last_stream: str | None = None
    _has_failed: bool = False

    def append(self, chunks: Iterable[Chunk]) -> Position:
        """Append *chunks* and return where the files end, or raise OSError."""
        if self._has_failed:
            raise OSError(errno.EIO, "an earlier write failed")
        parts = defaultdict(list)
        for chunk in chunks:
            if self._last_stream and self._last_stream != chunk.stream:
                switch = (
                    f"{self._last_stream} {self._end[self._last_stream]}\n".encode()
                )
                parts[ORDER].append(switch)
                self._end[ORDER] += len(switch)
            parts[chunk.stream].append(chunk.data)
            self._end[chunk.stream] += len(chunk.data)
            self._last_stream = chunk.stream
        try:
            self._check_home()
            _check_free_space(
                self._stem,
                sum(len(data) for pieces in parts.values() for data in pieces),
            )
            for name, data in parts.items():
                durable.append(f"{self._stem}.{name}", data)
        except OSError:
            self._has_failed = True
            raise
        return self._end.copy()


def _check_free_space(stem: str, size: int) -> None:
    """Raise OSError if writing *size* bytes would leave too little of the disk free."""
    # The job's directory may not exist yet, so ask about the home, above output/.
    output_directory, _, _ = durable.list_with_parents(stem)
    home = os.path.dirname(output_directory)
    if shutil.disk_usage(home).free - size < RESERVED_DISK_BYTES:
        raise OSError(errno.ENOSPC, "the disk is nearly full")


def has_output_between(at: Position, end: Position) -> bool:
    """Return whether either stream has output between *at* and *end*."""
    return any(at[stream] < end[stream] for stream in STREAMS)


def find_readable_files(stem: str) -> dict[str, str]:
    """Return the path of each of a run's streams, or /dev/null if it has no file."""
    paths = {stream: f"{stem}.{stream}" for stream in STREAMS}
    return {
        stream: path if os.access(path, os.R_OK) else os.devnull
        for stream, path in paths.items()
    }


def find_end_position(stem: str) -> Position:
    """Return the position at which a run's files end."""
    return Position(
        {name: _get_file_size(f"{stem}.{name}") for name in (*STREAMS, ORDER)}
    )


def read_chunks(stem: str, at: Position, end: Position) -> list[Chunk]:
    """Return the next output between *at* and *end*, in the order it was printed.

    This reads at most READ_BYTES, and advances *at* in place. It returns nothing if the
    files have been deleted.
    """

    def read_ahead(name: str) -> bytes:
        return _read_range(
            f"{stem}.{name}", at[name], min(READ_BYTES, end[name] - at[name])
        )

    def iter_segments() -> Iterator[tuple[str, int]]:
        """Yield the stream and end offset of each stretch printed to one stream.

        ``at[ORDER]`` is advanced after the yield, not before. So if the loop below
        stops in the middle of a stretch, the next call of ``read_chunks`` resumes it.
        """
        while switches := list(_SWITCH.finditer(read_ahead(ORDER))):
            start = at[ORDER]
            for switch in switches:
                yield switch[1].decode(), int(switch[2])
                at[ORDER] = start + switch.end()
        # What follows the last switch has no line in the order file.
        yield from ((stream, end[stream]) for stream in STREAMS)

    chunks, bytes_left = [], READ_BYTES
    streams = {name: BytesIO(read_ahead(name)) for name in STREAMS}
    for stream, segment_end in iter_segments():
        if data := streams[stream].read(
            max(0, min(bytes_left, segment_end - at[stream]))
        ):
            chunks.append(Chunk(stream, data))
            at[stream] += len(data)
            bytes_left -= len(data)
        if not bytes_left:
            break
    return chunks


@frozen
class StoredTail:
    """The location of a record's tail: the last *size* bytes of its stream's file.

    *cut* is the number of bytes that the run printed before those.
    """

    size: int
    cut: int = when_set(0)

    @classmethod
    def from_text(cls, text: str) -> "StoredTail":
        """Measure a record's ``stdout`` or ``stderr``.

        The text may begin with a "bytes truncated" notice, which gives *cut*.
        """
        data = text.encode(errors="replace")
        notice = _CUT_NOTICE.match(data)
        return (
            cls(len(data) - notice.end(), int(notice[1])) if notice else cls(len(data))
        )

    @classmethod
    def from_file(cls, path: str) -> "StoredTail":
        """Measure the tail of a stream's file, taking the file as the whole stream."""
        size = _get_file_size(path)
        return cls(min(size, KEPT_BYTES), max(0, size - KEPT_BYTES))

    def read(self, path: str) -> bytes | None:
        """Return the tail, after a "bytes truncated" notice if any were cut.

        Return None if the file is gone or too short.
        """
        data = _read_last_bytes(path, self.size)
        return (
            format_truncation_notice(self.cut) + data
            if len(data) == self.size
            else None
        )


def store_tail(path: str, text: str) -> StoredTail:
    """Make a stream's file end with *text*, a record's tail, and return its location.

    Usually the file already does. It may not after a power cut or on a full disk.
    """
    file_tail = StoredTail.from_file(path)
    if not text:
        # A run that outlived its daemon has output in the file but none in its record.
        return file_tail
    tail, data = StoredTail.from_text(text), text.encode(errors="replace")
    # Leave out the "bytes truncated" notice, if the text begins with one.
    data = data[len(data) - tail.size :]
    # Compare after decoding: an invalid UTF-8 byte became a three-byte replacement
    # character in the text, so the sizes may differ.
    if _read_last_bytes(path, file_tail.size).decode(errors="replace").encode() == data:
        return StoredTail(file_tail.size, tail.cut)
    if _read_last_bytes(path, tail.size) != data:
        durable.append(path, _build_missing_part(path, data, tail.cut))
    return tail


def _build_missing_part(path: str, tail: bytes, cut: int) -> list[bytes]:
    """Return what to append to a stream's file so that it ends with *tail*.

    *cut* is the offset in the stream at which the tail starts. If the file ends within
    the tail, only the rest is needed. Otherwise output is missing, and the whole tail
    follows a "bytes truncated" notice.
    """
    size = _get_file_size(path)
    # Read one byte more than the tail, so that a longer file can't match.
    if size >= cut and tail.startswith(_read_range(path, cut, len(tail) + 1)):
        return [tail[size - cut :]]
    if re.search(_CUT_NOTICE.pattern + rb"\Z", _read_last_bytes(path, 100)):
        return [tail]  # The gap has its notice already.
    return [
        b"\n" if size else b"",
        format_truncation_notice(cut - size if size < cut else cut),
        tail,
    ]


def cut_to_tails(stem: str, tails: dict[str, StoredTail]) -> None:
    """Shrink each of a run's stream files to its tail, and delete the order file."""
    with suppress(FileNotFoundError):
        os.unlink(f"{stem}.{ORDER}")
    for stream, tail in tails.items():
        if tail.cut and (data := tail.read(f"{stem}.{stream}")):
            durable.replace(f"{stem}.{stream}", data)


def _read_last_bytes(path: str, size: int) -> bytes:
    return _read_range(path, max(0, _get_file_size(path) - size), size)


def _get_file_size(path: str) -> int:
    """Return the file's size, or 0 if it does not exist."""
    with suppress(FileNotFoundError, NotADirectoryError):
        return os.stat(path).st_size
    return 0


def _read_range(path: str, offset: int, size: int) -> bytes:
    """Return up to *size* bytes from *offset*, or none if the file does not exist."""
    if size > 0:
        with suppress(FileNotFoundError, NotADirectoryError), open(path, "rb") as file:
            file.seek(offset)
            return file.read(size)
    return b""
