"""Converts the history of versions 0.1 to 0.3 to the current files.

Those versions kept the tails of a run's output inside its record: in state.json, and
from 0.2 in a record file such as ``history/JOB/0000000007-RUN.json``. Only 0.3 also had
the line files and stream files that are used today. Every step here is safe to repeat,
and the record files are deleted last, so the daemon may be killed at any point.
"""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress

from attrs import evolve

from bosssched.model.codec import decode
from bosssched.model.instant import Instant
from bosssched.model.json_text import parse_json
from bosssched.model.record import KEPT_RECORDS, Cause, Record, Status
from bosssched.scheduler.alerts.bad_records import apply_history
from bosssched.store import durable, lines
from bosssched.store.history import History, JobHistory
from bosssched.store.lines import Line
from bosssched.store.statefile import StateContents

_RECORD_FILE_NAME = re.compile(r"\d{10}-.*\.json")
_CAUSE_BY_DETAIL_PREFIX = {
    "skipped: too late": Cause.TOO_LATE,
    "skipped: the job said not now": Cause.NOT_NOW,
    "skipped: the job was disabled": Cause.DISABLED,
    "skipped: the job got a new schedule": Cause.RESCHEDULED,
    "skipped: the clock went back": Cause.CLOCK_WENT_BACK,
    "stopped on request": Cause.STOPPED,
}
_TOO_LATE_DETAIL = re.compile(
    r"skipped: too late \((\d{1,18})s past slot, max_lateness (\d{1,18})s\)(?:; (.*))?",
    re.S,
)
_TIMED_OUT_DETAIL = re.compile(r"timed out after (\d{1,18})s(?:; (.*))?", re.S)


def migrate_job_history(history: JobHistory, warn: Callable[[str], None]) -> None:
    """Move one job's old records into line files and stream files, or raise OSError.

    *warn* is called with a message for each damaged record file, which is left alone.
    """
    if not history.owns_directories:
        raise OSError(
            f"{history.directory} still has the history of a removed job with the "
            "same id"
        )
    records_by_path = dict(_read_record_files(history, warn))
    records = {
        record.run_id: record
        for record in (*records_by_path.values(), *history.unarchived)
    }
    tails = {run_id: history.store_tails(record) for run_id, record in records.items()}
    history.sync([], tails)

    paths = lines.list_line_files(history.directory, history.damage)
    old_rows = {
        number: lines.split_rows(lines.read_text(path, history.damage))
        for number, path in paths.items()
    }
    for number, path in paths.items():
        if path in history.damage.causes and not old_rows[number]:
            raise OSError(f"cannot read {path}")  # Replacing it would lose its lines.
    full_lines = {
        run_id: Line(record, tails[run_id]) for run_id, record in records.items()
    }
    new_rows = _merge_into_line_files(old_rows, full_lines)
    for number, rows in new_rows.items():
        if rows != old_rows.get(number):
            path = lines.make_line_file_path(history.directory, number)
            durable.make_directories_for(path)
            durable.replace(path, b"".join(row + b"\n" for row in rows))
    durable.sync(os.path.dirname(history.directory), fully=False)
    durable.sync(history.directory, fully=bool(records_by_path))

    for path in records_by_path:
        os.unlink(path)


def add_missing_health(
    contents: StateContents, history: History, now: Instant
) -> StateContents:
    """Derive each job's health from its history, if state.json has none.

    This only reads, and it works before the history has been migrated.
    """
    if not contents.lacks_health:
        return contents
    jobs = tuple(
        apply_history(job, _read_recent_records(history.for_job(job.id)), now)
        for job in contents.jobs
    )
    return evolve(contents, jobs=jobs)


def _read_recent_records(history: JobHistory) -> list[Record]:
    """Return the job's last records from files of any format, oldest first."""
    records: list[Record] = []
    with suppress(OSError):  # The migration reports what it can't read.
        records += (record for _, record in _read_record_files(history, lambda _: None))
    records += (line.record for line in reversed(history.read_recent_lines()))
    distinct = {record.run_id: record for record in records}
    return [_add_fields_from_detail(record) for record in distinct.values()]


def _read_record_files(
    history: JobHistory, warn: Callable[[str], None]
) -> Iterator[tuple[str, Record]]:
    """Yield the path and record of each readable record file, oldest first."""
    names = []
    with suppress(FileNotFoundError, NotADirectoryError):
        names = sorted(
            filter(_RECORD_FILE_NAME.fullmatch, os.listdir(history.directory))
        )
    for path in (os.path.join(history.directory, name) for name in names):
        try:
            with open(path, "rb") as file:
                yield path, decode(parse_json(file.read()), Record)
        except (ValueError, PermissionError, IsADirectoryError) as error:
            warn(f"a history file is damaged, and was left unchanged: {path}: {error}")


def _merge_into_line_files(
    files: dict[int, list[bytes]], full_lines: dict[str, Line]
) -> dict[int, list[bytes]]:
    """Return the new rows of each line file, by the file's number.

    *files* has the present rows. *full_lines* has, by run id, the lines that say where
    a run's output is stored. Each replaces the row of its run, or is added if there is
    none. Damaged rows are kept as they are.
    """
    # upgrade_row removes each run that has a row, which leaves the lines to be added.
    lines_to_add, first_line_at = dict(full_lines), None

    def upgrade_row(row: bytes) -> bytes:
        nonlocal first_line_at
        try:
            line = Line.parse(row)
        except ValueError:
            return row
        first_line_at = first_line_at or line.record.finished_at
        lines_to_add.pop(line.record.run_id, None)
        return _serialize_upgraded(full_lines.get(line.record.run_id, line))

    new_rows = {number: [*map(upgrade_row, rows)] for number, rows in files.items()}
    # With 50 records, the old version may have deleted earlier ones. Starting at file 2
    # leaves a gap in the numbers, which marks the history as incomplete.
    last_number = max(new_rows, default=2 if len(lines_to_add) >= KEPT_RECORDS else 1)
    for line in lines_to_add.values():
        # The record file of a last success or failure could be kept after its line was
        # deleted. Such a record goes into file 0, before all the other lines.
        is_early = first_line_at is not None and line.record.finished_at < first_line_at
        number = 0 if is_early else last_number
        new_rows.setdefault(number, []).append(_serialize_upgraded(line))
    return new_rows


def _serialize_upgraded(line: Line) -> bytes:
    return evolve(line, record=_add_fields_from_detail(line.record)).serialize()


def _add_fields_from_detail(record: Record) -> Record:
    """Return *record* with the fields that old versions gave only in ``detail``."""
    detail = record.detail or ""
    for prefix, cause in _CAUSE_BY_DETAIL_PREFIX.items():
        if detail.startswith(prefix):
            record = evolve(record, cause=cause)
    if found := _TOO_LATE_DETAIL.fullmatch(detail):
        late, limit = int(found[1]), int(found[2])
        return evolve(record, late_seconds=late, limit_seconds=limit, note=found[3])
    if record.status is Status.TIMEOUT and (
        found := _TIMED_OUT_DETAIL.fullmatch(detail)
    ):
        return evolve(record, limit_seconds=int(found[1]), note=found[2])
    return record
