"""How much of a job's history is kept: 90 days, within 64 MiB.

The oldest goes first, and output before lines. Age is counted back from the job's
newest record, so a job that no longer runs keeps what it has. The last 50 records,
the last success and the last failure always keep their lines and their tails.
"""

import os
import re
from collections import defaultdict
from contextlib import suppress

from attrs import Factory, define

from bosssched.model.instant import DAY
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


def excess_of(job: JobHistory) -> Excess:
    excess, recent = Excess(), job.recent()
    if not (recent and job.has_files):
        return excess
    horizon = recent[0].record.finished_at - KEPT_FOR
    lasts = {
        each.record.run_id for each in map(job.last, (SUCCESSES, FAILURES)) if each
    }
    protected = lasts | {each.record.run_id for each in recent}
    line_files = list(lines.line_files(job.directory, job.damage).values())
    outputs = _outputs(job)
    over = sum(map(_size, line_files)) - JOB_BYTES
    over += sum(size for _, files in outputs for size in files.values())

    # The last success and failure are the most likely to be wanted whole.
    for line, files in sorted(outputs, key=lambda each: each[0].record.run_id in lasts):
        record, tails = line.record, job.tails_of(line)
        if record.run_id not in protected:
            if over > 0 or record.finished_at < horizon:
                excess.paths += files
                over -= sum(files.values())
        elif over > 0 and line == outputs[-1][0]:
            over -= sum(files.values())  # The newest stays whole, but costs no line.
        elif over > 0 and any(tail.cut for tail in tails.values()):
            left = sum(tail.size + BLOCK_BYTES for tail in tails.values())
            if left < sum(files.values()):
                excess.to_cut[job.stem(record.run_id)] = tails
                over -= sum(files.values()) - left

    for path in line_files[:-1]:
        records = [line.record for line in lines.read_lines(path, job.damage)]
        if over <= 0 and any(each.finished_at >= horizon for each in records):
            break
        if records and protected.isdisjoint(each.run_id for each in records):
            excess.paths.append(path)
            over -= _size(path)
    return excess


def _outputs(job: JobHistory) -> list[tuple[Line, dict[str, int]]]:
    """The recorded runs that have output, oldest first, with their sizes by path."""
    by_stem: dict[str, dict[str, int]] = defaultdict(dict)
    with suppress(FileNotFoundError, NotADirectoryError):
        for name in os.listdir(job.output_directory):
            path = os.path.join(job.output_directory, name)
            by_stem[path[: -len(name)] + name.partition(".")[0]][path] = _size(path)

    def has_output(row: bytes) -> bool:
        found = _RUN_ID.search(row)
        return (
            found is not None and job.stem(found[1].decode(errors="replace")) in by_stem
        )

    found = job.search(has_output) if by_stem else ()
    outputs = ((line, by_stem.pop(job.stem(line.record.run_id), {})) for line in found)
    return [(line, files) for line, files in outputs if files][::-1]


def _size(path: str) -> int:
    with suppress(FileNotFoundError):
        return max(BLOCK_BYTES, os.stat(path).st_size)
    return 0
