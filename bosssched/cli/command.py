"""What every command has in common."""

from __future__ import annotations

import json
import os
import sys

from bosssched.client import Client

TYPE_CHECKING = False
if TYPE_CHECKING:
    from argparse import ArgumentParser, Namespace
    from collections.abc import Iterable
    from typing import TextIO

    from bosssched.home import Home


class UsageError(Exception):
    """The options don't make sense together. The exit code is 2."""


class Command:
    """A subcommand. Its docstring is its help, and the first line its summary."""

    example: str
    # Whether the words after "--" are a job's, to be put in ``args.argv``.
    takes_argv = False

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
    """Write at once. False if that shows that the reader has left.

    A closed pipe ends nothing here, so that a command finishes its work and
    its exit code keeps its meaning.
    """
    try:
        file.write(text)
        file.flush()
    except BrokenPipeError:
        silence(file)
        return False
    return True


def silence(file: TextIO) -> None:
    """Python flushes again as it exits, and would report the same fault."""
    with open(os.devnull, "w") as nowhere:
        os.dup2(nowhere.fileno(), file.fileno())


def say(line: str) -> bool:
    return write(sys.stdout, line + "\n")


def print_json(document: object) -> None:
    # Only a person needs indentation, and it makes encoding many times slower.
    say(json.dumps(document, indent=2 if sys.stdout.isatty() else None))


def complain(message: str) -> None:
    """Write one line on stderr."""
    from bosssched.text import printable

    write(sys.stderr, f"boss-sched: {printable(message)}\n")


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        complain(f"warning: {warning}")
