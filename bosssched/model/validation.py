"""The rules for a job that is coming in.

What is stored and unchanged is not judged again. An earlier version may have taken it,
and refusing it now would block every other change to its job.
"""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from attrs import fields_dict

from bosssched.errors import BadField, BadJob
from bosssched.model.codec import decode, encode, expect
from bosssched.model.fields import Form
from bosssched.model.shell_words import ASSIGNMENT, NO_SHELL, has_shell_words
from bosssched.model.snapshot import NotifierSetting
from bosssched.model.spec import ARGV_FIELDS, SETTINGS, Argv, JobSpec
from bosssched.text import UNLIMITED, quoted

MOST_JOBS = 10_000
LARGEST_JOB = 256 * 1024
OVER_A_JOB = f"it is over the limit of {LARGEST_JOB >> 10} KiB per job"
LARGEST_REQUEST = 32 << 20  # Files have the same limit, since they become requests.
OVER_THE_LIMIT = f"over the limit of {LARGEST_REQUEST >> 20} MiB"

_NOT_IN_AN_ID = re.compile(r"[^A-Za-z0-9._-]")
_SURROGATE = re.compile(r"[\ud800-\udfff]")
_MEANT_FOR_A_SHELL = re.compile(r"(?:^|[:=/ ])\$\{?[A-Z][A-Z_]+\b|(?:^|:)~/")


def read_spec(data: object, stored: JobSpec | None = None) -> JobSpec:
    """Check a job from a client. What it shares with the *stored* job passes."""
    try:
        fields = expect(data, dict)
        _check_size(fields, stored)
        if fields.get("id") is None:
            fields = {**fields, "id": ""}
        spec = decode(fields, JobSpec)
        _check_values(spec, stored)
    except (ValueError, RecursionError) as error:
        raise BadJob(error) from None
    return spec


def changed_fields(spec: JobSpec, stored: JobSpec | None) -> set[str]:
    return {
        name
        for name in fields_dict(JobSpec)
        if stored is None or getattr(spec, name) != getattr(stored, name)
    }


def doubtful_programs(spec: JobSpec) -> dict[str, str]:
    """For each field whose program reads as an assignment, the directory it names.

    Only the disk can tell ``y=2026/run`` from ``PATH=/x/bin``: one has its directory.
    """
    return {
        name: f"{spec.cwd or '~'}/{argv[0].rpartition('/')[0]}"
        for name in ARGV_FIELDS
        if (argv := getattr(spec, name)) and ASSIGNMENT.match(argv[0])
    }


def warnings_about(spec: JobSpec) -> Iterator[str]:
    """What is valid in a job, and may not be what its author meant."""
    with suppress(ValueError):  # A stored schedule need not be valid.
        yield from spec.schedule.warnings()
    if spec.delete_after_success and spec.schedule.only_slot is None:
        yield "delete_after_success removes only one-shots; this job will stay"
    for name, value in spec.env.items():
        if _MEANT_FOR_A_SHELL.search(value):
            yield f"env {quoted(name)} is set as written: $NAME and ~ are not expanded"
    for name in ARGV_FIELDS:
        if has_shell_words(getattr(spec, name) or ()):
            yield f"{name}: {NO_SHELL}"


def id_from(name: str) -> str:
    """The id that a job of this name gets, if it is free."""
    return re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-") or "job"


def check_notifier(setting: NotifierSetting | None) -> None:
    if isinstance(setting, tuple):
        _check_argv("notify", setting)
        if ASSIGNMENT.match(setting[0]):
            raise misplaced_variable("notify", setting)


def misplaced_variable(name: str, argv: Argv) -> BadField:
    """As a program, the variable's value would be quoted in every message about it."""
    variable, _, _ = argv[0].partition("=")
    return BadField(
        name,
        f"must start with a program: only a shell can set {variable}=… "
        "before one, so put it in env",
    )


def _check_argv(name: str, argv: Argv) -> None:
    _check_text(name, argv)
    if not argv[0]:
        raise BadField(name, "must start with a program, not an empty string")
    if ASSIGNMENT.match(argv[0]) and "/" not in argv[0]:
        raise misplaced_variable(name, argv)


def _check_size(fields: dict[str, object], stored: JobSpec | None) -> None:
    """Of a job that is too large already, only the fields that change are counted."""
    if not _is_too_large(fields):
        return
    if stored and _is_too_large(old := encode(stored)):
        fields = {name: each for name, each in fields.items() if each != old.get(name)}
    if _is_too_large(fields):
        raise ValueError(OVER_A_JOB)


def _is_too_large(fields: object) -> bool:
    compact = json.dumps(fields, ensure_ascii=False, separators=(",", ":"))
    return len(compact.encode(errors="replace")) > LARGEST_JOB


def _check_id(job_id: str) -> None:
    if _NOT_IN_AN_ID.search(job_id):
        raise BadField(
            "id", f"{quoted(job_id)} may hold only letters, digits, '-', '_' and '.'"
        )
    if job_id.startswith("-") or set(job_id) == {"."}:
        raise BadField(
            "id", f"{quoted(job_id)} must not start with '-' or be only dots"
        )


def _check_values(spec: JobSpec, stored: JobSpec | None) -> None:
    changed = changed_fields(spec, stored)
    if "id" in changed:
        _check_id(spec.id)
    for name, setting in SETTINGS.items():
        value = getattr(spec, name)
        if not value or name not in changed:
            continue
        if setting.form is Form.ARGV:
            _check_argv(name, value)
        elif setting.form is Form.VARIABLES:
            kept = getattr(stored, name, {})
            _check_variables(name, {k: v for k, v in value.items() if kept.get(k) != v})
        elif isinstance(value, str):
            _check_text(name, [value])
        elif max(setting.numbers_in(value), default=0) > UNLIMITED:
            raise BadField(name, f"must be at most {UNLIMITED}")
    has_new_codes = changed & {"skip_exit_code", "success_exit_codes"}
    if has_new_codes and spec.skip_exit_code in spec.success_exit_codes:
        raise ValueError(
            f'exit code {spec.skip_exit_code} can\'t mean both success and "not now"'
        )
    if changed & {"at_boot", "schedule"} and spec.at_boot and spec.schedule.follows:
        raise BadField("at_boot", "can't be set for a job that follows another")
    if "schedule" in changed:
        try:
            list(spec.schedule.warnings())
        except ValueError as error:
            raise BadField("schedule", error, ": ") from None


def _check_variables(name: str, variables: dict[str, str]) -> None:
    _check_text(name, [*variables, *variables.values()])
    for key in variables:
        if not key or "=" in key:
            raise BadField(name, f"name {quoted(key)} must not be empty or hold '='")


def _check_text(name: str, texts: Iterable[str]) -> None:
    text = "".join(texts)
    if "\0" in text:
        raise BadField(name, "must not hold a NUL character")
    if _SURROGATE.search(text):
        raise BadField(name, "is not valid Unicode: it holds a lone surrogate")
