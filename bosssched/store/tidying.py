"""How much of a job's history is kept: 90 days, within 64 MiB.

The oldest goes first, and output before lines. Age is counted back from the job's
newest record, so a job that no longer runs keeps what it has. The last 50 records,
the last success and the last failure always keep their lines and their tails.
"""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress

from attrs import Factory, define

from bosssched.model.instant import DAY, Instant
from bosssched.model.record import KEPT_RECORDS, Record
from bosssched.store import lines
from bosssched.store.history import FAILURES, SUCCESSES, JobHistory
from bosssched.store.lines import Line
from bosssched.store.output import StoredTail, cut_to_tails

KEPT_FOR = 90 * DAY
JOB_BYTES = 64 << 20
BLOCK_BYTES = 4096  # A file takes at least this much of a disk.
_RUN_ID = re.compile(rb'"run_id":\s*"([^"]*)"')


@define
class Excess:
    """What a job has over its limits. To find it is slow, and to remove it quick."""

    paths: list[str] = Factory(list)
    to_cut: dict[str, dict[str, StoredTail]] = Factory(dict)  # The tails by stem.

    def remove(self) -> None:
        for stem, tails in self.to_cut.items():
            cut_to_tails(stem, tails)
        for path in self.paths:
            with suppress(FileNotFoundError):
                os.unlink(path)


def protected(newest_first: Sequence[Record]) -> set[str]:
    """The run ids of the last 50 of these, the last success and the last failure."""
    lasts = (
        next((each for each in newest_first if each.status in statuses), None)
        for statuses in (SUCCESSES, FAILURES)
    )
    return {each.run_id for each in (*newest_first[:KEPT_RECORDS], *lasts) if each}


def excess_of(job: JobHistory) -> Excess:
    recent = [line.record for line in job.recent()]
    if not (recent and job.has_files):
        return Excess()
    lasts = [line.record for line in map(job.last, (SUCCESSES, FAILURES)) if line]
    survey = _Survey(job, recent[0].finished_at - KEPT_FOR, protected(recent + lasts))
    line_files = list(lines.line_files(job.directory, job.damage).values())
    survey.over = sum(map(_size, line_files)) - JOB_BYTES
    survey.pick_output(last_to_go={record.run_id for record in lasts})
    survey.pick_lines(line_files[:-1])
    return survey.excess


@define
class _Survey:
    """Picks a job's excess, oldest first. *over* counts the bytes yet to be freed."""

    _job: JobHistory
    _horizon: Instant  # What finished before this is too old.
    _protected: set[str]
    over: int = 0
    excess: Excess = Factory(Excess)

    def pick_output(self, last_to_go: set[str]) -> None:
        runs = self._runs_with_output()
        self.over += sum(size for _, files in runs for size in files.values())
        for line, files in sorted(runs, key=lambda r: r[0].record.run_id in last_to_go):
            record, size = line.record, sum(files.values())
            if record.run_id not in self._protected:
                if self.over > 0 or record.finished_at < self._horizon:
                    self.excess.paths += files
                    self.over -= size
            elif self.over > 0 and line is runs[-1][0]:
                # The newest output stays whole, and no line is dropped to make room.
                self.over -= size
            elif self.over > 0:
                self._cut(line, size)

    def pick_lines(self, full_files: list[str]) -> None:
        for path in full_files:
            records = [line.record for line in lines.read_lines(path, self._job.damage)]
            if self.over <= 0 and any(r.finished_at >= self._horizon for r in records):
                return
            if records and self._protected.isdisjoint(r.run_id for r in records):
                self.excess.paths.append(path)
                self.over -= _size(path)

    def _cut(self, line: Line, size: int) -> None:
        tails = self._job.tails_of(line)
        left = sum(tail.size + BLOCK_BYTES for tail in tails.values())
        if left < size and any(tail.cut for tail in tails.values()):
            self.excess.to_cut[self._job.stem(line.record.run_id)] = tails
            self.over -= size - left

    def _runs_with_output(self) -> list[tuple[Line, dict[str, int]]]:
        """Oldest first, each with the sizes of its files by path."""
        job, by_stem = self._job, _files_by_stem(self._job.output_directory)

        def has_output(row: bytes) -> bool:
            found = _RUN_ID.search(row)
            return bool(
                found and job.stem(found[1].decode(errors="replace")) in by_stem
            )

        found = job.search(has_output) if by_stem else ()
        runs = [(line, by_stem.pop(job.stem(line.record.run_id), {})) for line in found]
        # Output with no record is a live run's, or has lost its line to damage.
        for path in (path for files in by_stem.values() for path in files):
            with suppress(FileNotFoundError):
                if os.stat(path).st_mtime_ns < self._horizon:
                    self.excess.paths.append(path)
        return [(line, files) for line, files in reversed(runs) if files]


def _files_by_stem(directory: str) -> dict[str, dict[str, int]]:
    by_stem: dict[str, dict[str, int]] = defaultdict(dict)
    with suppress(FileNotFoundError, NotADirectoryError):
        for name in os.listdir(directory):
            path = os.path.join(directory, name)
            by_stem[os.path.join(directory, name.partition(".")[0])][path] = _size(path)
    return by_stem


def _size(path: str) -> int:
    with suppress(FileNotFoundError):
        return max(BLOCK_BYTES, os.stat(path).st_size)
    return 0
