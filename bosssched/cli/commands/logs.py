"""The ``logs`` command.

Programs call it with ``--json``, so code that only people need is imported late.
"""

from __future__ import annotations

from argparse import ArgumentParser

from bosssched.cli.arguments import add_job_id
from bosssched.cli.command import Command
from bosssched.cli.printing import print_json, print_stderr, stream_json
from bosssched.options.numbers import parse_whole_number

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from bosssched.reply_types import LiveRunReply, LogsEvent, OutputEvent, RecordReply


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
            "--tail", type=parse_whole_number, metavar="N", help="only the last N lines"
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
            result = self._request_logs(stream_json)
            (stream_json if args.follow else print_json)(result)
            return
        from bosssched.cli.output.phrases import describe_outcome
        from bosssched.cli.output.relay import OutputRelay

        with OutputRelay() as relay:
            result = self._request_logs(relay.on_event, whole=True)
            if args.tail != 0:  # With no lines asked for, any run would seem silent.
                relay.write_stored_output(result)
        if result["status"] is None:  # The run is still live.
            return
        if "output_missing" in result:
            print_stderr(f"the output of run {result['run_id']} is no longer kept")
        # With no output, only the outcome can say why a run went wrong.
        went_wrong = result["status"] != "success"
        if args.follow or (went_wrong and not relay.has_written):
            relay.print_own_line("stderr", describe_outcome(result))

    def _request_logs(
        self, on_output: Callable[[OutputEvent], None], **fields: object
    ) -> RecordReply | LiveRunReply:
        """Send the ``logs`` request, and pass its output events to *on_output*."""

        def on_event(event: LogsEvent) -> None:
            if event["event"] == "waiting":
                print_stderr(f"a slot is waiting for {event['for']}; following its run")
            else:
                on_output(event)

        args = self.args
        fields |= {"id": args.job_id, "run_id": args.run, "follow": args.follow}
        # With "wait", a slot that is due but has not started is followed too.
        fields |= {"tail": args.tail, "wait": args.follow}
        return self.client.request("logs", on_event, **fields)
