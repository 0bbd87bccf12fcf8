"""The ``remove`` command."""

from __future__ import annotations

from bosssched.cli.arguments import add_job_id
from bosssched.cli.command import Command

TYPE_CHECKING = False
if TYPE_CHECKING:
    from argparse import ArgumentParser


class Remove(Command):
    """Remove a job and its history. If the job is running, the run is stopped."""

    example = "boss-sched remove backup"

    @classmethod
    def add_arguments(cls, parser: ArgumentParser) -> None:
        add_job_id(parser)

    def run(self) -> None:
        result = self.client.request("remove", id=self.args.job_id)
        self.print_result(result, f"removed {result['removed']}")
