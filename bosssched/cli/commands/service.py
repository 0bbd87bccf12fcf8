"""The commands that write, print and remove the service file.

They never load or stop the service. They print the commands that do, because what
starts at login is for the user to decide.
"""

from argparse import ArgumentParser
from collections.abc import Iterable

from bosssched.cli.command import Command, print_file, print_json
from bosssched.cli.output.phrases import HOW_TO_ALLOW_NOTICES
from bosssched.cli.service_files import MANAGERS, install, native_manager, service_for


class InstallAgent(Command):
    """Write the service file that keeps the daemon running.

    It holds this executable's path, the home and your present PATH. Nothing
    is started: the commands that load the service are printed for you to run.
    """

    example = "boss-sched install-agent"

    def run(self) -> None:
        manager = native_manager()
        commands = [*manager.load_commands, *manager.linger_commands]
        install(manager, self.home)
        self.report(
            {"platform": manager.name, "file": str(manager.file), "commands": commands},
            f"Wrote {manager.file}\n"
            "Stop any daemon that you started by hand, then load the service:\n"
            + _indented(commands)
            + (f"\n{HOW_TO_ALLOW_NOTICES}" if manager.name == "launchd" else ""),
        )


class UninstallAgent(Command):
    """Remove the service file.

    Jobs and history stay. Nothing is stopped: the commands that stop the
    service are printed for you to run.
    """

    example = "boss-sched uninstall-agent"

    def run(self) -> None:
        manager = native_manager()
        removed = manager.remove()
        commands = manager.unload_commands if removed else ()
        self.report(
            {
                "platform": manager.name,
                "file": str(manager.file),
                "removed": removed,
                "commands": commands,
            },
            f"Removed {manager.file}\nNow stop the service:\n" + _indented(commands)
            if removed
            else f"Nothing to remove: there is no {manager.file}",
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


def _indented(commands: Iterable[str]) -> str:
    return "\n".join(f"  {command}" for command in commands)
