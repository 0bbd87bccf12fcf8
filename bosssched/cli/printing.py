"""Functions that print to stdout and stderr.

If the reader of a pipe goes away, only a command that streams stops. Any other command
finishes its work, so that its exit code keeps its meaning. Every command loads this
module, so it imports little.
"""

from __future__ import annotations

import json
import os
import sys

from bosssched.cli.exposure import protect_variables
from bosssched.errors import SchedulerError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any, TextIO


def write(file: TextIO, text: str) -> bool:
    """Write and flush *text*. Return False if the reader has left."""
    try:
        file.write(text)
        file.flush()
    except BrokenPipeError:
        silence(file)
        return False
    return True


def silence(file: TextIO) -> None:
    """Send *file* to /dev/null, or Python would meet its fault again as it exits."""
    with open(os.devnull, "w") as nowhere:
        os.dup2(nowhere.fileno(), file.fileno())


def say(line: str) -> bool:
    return write(sys.stdout, line + "\n")


def print_json(document: object) -> None:
    """Print a result. If it is a job or a list of jobs, protect their variables."""
    items: list[Any] = document if isinstance(document, list) else [document]
    try:
        protect_variables(item["spec"] for item in items if "spec" in item)
    except SchedulerError:  # A change may have been made by now, and needs its reply.
        warn(["this file has the values of variables, and can't be made private"])
    # Only a person needs indentation, and it makes encoding many times slower.
    say(json.dumps(document, indent=2 if sys.stdout.isatty() else None))


def json_file(document: object) -> str:
    """The text of a file that people keep and read."""
    from bosssched.text import printable

    text = json.dumps(document, indent=2, ensure_ascii=False)
    # JSON leaves some characters bare that a terminal would obey.
    return printable(text, keep="\n", quote=json.dumps) + "\n"


def print_file(text: str) -> None:
    """Print in UTF-8 whatever the locale, since that is how the file will be read."""
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    write(sys.stdout, text)


def stream(line: str) -> None:
    """Print a line of a feed, which has no point once its reader has left."""
    if not say(line):
        raise BrokenPipeError


def stream_json(document: object) -> None:
    stream(json.dumps(document))


def print_stderr(message: str) -> None:
    """Write one line on stderr."""
    from bosssched.text import printable

    write(sys.stderr, f"boss-sched: {printable(message)}\n")


def print_error(error: SchedulerError, with_code: bool) -> None:
    """Each line gets the code, so that a program may read any one of them."""
    for line in str(error).split("\n"):
        print_stderr(f"{line} [{error.code}]" if with_code else line)


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        print_stderr(f"warning: {warning}")
