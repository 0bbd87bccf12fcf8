"""The ``disable`` command."""

from __future__ import annotations

from bosssched.cli.arguments import add_job_id
from bosssched.cli.command import Command
from bosssched.cli.printing import print_warnings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from argparse import ArgumentParser


class Disable(Command):
    """Switch a job off until you 'enable' it. A run that has started finishes.

    The job does not make up for the runs that it misses. For that, use 'pause'.
    """

    example = "boss-sched disable backup"

    @classmethod
    def add_arguments(cls, parser: ArgumentParser) -> None:
        add_job_id(parser)

    def run(self) -> None:
        job = self.client.request("disable", id=self.args.job_id)
        still = "; its current run continues" if job["state"]["running"] else ""
        self.print_result(job, f"disabled {job['spec']['id']}{still}")
        if not self.args.json:
            print_warnings(job.get("warnings", ()))
