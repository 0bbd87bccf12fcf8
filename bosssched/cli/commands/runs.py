"""The commands that start, stop and watch runs.

A run belongs to the daemon, so it goes on when the command that waits for it ends.
"""

from __future__ import annotations

import sys

from bosssched.cli.arguments import add_job_id
from bosssched.cli.command import (
    Command,
    complain,
    print_error,
    print_json,
    print_line,
    say,
    stream,
)
from bosssched.client import Client
from bosssched.errors import SchedulerError
from bosssched.text import printable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from argparse import ArgumentParser
    from typing import Any

# A request that starts a run first waits for the job's check, which may take 30 s.
_START_TIMEOUT_SECONDS = 75


class RunNow(Command):
    """Run a job once, without moving its schedule.

    It works on a disabled job too. If the job has a check (--wait-for), that is
    tried first, and nothing runs unless it passes. Once the run has started, it
    goes on if you stop waiting.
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
        parser.add_argument(
            "--force", action="store_true", help="run it without trying its check"
        )

    def run(self) -> int:
        job_id = self.args.job_id
        force: dict[str, Any] = {"force": True} if self.args.force else {}
        if not self.args.wait:
            result = make_start_client(self).request("run_now", id=job_id, **force)
            if self.args.json:
                print_json(result)
            else:
                hint = f"'{self.client.cli} logs {job_id} -f' follows it"
                self.report(result, f"started run {result['run_id']}; {hint}")
            return 0
        record = _attend(self, "run_now", job_id, **force)
        if self.args.json:
            print_json(record)
        return _conclude(self, record)


class Stop(Command):
    """End a job's live run, and keep the job.

    Its processes get SIGTERM, then SIGKILL after the job's grace. The
    run is recorded as interrupted, which is no failure.
    """

    example = "boss-sched stop backup"

    @classmethod
    def add_arguments(cls, parser: ArgumentParser) -> None:
        add_job_id(parser)

    def run(self) -> None:
        from bosssched.cli.output.phrases import outcome

        record = self.client.request("stop", id=self.args.job_id, wait=True)
        self.report(record, outcome(record))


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
            print_line(event)
        else:
            from bosssched.cli.output import phrases

            at = phrases.local(event["at"], seconds=True)
            words = f"{event['event']}  {event['job_id'] or '-'}: {event['message']}"
            stream(f"{at}  {printable(words)}")


def make_start_client(command: Command) -> Client:
    """Make a client for requests that start a run, with time for the job's check."""
    return Client(command.args.home, _START_TIMEOUT_SECONDS)


def test_run(command: Command, job: dict[str, Any]) -> int:
    """See the test of a job through, and return the exit code.

    *job* is the reply to a change with ``test_run``. It gains the outcomes, and the
    state that they have left.
    """
    from contextlib import suppress

    job_id, refusal = job["spec"]["id"], job.pop("test_error", None)
    try:
        if run_id := job.pop("test_run_id", None):
            if "test_check" in job and not command.args.json:
                say("its check passed")
            job["test_run"] = _attend(command, "logs", job_id, run_id=run_id)
        elif refusal and refusal["code"] == "check_failed":
            raise SchedulerError(refusal["error"], refusal["code"])
        else:
            job["test_run"] = _run_after(command, job_id, job["state"]["running"])
    except SchedulerError as error:
        message = f"the job is saved, but its test failed: {error}"
        print_error(SchedulerError(message, error.code), command.args.json)
        job["test_run"] = None
        return 1
    with suppress(SchedulerError):  # A one-shot may have removed itself.
        job |= command.client.request("get", id=job_id)
    return _conclude(command, job["test_run"])


def _run_after(command: Command, job_id: str, live: dict[str, Any] | None) -> Any:
    """Start the test that the daemon could not, once the *live* run has ended."""
    if live:
        complain(f"waiting for run {live['run_id']}, which began before the change")
        command.client.request("logs", id=job_id, run_id=live["run_id"], follow=True)
    try:
        return _attend(command, "run_now", job_id, test_run=True)
    except SchedulerError as error:
        if error.code not in ("already_running", "no_such_job"):
            raise
    # A slot came first. That run tests the job as well as another would.
    return _attend(command, "logs", job_id)


def _attend(command: Command, cmd: str, job_id: str, **fields: object) -> Any:
    """Wait for a run's record. People see the output and the outcome."""
    from bosssched.cli.output.relay import Relay

    client, people = command.client, not command.args.json
    relay = Relay(outlives_reader=True)  # The exit code must still be the run's.
    # The request "logs" waits for the end of a run only if it follows.
    fields["follow" if people or cmd == "logs" else "wait"] = True
    if cmd == "logs":
        # The run may be over by now, and people should still see all its output.
        fields["whole"] = people
    try:
        on_event = relay.on_event if people else None
        with relay:
            record = client.request(cmd, on_event, id=job_id, **fields)
    except KeyboardInterrupt:
        stop = f"{client.cli} stop {job_id}"
        complain(f"if the run has started, it goes on; '{stop}' ends it")
        raise
    if people:
        from bosssched.cli.output.phrases import outcome

        relay.catch_up(record)
        relay.conclude("stdout", outcome(record))
    return record


def _conclude(command: Command, record: dict[str, Any]) -> int:
    """Give the exit code for a run, and any hint at why it did not succeed."""
    if record["status"] == "success":
        return 0
    from bosssched.doctor.shell_hint import shell_hint

    for line in shell_hint(command.client, record):
        complain(line)
    return 1
