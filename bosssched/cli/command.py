"""The base class of the commands. Every command loads it, so it imports little."""

from __future__ import annotations

from bosssched.cli.printing import print_json, print_line
from bosssched.client import Client

TYPE_CHECKING = False
if TYPE_CHECKING:
    from argparse import ArgumentParser, Namespace

    from bosssched.home import Home


# The advice of a command that takes no job id, for a user who gives it one.
COVERS_ALL_JOBS = "this command covers all jobs, and 'show' shows one"


class Command:
    """A subcommand. A subclass's docstring is the text of its ``--help``."""

    example: str  # The command lines that end its --help.
    # Whether the words after "--" are a program to run, and go into ``args.argv``.
    takes_argv = False
    # What to advise after an argument that the command does not take, if the usual
    # advice about quotes would not help.
    advice_on_extra_argument: str | None = None
    # Whether to print a last line on a terminal, if jobs are in trouble or the daemon's
    # version differs from this executable's.
    ends_with_notice = True

    def __init__(self, args: Namespace) -> None:
        self.args = args

    @classmethod
    def add_arguments(cls, parser: ArgumentParser) -> None:
        """Declare the command's own arguments."""

    def run(self) -> int | None:
        """Run the command, and return its exit code. None stands for 0."""
        raise NotImplementedError

    @property
    def client(self) -> Client:
        """A client of the daemon in the home that the user chose."""
        return Client(self.args.home)

    @property
    def home(self) -> Home:
        return self.client.home

    def print_result(self, result: object, for_people: str) -> None:
        """Print *result* under ``--json``, and *for_people* otherwise."""
        if self.args.json:
            print_json(result)
        else:
            from bosssched.text import escape_controls

            print_line(escape_controls(for_people, keep="\n\t"))
