"""The commands that start, stop and look at runs."""

import json
from argparse import ArgumentParser
from typing import Any

from bosssched.cli import phrases
from bosssched.cli.command import Command, complain, print_json
from bosssched.cli.relay import Relay
from bosssched.cli.replies import read_record
from bosssched.cli.values import add_job_id, whole_number
from bosssched.core.instant import parse_instant
from bosssched.core.output import STREAMS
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
            hint = f"'boss-sched logs {job_id} -f' follows it"
            self.report(result, f"started run {result['run_id']}; {hint}")
            return 0
        record = run_and_wait(self, job_id)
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
        if not relay.has_written:
            for stream in STREAMS:
                relay.write(stream, result[stream])
        if args.follow:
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
            print("No failed runs." if args.failed else "No runs.")
            if args.job_id is not None and not args.failed:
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
            return
        if self.args.json:
            _print_line(event)
        else:
            at = phrases.local(parse_instant(event["at"]), seconds=True)
            words = f"{event['event']}  {event['job_id'] or '-'}: {event['message']}"
            print(f"{at}  {printable(words)}", flush=True)


def run_and_wait(command: Command, job_id: str, behind_live_run: bool = False) -> Any:
    """Run a job and return its record. People see the output and the outcome."""
    client, people = command.client, not command.args.json
    relay = Relay(outlives_reader=True)  # The exit code must still be the run's.
    ask = {"id": job_id, "wait": True, "follow": people}
    try:
        record = client.request("run_now", relay.on_event, **ask)
    except KeyboardInterrupt:
        complain(f"the run goes on; 'boss-sched stop {job_id}' ends it")
        raise
    except SchedulerError as error:
        if not (behind_live_run and str(error).startswith("job is already running")):
            raise
        # A slot came first. That run tests the job as well as another would.
        record = client.request(
            "logs", relay.on_event if people else None, id=job_id, follow=True
        )
    if people:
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
    print(json.dumps(document), flush=True)
