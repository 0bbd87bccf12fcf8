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

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_MAX_RECORDS = 10_000  # The daemon's limit.


class History(Command):
    """List the recent runs of a job, or with no ID of all jobs.

    Skipped runs are listed too, with the reason. Each job keeps its latest runs
    and their output, up to about 64 MiB.
    """

    example = "boss-sched history backup --full\nboss-sched history --failed --since 7d"

    @classmethod
    def add_arguments(cls, parser: ArgumentParser) -> None:
        add_job_id(parser, optional=True)
        parser.add_argument(
            "--since",
            type=parse_since,
            metavar="WHEN",
            help=f"only the runs since WHEN, which is {SINCE_HELP}",
        )
        parser.add_argument(
            "--limit",
            type=parse_whole_number,
            metavar="N",
            help="list at most N runs (default: 20, or all of them with --since)",
        )
        parser.add_argument(
            "--full", action="store_true", help="also show the end of each run's output"
        )
        parser.add_argument(
            "--failed",
            action="store_true",
            help="only the runs that failed, timed out or could not start",
        )

    def run(self) -> None:
        args = self.args
        # With --full, the end of stderr is shown anyway.
        fields: dict[str, Any] = (
            {} if args.json or args.full else {"stderr_lines": True}
        )
        records = self.client.request(
            "history",
            id=args.job_id,
            all=args.job_id is None,
            limit=args.limit,
            since=args.since,
            failed=args.failed,
            output=args.json or args.full,
            short_ids=not args.json,
            **fields,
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
                f"only the last {_MAX_RECORDS:,} runs are listed; 'report' counts all"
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
