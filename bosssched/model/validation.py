"""Validates the jobs and the notifier settings that clients send.

Only the fields that differ from the stored job are validated. An earlier version may
have accepted a value that is now invalid, and rejecting it would block every other
change to that job.
"""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from attrs import fields_dict

from bosssched.errors import BadField, BadJob
from bosssched.model.codec import decode, encode, require_json_type
from bosssched.model.fields import ValueKind
from bosssched.model.shell_words import ASSIGNMENT, NO_SHELL_WARNING, has_shell_syntax
from bosssched.model.snapshot import NotifierSetting
from bosssched.model.spec import ARGV_FIELDS, SETTINGS, Argv, JobSpec
from bosssched.text import UNLIMITED, quote_text

MAX_JOBS = 10_000
MAX_JOB_BYTES = 256 * 1024  # In bytes of compact JSON.
JOB_TOO_LARGE_MESSAGE = f"it is over the limit of {MAX_JOB_BYTES >> 10} KiB per job"
MAX_REQUEST_BYTES = 32 << 20  # Job files have this limit too, as they become requests.
OVER_REQUEST_LIMIT_PHRASE = f"over the limit of {MAX_REQUEST_BYTES >> 20} MiB"

_INVALID_ID_CHARACTER = re.compile(r"[^A-Za-z0-9._-]")
_SURROGATE = re.compile(r"[\ud800-\udfff]")
# A $NAME or ~/ in a variable's value, which the user may expect to be expanded, as in
# "/opt/bin:$PATH" or "~/bin". A "$" within a word, as in a password, does not match.
_UNEXPANDED_SHELL_SYNTAX = re.compile(r"(?:^|[:=/ ])\$\{?[A-Z][A-Z_]+\b|(?:^|:)~/")


def parse_spec(data: object, stored: JobSpec | None = None) -> JobSpec:
    """Decode and validate a job's JSON from a client, or raise BadJob.

    Values that are the same as in the *stored* job are not validated again.
    """
    try:
        fields = require_json_type(data, dict)
        _check_size(fields, stored)
        if fields.get("id") is None:
            fields = {**fields, "id": ""}
        spec = decode(fields, JobSpec)
        _check_values(spec, stored)
    except (ValueError, RecursionError) as error:
        raise BadJob(error) from None
    return spec


def find_changed_fields(spec: JobSpec, stored: JobSpec | None) -> set[str]:
    """Return the names of the fields that differ from *stored*: all, if it is None."""
    return {
        name
        for name in fields_dict(JobSpec)
        if stored is None or getattr(spec, name) != getattr(stored, name)
    }


def find_ambiguous_programs(spec: JobSpec) -> dict[str, str]:
    """Find the commands whose first word could be either a path or ``NAME=VALUE``.

    Returns, by field name, the directory that must exist if the word is a path. Only
    the disk can tell ``y=2026/run`` from ``PATH=/x/bin``, and the model does no I/O, so
    the caller checks.
    """
    return {
        name: f"{spec.cwd or '~'}/{argv[0].rpartition('/')[0]}"
        for name in ARGV_FIELDS
        if (argv := getattr(spec, name)) and ASSIGNMENT.match(argv[0])
    }


def find_spec_warnings(spec: JobSpec) -> Iterator[str]:
    """Yield a warning for each setting that is valid but is probably a mistake."""
    with suppress(ValueError):  # A stored schedule need not be valid.
        yield from spec.schedule.find_warnings()
    if spec.delete_after_success and spec.schedule.only_slot is None:
        yield (
            "delete_after_success applies only to a job that runs once, so this job "
            "will not be removed"
        )
    for name, value in spec.env.items():
        if _UNEXPANDED_SHELL_SYNTAX.search(value):
            yield (
                f"env {quote_text(name)} is set as written: "
                "$NAME and ~ are not expanded"
            )
    for name in ARGV_FIELDS:
        if has_shell_syntax(getattr(spec, name) or ()):
            yield f"{name}: {NO_SHELL_WARNING}"


def derive_job_id(name: str) -> str:
    """Derive a job's id from its *name*. The caller must check that the id is free."""
    return re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-") or "job"


def check_notifier(setting: NotifierSetting | None) -> None:
    """Raise BadField if *setting* is a command that is not valid."""
    if isinstance(setting, tuple):
        _check_argv("notify", setting)
        # _check_argv lets "A=/x" pass, since a job's is then checked against the disk.
        # The notifier gets no such check.
        if ASSIGNMENT.match(setting[0]):
            raise build_assignment_error("notify", setting)


