"""The ``daemon`` command."""

from argparse import ArgumentParser

from bosssched.cli.command import Command


class Daemon(Command):
    """Run the daemon, the process that starts the jobs, in the foreground.

    It logs to stderr, and stops cleanly on SIGTERM or Ctrl-C. If a daemon is
    already running with the same --home, it says so and exits 0. To keep the
    daemon running in the background, use 'install-agent'.
    """

    example = "boss-sched daemon"
    ends_with_notice = False

    @classmethod
    def add_arguments(cls, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--check",
            action="store_true",
            help="start nothing, and exit 1 if this installation can't run a daemon",
        )

    def run(self) -> None:
        from bosssched.daemon import foreground

        if self.args.check:
            foreground.check_installation()
            self.print_result({"ok": True}, "This installation can run the daemon.")
        else:
            foreground.run(self.args.home)
