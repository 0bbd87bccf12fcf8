"""The ``enable`` command.

Programs call it with ``--json``, so code that only people need is imported late.
"""

from __future__ import annotations

from bosssched.cli.arguments import add_job_id
from bosssched.cli.command import Command
from bosssched.cli.printing import print_json, print_warnings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from argparse import ArgumentParser


class Enable(Command):
    """Switch a job on. It runs again at its next scheduled time.

    This also resets its count of failures, so it is no longer in trouble.
    """

    example = "boss-sched enable backup"

    @classmethod
    def add_arguments(cls, parser: ArgumentParser) -> None:
        add_job_id(parser)

    def run(self) -> None:
        job = self.client.request("enable", id=self.args.job_id)
        if self.args.json:
            print_json(job)
        else:
            from bosssched.cli.output.phrases import describe_next_run

            self.print_result(
                job, f"enabled {job['spec']['id']}; next run: {describe_next_run(job)}"
            )
            print_warnings(job.get("warnings", ()))