def build_assignment_error(name: str, argv: Argv) -> BadField:
    """Return the error for the command field *name*, which starts with ``NAME=VALUE``.

    If that word were accepted as the program, every message about the program would
    show the value, which may be a secret.
    """
    variable, _, _ = argv[0].partition("=")
    return BadField(
        name,
        f"must start with a program, not {variable}=…, which only a shell "
        "understands; set the variable with env",
    )


def _check_argv(name: str, argv: Argv) -> None:
    """Raise BadField if the command in the field *name* can't be run.

    A first word that has both ``=`` and ``/`` passes, since it may be a path.
    """
    _check_text(name, argv)
    if not argv[0]:
        raise BadField(name, "must start with a program, not an empty string")
    if ASSIGNMENT.match(argv[0]) and "/" not in argv[0]:
        raise build_assignment_error(name, argv)


def _check_size(fields: dict[str, object], stored: JobSpec | None) -> None:
    """Raise ValueError if the job's JSON is over the size limit.

    If the *stored* job is over the limit already, only the changed fields are counted.
    """
    if not _is_too_large(fields):
        return
    if stored and _is_too_large(old := encode(stored)):
        fields = {
            name: value for name, value in fields.items() if value != old.get(name)
        }
    if _is_too_large(fields):
        raise ValueError(JOB_TOO_LARGE_MESSAGE)


def _is_too_large(fields: object) -> bool:
    compact = json.dumps(fields, ensure_ascii=False, separators=(",", ":"))
    return len(compact.encode(errors="replace")) > MAX_JOB_BYTES


def _check_id(job_id: str) -> None:
    """Raise BadField unless the id is safe as a file name and as an argument."""
    if _INVALID_ID_CHARACTER.search(job_id):
        raise BadField(
            "id",
            f"{quote_text(job_id)} may contain only letters, digits, '-', '_' and '.'",
        )
    if job_id.startswith("-") or set(job_id) == {"."}:
        raise BadField(
            "id", f"{quote_text(job_id)} must not start with '-' or be only dots"
        )


def _check_values(spec: JobSpec, stored: JobSpec | None) -> None:
    """Raise ValueError if a field that differs from *stored* has an invalid value."""
    changed = find_changed_fields(spec, stored)
    if "id" in changed:
        _check_id(spec.id)
    for name, setting in SETTINGS.items():
        value = getattr(spec, name)
        if not value or name not in changed:
            continue
        if setting.value_kind is ValueKind.ARGV:
            _check_argv(name, value)
        elif setting.value_kind is ValueKind.VARIABLES:
            stored_variables = getattr(stored, name, {})
            changed_variables = {
                key: text
                for key, text in value.items()
                if stored_variables.get(key) != text
            }
            _check_variables(name, changed_variables)
        elif isinstance(value, str):
            _check_text(name, [value])
        elif max(setting.extract_numbers(value), default=0) > UNLIMITED:
            raise BadField(name, f"must be at most {UNLIMITED}")
    has_new_exit_codes = changed & {"skip_exit_code", "success_exit_codes"}
    if has_new_exit_codes and spec.skip_exit_code in spec.success_exit_codes:
        raise ValueError(
            f"exit code {spec.skip_exit_code} can't be both a success exit code and "
            "the skip exit code"
        )
    if (
        changed & {"at_boot", "schedule"}
        and spec.at_boot
        and spec.schedule.upstream_job_id
    ):
        raise BadField("at_boot", "can't be set for a job that runs after another")
    is_one_shot = spec.schedule.only_slot is not None
    for name in ("once_per", "between"):
        if is_one_shot and getattr(spec, name) and changed & {name, "schedule"}:
            raise BadField(name, "can't be set for a job that runs only once")
    if "schedule" in changed:
        try:
            # This raises if the schedule is invalid.
            list(spec.schedule.find_warnings())
        except ValueError as error:
            raise BadField("schedule", error, ": ") from None


def _check_variables(name: str, variables: dict[str, str]) -> None:
    """Raise BadField if any of the *variables* can't be put in an environment."""
    _check_text(name, [*variables, *variables.values()])
    for key in variables:
        if not key or "=" in key:
            raise BadField(
                name, f"name {quote_text(key)} must not be empty or contain '='"
            )


def _check_text(name: str, texts: Iterable[str]) -> None:
    """Raise BadField for the field *name* if a text has a NUL or a lone surrogate."""
    text = "".join(texts)
    if "\0" in text:
        raise BadField(name, "must not contain a NUL character")
    if _SURROGATE.search(text):
        raise BadField(name, "is not valid Unicode: it contains a lone surrogate")
