"""output/: a directory for each job, and in it what each kept run printed.

A run has up to three files. RUN.stdout and RUN.stderr are the streams. Each time
that the run turned from one to the other, RUN.order got a line such as
``stdout 1234``: that stream, up to this byte, came first.
"""

import errno
import os
import re
import shutil
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from io import BytesIO

from attrs import Factory, define

from bosssched.model.streams import KEPT_BYTES, STREAMS, Chunk, Tail
from bosssched.store.archive import Archive
from bosssched.store.durable import make_directories, open_in_place
from bosssched.store.job_history import file_name
from bosssched.store.lines import Line, last_of_each_kind

HOME_BYTES = 512 << 20
FREE_BYTES = 256 << 20
READ_BYTES = 128 << 10
ORDER = "order"
_TURN = re.compile(rb"(stdout|stderr) (\d+)\n")


@define
class Position:
    """A place in a run's files: an offset in each, and the stream before it."""

    offsets: dict[str, int] = Factory(lambda: dict.fromkeys((*STREAMS, ORDER), 0))
    stream: str | None = None

    def is_before(self, other: "Position") -> bool:
        return any(self.offsets[name] < other.offsets[name] for name in STREAMS)

    def copy(self) -> "Position":
        return Position(self.offsets.copy(), self.stream)


class OutputFiles:
    """One thread writes and deletes. Any may read."""

    def __init__(
        self, path: str, archive: Archive, check_home: Callable[[], None]
    ) -> None:
        self._path, self._archive, self._check_home = path, archive, check_home
        self._totals: Counter[str] | None = None  # Bytes, by the job's directory.
        self.live: set[str] = set()  # The stems of runs that have no record yet.

    def stem(self, job_id: str, run_id: str) -> str:
        """The path of a run's files, less their endings."""
        name = re.sub(r"[^\w-]", "_", run_id, flags=re.ASCII)
        return os.path.join(self._path, file_name(job_id), name)

    def write(
        self, stem: str, start: Position, chunks: Iterable[Chunk], spare: int
    ) -> Position:
        """Put *chunks* at *start*, in place of what follows it. Returns their end.

        It raises OSError unless there would then be room for *spare* bytes more.
        """
        end, parts = start.copy(), defaultdict(list)
        for chunk in chunks:
            if end.stream and end.stream != chunk.stream:
                turn = f"{end.stream} {end.offsets[end.stream]}\n".encode()
                parts[ORDER].append(turn)
                end.offsets[ORDER] += len(turn)
            parts[chunk.stream].append(chunk.data)
            end.offsets[chunk.stream] += len(chunk.data)
            end.stream = chunk.stream
        directory, before = os.path.dirname(stem), end_of(stem).offsets
        growth = sum(end.offsets.values()) - sum(before.values())
        self._make_room(growth + spare)
        make_directories(self._path, directory)
        self._sizes()[_job_directory(stem)] += growth
        try:
            for name, offset in start.offsets.items():
                if parts[name] or before[name] > offset:
                    with open(f"{stem}.{name}", "wb", opener=open_in_place) as file:
                        file.seek(offset)
                        file.writelines(parts[name])
                        file.truncate()
        except OSError:
            self._totals = None  # To be measured again.
            raise
        return end

    def discard(self, *stems: str) -> None:
        sizes = self._sizes()
        for stem in stems:
            for name, size in end_of(stem).offsets.items():
                with suppress(FileNotFoundError):
                    os.unlink(f"{stem}.{name}")
                    sizes[_job_directory(stem)] -= size

    def expired(self, job_id: str) -> list[str]:
        """The stems of runs whose records have gone. Any thread may ask."""
        stems = self._stems(file_name(job_id))
        lines = self._archive.of(job_id).kept() if stems else []
        kept = {line.run_id for line in lines}
        return [stem for stem in stems if os.path.basename(stem) not in kept]

    def forget(self, job_ids: Collection[str]) -> None:
        for name in map(file_name, job_ids):
            self._delete(name)

    def drop_strays(self, job_ids: Collection[str]) -> None:
        """A crash may have come between a job's removal and that of its output."""
        owned = {*map(file_name, job_ids)}
        owned.update(map(_job_directory, self.live.copy()))
        for name in self._sizes().keys() - owned:
            if not self._archive.has_directory(name):
                self._delete(name)

    def _delete(self, name: str) -> None:
        shutil.rmtree(os.path.join(self._path, name), ignore_errors=True)
        self._sizes().pop(name, None)

    def _make_room(self, size: int) -> None:
        self._check_home()
        if shutil.disk_usage(os.path.dirname(self._path)).free - size < FREE_BYTES:
            raise OSError(errno.ENOSPC, "the disk is nearly full")
        sizes = self._sizes()
        only_live: set[str] = set()
        while sizes.total() + size > HOME_BYTES:
            name = max(sizes.keys() - only_live, key=sizes.__getitem__, default=None)
            if name is None:
                raise OSError(errno.ENOSPC, "live runs take all the room for output")
            if sizes[name] > (true_size := self._measure(name)):
                sizes[name] = true_size  # Its user has deleted some.
            elif stems := self._stems(name):
                worth = _worth(self._archive.named(name).kept())
                self.discard(min(stems, key=lambda s: worth[os.path.basename(s)]))
            else:
                only_live.add(name)

    def _stems(self, name: str) -> list[str]:
        """Of a job's runs that have ended."""
        stems = {file.path.rpartition(".")[0] for file in self._files(name)}
        return list(stems - self.live.copy())

    def _sizes(self) -> Counter[str]:
        if self._totals is None:
            names = [entry.name for entry in _entries(self._path)]
            self._totals = Counter({name: self._measure(name) for name in names})
        return self._totals

    def _measure(self, name: str) -> int:
        return sum(file.stat().st_size for file in self._files(name))

    def _files(self, name: str) -> list[os.DirEntry[str]]:
        endings = tuple(f".{each}" for each in (*STREAMS, ORDER))
        entries = _entries(os.path.join(self._path, name))
        return [entry for entry in entries if entry.name.endswith(endings)]


