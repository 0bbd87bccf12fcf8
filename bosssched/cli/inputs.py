"""Reads the files that users hand to a command.

Each fault is one line that names the file. A file's size is limited, so that a device
or a log that is named by mistake can't use up the memory.
"""

import json
import os
import re
from typing import Any

from bosssched.errors import SchedulerError
from bosssched.model.codec import parse_json
from bosssched.text import printable, quoted

_LARGEST_FILE = 32 << 20  # A request holds 8 MiB, and an indented file is larger.


def name_of(path: str) -> str:
    return "stdin" if path == "-" else printable(path)


def read_bytes(path: str) -> bytes:
    try:
        with open(0 if path == "-" else path, "rb", closefd=path != "-") as file:
            data = file.read(_LARGEST_FILE + 1)
    except OSError as error:
        raise SchedulerError(f"cannot read {name_of(path)}: {error.strerror}") from None
    if len(data) > _LARGEST_FILE:
        raise SchedulerError(f"{name_of(path)} is over the limit of 32 MiB per file")
    return data


def read_text(path: str) -> str:
    data = read_bytes(path)
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        cause = f"line {line} is not valid {error.encoding.upper()}"
        raise SchedulerError(f"{name_of(path)}: {cause}") from None


def is_json(text: str) -> bool:
    """Whether *text* is meant as JSON and not as TOML, even after a comment."""
    return bool(re.match(r"(?:\s|#.*+)*+(?:[{/]|\[\s*(?:[{\]/#]|$))", text))


def json_in(text: str, path: str) -> Any:
    if not text.strip():
        raise SchedulerError(f"{name_of(path)} is empty")
    try:
        return parse_json(text, object_pairs_hook=_without_repeats)
    except ValueError as error:
        raise SchedulerError(f"{name_of(path)}: {error}") from None


def directory_of(path: str) -> str:
    """The directory in which a file really lies, or for a pipe the current one."""
    if path in ("-", "/dev/stdin") or not os.path.isfile(path):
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
