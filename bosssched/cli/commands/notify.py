"""The ``notify`` command.

The daemon makes the test call, since its environment is the one that has to work.
"""

from __future__ import annotations

import os
import shlex
from argparse import ArgumentParser
from collections.abc import Iterator

from bosssched.cli.command import Command
from bosssched.cli.output import phrases
from bosssched.client import Client
from bosssched.errors import UsageError
from bosssched.text import format_outcome

TYPE_CHECKING = False
if TYPE_CHECKING:
    from bosssched.reply_types import NotifyReply

_TIMEOUT_SECONDS = 90  # The notifier itself may take 60 s.


class Notify(Command):
    """Show or change how you are notified of failures.

    By default you get desktop notifications. To send them elsewhere, give your
    own command after '--'. It runs without a shell, finds the message in
    $BOSS_SCHED_MESSAGE, and is tried again until it exits 0.
    """

    example = (
        "boss-sched notify --test\n"
        "boss-sched notify -- sh -c \\\n"
        "    'curl -fd \"$BOSS_SCHED_MESSAGE\" https://ntfy.example.com/my-jobs'"
    )
    takes_argv = True

    @classmethod
    def add_arguments(cls, parser: ArgumentParser) -> None:
        parser.usage = "%(prog)s [--test] [--desktop | --off | -- COMMAND [ARG]...]"
        choice = parser.add_mutually_exclusive_group()
        choice.add_argument(
            "--desktop",
            action="store_true",
            help="go back to desktop notifications",
        )
        choice.add_argument(
            "--off", action="store_true", help="send no notifications about jobs"
        )
        parser.add_argument(
            "--test",
            action="store_true",
            help="send a test notification, and exit 1 if that fails",
        )

    def run(self) -> int:
        args = self.args
        client = Client(args.home, _TIMEOUT_SECONDS)
        result = client.request("notify", notify=self._parse_setting(), test=args.test)
        self.print_result(result, "\n".join(_describe_notifier(result)))
        worked = (test := result.get("test")) and test["status"] == "success"
        return 1 if args.test and not worked else 0

    def _parse_setting(self) -> str | list[str] | None:
        """Return the notifier that the options choose, or None to leave it as it is."""
        args = self.args
        if not args.argv:
            return "desktop" if args.desktop else "off" if args.off else None
        if args.desktop or args.off:
            raise UsageError("give only one of --desktop, --off and a command")
        from bosssched.options.job_options import needs_absolute_program

        program, *words = args.argv
        if needs_absolute_program(args.argv, ""):
            # The daemon will not run the notifier in this directory.
            program = os.path.abspath(program)
        return [program, *words]


def _describe_notifier(result: NotifyReply) -> Iterator[str]:
    """Yield the lines that describe the notifier, and its test or its last error."""
    notifier, program = result["notify"], result["program"]
    if notifier == "off":
        yield "notifier: off, so you are not notified of failures"
    elif notifier == "desktop" and program:
        yield f"notifier: desktop notifications, through {program}"
    elif notifier == "desktop":
        from bosssched.scheduler.alerts.desktop import PROGRAMS  # Slow to import.

        yield "notifier: desktop notifications"
        yield f"you won't be notified, as the daemon can't find {' or '.join(PROGRAMS)}"
    else:
        yield f"notifier: {shlex.join(notifier)}"
        if not program:
            yield f"you won't be notified, as the daemon can't find {notifier[0]}"
    if test := result.get("test"):
        yield f"test: {format_outcome(test)}"
        if notifier == "desktop" and program == "osascript":
            yield phrases.HOW_TO_ALLOW_NOTICES
    elif result["error"] and program:
        yield f"the last notification could not be sent: {result['error']}"
