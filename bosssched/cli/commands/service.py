"""The commands that write, print and remove the service file.

They never load or stop the service. They print the commands that do, because what
starts at login is for the user to decide. Into a pipe, those commands are a script,
and what is meant for a person goes to stderr.
"""

import sys
from argparse import ArgumentParser
from collections.abc import Iterable
from contextlib import suppress

from bosssched.cli.command import Command, print_file, print_json, write
from bosssched.cli.output.phrases import HOW_TO_ALLOW_NOTICES
from bosssched.client import Client
from bosssched.errors import SchedulerError
from bosssched.home import Home
from bosssched.service import (
    MANAGERS,
    current_executable,
    install,
    installed,
    native_manager,
    script,
    service_for,
)
from bosssched.service.live_runs import live_runs
from bosssched.text import printable


class _Piped(Command):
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
        write(sys.stderr, printable(_paragraph(*remarks), keep="\n") + "\n")
        print_file(script.as_script(commands))

    def served_home(self) -> Home:
        """The home whose daemon the service runs, which may not be ours."""
        with suppress(SchedulerError):
            if service := installed():
                return Home(service.home)
        return self.home


class InstallAgent(_Piped):
    """Write the service file that keeps the daemon running.

    It holds this executable's path, the home and your present PATH. Nothing
    is started: the commands that load the service are printed. Piped to sh,
    they wait for live runs to end, and leave the daemon answering.
    """

    example = "boss-sched install-agent | sh"

    def change_files(self) -> None:
        manager, served = native_manager(), self.served_home()
        other = None if served.path == self.home.path else served
        install(manager, self.home)
        wrote, runs = f"Wrote {manager.file}", live_runs(self.home)
        if other:
            wrote += (
                f"\nThe service leaves {other.path}, whose jobs then no longer run. "
                f"'{Client(other.path).cli} install-agent | sh' moves it back."
            )
            runs = ", ".join(filter(None, [runs, live_runs(other)]))
        notices = HOW_TO_ALLOW_NOTICES if manager.name == "launchd" else ""
        if self.is_piped:
            lines = script.loading(manager, current_executable(), self.home, other)
            waits = runs and f"The script waits for {runs}; Ctrl-C calls it off."
            self.print_script(lines, wrote, notices, waits)
            return
        commands = [*manager.load_commands, *manager.linger_commands]
        self.report(
            {"platform": manager.name, "file": str(manager.file), "commands": commands},
            _paragraph(
                wrote,
                f"To load the service, run '{self.client.cli} install-agent | sh'.",
                "Or stop any daemon that you started by hand, and run:",
                *(f"  {command}" for command in commands),
                runs and f"Those commands would interrupt {runs}.",
                notices,
            ),
        )


class UninstallAgent(_Piped):
    """Remove the service file.

    Jobs and history stay. Nothing is stopped: the commands that stop the
    service, and with it any live run, are printed for you or for sh to run.
    """

    example = "boss-sched uninstall-agent | sh"

    def change_files(self) -> None:
        manager, runs = native_manager(), live_runs(self.served_home())
        removed = manager.remove()
        commands = manager.unload_commands if removed else ()
        said = f"Nothing to remove: there is no {manager.file}"
        if removed:
            said = f"Removed {manager.file}"
        if runs and (removed or self.is_piped):
            said += f"\nStopping the service interrupts {runs}."
        if self.is_piped:
            # The file may have gone at an earlier call, whose commands nobody ran.
            self.print_script(manager.unload_commands, said)
            return
        self.report(
            {
                "platform": manager.name,
                "file": str(manager.file),
                "removed": removed,
                "commands": commands,
            },
            _paragraph(
                said,
                "Now stop the service:" if removed else "",
                *(f"  {command}" for command in commands),
            ),
        )


class PrintAgent(Command):
    """Print the service file that install-agent would write."""

    example = "boss-sched print-agent --platform launchd"

    @classmethod
    def add_arguments(cls, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--platform",
            choices=list(MANAGERS),
            default=native_manager().name,
            help="whose file to print (default: %(default)s)",
        )

    def run(self) -> None:
        manager = MANAGERS[self.args.platform]
        text = manager.render(service_for(self.home))
        if self.args.json:
            print_json(
                {"platform": manager.name, "file": str(manager.file), "content": text}
            )
        else:
            print_file(text)


def _paragraph(*lines: str) -> str:
    return "\n".join(filter(None, lines))
