"""The ``disable`` command."""

from __future__ import annotations

from bosssched.cli.arguments import add_job_id
from bosssched.cli.command import Command
from bosssched.cli.printing import print_warnings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from argparse import ArgumentParser


class Disable(Command):
    """Switch a job off. A live run is left to finish.

    Its slots pass unrun. To have it catch up afterwards, use 'pause'.
    """

    example = "boss-sched disable backup"

    @classmethod
    def add_arguments(cls, parser: ArgumentParser) -> None:
        add_job_id(parser)

    def run(self) -> None:
        job = self.client.request("disable", id=self.args.job_id)
        still = "; its live run goes on" if job["state"]["running"] else ""
        self.print_result(job, f"disabled {job['spec']['id']}{still}")
        if not self.args.json:
            print_warnings(job.get("warnings", ()))
