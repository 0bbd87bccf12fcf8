"""Reads the files that users hand to a command.

Each fault is one line that names the file. A file's size is limited, so that a device
or a log that is named by mistake can't use up the memory.
"""

import json
import os
import re
from typing import Any

from bosssched.errors import BadJob, SchedulerError
from bosssched.jobfile import bracket_scanner
from bosssched.model.codec import parse_json
from bosssched.model.validation import LARGEST_REQUEST, OVER_THE_LIMIT
from bosssched.text import printable, quoted


def name_of(path: str) -> str:
    return "stdin" if path == "-" else printable(path)


def is_stdin(path: str) -> bool:
    return path in ("-", "/dev/stdin", "/dev/fd/0")


def read_bytes(path: str) -> bytes:
    try:
        with open(0 if path == "-" else path, "rb", closefd=path != "-") as file:
            data = file.read(LARGEST_REQUEST + 1)
    except OSError as error:
        message = f"cannot read {name_of(path)}: {error.strerror}"
        raise SchedulerError(message, "cannot_read") from None
    if len(data) > LARGEST_REQUEST:
        raise SchedulerError(f"{name_of(path)} is {OVER_THE_LIMIT}", "too_large")
    return data


def read_text(path: str) -> str:
    data = read_bytes(path)
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        cause = f"line {line} is not valid {error.encoding.upper()}"
        raise SchedulerError(f"{name_of(path)}: {cause}", "cannot_read") from None


def is_json(text: str) -> bool:
    """Whether *text* is meant as JSON and not as TOML, even after a comment."""
    return bool(re.match(r"(?:\s++|#.*+)*+(?:[{/]|\[\s*(?:[{\]/#]|$))", text))


def json_in(text: str, path: str) -> Any:
    if not text.strip():
        raise SchedulerError(f"{name_of(path)} is empty", BadJob.code)
    try:
        bracket_scanner.check(text)
        return parse_json(text, object_pairs_hook=_without_repeats)
    except ValueError as error:
        raise SchedulerError(f"{name_of(path)}: {error}", BadJob.code) from None


def directory_of(path: str) -> str:
    """The directory in which a file really lies, or for a pipe the current one."""
    if is_stdin(path) or not os.path.isfile(path):
        return ""
    return os.path.dirname(os.path.realpath(path))


def _without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
    fields: dict[str, object] = {}
    for name, value in pairs:
        if name in fields and fields[name] != value:
            raise ValueError(
                f"the field {quoted(name)} is given twice, and differently"
            )
        fields[name] = value
    return fields
