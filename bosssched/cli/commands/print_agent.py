"""The ``print-agent`` command."""

from argparse import ArgumentParser

from bosssched.cli.command import Command
from bosssched.cli.printing import print_json, print_utf8
from bosssched.service import (
    MANAGERS,
    build_service_config,
    get_native_manager,
)


class PrintAgent(Command):
    """Print the service file that install-agent would write."""

    example = "boss-sched print-agent --platform launchd"

    @classmethod
    def add_arguments(cls, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--platform",
            choices=list(MANAGERS),
            default=get_native_manager().name,
            help="the service manager to print the file for (default: %(default)s)",
        )

    def run(self) -> None:
        manager = MANAGERS[self.args.platform]
        text = manager.render(build_service_config(self.home))
        if self.args.json:
            print_json(
                {"platform": manager.name, "file": str(manager.file), "content": text}
            )
        else:
            print_utf8(text)
