"""The daemon as a whole. These load what people need only when people ask."""

from __future__ import annotations

from bosssched import __version__
from bosssched.cli.command import Command, complain, print_json, say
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

    def run(self) -> None:
        from bosssched.daemon.memory import pause_collector
        from bosssched.daemon.signals import hold_signals

        # Before the slow import, not after.
        hold_signals()
        pause_collector()
        from bosssched.daemon.service import run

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

    def run(self) -> int:
        try:
            status = self.client.request("status")
        except NotRunning as error:
            if not self.args.json:
                say("not running")
            complain(self._why_it_cannot_start() or str(error))
            return 3
        if self.args.json:
            print_json(status)
        else:
            self.report(status, _describe(status))
        return 0

    def _why_it_cannot_start(self) -> str | None:
        from bosssched.store.statefile import read_state

        try:
            read_state(self.home)
        except SchedulerError as error:
            return f"the daemon is not running, and it {error}"
        return None


class List(Command):
    """List the jobs, with each one's next run and last result."""

    example = "boss-sched list"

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
        elif not jobs:
            say("No jobs. 'boss-sched add --help' shows how to add one.")
        else:
            from bosssched.cli.replies import read_job
            from bosssched.cli.tables import print_jobs

            print_jobs([read_job(job) for job in jobs])


def _describe(status: dict[str, Any]) -> str:
    import time

    from bosssched.cli.phrases import span
    from bosssched.core.instant import SECOND, parse_instant
    from bosssched.text import counted

    uptime = max(0, time.time_ns() - parse_instant(status["started_at"])) // SECOND
    lines = [
        f"running: pid {status['pid']}, up {span(uptime)}, version {status['version']}",
        f"home: {status['home']}",
        f"{counted(status['jobs'], 'job')}, {status['running']} running",
    ]
    if count := status.get("auto_disabled"):
        lines[-1] += f", {count} auto-disabled (see 'doctor')"
    if error := status.get("store_error"):
        lines.append(f"store error: {error}; nothing starts until that is mended")
    lines += [f"damaged history: {path}" for path in status.get("damaged_history", ())]
    return "\n".join(lines)
