"""The ``logs`` command.

Programs call it with ``--json``, so code that only people need is imported late.
"""

from __future__ import annotations

import sys
from argparse import ArgumentParser

from bosssched.cli.arguments import add_job_id
from bosssched.cli.command import Command
from bosssched.cli.printing import print_json, print_stderr, stream_json
from bosssched.errors import SchedulerError
from bosssched.options.numbers import parse_whole_number

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from bosssched.reply_types import LiveRunReply, LogsEvent, OutputEvent, RecordReply


class Logs(Command):
    """Print the output of a job's current run, or else of its last run.

    The run's stdout goes to stdout, and its stderr to stderr. If it printed over
    16 MiB, only the first 15 MiB and the last 1 MiB are kept.
    """

    example = "boss-sched logs backup -f --tail 20\nboss-sched logs backup --run -1"

    @classmethod
    def add_arguments(cls, parser: ArgumentParser) -> None:
        add_job_id(parser)
        parser.add_argument(
            "--run",
            metavar="RUN",
            help="another run: its id as 'history' shows it, or -1 for the run before "
            "the last, -2 for the one before that, and so on",
        )
        parser.add_argument(
            "--tail", type=parse_whole_number, metavar="N", help="only the last N lines"
        )
        parser.add_argument(
            "-f",
            "--follow",
            action="store_true",
            help="keep printing until the run ends; if a run is waiting to start, "
            "wait for that one",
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
        # A script may test whether a good run printed anything, so it gets no remark.
        is_remark_wanted = went_wrong or sys.stderr.isatty()
        if is_remark_wanted and not relay.has_written and args.tail != 0:
            self._explain_silence(result)

    def _explain_silence(self, record: RecordReply) -> None:
        """Say that the run printed nothing, and if its command may be why."""
        from bosssched.cli.output.phrases import explain_empty_output, had_process

        if "output_missing" in record or not had_process(record):
            return
        if self._redirects_output(job_id := record["job_id"]):
            print_stderr(
                "the run printed nothing here, but its command redirects output, and "
                f"'logs' can't show what goes elsewhere; see '{self.client.cli} show "
                f"{job_id}'"
            )
        elif not explain_empty_output(record):  # The relay has printed that hint.
            print_stderr("the run printed nothing")

    def _redirects_output(self, job_id: str) -> bool:
        """Return whether the job's command sends its output somewhere else."""
        try:
            command = self.client.request("get", id=job_id)["spec"]["command"]
        except SchedulerError:  # The job may have removed itself.
            return False
        if not any(">" in word or "|" in word for word in command):
            return False
        from bosssched.options.programs import redirects_output  # It is slow to load.

        return redirects_output(command)

    def _request_logs(
        self, on_output: Callable[[OutputEvent], None], **fields: object
    ) -> RecordReply | LiveRunReply:
        """Send the ``logs`` request, and pass its output events to *on_output*."""

        def on_event(event: LogsEvent) -> None:
            if event["event"] == "waiting":
                print_stderr(
                    f"the next run is waiting for {event['for']}; following it"
                )
            else:
                on_output(event)

        args = self.args
        fields |= {"id": args.job_id, "run_id": args.run, "follow": args.follow}
        # With "wait", a slot that is due but has not started is followed too.
        fields |= {"tail": args.tail, "wait": args.follow}
        return self.client.request("logs", on_event, **fields)
