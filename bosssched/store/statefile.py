"""The format of state.json, and of the backup that can stand in for it.

People may edit the file, so specs are indented. What each run changes takes a line.
"""

import json
import os
import shlex
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from attrs import evolve, field, frozen

from bosssched.errors import UnreadableState
from bosssched.home import Home
from bosssched.model.codec import decode, encode, expect, parse_json
from bosssched.model.instant import Instant, format_instant
from bosssched.model.job import Job
from bosssched.model.record import Record
from bosssched.model.snapshot import HomeState, Hook, RemovedRun, Snapshot
from bosssched.model.spec import SETTINGS
from bosssched.text import UNLIMITED, quoted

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
    migrated_at: Instant | None = None  # If it had any history then.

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


def _way_back(home: Home) -> str | None:
    if not os.path.exists(home.backup):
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
        _completed(job, "state" in entry, contents.history.get(job.id, ()))
        for job, entry in zip(contents.jobs, data["jobs"], strict=True)
    )
    _check_distinct("job id", (job.id for job in jobs))
    _check_distinct("run_id", (j.state.running.run_id for j in jobs if j.state.running))
    return evolve(contents, jobs=jobs, home=decode(data, HomeState))


def _completed(job: Job, has_state: bool, history: Iterable[Record]) -> Job:
    """Cap the numbers that version 0.1 allowed, and arm a one-shot with no state."""
    for name in SETTINGS:
        if type(value := getattr(job.spec, name)) is int and value > UNLIMITED:
            job = job.with_spec(**{name: UNLIMITED})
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


def _dump(value: object, depth: int = 0) -> bytes:
    """Indented JSON, to stand *depth* levels into a document."""
    text = json.dumps(encode(value), indent=2, ensure_ascii=False)
    return _bytes(text.replace("\n", "\n" + "  " * depth))


def _dump_line(value: object) -> bytes:
    return _bytes(_ONE_LINE.encode(encode(value)))


def _bytes(text: str) -> bytes:
    # A lone surrogate becomes the JSON escape that it was read from.
    return text.encode(errors="backslashreplace")


@frozen
class EncodedJob:
    """A job beside its text, so that only a job that changed is encoded again."""

    job: Job
    spec: bytes
    state: bytes
    lasting_state: bytes  # For the backup.

    @classmethod
    def of(cls, job: Job, before: "EncodedJob | None") -> "EncodedJob":
        if before and before.job is job:
            return before
        if before is None or before.job.spec is not job.spec:
            spec = b'{\n      "spec": ' + _dump(job.spec, 3)
        else:
            spec = before.spec
        return cls(job, spec, _state_text(job.state), _state_text(_lasting(job)))


def _state_text(state: object) -> bytes:
    member = b"" if state is None else b',\n      "state": ' + _dump_line(state)
    return member + b"\n    }"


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
    jobs: Iterable[bytes],
    history: Iterable[Sequence[Record]],
    **extras: Any,
) -> Iterator[bytes]:
    """The parts of a state file, with each job's records. Empty extras are left out."""
    yield b'{\n  "version": %d,\n  "jobs": ' % VERSION
    yield from _block(b"[]", list(jobs), 2)
    yield b',\n  "history": '
    members = [
        b"".join(
            [_dump(each[0].job_id), b": ", *_block(b"[]", [*map(_dump_line, each)], 3)]
        )
        for each in history
    ]
    yield from _block(b"{}", members, 2)
    for name, values in extras.items():
        if values:
            yield b",\n  %b: %b" % (_dump(name), _dump(values, 1))
    yield b"\n}\n"


def _block(brackets: bytes, items: list[bytes], depth: int) -> list[bytes]:
    if not items:
        return [brackets]
    margin = b"\n" + b"  " * depth
    opening, closing = brackets[:1] + margin, margin[:-2] + brackets[1:]
    return [opening, (b"," + margin).join(items), closing]
