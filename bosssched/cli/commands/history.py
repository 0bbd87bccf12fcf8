"""The ``history`` command.

Programs poll it with ``--json``, so code that only people need is imported late.
"""

from __future__ import annotations

from argparse import ArgumentParser

from bosssched.cli.arguments import SINCE_HELP, add_job_id, parse_since
from bosssched.cli.command import Command
from bosssched.cli.printing import print_json, print_line, print_stderr
from bosssched.errors import SchedulerError
from bosssched.options.numbers import parse_whole_number

_MAX_RECORDS = 10_000  # The daemon's limit.


class History(Command):
    """List the last runs and skips of a job, or of all jobs.

    Each job keeps its latest runs and their output, up to about 64 MiB.
    """

    example = "boss-sched history backup --full\nboss-sched history --failed --since 7d"

    @classmethod
    def add_arguments(cls, parser: ArgumentParser) -> None:
        add_job_id(parser, optional=True)
        parser.add_argument(
            "--since", type=parse_since, metavar="WHEN", help=SINCE_HELP
        )
        parser.add_argument(
            "--limit",
            type=parse_whole_number,
            metavar="N",
            help="default: 20, or with --since all",
        )
        parser.add_argument(
            "--full", action="store_true", help="show the end of the output too"
        )
        parser.add_argument(
            "--failed",
            action="store_true",
            help="only failures, timeouts and spawn errors",
        )

    def run(self) -> None:
        args = self.args
        records = self.client.request(
            "history",
            id=args.job_id,
            all=args.job_id is None,
            limit=args.limit,
            since=args.since,
            failed=args.failed,
            output=args.json or args.full,
            short_ids=not args.json,
        )
        if args.json:
            print_json(records)
        elif records:
            from bosssched.cli.output.records import print_records

            print_records(records, args.job_id is None, args.full)
        else:
            self._print_no_runs()
        if len(records) == _MAX_RECORDS and args.limit != _MAX_RECORDS:
            print_stderr(
                f"these are only the last {_MAX_RECORDS:,}; 'report' counts all"
            )

    def _print_no_runs(self) -> None:
        """Print "No runs", and a note on stderr if the id is that of no job."""
        args = self.args
        when = " in that time" if args.since else ""
        print_line(f"No {'failed runs' if args.failed else 'runs'}{when}.")
        if args.job_id is not None:
            try:
                self.client.request("get", id=args.job_id)
            except SchedulerError as error:
                print_stderr(str(error))
