"""The ``report`` command.

Programs call it with ``--json``, so code that only people need is imported late.
"""

from __future__ import annotations

from argparse import ArgumentParser

from bosssched.cli.arguments import SINCE_HELP, parse_since
from bosssched.cli.command import Command
from bosssched.cli.printing import print_json, print_line


class Report(Command):
    """Say whether each job ran when it was due, with a mark for each day.

    SLOTS counts the times at which the job was due. Several missed slots are
    merged into one late run. USUALLY is how long a successful run takes.
    The exit code is 1 if a job is in trouble.
    """

    example = "boss-sched report\nboss-sched report backup --since 30d"
    ends_with_notice = False

    @classmethod
    def add_arguments(cls, parser: ArgumentParser) -> None:
        parser.add_argument(
            "job_ids",
            metavar="ID",
            nargs="*",
            help="the jobs to report on (default: all)",
        )
        parser.add_argument(
            "--since",
            type=parse_since,
            metavar="WHEN",
            help=f"when the report starts: {SINCE_HELP} (default: 7d)",
        )

    def run(self) -> int:
        args = self.args
        rows = self.client.request("report", ids=args.job_ids, since=args.since)
        if args.json:
            print_json(rows)
        elif rows:
            from bosssched.cli.output.report import print_report

            print_report(rows)
        else:
            print_line("No jobs.")
        return 1 if any(row["health"]["state"] == "trouble" for row in rows) else 0
