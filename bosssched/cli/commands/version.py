"""The ``version`` command."""

from __future__ import annotations

from bosssched import __version__
from bosssched.cli.command import Command


class Version(Command):
    """Print the version."""

    example = "boss-sched version"

    def run(self) -> None:
        self.print_result({"version": __version__}, f"boss-sched {__version__}")
