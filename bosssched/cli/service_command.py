"""The base class of ``install-agent`` and ``uninstall-agent``.

They never load or stop the service. They print the shell commands that do, because
what starts at login is for the user to decide. If stdout is a pipe, those commands are
printed as a script, and the text for people goes to stderr.
"""

import sys
from collections.abc import Iterable
from contextlib import suppress

from bosssched.cli.command import Command
from bosssched.cli.printing import print_utf8, write
from bosssched.errors import SchedulerError
from bosssched.home import Home
from bosssched.service import (
    read_installed_service,
    script,
)
from bosssched.text import escape_controls


class ServiceCommand(Command):
    """A command that changes the service file, and whose output a shell may run."""

    def run(self) -> None:
        self.is_piped = not (self.args.json or sys.stdout.isatty())
        try:
            self.change_files()
        except Exception:
            if self.is_piped:
                # "... | sh" has the exit code of sh and not ours, so make sh fail.
                print_utf8("exit 1\n")
            raise

    def change_files(self) -> None:
        """Write or remove the service file, and print the commands to run next."""
        raise NotImplementedError

    def print_script(self, commands: Iterable[str], *remarks: str) -> None:
        """Print *commands* as a shell script on stdout.

        *remarks* are lines for the user. They go to stderr, unless they are empty.
        """
        write(sys.stderr, escape_controls(join_lines(*remarks), keep="\n") + "\n")
        print_utf8(script.format_script(commands))

    def find_installed_service_home(self) -> Home:
        """Return the home in the installed service file, or else this command's."""
        with suppress(SchedulerError):
            if service := read_installed_service():
                return Home(service.home)
        return self.home


def join_lines(*lines: str) -> str:
    """Join the lines that are not empty."""
    return "\n".join(filter(None, lines))
