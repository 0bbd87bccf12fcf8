"""Decides what history to delete: what a job has over 64 MiB, and old one-shots.

Age plays no part, so a wrong clock can't make history be deleted. The oldest goes
first, and output before lines. The last 50 records, the last success and the last
failure always keep their lines and their tails.
"""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress

from attrs import Factory, define

from bosssched.model.record import KEPT_RECORDS, Record
from bosssched.store import lines
from bosssched.store.history import FAILURES, SUCCESSES, History, JobHistory
from bosssched.store.lines import Line
from bosssched.store.output import StoredTail, cut_to_tails

JOB_BYTES = 64 << 20
KEPT_ONE_SHOTS = 1000  # How many self-deleted one-shots keep their history.
BLOCK_BYTES = 4096  # A file takes at least this much of a disk.
_RUN_ID = re.compile(rb'"run_id":\s*"([^"]*)"')

_FilesByStem = dict[str, dict[str, int]]  # The sizes of each run's files, by path.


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


def find_surplus_one_shots(history: History, names: Sequence[str]) -> list[str]:
    """Return those of the named histories that are not among the latest to end."""
    if len(names) <= KEPT_ONE_SHOTS:
        return []
    last_lines = {name: history.named(name).last() for name in names}
    ends = [
        (line.record.finished_at, name) for name, line in last_lines.items() if line
    ]
    return [name for _, name in sorted(ends, reverse=True)[KEPT_ONE_SHOTS:]]


def excess_of(job: JobHistory) -> Excess:
    if not job.has_files:
        return Excess()
    line_files = list(lines.line_files(job.directory, job.damage).values())
    output = _files_by_stem(job.output_directory)
    line_bytes = sum(map(_size, line_files))
    output_bytes = sum(sum(files.values()) for files in output.values())
    if line_bytes + output_bytes <= JOB_BYTES:
        return Excess()
    recent = [line.record for line in job.recent()]
    lasts = [line.record for line in map(job.last, (SUCCESSES, FAILURES)) if line]
    survey = _Survey(job, protected(recent + lasts), over=line_bytes - JOB_BYTES)
    survey.pick_output(output, last_to_go={record.run_id for record in lasts})
    survey.pick_lines(line_files[:-1])
    return survey.excess


@define
class _Survey:
    """Picks a job's excess, oldest first. *over* counts the bytes yet to be freed."""

    _job: JobHistory
    _protected: set[str]
    over: int
    excess: Excess = Factory(Excess)

    def pick_output(self, by_stem: _FilesByStem, last_to_go: set[str]) -> None:
        runs = self._runs_with_output(by_stem)
        self.over += sum(size for _, files in runs for size in files.values())
        for line, files in sorted(runs, key=lambda r: r[0].record.run_id in last_to_go):
            if self.over <= 0:
                return
            size = sum(files.values())
            if line.record.run_id not in self._protected:
                self.excess.paths += files
                self.over -= size
            elif line is runs[-1][0]:
                # The newest output stays whole, and no line is dropped to make room.
                self.over -= size
            else:
                self._cut(line, size)

    def pick_lines(self, full_files: list[str]) -> None:
        for path in full_files:
            if self.over <= 0:
                return
            records = [line.record for line in lines.read_lines(path, self._job.damage)]
            if records and self._protected.isdisjoint(r.run_id for r in records):
                self.excess.paths.append(path)
                self.over -= _size(path)

    def _cut(self, line: Line, size: int) -> None:
        tails = self._job.tails_of(line)
        left = sum(tail.size + BLOCK_BYTES for tail in tails.values())
        if left < size and any(tail.cut for tail in tails.values()):
            self.excess.to_cut[self._job.stem(line.record.run_id)] = tails
            self.over -= size - left

    def _runs_with_output(
        self, by_stem: _FilesByStem
    ) -> list[tuple[Line, dict[str, int]]]:
        """List the runs that have output, oldest first, each with its files.

        Output with no record is a live run's, or has lost its line to damage. It is
        neither counted nor deleted.
        """
        job = self._job

        def has_output(row: bytes) -> bool:
            found = _RUN_ID.search(row)
            return bool(
                found and job.stem(found[1].decode(errors="replace")) in by_stem
            )

        found = job.search(has_output) if by_stem else ()
        runs = [(line, by_stem.pop(job.stem(line.record.run_id), {})) for line in found]
        return [(line, files) for line, files in reversed(runs) if files]


def _files_by_stem(directory: str) -> _FilesByStem:
    by_stem: _FilesByStem = defaultdict(dict)
    with suppress(FileNotFoundError, NotADirectoryError):
        for name in os.listdir(directory):
            path = os.path.join(directory, name)
            by_stem[os.path.join(directory, name.partition(".")[0])][path] = _size(path)
    return by_stem


def _size(path: str) -> int:
    with suppress(FileNotFoundError):
        return max(BLOCK_BYTES, os.stat(path).st_size)
    return 0
