"""The commands that look at what runs did.

Programs poll ``--json history``, so what only people need is imported late.
"""

from __future__ import annotations

import time
from argparse import ArgumentParser, ArgumentTypeError

from bosssched.cli.arguments import add_job_id
from bosssched.cli.command import Command, complain, print_json, print_line, say
from bosssched.errors import SchedulerError
from bosssched.options.numbers import whole_number
from bosssched.text import quoted

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_MOST_RECORDS = 10_000  # The daemon's limit.
_SINCE_HELP = (
    "a duration such as 7d, or a time such as yesterday, 'fri 9am' or 2027-03-01"
)


class Logs(Command):
    """Print the whole output of a job's live run, or else of its last.

    Its stdout and stderr go to ours, in the order in which they came. Of more
    than 16 MiB, the first 15 and the last 1 are kept.
    """

    example = "boss-sched logs backup -f --tail 20\nboss-sched logs backup --run -1"

    @classmethod
    def add_arguments(cls, parser: ArgumentParser) -> None:
        add_job_id(parser)
        parser.add_argument(
            "--run",
            metavar="RUN",
            help="-1 for the run before the last, or the end of an id from 'history'",
        )
        parser.add_argument(
            "--tail", type=whole_number, metavar="N", help="only the last N lines"
        )
        parser.add_argument(
            "-f",
            "--follow",
            action="store_true",
            help="go on until the run ends; if a slot waits, follow its run",
        )

    def run(self) -> None:
        args = self.args
        if args.json:
            result = self._request(print_line)
            (print_line if args.follow else print_json)(result)
            return
        from bosssched.cli.output.phrases import outcome
        from bosssched.cli.output.relay import Relay

        with Relay() as relay:
            result = self._request(relay.on_event, whole=True)
            if args.tail != 0:  # With no lines asked for, any run would seem silent.
                relay.catch_up(result)
        if "output_missing" in result:
            complain(f"the output of run {result['run_id']} is no longer kept")
        # With no output, only the outcome can say why a run went wrong.
        went_wrong = result["status"] not in (None, "success")
        if args.follow or (went_wrong and not relay.has_written):
            relay.conclude("stderr", outcome(result))

    def _request(self, on_output: Callable[[Any], None], **fields: object) -> Any:
        def on_event(event: dict[str, Any]) -> None:
            if event["event"] == "waiting":
                complain(f"a slot is waiting for {event['for']}; following its run")
            else:
                on_output(event)

        args = self.args
        fields |= {"id": args.job_id, "run_id": args.run, "follow": args.follow}
        if args.tail is not None:
            fields["tail"] = args.tail
        if args.follow:
            try:
                return self.client.request("logs", on_event, wait=True, **fields)
            except SchedulerError as error:
                # A daemon from before an update knows no "wait", but can still follow.
                if error.code != "bad_request":
                    raise
        return self.client.request("logs", on_event, **fields)


class History(Command):
    """List the last runs and skips of a job, or of all jobs.

    Each job keeps its latest runs and their output, up to about 64 MiB.
    """

    example = "boss-sched history backup --full\nboss-sched history --failed --since 7d"

    @classmethod
    def add_arguments(cls, parser: ArgumentParser) -> None:
        add_job_id(parser, optional=True)
        parser.add_argument("--since", type=_since, metavar="WHEN", help=_SINCE_HELP)
        parser.add_argument(
            "--limit",
            type=whole_number,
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
            self._say_none()
        if len(records) == _MOST_RECORDS != args.limit:
            complain(f"these are only the last {_MOST_RECORDS:,}; 'report' counts all")

    def _say_none(self) -> None:
        args = self.args
        when = " in that time" if args.since else ""
        say(f"No {'failed runs' if args.failed else 'runs'}{when}.")
        if args.job_id is not None:
            try:
                self.client.request("get", id=args.job_id)
            except SchedulerError as error:
                complain(str(error))


class Report(Command):
    """Say what became of each job's slots, with a mark for each day.

    The exit code is 1 if a job is in trouble.
    """

    example = "boss-sched report\nboss-sched report backup --since 30d"
    reminds_of_trouble = False

    @classmethod
    def add_arguments(cls, parser: ArgumentParser) -> None:
        parser.add_argument("job_ids", metavar="ID", nargs="*", help="default: all")
        parser.add_argument(
            "--since", type=_since, metavar="WHEN", help=f"{_SINCE_HELP}; default: 7d"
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
            say("No jobs.")
        return 1 if any(row["health"]["state"] == "trouble" for row in rows) else 0


def _since(text: str) -> str:
    """RFC 3339, from a duration back from now or from a time."""
    from bosssched.model.instant import SECOND, format_instant
    from bosssched.options import words

    now = time.time_ns()
    try:
        since = now - words.duration(text) * SECOND
    except ArgumentTypeError:
        try:
            since = words.moment(text, None, looks_back=True)
        except ArgumentTypeError:
            raise ArgumentTypeError(f"{quoted(text)} is not {_SINCE_HELP}") from None
    if since > now:
        raise ArgumentTypeError(f"{quoted(text)} is in the future")
    return format_instant(max(0, since))
