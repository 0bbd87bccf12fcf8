"""What every job has done: a directory of lines in history/, and one in output/.

A record is committed in state.json, with its tails, and is *held* there until it has
been filed: its line appended, its tails at the ends of its streams, and all of that
synced. So a crash at any point loses nothing, and filing can be done again.
"""

import hashlib
import heapq
import os
import re
import shutil
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from itertools import islice

from attrs import evolve, frozen

from bosssched.home import Home
from bosssched.model.instant import Instant
from bosssched.model.record import KEPT_RECORDS, Record, Status
from bosssched.model.streams import STREAMS
from bosssched.store import durable, lines
from bosssched.store.lines import Damage, Line, Sieve
from bosssched.store.output import StoredTail, store_tail

FAILURES = tuple(status for status in Status if status.is_failure)
SUCCESSES = (Status.SUCCESS,)


def directory_name(job_id: str) -> str:
    """Readable, short, and distinct where the file system ignores case."""
    digest = hashlib.sha256(job_id.encode(errors="surrogatepass")).hexdigest()
    return f"{re.sub(r'[^A-Za-z0-9_-]', '_', job_id[:60])}-{digest[:12]}"


@frozen
class JobHistory:
    """One job's records. Its methods read and write the disk; it remembers nothing."""

    directory: str
    output_directory: str
    held: tuple[Record, ...]
    damage: Damage
    # False while its directories are still those of a removed job with its id.
    has_files: bool

    def stem(self, run_id: str) -> str:
        name = re.sub(r"[^\w-]", "_", run_id, flags=re.ASCII)
        return os.path.join(self.output_directory, name)

    def lines(
        self, since: Instant | None = None, statuses: Collection[Status] = ()
    ) -> Iterator[Line]:
        """Newest first. With *statuses*, only the records that have one of them."""
        sieve = re.compile("|".join(f'"{each}"' for each in statuses).encode()).search
        for line in self.search(sieve if statuses else None, since):
            if not statuses or line.record.status in statuses:
                yield line

    def search(
        self, sieve: Sieve | None, since: Instant | None = None
    ) -> Iterator[Line]:
        """Newest first: the records that have no line yet, and lines that pass."""
        unlisted = {record.run_id: record for record in self._without_line()}
        for record in reversed(unlisted.values()):
            if since is None or record.finished_at >= since:
                yield Line(record)
        for line in self._on_disk(since, sieve):
            if line.record.run_id not in unlisted:  # It may have been filed meanwhile.
                yield line

    def recent(self) -> list[Line]:
        """The last 50, newest first."""
        return list(islice(self.lines(), KEPT_RECORDS))

    def last(self, statuses: Collection[Status] = ()) -> Line | None:
        return next(self.lines(statuses=statuses), None)

    def with_tails(self, line: Line) -> Record | None:
        """A line's record in full, or None if its output is no longer kept."""
        run_id = line.record.run_id
        held = next((each for each in self.held if each.run_id == run_id), None)
        if held and (held.stdout or held.stderr):
            return held
        tails = self.tails_of(line)
        # Version 0.3 kept lines for longer than output, and noted no tails in them.
        is_unknown = line.tails is None and not (held or tails)
        if (
            is_unknown
            and line.record.ran
            and line.record.status is not Status.SPAWN_ERROR
        ):
            return None
        texts = {}
        for stream, tail in tails.items():
            if (data := tail.read(f"{self.stem(run_id)}.{stream}")) is None:
                return None
            texts[stream] = data.decode(errors="replace")
        return evolve(line.record, **texts)  # type: ignore[arg-type]

    def tails_of(self, line: Line) -> dict[str, StoredTail]:
        """Where the line does not say, the tails are whatever its streams end with."""
        if line.tails is not None:
            return {name: line.tails[name] for name in STREAMS if name in line.tails}
        stem = self.stem(line.record.run_id)
        found = {name: StoredTail.at_end_of(f"{stem}.{name}") for name in STREAMS}
        return {name: tail for name, tail in found.items() if tail.size}

    def complete_from(self) -> Instant | None:
        """The time before which lines may be missing, as a gap in the numbers shows."""
        files = lines.line_files(self.directory, self.damage) if self.has_files else {}
        for number, path in reversed(files.items()):
            if number > 1 and number - 1 not in files:
                found = lines.read_lines(path, self.damage)
                return min((each.record.finished_at for each in found), default=None)
        return None

    def file(self) -> None:
        """Make the held records safe outside state.json, or raise OSError."""
        tails = {
            each.run_id: _tails(each, lambda _, text: StoredTail.of(text))
            for each in self.held
        }
        try:
            for record in self.held:
                tails[record.run_id] = self.store_tails(record)
        finally:
            # The lines go in even if output/ takes nothing, so that none is lost.
            new = [Line(each, tails[each.run_id]) for each in self._without_line()]
            paths = lines.append_lines(self.directory, new, self.damage)
        self.sync(paths, tails)

    def store_tails(self, record: Record) -> dict[str, StoredTail]:
        stem = self.stem(record.run_id)
        return _tails(record, lambda stream, text: store_tail(f"{stem}.{stream}", text))

    def sync(
        self, paths: Iterable[str], tails: dict[str, dict[str, StoredTail]]
    ) -> None:
        """Sync some files, the streams with these *tails* by run, and their names."""
        streams = [f"{self.stem(run)}.{name}" for run in tails for name in tails[run]]
        for path in set().union(*map(durable.with_directories, [*paths, *streams])):
            with suppress(FileNotFoundError):
                durable.sync(path, fully=False)

    def delete(self) -> None:
        """The lines go last: while they are there, a crash leaves this to be done."""
        for directory in (self.output_directory, self.directory):
            with suppress(FileNotFoundError, NotADirectoryError):
                shutil.rmtree(directory)
                durable.sync(os.path.dirname(directory), fully=False)

    def _on_disk(self, since: Instant | None, sieve: Sieve | None) -> Iterator[Line]:
        if self.has_files:
            yield from lines.newest_first(self.directory, self.damage, since, sieve)

    def _without_line(self) -> list[Record]:
        """The held records, but for those that an earlier filing has given a line."""
        if not self.held:
            return []
        since = min(record.finished_at for record in self.held)
        listed = {line.record.run_id for line in self._on_disk(since, None)}
        return [record for record in self.held if record.run_id not in listed]


