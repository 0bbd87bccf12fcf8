"""Starts runs and waits for them, for ``run-now`` and ``--test-run``.

A run belongs to the daemon, so it goes on when the command that waits for it ends.
"""

from __future__ import annotations

from bosssched.cli.command import Command
from bosssched.cli.printing import (
    print_error,
    print_line,
    print_stderr,
)
from bosssched.client import Client
from bosssched.errors import SchedulerError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Literal

    from bosssched.reply_types import EditedJobReply, RecordReply, RunningReply


# A request that starts a run first waits for the job's check, which may take 30 s.
_START_TIMEOUT_SECONDS = 75


def make_client_for_starting_run(command: Command) -> Client:
    """Make a client for requests that start a run, with time for the job's check."""
    return Client(command.args.home, _START_TIMEOUT_SECONDS)


def wait_for_test_run(command: Command, job: EditedJobReply) -> RecordReply | None:
    """Wait for a job's test run, and return its record.

    *job* is the reply to a change with ``test_run``. If there is no record to return,
    print the reason and return None.
    """
    job_id, test_error = job["spec"]["id"], job.get("test_error")
    try:
        if run_id := job.get("test_run_id"):
            if "test_check" in job and not command.args.json:
                print_line("its --wait-for check passed")
            return _follow_run(command, "logs", job_id, run_id=run_id)
        if test_error and test_error["code"] == "check_failed":
            raise SchedulerError(test_error["error"], test_error["code"])
        return _test_after_live_run(command, job_id, job["state"]["running"])
    except SchedulerError as error:
        message = f"the job is saved, but its test failed: {error}"
        print_error(SchedulerError(message, error.code), command.args.json)
        return None


def _test_after_live_run(
    command: Command, job_id: str, live: RunningReply | None
) -> RecordReply:
    """Run a test that could not start with the change, once any *live* run ends."""
    if live:
        print_stderr(f"waiting for run {live['run_id']}, which began before the change")
        command.client.request("logs", id=job_id, run_id=live["run_id"], follow=True)
    try:
        return run_and_wait(command, job_id, test_run=True)
    except SchedulerError as error:
        if error.code not in ("already_running", "no_such_job"):
            raise
    # A scheduled run started first, and it serves just as well as the test. If the job
    # is gone, it was a one-shot that has run and removed itself.
    return _follow_run(command, "logs", job_id)


def run_and_wait(command: Command, job_id: str, **fields: object) -> RecordReply:
    """Start a run with ``run_now`` and these *fields*, and return its record."""
    return _follow_run(command, "run_now", job_id, **fields)


def _follow_run(
    command: Command, cmd: Literal["run_now", "logs"], job_id: str, **fields: object
) -> RecordReply:
    """Send *cmd*, wait for the run to end, and return its record.

    Without ``--json``, print the run's output as it comes, and then its outcome.
    """
    from bosssched.cli.output.relay import OutputRelay

    client, is_for_people = command.client, not command.args.json
    # If our stdout is closed, as by "| head", go on waiting, so that our exit code
    # still says how the run ended.
    relay = OutputRelay(outlives_reader=True)
    fields["id"] = job_id
    if cmd == "logs":
        # The run may be over by now, and people should still see all its output.
        fields["whole"] = is_for_people
    try:
        with relay:
            if cmd == "run_now" and not is_for_people:
                record = client.request(cmd, wait=True, **fields)
            else:
                # Even with --json, "logs" needs follow, or it would not wait for the
                # run to end.
                on_event = relay.on_event if is_for_people else None
                record = client.request(cmd, on_event, follow=True, **fields)
    except KeyboardInterrupt:
        stop = f"{client.cli} stop {job_id}"
        print_stderr(f"if the run has started, it continues; '{stop}' stops it")
        raise
    if is_for_people:
        from bosssched.cli.output.phrases import describe_outcome

        relay.write_stored_output(record)  # Only if none of it came as events.
        relay.print_own_line("stdout", describe_outcome(record))
    return record


def report_run_result(command: Command, record: RecordReply) -> int:
    """Return the exit code for a run, after printing any hints at why it failed."""
    if record["status"] == "success":
        return 0
    from bosssched.doctor.shell_hint import build_shell_hint

    for line in build_shell_hint(command.client, record):
        print_stderr(line)
    return 1
