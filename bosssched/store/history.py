"""The records of past runs, which are kept per job in history/ and output/.

A record is first committed in state.json, with its tails (the last 16 KiB of stdout and
stderr). It stays there until it has been *archived*: its line is appended in history/,
its tails are at the ends of its stream files in output/, and all of that is synced. A
crash at any point therefore loses nothing, and archiving can safely be repeated.
"""

import hashlib
import heapq
import os
import re
import shutil
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import islice

from attrs import evolve, frozen

from bosssched.home import Home
from bosssched.model.instant import Instant
from bosssched.model.record import KEPT_RECORDS, Record, Status
from bosssched.model.streams import STREAMS
from bosssched.store import durable, lines
from bosssched.store.lines import DamageLog, Line, RowFilter
from bosssched.store.output import StoredTail, store_tail
from bosssched.store.similar_records import SimilarRecordFinder

FAILURES = tuple(status for status in Status if status.is_failure)
SUCCESSES = (Status.SUCCESS,)


@lru_cache(maxsize=1024)  # A query of all jobs needs this for each of its records.
def make_directory_name(job_id: str) -> str:
    """Return the name of a job's directory in history/ and in output/.

    A short, readable form of the id is followed by a hash, which keeps ids distinct
    even on a file system that ignores case.
    """
    digest = hashlib.sha256(job_id.encode(errors="surrogatepass")).hexdigest()
    return f"{re.sub(r'[^A-Za-z0-9_-]', '_', job_id[:60])}-{digest[:12]}"


