"""The ``list`` command.

Programs poll it with ``--json``, so code that only people need is imported late.
"""

from __future__ import annotations

from bosssched.cli.command import COVERS_ALL_JOBS, Command
from bosssched.cli.printing import print_json, print_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from argparse import ArgumentParser


class List(Command):
    """List the jobs, with each one's health, next run, last run and schedule.

    A job is in trouble if it needs your attention, as after a failed run. The
    lines under it give the cause, and the command to type next.
    """

    example = "boss-sched list"
    advice_on_extra_argument = COVERS_ALL_JOBS
    ends_with_notice = False

    @classmethod
    def add_arguments(cls, parser: ArgumentParser) -> None:
        parser.add_argument("--ids", action="store_true", help="print only the ids")

    def run(self) -> None:
        jobs = self.client.request("list")
        if self.args.json:
            print_json(jobs)
        elif self.args.ids:
            for job in jobs:
                self.print_result(job, job["spec"]["id"])
        else:
            from bosssched.cli.output.jobs import print_jobs
            from bosssched.cli.output.status import print_home_problems
            from bosssched.cli.stderr_lines import fetch_stderr_lines

            if jobs:
                print_jobs(jobs, fetch_stderr_lines(self.home, jobs))
            else:
                print_line("No jobs. 'boss-sched add --help' shows how to add one.")
            print_home_problems(self.client.request("status"), self.client.cli)
