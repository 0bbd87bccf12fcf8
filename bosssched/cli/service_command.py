"""The base class of ``install-agent`` and ``uninstall-agent``.

They never load or stop the service. They print the shell commands that do, because
what starts at login is for the user to decide. If stdout is a pipe, those commands are
printed as a script, and the text for people goes to stderr.
"""

import sys
from collections.abc import Iterable
from contextlib import suppress

from bosssched.cli.command import Command
from bosssched.cli.printing import print_file, write
from bosssched.errors import SchedulerError
from bosssched.home import Home
from bosssched.service import (
    installed,
    script,
)
from bosssched.text import printable


class ServiceCommand(Command):
    """A command whose output a shell may run."""

    def run(self) -> None:
        self.is_piped = not (self.args.json or sys.stdout.isatty())
        try:
            self.change_files()
        except Exception:
            if self.is_piped:
                print_file("exit 1\n")  # A pipeline's exit code is the shell's.
            raise

    def change_files(self) -> None:
        raise NotImplementedError

    def print_script(self, commands: Iterable[str], *remarks: str) -> None:
        write(sys.stderr, printable(join_lines(*remarks), keep="\n") + "\n")
        print_file(script.as_script(commands))

    def served_home(self) -> Home:
        """The home whose daemon the service runs, which may not be ours."""
        with suppress(SchedulerError):
            if service := installed():
                return Home(service.home)
        return self.home


def join_lines(*lines: str) -> str:
    return "\n".join(filter(None, lines))
