"""The commands that start, stop and look at runs."""

import json
import sys
from argparse import ArgumentParser
from typing import Any

from bosssched.cli import phrases
from bosssched.cli.command import Command, complain, print_json, say
from bosssched.cli.relay import Relay
from bosssched.cli.replies import read_record
from bosssched.cli.values import add_job_id, whole_number
from bosssched.core.instant import parse_instant
from bosssched.core.job import Job
from bosssched.core.record import Status, summarize
from bosssched.errors import SchedulerError
from bosssched.text import printable


class RunNow(Command):
    """Run a job once, without moving its schedule.

    It works on a disabled job too. The run goes on if you stop waiting.
    """

    example = "boss-sched run-now backup --wait"

    @classmethod
    def add_arguments(cls, parser: ArgumentParser) -> None:
        add_job_id(parser)
        parser.add_argument(
            "--wait",
            action="store_true",
            help="show its output as it comes, and exit 1 unless it succeeds",
        )

    def run(self) -> int:
        job_id = self.args.job_id
        if not self.args.wait:
            result = self.client.request("run_now", id=job_id)
            hint = f"'{self.client.cli} logs {job_id} -f' follows it"
            self.report(result, f"started run {result['run_id']}; {hint}")
            return 0
        record = _attend(self, "run_now", job_id)
        if self.args.json:
            print_json(record)
        return exit_code_for(record)


class Stop(Command):
    """End a job's live run, and keep the job.

    Its process group gets SIGTERM, then SIGKILL after the job's grace. The
    run is recorded as interrupted, which is no failure.
    """

    example = "boss-sched stop backup"

    @classmethod
    def add_arguments(cls, parser: ArgumentParser) -> None:
        add_job_id(parser)

    def run(self) -> None:
        record = self.client.request("stop", id=self.args.job_id, wait=True)
        self.report(record, _outcome(record))


class Logs(Command):
    """Print the output of a job's live run, or else of its last.

    The last 16 KiB of stdout and of stderr are kept, and go to ours.
    """

    example = "boss-sched logs backup -f"

    @classmethod
    def add_arguments(cls, parser: ArgumentParser) -> None:
        add_job_id(parser)
        parser.add_argument("--run", metavar="RUN_ID", help="a run from 'history'")
        parser.add_argument(
            "-f", "--follow", action="store_true", help="go on until the run ends"
        )

    def run(self) -> None:
        args, relay = self.args, Relay()
        on_event = _print_line if args.json else relay.on_event
        result = self.client.request(
            "logs", on_event, id=args.job_id, run_id=args.run, follow=args.follow
        )
        if args.json:
            (_print_line if args.follow else print_json)(result)
            return
        relay.catch_up(result)
        # With no output, only the outcome can say why a run went wrong.
        went_wrong = result["status"] not in (None, Status.SUCCESS)
        if args.follow or (went_wrong and not relay.has_written):
            relay.conclude("stderr", _outcome(result))


class History(Command):
    """List the last runs of a job, or of all jobs."""

    example = "boss-sched history backup --full\nboss-sched history --failed"

    @classmethod
    def add_arguments(cls, parser: ArgumentParser) -> None:
        add_job_id(parser, optional=True)
        parser.add_argument(
            "--limit", type=whole_number, default=20, metavar="N", help="default: 20"
        )
        parser.add_argument("--full", action="store_true", help="show the output too")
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
            failed=args.failed,
            output=args.json or args.full,
        )
        if args.json:
            print_json(records)
        elif records:
            from bosssched.cli.tables import print_records

            print_records([*map(read_record, records)], args.job_id is None, args.full)
        else:
            say("No failed runs." if args.failed else "No runs.")
            if args.job_id is not None:
                try:
                    self.client.request("get", id=args.job_id)
                except SchedulerError as error:
                    complain(str(error))


class Watch(Command):
    """Print a line for each run and each change, as they happen."""

    example = "boss-sched --json watch"

    def run(self) -> None:
        self.client.request("watch", self._print)

    def _print(self, event: dict[str, Any]) -> None:
        if event["event"] == "watching":
            if sys.stderr.isatty():
                complain("watching; Ctrl-C ends it")
        elif self.args.json:
            _print_line(event)
        else:
            at = phrases.local(parse_instant(event["at"]), seconds=True)
            words = f"{event['event']}  {event['job_id'] or '-'}: {event['message']}"
            _stream(f"{at}  {printable(words)}")


def test_run(command: Command, job: Job) -> Any:
    """Run a job that was just added or changed, and return the record."""
    live = job.state.running
    if live is not None:
        complain(f"waiting for run {live.run_id}, which began before the change")
        command.client.request("logs", id=job.id, run_id=live.run_id, follow=True)
    try:
        return _attend(command, "run_now", job.id)
    except SchedulerError as error:
        if not str(error).startswith(("job is already running", "no such job")):
            raise
    # A slot came first. That run tests the job as well as another would.
    return _attend(command, "logs", job.id)


def _attend(command: Command, cmd: str, job_id: str) -> Any:
    """Wait for a run's record. People see the output and the outcome."""
    client, people = command.client, not command.args.json
    relay = Relay(outlives_reader=True)  # The exit code must still be the run's.
    on_event = relay.on_event if people else None
    try:
        # Only by following does "logs" wait.
        follow = people or cmd == "logs"
        record = client.request(cmd, on_event, id=job_id, wait=True, follow=follow)
    except KeyboardInterrupt:
        complain(f"the run goes on; '{client.cli} stop {job_id}' ends it")
        raise
    if people:
        relay.catch_up(record)
        relay.conclude("stdout", _outcome(record))
    return record


def exit_code_for(record: dict[str, Any]) -> int:
    return 0 if record["status"] == Status.SUCCESS else 1


def _outcome(data: object) -> str:
    record = read_record(data)
    seconds = record.duration_seconds
    took = "" if seconds is None else f" (after {phrases.span(seconds)})"
    return f"run {record.run_id}: {summarize(record)}{took}"


def _print_line(document: object) -> None:
    _stream(json.dumps(document))


def _stream(line: str) -> None:
    """Print a line of a feed, which has no point once its reader has left."""
    if not say(line):
        raise BrokenPipeError
