"""Reads and formats state.json, and jobs.backup.json, which has the same format.

People may edit state.json, so each field of a spec has its own line. A job's state and
a record take one line each, to keep the file small: every run writes it twice.
"""

import json
import shlex
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any
from zlib import crc32

from attrs import evolve, field, frozen

from bosssched.errors import UnreadableState
from bosssched.home import Home
from bosssched.model.codec import decode, encode, require_json_type
from bosssched.model.fields import always_written
from bosssched.model.instant import format_instant
from bosssched.model.job import Job
from bosssched.model.json_text import parse_json
from bosssched.model.record import Record
from bosssched.model.snapshot import (
    DESKTOP,
    HomeState,
    Hook,
    NotifierSetting,
    RemovedRun,
    Snapshot,
)
from bosssched.store.old_state import upgrade_job
from bosssched.text import quote_text

VERSION = 1  # The "version" key, which must stay as version 0.1 expects it.
FORMAT = 3  # The "format" key, which numbers the layout of the whole home.
_ONE_LINE_ENCODER = json.JSONEncoder(ensure_ascii=False)


@frozen
class StateContents:
    """The parsed contents of state.json."""

    jobs: tuple[Job, ...]
    # By job id: the records that have not been archived in history/ yet.
    history: dict[str, tuple[Record, ...]] = field(factory=dict)
    removed_runs: tuple[RemovedRun, ...] = ()
    hooks: tuple[Hook, ...] = ()
    # The ids of removed jobs whose files may still be in history/ and output/.
    removed_job_ids: tuple[str, ...] = always_written((), key="forgotten")
    home: HomeState = field(factory=HomeState)
    format: int | None = None  # None until the home has been migrated.
    # The CRC-32 of the file, or None if there is no file.
    checksum: int | None = field(default=None, eq=False)

    @property
    def lacks_health(self) -> bool:
        """Whether the jobs were stored without their last success and bad record.

        Health is computed from those two. They are missing from the files of 0.1 and
        0.2, and from the backup. Such a file has neither a format nor a boot id, while
        every later daemon stores at least one of them.
        """
        return bool(self.jobs) and self.format is None and self.home.boot is None

    def iter_records(self) -> Iterator[Record]:
        """Yield all the records, each with the job id that it is listed under.

        That id differs from the record's own if someone has renamed the job by hand.
        """
        for job_id, records in self.history.items():
            yield from (evolve(record, job_id=job_id) for record in records)

    def build_snapshot(self) -> Snapshot:
        return Snapshot(
            {job.id: job for job in self.jobs},
            {removed.running.run_id: removed for removed in self.removed_runs},
            {hook.run_id: hook for hook in self.hooks},
            self.home,
        )


class _NewerFormatError(ValueError):
    """The file was written by a newer version. It is not damaged."""


def read_state(home: Home) -> StateContents:
    """Read the home's state.json, or raise UnreadableState. No file means no jobs."""
    try:
        with open(home.state, "rb") as file:
            return _parse_state(file.read())
    except FileNotFoundError:
        return StateContents(())
    except OSError as error:
        raise UnreadableState(f"cannot read {home.state}: {error.strerror}") from None
    except ValueError as error:
        command = (
            None
            if isinstance(error, _NewerFormatError)
            else _build_restore_command(home)
        )
        raise UnreadableState(f"cannot read {home.state}: {error}", command) from None


def read_notifier_from_backup(home: Home) -> NotifierSetting:
    """Return the notifier setting in the backup, or the default if it can't be read.

    This is for when state.json is unreadable. Only that one key is decoded, since the
    rest of the backup may be too new for this version as well.
    """
    with suppress(OSError, ValueError, KeyError), open(home.backup, "rb") as file:
        setting = require_json_type(parse_json(file.read()), dict)["notify"]
        return decode({"notify": setting}, HomeState).notify
    return DESKTOP


def _build_restore_command(home: Home) -> str | None:
    """Return a shell command that restores the backup, or None if that is unusable."""
    try:
        with open(home.backup, "rb") as file:
            _parse_state(file.read())
    except (OSError, ValueError):
        return None
    return (
        f"cd {shlex.quote(home.path)} && mv state.json state.json.damaged "
        "&& cp jobs.backup.json state.json"
    )