@frozen
class JobHistory:
    """One job's records. Its methods read and write the disk, and cache nothing."""

    directory: str  # The job's directory in history/.
    output_directory: str  # The job's directory in output/.
    unarchived: tuple[Record, ...]  # Its unarchived records, oldest first.
    damage: DamageLog
    # False while the directories still belong to a removed job that had the same id.
    owns_directories: bool

    def get_output_stem(self, run_id: str) -> str:
        """Return the path of a run's output files, without their extension."""
        name = re.sub(r"[^\w-]", "_", run_id, flags=re.ASCII)
        return os.path.join(self.output_directory, name)

    def iter_lines(
        self, since: Instant | None = None, statuses: Collection[Status] = ()
    ) -> Iterator[Line]:
        """Yield the job's records as lines, newest first.

        With *since*, yield only those that finished at or after it. With *statuses*,
        yield only those that have one of them.
        """
        # A search for text such as "failed" saves parsing most rows. It can match
        # another field too, so the parsed status is checked as well.
        words = [f'"{status}"'.encode() for status in statuses]
        row_filter = lines.build_substring_filter(words) if statuses else bool
        for line in self.search(row_filter, since):
            if not statuses or line.record.status in statuses:
                yield line

    def search(
        self, row_filter: RowFilter, since: Instant | None = None
    ) -> Iterator[Line]:
        """Yield the records with no line yet, then the lines on disk, newest first.

        *row_filter* skips lines on disk by their raw text. Records with no line yet are
        not filtered. *since* skips any record that finished before it.
        """
        without_line = self._find_records_without_line()
        for record in reversed(without_line.values()):
            if since is None or record.finished_at >= since:
                yield Line(record)
        for line in self._iter_archived_lines(since, row_filter):
            # It may have been archived meanwhile, by the writer thread.
            if line.record.run_id not in without_line:
                yield line

    def iter_similar_records(
        self, since: Instant, finder: SimilarRecordFinder
    ) -> Iterator[tuple[Record, int]]:
        """Yield records that finished at or after *since*, each with a count.

        The count is of the similar records that it stands for, itself included. *since*
        must be one of the boundaries of *finder*.
        """
        without_line = self._find_records_without_line()
        for record in reversed(without_line.values()):
            if record.finished_at >= since:
                yield record, 1
        for path, text in self.iter_files(since):
            for record, count in finder.count(path, text, self.damage, without_line):
                if record.finished_at >= since:
                    yield record, count

    def iter_files(self, since: Instant | None = None) -> Iterator[tuple[str, bytes]]:
        """Yield the path and text of each line file back to *since*, newest first."""
        if self.owns_directories:
            yield from lines.iter_files_newest_first(self.directory, self.damage, since)

    def read_recent_lines(self) -> list[Line]:
        """Return the last 50 lines, newest first."""
        return list(islice(self.iter_lines(), KEPT_RECORDS))

    def find_last_line(self, statuses: Collection[Status] = ()) -> Line | None:
        """Return the newest line, or the newest with one of *statuses*, if any."""
        return next(self.iter_lines(statuses=statuses), None)

    def load_full_record(self, line: Line) -> Record | None:
        """Return the line's record with its tails, or None if its output is gone."""
        run_id = line.record.run_id
        in_state = next(
            (record for record in self.unarchived if record.run_id == run_id), None
        )
        if in_state and (in_state.stdout or in_state.stderr):
            return in_state
        tails = self.locate_tails(line)
        # Version 0.3 deleted output before lines, and its lines have no "tails". If
        # such a run started and has no output files, we can't tell whether it printed
        # nothing or its output was deleted, so report the output as gone.
        is_unknown = line.tails is None and not (in_state or tails)
        if (
            is_unknown
            and line.record.ran
            and line.record.status is not Status.SPAWN_ERROR
        ):
            return None
        texts = {}
        for stream, tail in tails.items():
            if (data := tail.read(f"{self.get_output_stem(run_id)}.{stream}")) is None:
                return None
            texts[stream] = data.decode(errors="replace")
        if not texts:
            return line.record
        return evolve(line.record, **texts)  # type: ignore[arg-type]

    def locate_tails(self, line: Line) -> dict[str, StoredTail]:
        """Return where the line's tails are stored, for each stream that has one.

        If the line does not say, they are whatever the run's stream files end with.
        """
        if line.tails is not None:
            return {name: line.tails[name] for name in STREAMS if name in line.tails}
        stem = self.get_output_stem(line.record.run_id)
        found = {name: StoredTail.from_file(f"{stem}.{name}") for name in STREAMS}
        return {name: tail for name, tail in found.items() if tail.size}

    def find_complete_since(self) -> Instant | None:
        """Return the time from which no line is missing, or None if none is missing.

        A gap in the numbers of the line files shows that older lines were deleted.
        """
        files = (
            lines.list_line_files(self.directory, self.damage)
            if self.owns_directories
            else {}
        )
        for number, path in reversed(files.items()):
            if number > 1 and number - 1 not in files:
                found = lines.read_lines(path, self.damage)
                return min((line.record.finished_at for line in found), default=None)
        return None

    def archive(self) -> None:
        """Store the unarchived records in history/ and output/, or raise OSError."""
        # Start with the expected tails, in case storing the real ones fails.
        tails = {
            record.run_id: _map_tails(
                record, lambda _, text: StoredTail.from_text(text)
            )
            for record in self.unarchived
        }
        try:
            for record in self.unarchived:
                tails[record.run_id] = self.store_tails(record)
        finally:
            # Append the lines even if output/ can't be written, so no record is lost.
            new_lines = [
                Line(record, tails[record.run_id])
                for record in self._find_records_without_line().values()
            ]
            paths = lines.append_lines(self.directory, new_lines, self.damage)
        self.sync(paths, tails)

    def store_tails(self, record: Record) -> dict[str, StoredTail]:
        """Make the run's stream files end with the record's tails, and locate them."""
        stem = self.get_output_stem(record.run_id)
        return _map_tails(
            record, lambda stream, text: store_tail(f"{stem}.{stream}", text)
        )

    def sync(
        self, paths: Iterable[str], tails: dict[str, dict[str, StoredTail]]
    ) -> None:
        """Sync *paths*, the stream files that have *tails*, and their directories.

        *tails* is keyed by run id, and then by stream.
        """
        streams = [
            f"{self.get_output_stem(run)}.{name}"
            for run in tails
            for name in tails[run]
        ]
        for path in set().union(*map(durable.list_with_parents, [*paths, *streams])):
            with suppress(FileNotFoundError):
                durable.sync(path, fully=False)

    def delete(self) -> None:
        """Delete the job's directories in output/ and history/.

        The one in history/ goes last. Histories are found by listing history/, so after
        a crash halfway, this one is still found and can be deleted again.
        """
        for directory in (self.output_directory, self.directory):
            with suppress(FileNotFoundError, NotADirectoryError):
                shutil.rmtree(directory)
                durable.sync(os.path.dirname(directory), fully=False)

    def _iter_archived_lines(
        self, since: Instant | None, row_filter: RowFilter = bool
    ) -> Iterator[Line]:
        if self.owns_directories:
            yield from lines.iter_lines_newest_first(
                self.directory, self.damage, since, row_filter
            )

    def _find_records_without_line(self) -> dict[str, Record]:
        """Return the unarchived records that have no line on disk, by run id.

        A record may have one already, if an earlier archiving failed or was cut off.
        """
        if not self.unarchived:
            return {}
        since = min(record.finished_at for record in self.unarchived)
        ids_on_disk = {line.record.run_id for line in self._iter_archived_lines(since)}
        return {
            record.run_id: record
            for record in self.unarchived
            if record.run_id not in ids_on_disk
        }


