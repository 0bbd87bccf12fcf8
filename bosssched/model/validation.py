"""The rules for a job that is coming in. One that is stored need not meet them."""

import json
import re
from collections.abc import Iterable, Iterator

from bosssched.errors import BadField, BadJob
from bosssched.model.codec import decode, expect
from bosssched.model.fields import Form
from bosssched.model.shell_words import NO_SHELL, has_shell_words
from bosssched.model.spec import ARGV_FIELDS, SETTINGS, JobSpec
from bosssched.text import UNLIMITED, quoted

MOST_JOBS = 10_000
LARGEST_JOB = 256 * 1024
OVER_A_JOB = f"it is over the limit of {LARGEST_JOB >> 10} KiB per job"
LARGEST_REQUEST = 32 << 20  # Files have the same limit, since they become requests.
OVER_THE_LIMIT = f"over the limit of {LARGEST_REQUEST >> 20} MiB"

_NOT_IN_AN_ID = re.compile(r"[^A-Za-z0-9._-]")
_SURROGATE = re.compile(r"[\ud800-\udfff]")
_MEANT_FOR_A_SHELL = re.compile(r"(?:^|[:=/ ])\$\{?[A-Z][A-Z_]+\b|(?:^|:)~/")


def read_spec(data: object, stored_id: str | None = None) -> JobSpec:
    """Check a job from a client. An id that is stored already passes as it is."""
    try:
        fields = expect(data, dict)
        compact = json.dumps(fields, ensure_ascii=False, separators=(",", ":"))
        if len(compact.encode(errors="replace")) > LARGEST_JOB:
            raise ValueError(OVER_A_JOB)
        if fields.get("id") is None:
            fields = {**fields, "id": ""}
        spec = decode(fields, JobSpec)
        if spec.id != stored_id:
            _check_id(spec.id)
        _check_values(spec)
    except (ValueError, RecursionError) as error:
        raise BadJob(error) from None
    return spec


def warnings_about(spec: JobSpec) -> Iterator[str]:
    """What is valid in a job, and may not be what its author meant."""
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


def check_argv(name: str, argv: tuple[str, ...]) -> None:
    _check_text(name, argv)
    if not argv[0]:
        raise BadField(name, "must start with a program, not an empty string")
    # As a program, its value would be quoted in every message about it.
    if variable := re.match(r"\w+=", argv[0]):
        raise BadField(
            name,
            f"must start with a program: only a shell can set {variable[0]}… "
            "before one, so put it in env",
        )


def _check_id(job_id: str) -> None:
    if _NOT_IN_AN_ID.search(job_id):
        raise BadField(
            "id", f"{quoted(job_id)} may hold only letters, digits, '-', '_' and '.'"
        )
    if job_id.startswith("-") or set(job_id) == {"."}:
        raise BadField(
            "id", f"{quoted(job_id)} must not start with '-' or be only dots"
        )


def _check_values(spec: JobSpec) -> None:
    for name, setting in SETTINGS.items():
        value = getattr(spec, name)
        if not value:
            continue
        if setting.form is Form.ARGV:
            check_argv(name, value)
        elif setting.form is Form.VARIABLES:
            _check_variables(name, value)
        elif isinstance(value, str):
            _check_text(name, [value])
        elif max(setting.numbers_in(value), default=0) > UNLIMITED:
            raise BadField(name, f"must be at most {UNLIMITED}")
    if spec.skip_exit_code in spec.success_exit_codes:
        raise ValueError(
            f'exit code {spec.skip_exit_code} can\'t mean both success and "not now"'
        )
    if spec.at_boot and spec.schedule.follows:
        raise BadField("at_boot", "can't be set for a job that follows another")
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
