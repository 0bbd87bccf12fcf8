"""The ``daemon`` command."""

from __future__ import annotations

from bosssched.cli.command import Command


class Daemon(Command):
    """Run the scheduler in the foreground.

    It logs to stderr, and stops cleanly on SIGTERM or Ctrl-C. If another
    daemon has the home, it says so and exits 0.
    """

    example = "boss-sched daemon"
    ends_with_notice = False

    def run(self) -> None:
        from bosssched.daemon.foreground import run

        run(self.args.home)
