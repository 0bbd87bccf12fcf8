"""The base class of the commands. Every command loads it, so it imports little."""

from __future__ import annotations

from bosssched.cli.printing import print_json, say
from bosssched.client import Client

TYPE_CHECKING = False
if TYPE_CHECKING:
    from argparse import ArgumentParser, Namespace

    from bosssched.home import Home


class Command:
    """A subcommand. Its docstring is its help."""

    example: str
    # Whether the words after "--" are a job's, to be put in ``args.argv``.
    takes_argv = False
    # Whether a person at a terminal is afterwards told of jobs that are in trouble,
    # or of a daemon whose version differs from ours.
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
