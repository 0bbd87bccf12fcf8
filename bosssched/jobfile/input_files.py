"""Reads the files that users name on the command line, where ``-`` is stdin.

Each error is one line that names the file. A file's size is limited, so that naming a
device or a log by mistake can't use up the memory.
"""

import json
import os
import re
from typing import Any

from bosssched.errors import BadJob, SchedulerError
from bosssched.jobfile import bracket_scanner
from bosssched.model.json_text import parse_json
from bosssched.model.validation import MAX_REQUEST_BYTES, OVER_REQUEST_LIMIT_PHRASE
from bosssched.text import escape_controls, quote_text


def format_file_name(path: str) -> str:
    """Return the name by which messages refer to the file at *path*."""
    return "stdin" if path == "-" else escape_controls(path)


def is_stdin(path: str) -> bool:
    return path in ("-", "/dev/stdin", "/dev/fd/0")


def read_bytes(path: str) -> bytes:
    """Read a whole file, or raise SchedulerError if it is unreadable or too large."""
    try:
        with open(0 if path == "-" else path, "rb", closefd=path != "-") as file:
            data = file.read(MAX_REQUEST_BYTES + 1)
    except OSError as error:
        message = f"cannot read {format_file_name(path)}: {error.strerror}"
        raise SchedulerError(message, "cannot_read") from None
    if len(data) > MAX_REQUEST_BYTES:
        raise SchedulerError(
            f"{format_file_name(path)} is {OVER_REQUEST_LIMIT_PHRASE}", "too_large"
        )
    return data


def read_text(path: str) -> str:
    """Read a file of text, and detect whether it is in UTF-8, UTF-16 or UTF-32."""
    data = read_bytes(path)
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        cause = f"line {line} is not valid {error.encoding.upper()}"
        raise SchedulerError(
            f"{format_file_name(path)}: {cause}", "cannot_read"
        ) from None


def is_json(text: str) -> bool:
    """Return whether *text* starts like JSON rather than TOML.

    JSON with comments counts too, so that it gets an error about JSON.
    """
    # After any "#" comments: an object, a "//" comment, or a "[" that can't start the
    # header of a TOML table, as in "[{" or "[]".
    return bool(re.match(r"(?:\s++|#.*+)*+(?:[{/]|\[\s*(?:[{\]/#]|$))", text))


def parse_json_file(text: str, path: str) -> Any:
    """Parse *text* as JSON, or raise a SchedulerError that names the file *path*."""
    if not text.strip():
        raise SchedulerError(f"{format_file_name(path)} is empty", BadJob.code)
    try:
        bracket_scanner.check_limits(text)
        return parse_json(text, object_pairs_hook=_build_object)
    except ValueError as error:
        raise SchedulerError(
            f"{format_file_name(path)}: {error}", BadJob.code
        ) from None


def find_base_directory(path: str) -> str:
    """Return the directory from which relative paths in the file *path* start.

    That is the file's own directory, after following links. For stdin or a pipe it is
    an empty string, which means the current directory.
    """
    if is_stdin(path) or not os.path.isfile(path):
        return ""
    return os.path.dirname(os.path.realpath(path))


def _build_object(pairs: list[tuple[str, object]]) -> dict[str, object]:
    """Return a JSON object as a dict, or raise ValueError if a field has two values."""
    fields: dict[str, object] = {}
    for name, value in pairs:
        if name in fields and fields[name] != value:
            raise ValueError(
                f"the field {quote_text(name)} is given twice, with different values"
            )
        fields[name] = value
    return fields
