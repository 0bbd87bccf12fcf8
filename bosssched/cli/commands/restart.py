"""The ``restart`` command."""

import os
import time
from argparse import ArgumentParser
from contextlib import suppress

from bosssched.cli.command import Command
from bosssched.cli.printing import print_stderr
from bosssched.errors import NotRunning, SchedulerError, UnreadableState
from bosssched.reply_types import JobAndRunId, RestartWaitingEvent, StatusReply
from bosssched.service.live_runs import format_runs

# Long enough for a slow machine, and for a service manager's second attempt.
_START_TIMEOUT_SECONDS = 30


class Restart(Command):
    """Restart the daemon, so that it uses the version that is installed now.

    The restart waits until no job is running, and jobs start as usual meanwhile.
    Ctrl-C cancels it. If the new version can't start, the old one keeps running.
    """

    example = "boss-sched restart"

    @classmethod
    def add_arguments(cls, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--now",
            action="store_true",
            help="interrupt any runs, instead of waiting for them",
        )

    def run(self) -> None:
        self._check_replaced_state()
        try:
            old = self.client.request("restart", self._on_waiting, now=self.args.now)
        except KeyboardInterrupt:
            print_stderr("the restart is cancelled")
            raise
        if runs := old["interrupted"]:
            print_stderr(f"interrupting {_format_runs(runs)}")
        new = self._wait_for_new_daemon(old["started_at"])
        self.print_result(
            new, f"restarted: boss-sched {new['version']}, pid {new['pid']}"
        )

    def _check_replaced_state(self) -> None:
        """Raise an error if state.json was replaced by one that a daemon can't read.

        The restart would trade a working daemon for one that does not start. This
        command is how an update takes effect, so it must not rely on the daemon having
        this version's fields.
        """
        if not self.client.request("status").get("state_replaced"):
            return
        from bosssched.store.statefile import read_state

        try:
            read_state(self.home)
        except UnreadableState as error:
            message = f"{error.cause}; the daemon was not restarted"
            raise SchedulerError(message, "cannot_restart") from None

    def _on_waiting(self, event: RestartWaitingEvent) -> None:
        """Print which runs the restart waits for.

        Raise an error if one of those runs started this command, since each would wait
        for the other for ever.
        """
        runs = event["runs"]
        if os.environ.get("BOSS_SCHED_RUN_ID") in [run["run_id"] for run in runs]:
            message = (
                "a job can't restart the daemon, which would wait for that job to end"
            )
            raise SchedulerError(message, "cannot_restart")
        print_stderr(f"waiting for {_format_runs(runs)}; Ctrl-C cancels the restart")

    def _wait_for_new_daemon(self, started_at: str) -> StatusReply:
        """Wait for the new daemon, and return its status.

        A restart is an exec, so the pid stays the same. The new daemon is recognised by
        a start time other than *started_at*, which is the old daemon's.
        """
        deadline = time.monotonic() + _START_TIMEOUT_SECONDS
        while time.monotonic() < deadline:
            with suppress(SchedulerError):
                status = self.client.request("status")
                if status["started_at"] != started_at:
                    return status
            time.sleep(0.05)
        raise NotRunning(
            f"the new daemon does not answer; see {self.home.log}, or its terminal if "
            "you started it by hand"
        )


def _format_runs(runs: list[JobAndRunId]) -> str:
    return format_runs({run["run_id"]: run["job_id"] for run in runs})