@frozen
class History:
    """All jobs' records as of one commit.

    Any thread may read it, because a change makes a copy. Only ``damage`` is mutable,
    and all the copies share it.
    """

    _home: Home
    damage: DamageLog
    # The directory names (see ``make_directory_name``) of the jobs with any record.
    names: frozenset[str]
    # The records that are still in state.json, oldest first, by directory name.
    unarchived: dict[str, tuple[Record, ...]]
    # The ids of removed jobs whose files are yet to be deleted, by directory name.
    pending_deletions: dict[str, str]

    @classmethod
    def open(
        cls,
        home: Home,
        records: Iterable[Record],
        removed_ids: Collection[str],
        warn: Callable[[str], None],
    ) -> "History":
        """List history/, and add the *records* and *removed_ids* from state.json."""
        damage = DamageLog(warn)
        entries = lines.list_directory(home.history, damage)
        names = [name for name in entries if name[0] != "."]
        on_disk = cls(home, damage, frozenset(names), {}, {})
        return on_disk.with_changes(records, removed_ids)

    def __contains__(self, job_id: str) -> bool:
        return make_directory_name(job_id) in self.names

    def for_job(self, job_id: str) -> JobHistory:
        """Return the history of the job with this id, which may be empty."""
        return self.for_directory(make_directory_name(job_id))

    def for_directory(self, name: str) -> JobHistory:
        """Return the history that has this directory name."""
        return JobHistory(
            os.path.join(self._home.history, name),
            os.path.join(self._home.output, name),
            self.unarchived.get(name, ()),
            self.damage,
            owns_directories=name not in self.pending_deletions,
        )

    def list_names_except(self, job_ids: Iterable[str]) -> list[str]:
        """Return the directory names of the histories of jobs other than *job_ids*."""
        return sorted(self.names - set(map(make_directory_name, job_ids)))

    def with_changes(
        self, records: Iterable[Record], removed_ids: Collection[str]
    ) -> "History":
        """Return a copy without the jobs in *removed_ids*, then add *records* to it."""
        removed = {make_directory_name(job_id): job_id for job_id in removed_ids}
        unarchived = {
            name: kept for name, kept in self.unarchived.items() if name not in removed
        }
        for record in records:
            name = make_directory_name(record.job_id)
            unarchived[name] = (*unarchived.get(name, ()), record)
        names = self.names.difference(removed).union(unarchived)
        return evolve(
            self,
            unarchived=unarchived,
            names=names,
            pending_deletions=self.pending_deletions | removed,
        )

    def find_newest_lines(
        self, limit: int, since: Instant | None, statuses: Collection[Status]
    ) -> list[Line]:
        """Return the last *limit* lines of all jobs together, newest first."""
        found: list[Line] = []
        for name in sorted(self.names):
            found += islice(self.for_directory(name).iter_lines(since, statuses), limit)
            if limit and len(found) >= 2 * limit:  # Prune only now and then.
                found = heapq.nlargest(limit, found, _get_finished_at)
                # With *limit* lines found, no older line can be in the result.
                since = _get_finished_at(found[-1])
        return heapq.nlargest(limit, found, _get_finished_at)


def _map_tails(
    record: Record, locate: Callable[[str, str], StoredTail]
) -> dict[str, StoredTail]:
    """Return ``locate(stream, text)`` for each stream of *record* that has output."""
    found = {stream: locate(stream, getattr(record, stream)) for stream in STREAMS}
    return {stream: tail for stream, tail in found.items() if tail != StoredTail(0)}


def _get_finished_at(line: Line) -> Instant:
    return line.record.finished_at
