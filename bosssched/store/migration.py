"""Brings a job's history from versions 0.1 to 0.3 into today's files.

Those versions kept a record's tails in the record: in state.json, and from 0.2 in a
file such as ``history/JOB/0000000007-RUN.json``. Only 0.3 had lines and streams too.
Each step here can be done twice, and the record files go last, so the daemon may be
killed at any point.
"""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress

from attrs import evolve

from bosssched.model.codec import decode, parse_json
from bosssched.model.instant import Instant
from bosssched.model.record import KEPT_RECORDS, Cause, Record, Status
from bosssched.scheduler.alerts.bad_records import apply_history
from bosssched.store import durable, lines
from bosssched.store.history import History, JobHistory
from bosssched.store.lines import Line
from bosssched.store.statefile import Contents

_RECORD_FILE = re.compile(r"\d{10}-.*\.json")
_CAUSES = {
    "skipped: too late": Cause.TOO_LATE,
    "skipped: the job said not now": Cause.NOT_NOW,
    "skipped: the job was disabled": Cause.DISABLED,
    "skipped: the job got a new schedule": Cause.RESCHEDULED,
    "skipped: the clock went back": Cause.CLOCK_WENT_BACK,
    "stopped on request": Cause.STOPPED,
}
_TOO_LATE = re.compile(
    r"skipped: too late \((\d{1,18})s past slot, max_lateness (\d{1,18})s\)(?:; (.*))?",
    re.S,
)
_TIMED_OUT = re.compile(r"timed out after (\d{1,18})s(?:; (.*))?", re.S)


def migrate(job: JobHistory, complain: Callable[[str], None]) -> None:
    if not job.has_files:
        raise OSError(f"{job.directory} is still that of a removed job")
    in_files = dict(_record_files(job, complain))
    records = {each.run_id: each for each in (*in_files.values(), *job.held)}
    tails = {run_id: job.store_tails(each) for run_id, each in records.items()}
    job.sync([], tails)

    paths = lines.line_files(job.directory, job.damage)
    old = {number: lines.read_rows(path, job.damage) for number, path in paths.items()}
    for number, path in paths.items():
        if path in job.damage.causes and not old[number]:
            raise OSError(f"cannot read {path}")  # It must not be written over.
    new = _with_tails(old, {k: Line(each, tails[k]) for k, each in records.items()})
    for number, rows in new.items():
        if rows != old.get(number):
            path = lines.file_path(job.directory, number)
            durable.make_directories_for(path)
            durable.replace(path, b"".join(row + b"\n" for row in rows))
    durable.sync(os.path.dirname(job.directory), fully=False)
    durable.sync(job.directory, fully=bool(in_files))

    for path in in_files:
        os.unlink(path)


def add_missing_health(contents: Contents, history: History, now: Instant) -> Contents:
    """Derive each job's health from its history, if state.json has none.

    This only reads, and it works before the history has been migrated.
    """
    if not contents.lacks_health:
        return contents
    jobs = tuple(
        apply_history(job, _read_recent_records(history.of(job.id)), now)
        for job in contents.jobs
    )
    return evolve(contents, jobs=jobs)


def _read_recent_records(job: JobHistory) -> list[Record]:
    """Return the job's last records from files of any format, oldest first."""
    records: list[Record] = []
    with suppress(OSError):  # The migration reports what it can't read.
        records += (record for _, record in _record_files(job, lambda _: None))
    records += (line.record for line in reversed(job.recent()))
    return list({record.run_id: record for record in records}.values())


def _record_files(
    job: JobHistory, complain: Callable[[str], None]
) -> Iterator[tuple[str, Record]]:
    """Each path with its record, oldest first."""
    names = []
    with suppress(FileNotFoundError, NotADirectoryError):
        names = sorted(filter(_RECORD_FILE.fullmatch, os.listdir(job.directory)))
    for path in (os.path.join(job.directory, name) for name in names):
        try:
            with open(path, "rb") as file:
                yield path, decode(parse_json(file.read()), Record)
        except (ValueError, PermissionError, IsADirectoryError) as error:
            complain(f"damaged history, left as it is: {path}: {error}")


def _with_tails(
    files: dict[int, list[bytes]], full: dict[str, Line]
) -> dict[int, list[bytes]]:
    """The rows of each line file, with every *full* line in its place among them."""
    unlisted, first_at = dict(full), None

    def renewed(row: bytes) -> bytes:
        nonlocal first_at
        try:
            line = Line.parse(row)
        except ValueError:
            return row
        first_at = first_at or line.record.finished_at
        unlisted.pop(line.record.run_id, None)
        return _row(full.get(line.record.run_id, line))

    new = {number: [*map(renewed, rows)] for number, rows in files.items()}
    # A version that has left 50 records may have dropped others, which a gap shows.
    last = max(new, default=2 if len(unlisted) >= KEPT_RECORDS else 1)
    for line in unlisted.values():
        # A last success or failure could outlive its line, and goes before them all.
        is_early = first_at is not None and line.record.finished_at < first_at
        new.setdefault(0 if is_early else last, []).append(_row(line))
    return new


def _row(line: Line) -> bytes:
    return evolve(line, record=_with_cause(line.record)).row()


def _with_cause(record: Record) -> Record:
    """With the fields for what those versions said only in its ``detail``."""
    detail = record.detail or ""
    for words, cause in _CAUSES.items():
        if detail.startswith(words):
            record = evolve(record, cause=cause)
    if found := _TOO_LATE.fullmatch(detail):
        late, limit = int(found[1]), int(found[2])
        return evolve(record, late_seconds=late, limit_seconds=limit, note=found[3])
    if record.status is Status.TIMEOUT and (found := _TIMED_OUT.fullmatch(detail)):
        return evolve(record, limit_seconds=int(found[1]), note=found[2])
    return record
