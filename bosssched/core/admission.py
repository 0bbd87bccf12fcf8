"""The rules for a job that is coming in. One that is stored need not meet them."""

import json
import re
from collections.abc import Callable, Iterator
from itertools import count

from attrs import evolve

from bosssched.core.codec import decode, expect
from bosssched.core.job import LARGEST_NUMBER, NUMBER_FIELDS, JobSpec
from bosssched.core.timetable import Cron
from bosssched.errors import SchedulerError
from bosssched.text import quoted

MOST_JOBS = 10_000
LARGEST_JOB = 256 * 1024

_NOT_IN_AN_ID = re.compile(r"[^A-Za-z0-9._-]")
_SURROGATE = re.compile(r"[\ud800-\udfff]")


class BadJob(SchedulerError):
    def __init__(self, cause: object) -> None:
        super().__init__(f"bad job: {cause}")
        self.cause = str(cause)


def read_spec(data: object, stored: JobSpec | None = None) -> JobSpec:
    """Check a job from a client. *stored* is the one that it would replace."""
    try:
        fields = expect(data, dict)
        compact = json.dumps(fields, ensure_ascii=False, separators=(",", ":"))
        if len(compact.encode(errors="replace")) > LARGEST_JOB:
            raise ValueError("it is over the limit of 256 KiB per job")
        if fields.get("id") is None:
            fields = {**fields, "id": ""}
        spec = decode(fields, JobSpec)
        if stored is None or spec.id != stored.id:
            _check_id(spec.id)
        _check_values(spec)
    except (ValueError, RecursionError) as error:
        raise BadJob(error) from None
    return spec


def ids_for(name: str) -> Iterator[str]:
    """The ids that a job of this name may be given, best first."""
    base = _NOT_IN_AN_ID.sub("-", name.lower()).strip("-")
    base = base if base.strip(".") else "job"
    yield base
    yield from (f"{base}-{number}" for number in count(2))


class Namer:
    """Gives ids to jobs that came without, and never goes over the same ground."""

    def __init__(self, is_taken: Callable[[str], bool]) -> None:
        self._is_taken = is_taken
        self._untried: dict[str, Iterator[str]] = {}

    def named(self, spec: JobSpec) -> JobSpec:
        if spec.id:
            return spec
        ids = self._untried.setdefault(next(ids_for(spec.name)), ids_for(spec.name))
        return evolve(spec, id=next(each for each in ids if not self._is_taken(each)))


def _check_id(job_id: str) -> None:
    if _NOT_IN_AN_ID.search(job_id):
        raise ValueError(
            f"id {quoted(job_id)} may hold only letters, digits, '-', '_' and '.'"
        )
    if job_id.startswith("-") or set(job_id) == {"."}:
        raise ValueError(f"id {quoted(job_id)} must not start with '-' or be only dots")


def _check_values(spec: JobSpec) -> None:
    for name in NUMBER_FIELDS:
        if getattr(spec, name) > LARGEST_NUMBER:
            raise ValueError(f"{name} must be at most {LARGEST_NUMBER}")
    for name, texts in {
        "name": [spec.name],
        "command": spec.command,
        "on_failure": spec.on_failure or (),
        "cwd": [spec.cwd or ""],
        "env": [*spec.env, *spec.env.values()],
    }.items():
        text = "".join(texts)
        if "\0" in text:
            raise ValueError(f"{name} must not hold a NUL character")
        if _SURROGATE.search(text):
            raise ValueError(f"{name} is not valid Unicode: it holds a lone surrogate")
    for name, argv in (("command", spec.command), ("on_failure", spec.on_failure)):
        if argv and not argv[0]:
            raise ValueError(f"{name} must start with a program, not an empty string")
    for name in spec.env:
        if not name or "=" in name:
            raise ValueError(f"env name {quoted(name)} must not be empty or hold '='")
    if isinstance(spec.schedule, Cron):
        try:
            spec.schedule.parsed()
        except ValueError as error:
            raise ValueError(f"schedule: {error}") from None
