"""The ``stop`` command."""

from __future__ import annotations

from bosssched.cli.arguments import add_job_id
from bosssched.cli.command import Command

TYPE_CHECKING = False
if TYPE_CHECKING:
    from argparse import ArgumentParser


class Stop(Command):
    """Stop a job's current run. The job stays, and runs again when it is due.

    The run's processes get SIGTERM, and then SIGKILL after the job's --kill-grace.
    The run is recorded as interrupted, which does not count as a failure.
    """

    example = "boss-sched stop backup"

    @classmethod
    def add_arguments(cls, parser: ArgumentParser) -> None:
        add_job_id(parser)

    def run(self) -> None:
        from bosssched.cli.output.phrases import describe_outcome

        record = self.client.request("stop", id=self.args.job_id, wait=True)
        self.print_result(record, describe_outcome(record))
