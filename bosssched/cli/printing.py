"""Functions that print to stdout and stderr.

If the reader of a pipe goes away, only a command that streams stops. Any other command
finishes its work, so that its exit code keeps its meaning. Every command loads this
module, so it imports little.
"""

from __future__ import annotations

import json
import os
import sys

from bosssched.cli.private_stdout import protect_stdout_file
from bosssched.errors import SchedulerError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any, TextIO


def write(file: TextIO, text: str) -> bool:
    """Write and flush *text*. Return False if the pipe's reader has gone."""
    try:
        file.write(text)
        file.flush()
    except BrokenPipeError:
        redirect_to_devnull(file)
        return False
    return True


def redirect_to_devnull(file: TextIO) -> None:
    """Send *file* to /dev/null, or Python's flush at exit would fail on it again."""
    with open(os.devnull, "w") as devnull:
        os.dup2(devnull.fileno(), file.fileno())


def print_line(line: str) -> bool:
    """Print a line on stdout. Return False if the pipe's reader has gone."""
    return write(sys.stdout, line + "\n")


def print_json(document: object) -> None:
    """Print *document* as JSON.

    If it has jobs that set variables, and stdout is a file, make that file private
    first, since a value may be a password.
    """
    items: list[Any] = document if isinstance(document, list) else [document]
    try:
        protect_stdout_file(item["spec"] for item in items if "spec" in item)
    except SchedulerError:  # Print anyway: the reply may be to a change that was made.
        print_warnings(
            ["this file has the values of variables, and can't be made private"]
        )
    # Only a person needs indentation, and it makes encoding many times slower.
    print_line(json.dumps(document, indent=2 if sys.stdout.isatty() else None))


def format_json_file(document: object) -> str:
    """Format *document* as JSON for a file that people keep and read."""
    from bosssched.text import escape_controls

    text = json.dumps(document, indent=2, ensure_ascii=False)
    # json.dumps does not escape every character that a terminal treats as a control.
    return escape_controls(text, keep="\n", quote=json.dumps) + "\n"


def print_utf8(text: str) -> None:
    """Print *text* in UTF-8 whatever the locale, for a file that is read as UTF-8."""
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    write(sys.stdout, text)


def stream_line(line: str) -> None:
    """Print a line of a stream. Raise BrokenPipeError if the pipe's reader has gone."""
    if not print_line(line):
        raise BrokenPipeError


def stream_json(document: object) -> None:
    """Print *document* as one line of a stream."""
    stream_line(json.dumps(document))


def print_stderr(message: str) -> None:
    """Print one line on stderr, after the program's name, with controls escaped."""
    from bosssched.text import escape_controls

    write(sys.stderr, f"boss-sched: {escape_controls(message)}\n")


def print_error(error: SchedulerError, with_code: bool) -> None:
    """Print *error* on stderr.

    *with_code* adds the error's code to every line, so that a program finds the code
    whichever line it reads.
    """
    for line in str(error).split("\n"):
        print_stderr(f"{line} [{error.code}]" if with_code else line)


def print_warnings(warnings: Iterable[str]) -> None:
    for warning in warnings:
        print_stderr(f"warning: {warning}")