def _parse_state(text: bytes) -> StateContents:
    """Parse a state file and upgrade its jobs, or raise ValueError."""
    if not text.strip():
        raise ValueError("the file is empty")
    data = require_json_type(parse_json(text), dict)
    version = data.get("version")
    if type(version) is not int or version < 1:
        raise ValueError(f"version must be {VERSION}")
    if version > VERSION:
        raise _NewerFormatError(
            f"version {version} is newer than this boss-sched can read"
        )
    if type(format := data.get("format")) is int and format > FORMAT:
        raise _NewerFormatError(
            f"format {format} is newer than this boss-sched can read"
        )
    contents = decode(data, StateContents)
    jobs = tuple(
        _schedule_one_shot_if_stateless(
            upgrade_job(job, entry), "state" in entry, contents.history.get(job.id, ())
        )
        for job, entry in zip(contents.jobs, data["jobs"], strict=True)
    )
    _require_unique("job id", (job.id for job in jobs))
    run_ids = (job.state.running.run_id for job in jobs if job.state.running)
    _require_unique("run_id", run_ids)
    # The fields of HomeState are top-level keys of the file.
    return evolve(
        contents, jobs=jobs, home=decode(data, HomeState), checksum=crc32(text)
    )


def _schedule_one_shot_if_stateless(
    job: Job, has_state: bool, history: Iterable[Record]
) -> Job:
    """Set ``next_run_at`` for a one-shot that was stored with no state.

    The job is left alone if *history* already has a record for its slot.
    """
    slot = job.spec.schedule.only_slot
    if has_state or slot is None or any(record.slot == slot for record in history):
        return job
    return job.with_state(next_run_at=slot)


def _require_unique(label: str, values: Iterable[str]) -> None:
    """Raise ValueError if any of *values* is empty or repeated."""
    seen = set()
    for value in values:
        if not value or value in seen:
            raise ValueError(f"{label} {quote_text(value)} is empty or appears twice")
        seen.add(value)


def _format_one_line(value: object) -> bytes:
    """Return *value* as one line of JSON, in UTF-8."""
    # A lone surrogate becomes the JSON escape that it was read from.
    return _ONE_LINE_ENCODER.encode(encode(value)).encode(errors="backslashreplace")


def _format_block(brackets: bytes, items: Iterable[bytes], depth: int) -> bytes:
    """Join *items* inside two *brackets*, one a line, indented by *depth* levels."""
    margin = b"\n" + b"  " * depth
    inside = (b"," + margin).join(items)
    # margin[:-2] puts the closing bracket one level further out.
    return (
        brackets[:1] + margin + inside + margin[:-2] + brackets[1:]
        if inside
        else brackets
    )


def _format_object(members: Iterable[tuple[str, bytes]], depth: int) -> bytes:
    """Format a JSON object from its keys and their already formatted values."""
    return _format_block(
        b"{}", (_format_one_line(name) + b": " + text for name, text in members), depth
    )


@frozen
class EncodedJob:
    """A job with its cached JSON, so that a commit encodes only the changed jobs."""

    job: Job
    text: bytes  # Its entry in state.json.
    backup_text: bytes  # Its entry in the backup, which leaves out most of its state.

    @classmethod
    def from_job(cls, job: Job) -> "EncodedJob":
        spec = _format_object(
            ((key, _format_one_line(value)) for key, value in encode(job.spec).items()),
            3,
        )

        def format_entry(state: object) -> bytes:
            member = b"" if state is None else b', "state": ' + _format_one_line(state)
            return b'{"spec": ' + spec + member + b"}"

        return cls(job, format_entry(job.state), format_entry(_build_backup_state(job)))


def _build_backup_state(job: Job) -> dict[str, Any] | None:
    """Return the part of a job's state that the backup keeps, or None for no state.

    That is whatever keeps the job from running, so that restoring the backup does not
    start a job that is paused, auto-disabled or finished.
    """
    state = job.state
    blockers = {"paused": state.paused, "disabled_reason": state.disabled_reason}
    kept = {name: encode(value) for name, value in blockers.items() if value}
    slot = job.spec.schedule.only_slot
    if kept and slot is not None and not job.has_used_only_slot:
        kept["next_run_at"] = format_instant(slot)
    # A one-shot whose slot is used up keeps an empty state. With no state at all, it
    # would be scheduled again.
    return kept if kept or job.has_used_only_slot else None


def format_state_file(
    jobs: Iterable[bytes], history: Iterable[Sequence[Record]], **extras: Any
) -> bytes:
    """Return the text of a state file.

    *jobs* are already formatted, and *history* has one non-empty sequence of records
    for each job that has any. *extras* become further keys, unless they are empty.
    """
    history_members = (
        (records[0].job_id, _format_block(b"[]", map(_format_one_line, records), 3))
        for records in history
    )
    members = [
        ("version", _format_one_line(VERSION)),
        ("jobs", _format_block(b"[]", jobs, 2)),
        ("history", _format_object(history_members, 2)),
        *((name, _format_one_line(value)) for name, value in extras.items() if value),
    ]
    return _format_object(members, 1) + b"\n"