@frozen
class History:
    """All jobs' records as of one commit. It never changes, so any thread may read."""

    _home: Home
    damage: Damage
    # The next three go by the name of a job's directories.
    names: frozenset[str]  # Of the jobs that have any record.
    held: dict[str, tuple[Record, ...]]
    forgotten: dict[str, str]  # The ids of removed jobs whose files are yet to go.

    @classmethod
    def open(
        cls,
        home: Home,
        records: Iterable[Record],
        forgotten: Collection[str],
        complain: Callable[[str], None],
    ) -> "History":
        damage, names = Damage(complain), []
        with damage.noting(home.history):
            names = [name for name in os.listdir(home.history) if name[0] != "."]
        on_disk = cls(home, damage, frozenset(names), {}, {})
        return on_disk.after(records, forgotten)

    def __contains__(self, job_id: str) -> bool:
        return directory_name(job_id) in self.names

    def of(self, job_id: str) -> JobHistory:
        return self.named(directory_name(job_id))

    def named(self, name: str) -> JobHistory:
        return JobHistory(
            os.path.join(self._home.history, name),
            os.path.join(self._home.output, name),
            self.held.get(name, ()),
            self.damage,
            has_files=name not in self.forgotten,
        )

    def without(self, job_ids: Iterable[str]) -> list[str]:
        """The names of the histories that none of these jobs has."""
        return sorted(self.names - set(map(directory_name, job_ids)))

    def after(self, records: Iterable[Record], forgotten: Collection[str]) -> "History":
        """Without the *forgotten* jobs' records, and then with these."""
        gone = {directory_name(job_id): job_id for job_id in forgotten}
        held = {name: each for name, each in self.held.items() if name not in gone}
        for record in records:
            name = directory_name(record.job_id)
            held[name] = (*held.get(name, ()), record)
        names = self.names.difference(gone).union(held)
        return evolve(self, held=held, names=names, forgotten=self.forgotten | gone)

    def newest(
        self, limit: int, since: Instant | None, statuses: Collection[Status]
    ) -> list[Line]:
        """The last lines of all jobs together, newest first."""
        found: list[Line] = []
        for name in sorted(self.names):
            found += islice(self.named(name).lines(since, statuses), limit)
            if limit and len(found) >= 2 * limit:
                found = heapq.nlargest(limit, found, _finished_at)
                since = _finished_at(found[-1])  # Nothing older can be among them now.
        return heapq.nlargest(limit, found, _finished_at)


def _tails(
    record: Record, find: Callable[[str, str], StoredTail]
) -> dict[str, StoredTail]:
    """*find* gets each stream's name and text. A silent stream is left out."""
    found = {stream: find(stream, getattr(record, stream)) for stream in STREAMS}
    return {stream: tail for stream, tail in found.items() if tail != StoredTail(0)}


def _finished_at(line: Line) -> Instant:
    return line.record.finished_at
