"""Decides which history to delete: a job's excess over 64 MiB, and old one-shots.

No age limit applies, so a wrong clock can't cause history to be deleted. The oldest
goes first, and output goes before lines. The last 50 records, the last success and the
last failure are *protected*: they always keep their lines and their tails (the last
16 KiB of stdout and stderr).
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

JOB_BYTES = 64 << 20  # The limit on one job's lines and output together.
KEPT_ONE_SHOTS = 1000  # How many self-deleted one-shots keep their history.
BLOCK_BYTES = 4096  # A file takes at least this much of a disk.
_RUN_ID = re.compile(rb'"run_id":\s*"([^"]*)"')

_FilesByStem = dict[str, dict[str, int]]  # The sizes of each run's files, by path.


@define
class Excess:
    """The files to delete or shrink to bring a job's history within its limit.

    Finding them is slow and removing them is quick, so the two are separate steps, and
    only the removal occupies the writer thread.
    """

    paths: list[str] = Factory(list)  # The files to delete.
    # The runs whose output is to be cut down to its tails, by the stem of their files.
    to_cut: dict[str, dict[str, StoredTail]] = Factory(dict)

    def remove(self) -> None:
        for stem, tails in self.to_cut.items():
            cut_to_tails(stem, tails)
        for path in self.paths:
            with suppress(FileNotFoundError):
                os.unlink(path)


def find_protected_run_ids(newest_first: Sequence[Record]) -> set[str]:
    """Return the run ids of the last 50 records, the last success and last failure."""
    last_outcomes = (
        next((record for record in newest_first if record.status in statuses), None)
        for statuses in (SUCCESSES, FAILURES)
    )
    return {
        record.run_id
        for record in (*newest_first[:KEPT_RECORDS], *last_outcomes)
        if record
    }


def find_surplus_one_shots(history: History, names: Sequence[str]) -> list[str]:
    """Return those of *names* that are not among the KEPT_ONE_SHOTS last to finish.

    *names* are the directory names of histories that self-deleted one-shots left.
    """
    if len(names) <= KEPT_ONE_SHOTS:
        return []
    last_lines = {name: history.for_directory(name).find_last_line() for name in names}
    ends = [
        (line.record.finished_at, name) for name, line in last_lines.items() if line
    ]
    return [name for _, name in sorted(ends, reverse=True)[KEPT_ONE_SHOTS:]]


def find_excess(job: JobHistory) -> Excess:
    """Find what to delete or shrink in a job's history, without changing anything."""
    if not job.owns_directories:
        return Excess()
    line_files = list(lines.list_line_files(job.directory, job.damage).values())
    output = _list_files_by_stem(job.output_directory)
    line_bytes = sum(map(_estimate_disk_usage, line_files))
    output_bytes = sum(sum(files.values()) for files in output.values())
    if line_bytes + output_bytes <= JOB_BYTES:
        return Excess()
    recent = [line.record for line in job.read_recent_lines()]
    last_outcomes = [
        line.record for line in map(job.find_last_line, (SUCCESSES, FAILURES)) if line
    ]
    picker = _ExcessPicker(
        job,
        find_protected_run_ids(recent + last_outcomes),
        bytes_to_free=line_bytes - JOB_BYTES,  # pick_output adds the output's size.
    )
    picker.pick_output(
        output, pick_last_ids={record.run_id for record in last_outcomes}
    )
    # The newest line file is still being appended to, and always stays.
    picker.pick_lines(line_files[:-1])
    return picker.excess


@define
class _ExcessPicker:
    """Picks files for *excess*, oldest first, until *bytes_to_free* is used up."""

    _job: JobHistory
    _protected_ids: set[str]
    bytes_to_free: int
    excess: Excess = Factory(Excess)

    def pick_output(self, by_stem: _FilesByStem, pick_last_ids: set[str]) -> None:
        """Add the size of the job's output to *bytes_to_free*, and pick output to free.

        An unprotected run loses all its output, and a protected run all but its tails.
        The runs in *pick_last_ids* are picked after all the others.
        """
        runs = self._list_runs_with_output(by_stem)
        self.bytes_to_free += sum(size for _, files in runs for size in files.values())
        for line, files in sorted(
            runs, key=lambda run: run[0].record.run_id in pick_last_ids
        ):
            if self.bytes_to_free <= 0:
                return
            size = sum(files.values())
            if line.record.run_id not in self._protected_ids:
                self.excess.paths += files
                self.bytes_to_free -= size
            elif line is runs[-1][0]:
                # The newest run's output stays whole. Count it as freed anyway, so that
                # no line is deleted to make room for it.
                self.bytes_to_free -= size
            else:
                self._pick_cut(line, size)

    def pick_lines(self, full_files: list[str]) -> None:
        """Pick line files with no protected record. *full_files* is oldest first."""
        for path in full_files:
            if self.bytes_to_free <= 0:
                return
            records = [line.record for line in lines.read_lines(path, self._job.damage)]
            if records and self._protected_ids.isdisjoint(
                record.run_id for record in records
            ):
                self.excess.paths.append(path)
                self.bytes_to_free -= _estimate_disk_usage(path)

    def _pick_cut(self, line: Line, size: int) -> None:
        """Pick a run's output, now *size* bytes, to cut to its tails, if that helps."""
        tails = self._job.locate_tails(line)
        size_after_cut = sum(tail.size + BLOCK_BYTES for tail in tails.values())
        if size_after_cut < size and any(tail.cut for tail in tails.values()):
            self.excess.to_cut[self._job.get_output_stem(line.record.run_id)] = tails
            self.bytes_to_free -= size - size_after_cut

    def _list_runs_with_output(
        self, by_stem: _FilesByStem
    ) -> list[tuple[Line, dict[str, int]]]:
        """List the runs that have output, oldest first, each with its files' sizes.

        Output with no record belongs to a live run, or to a line that is damaged. It is
        neither counted nor deleted.
        """
        job = self._job

        def has_output(text: bytes) -> bool:
            run_ids = (
                found[1].decode(errors="replace") for found in _RUN_ID.finditer(text)
            )
            return any(job.get_output_stem(run_id) in by_stem for run_id in run_ids)

        found = job.search(has_output) if by_stem else ()
        runs = [
            (line, by_stem.pop(job.get_output_stem(line.record.run_id), {}))
            for line in found
        ]
        return [(line, files) for line, files in reversed(runs) if files]


def _list_files_by_stem(directory: str) -> _FilesByStem:
    """Group a job's output files by stem: their path without the extension."""
    by_stem: _FilesByStem = defaultdict(dict)
    with suppress(FileNotFoundError, NotADirectoryError):
        for name in os.listdir(directory):
            path = os.path.join(directory, name)
            by_stem[os.path.join(directory, name.partition(".")[0])][path] = (
                _estimate_disk_usage(path)
            )
    return by_stem


def _estimate_disk_usage(path: str) -> int:
    """Return the file's size, but at least one block, or 0 if it does not exist."""
    with suppress(FileNotFoundError):
        return max(BLOCK_BYTES, os.stat(path).st_size)
    return 0
