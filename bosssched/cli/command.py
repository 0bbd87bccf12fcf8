"""The base class of the commands, and the ways in which they print.

A reader that has left ends only a feed. Any other command finishes its work, so that
its exit code keeps its meaning. Every command loads this module, so it imports little.
"""

from __future__ import annotations

import json
import os
import sys

from bosssched.cli.exposure import protect_variables
from bosssched.client import Client
from bosssched.errors import SchedulerError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from argparse import ArgumentParser, Namespace
    from collections.abc import Iterable
    from typing import Any, TextIO

    from bosssched.home import Home


class Command:
    """A subcommand. Its docstring is its help."""

    example: str
    # Whether the words after "--" are a job's, to be put in ``args.argv``.
    takes_argv = False
    # Whether a person at a terminal is afterwards told of jobs that are in trouble,
    # or of a daemon that is older than this executable.
    reminds_of_trouble = True

    def __init__(self, args: Namespace) -> None:
        self.args = args

    @classmethod
    def add_arguments(cls, parser: ArgumentParser) -> None:
        """Declare the command's own arguments."""

    def run(self) -> int | None:
        """Do the work. Return the exit code, unless it is 0."""
        raise NotImplementedError

    @property
    def client(self) -> Client:
        return Client(self.args.home)

    @property
    def home(self) -> Home:
        return self.client.home

    def report(self, result: object, for_people: str) -> None:
        """Print *result* under ``--json``, and *for_people* otherwise."""
        if self.args.json:
            print_json(result)
        else:
            from bosssched.text import printable

            say(printable(for_people, keep="\n\t"))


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


def print_line(document: object) -> None:
    stream(json.dumps(document))


def complain(message: str) -> None:
    """Write one line on stderr."""
    from bosssched.text import printable

    write(sys.stderr, f"boss-sched: {printable(message)}\n")


def print_error(error: SchedulerError, with_code: bool) -> None:
    """Each line gets the code, so that a program may read any one of them."""
    for line in str(error).split("\n"):
        complain(f"{line} [{error.code}]" if with_code else line)


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        complain(f"warning: {warning}")