def _job_directory(stem: str) -> str:
    return os.path.basename(os.path.dirname(stem))


def _worth(newest_first: list[Line]) -> Counter[str]:
    """Ranks run ids: by age, but with the last success and failure above all."""
    lines = newest_first[::-1]
    lines += [lines[n] for n in last_of_each_kind(line.status for line in lines)]
    return Counter({line.run_id: rank for rank, line in enumerate(lines, 1)})


def tail_of(stem: str, stream: str) -> str:
    """As a record would have it."""
    end = end_of(stem)
    cut = max(0, end.offsets[stream] - KEPT_BYTES)
    tail = Tail(cut=cut)
    tail.write(_read(stem, stream, Position({stream: cut}), end))
    return tail.text()


def end_of(stem: str) -> Position:
    end = Position()
    for name in end.offsets:
        with suppress(FileNotFoundError, NotADirectoryError):
            end.offsets[name] = os.stat(f"{stem}.{name}").st_size
    return end


def read(stem: str, at: Position, end: Position) -> list[Chunk]:
    """Some of what lies between two places, moving *at*. Nothing, if it is gone."""
    chunks, room = [], READ_BYTES
    ahead = {name: BytesIO(_read(stem, name, at, end)) for name in STREAMS}
    for stream, until in _turns(stem, at, end):
        if data := ahead[stream].read(max(0, min(room, until - at.offsets[stream]))):
            chunks.append(Chunk(stream, data))
            at.offsets[stream] += len(data)
            room -= len(data)
        if not room:
            break
    return chunks


def _turns(stem: str, at: Position, end: Position) -> Iterator[tuple[str, int]]:
    """A stream and where its turn ends. Asking for the next moves *at* past one."""
    while turns := list(_TURN.finditer(_read(stem, ORDER, at, end))):
        start = at.offsets[ORDER]
        for turn in turns:
            yield turn[1].decode(), int(turn[2])
            at.offsets[ORDER] = start + turn.end()
    for stream in STREAMS:
        yield stream, end.offsets[stream]


def _read(stem: str, name: str, at: Position, end: Position) -> bytes:
    size = min(READ_BYTES, end.offsets[name] - at.offsets[name])
    with suppress(FileNotFoundError):
        if size > 0:
            with open(f"{stem}.{name}", "rb") as file:
                file.seek(at.offsets[name])
                return file.read(size)
    return b""


def _entries(path: str) -> Sequence[os.DirEntry[str]]:
    try:
        return list(os.scandir(path))
    except (FileNotFoundError, NotADirectoryError):
        return []
