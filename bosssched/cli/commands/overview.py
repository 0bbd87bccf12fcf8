"""The commands about the daemon as a whole.

The desktop app polls ``version``, ``status`` and ``list`` with ``--json``, so what only
people need is imported late.
"""

from __future__ import annotations

from bosssched import __version__
from bosssched.cli.command import Command, print_error, print_json, say
from bosssched.errors import NotRunning, SchedulerError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from argparse import ArgumentParser
    from typing import Any


class Daemon(Command):
    """Run the scheduler in the foreground.

    It logs to stderr, and stops cleanly on SIGTERM or Ctrl-C. If another
    daemon has the home, it says so and exits 0.
    """

    example = "boss-sched daemon"
    reminds_of_trouble = False

    def run(self) -> None:
        from bosssched.daemon.foreground import run

        run(self.args.home)


class Version(Command):
    """Print the version."""

    example = "boss-sched version"

    def run(self) -> None:
        self.report({"version": __version__}, f"boss-sched {__version__}")


class Status(Command):
    """Say whether the daemon is running, and how it is doing.

    The exit code is 3 if it is not running.
    """

    example = "boss-sched status"
    reminds_of_trouble = False

    def run(self) -> int:
        try:
            status = self.client.request("status")
        except NotRunning as error:
            if not self.args.json:
                say("not running")
            print_error(self._why_it_cannot_start() or error, self.args.json)
            return 3
        if self.args.json:
            print_json(status)
        else:
            self._describe(status)
        return 0

    def _describe(self, status: dict[str, Any]) -> None:
        from bosssched.cli.output.status import print_daemon, print_standing

        print_daemon(status)
        is_quiet = not (status["trouble"] or status["waiting"] or status["paused_jobs"])
        jobs = [] if is_quiet else self.client.request("list")
        print_standing(status, jobs, self.client.cli)

    def _why_it_cannot_start(self) -> NotRunning | None:
        from bosssched.store.statefile import read_state

        try:
            read_state(self.home)
        except SchedulerError as error:
            return NotRunning(f"the daemon is not running, and it {error}")
        return None


class List(Command):
    """List the jobs, with each one's health, next run and last result."""

    example = "boss-sched list"
    reminds_of_trouble = False

    @classmethod
    def add_arguments(cls, parser: ArgumentParser) -> None:
        parser.add_argument("--ids", action="store_true", help="print only the ids")

    def run(self) -> None:
        jobs = self.client.request("list")
        if self.args.json:
            print_json(jobs)
        elif self.args.ids:
            for job in jobs:
                self.report(job, job["spec"]["id"])
        else:
            from bosssched.cli.output.jobs import print_jobs
            from bosssched.cli.output.status import print_what_holds_all

            if jobs:
                print_jobs(jobs)
            else:
                say("No jobs. 'boss-sched add --help' shows how to add one.")
            print_what_holds_all(self.client.request("status"), self.client.cli)
