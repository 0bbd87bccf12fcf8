"""The format of state.json, and of the backup that can stand in for it.

People may edit the file, so each field of a spec has a line of its own. A job's state
and a record take one line each, because every run writes the whole file twice.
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
from bosssched.model.codec import decode, encode, expect, parse_json
from bosssched.model.instant import format_instant
from bosssched.model.job import Job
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
from bosssched.text import quoted

VERSION = 1  # Of state.json, as version 0.1 knows it.
FORMAT = 3  # Of the whole home.
_ONE_LINE = json.JSONEncoder(ensure_ascii=False)


@frozen
class Contents:
    """What state.json holds."""

    jobs: tuple[Job, ...]
    history: dict[str, tuple[Record, ...]] = field(factory=dict)
    removed_runs: tuple[RemovedRun, ...] = ()
    hooks: tuple[Hook, ...] = ()
    # Removed jobs whose files may still lie in history/ and output/.
    forgotten: tuple[str, ...] = ()
    home: HomeState = field(factory=HomeState)
    format: int | None = None  # None until the home has been migrated.
    checksum: int | None = field(default=None, eq=False)  # Of the file, if it exists.

    @property
    def lacks_health(self) -> bool:
        """Whether the jobs were stored without their last success and bad record.

        That is so in the files of 0.1 and 0.2, and in the backup. Every later daemon
        stores the format or the boot.
        """
        return bool(self.jobs) and self.format is None and self.home.boot is None

    def records(self) -> Iterator[Record]:
        """Each belongs to the job that it stands under, which may have been renamed."""
        for job_id, records in self.history.items():
            yield from (evolve(record, job_id=job_id) for record in records)

    def snapshot(self) -> Snapshot:
        return Snapshot(
            {job.id: job for job in self.jobs},
            {each.running.run_id: each for each in self.removed_runs},
            {hook.run_id: hook for hook in self.hooks},
            self.home,
        )


class _TooNew(ValueError):
    pass


def read_state(home: Home) -> Contents:
    try:
        with open(home.state, "rb") as file:
            return _parse(file.read())
    except FileNotFoundError:
        return Contents(())
    except OSError as error:
        raise UnreadableState(f"cannot read {home.state}: {error.strerror}") from None
    except ValueError as error:
        way_back = None if isinstance(error, _TooNew) else _way_back(home)
        raise UnreadableState(f"cannot read {home.state}: {error}", way_back) from None


def backed_up_notifier(home: Home) -> NotifierSetting:
    """Only that key is read, since the rest may be too new for us as well."""
    with suppress(OSError, ValueError, KeyError), open(home.backup, "rb") as file:
        setting = expect(parse_json(file.read()), dict)["notify"]
        return decode({"notify": setting}, HomeState).notify
    return DESKTOP


def _way_back(home: Home) -> str | None:
    try:
        with open(home.backup, "rb") as file:
            _parse(file.read())
    except (OSError, ValueError):
        return None
    return (
        f"cd {shlex.quote(home.path)} && mv state.json state.json.damaged "
        "&& cp jobs.backup.json state.json"
    )


def _parse(text: bytes) -> Contents:
    if not text.strip():
        raise ValueError("the file is empty")
    data = expect(parse_json(text), dict)
    version = data.get("version")
    if type(version) is not int or version < 1:
        raise ValueError(f"version must be {VERSION}")
    if version > VERSION:
        raise _TooNew(f"version {version} is newer than this boss-sched can read")
    if type(format := data.get("format")) is int and format > FORMAT:
        raise _TooNew(f"format {format} is newer than this boss-sched can read")
    contents = decode(data, Contents)
    jobs = tuple(
        _arm_if_stateless(
            upgrade_job(job, entry), "state" in entry, contents.history.get(job.id, ())
        )
        for job, entry in zip(contents.jobs, data["jobs"], strict=True)
    )
    _check_distinct("job id", (job.id for job in jobs))
    _check_distinct("run_id", (j.state.running.run_id for j in jobs if j.state.running))
    return evolve(
        contents, jobs=jobs, home=decode(data, HomeState), checksum=crc32(text)
    )


def _arm_if_stateless(job: Job, has_state: bool, history: Iterable[Record]) -> Job:
    """Give a one-shot that was stored with no state its slot, unless that has run."""
    slot = job.spec.schedule.only_slot
    if has_state or slot is None or any(record.slot == slot for record in history):
        return job
    return job.with_state(next_run_at=slot)


def _check_distinct(what: str, values: Iterable[str]) -> None:
    seen = set()
    for value in values:
        if not value or value in seen:
            raise ValueError(f"{what} {quoted(value)} is empty or stands twice")
        seen.add(value)


def _line(value: object) -> bytes:
    # A lone surrogate becomes the JSON escape that it was read from.
    return _ONE_LINE.encode(encode(value)).encode(errors="backslashreplace")


def _block(brackets: bytes, items: Iterable[bytes], depth: int) -> bytes:
    """An array or an object, with an item on each line, *depth* levels in."""
    margin = b"\n" + b"  " * depth
    inside = (b"," + margin).join(items)
    return (
        brackets[:1] + margin + inside + margin[:-2] + brackets[1:]
        if inside
        else brackets
    )


def _object(members: Iterable[tuple[str, bytes]], depth: int) -> bytes:
    return _block(b"{}", (_line(name) + b": " + text for name, text in members), depth)


@frozen
class EncodedJob:
    """A job beside its text, so that a commit encodes only the jobs that changed."""

    job: Job
    text: bytes
    backup_text: bytes

    @classmethod
    def of(cls, job: Job) -> "EncodedJob":
        spec = _object(((k, _line(each)) for k, each in encode(job.spec).items()), 3)

        def text(state: object) -> bytes:
            member = b"" if state is None else b', "state": ' + _line(state)
            return b'{"spec": ' + spec + member + b"}"

        return cls(job, text(job.state), text(_lasting(job)))


def _lasting(job: Job) -> dict[str, Any] | None:
    """What keeps a job from running must outlive a return to the backup."""
    state = job.state
    held = {"paused": state.paused, "disabled_reason": state.disabled_reason}
    lasting = {name: encode(value) for name, value in held.items() if value}
    slot = job.spec.schedule.only_slot
    if lasting and slot is not None and not job.is_spent:
        lasting["next_run_at"] = format_instant(slot)
    # With no state at all, a spent one-shot would be armed again.
    return lasting if lasting or job.is_spent else None


def document(
    jobs: Iterable[bytes], history: Iterable[Sequence[Record]], **extras: Any
) -> bytes:
    """A state file, with each job's records. An extra that is empty is left out."""
    records = ((each[0].job_id, _block(b"[]", map(_line, each), 3)) for each in history)
    members = [
        ("version", _line(VERSION)),
        ("jobs", _block(b"[]", jobs, 2)),
        ("history", _object(records, 2)),
        *((name, _line(value)) for name, value in extras.items() if value),
    ]
    return _object(members, 1) + b"\n"
