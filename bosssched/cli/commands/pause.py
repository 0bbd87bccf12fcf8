"""The ``pause`` command.

Programs call it often, so the time parsers, which are slow to load, are imported only
for ``--for`` and ``--until``.
"""

from __future__ import annotations

import time

from bosssched.cli.command import Command
from bosssched.errors import UsageError
from bosssched.text import UNLIMITED

TYPE_CHECKING = False
if TYPE_CHECKING:
    from argparse import ArgumentParser


class Pause(Command):
    """Pause the given jobs. With no ID, pause all jobs, even those you add later.

    Runs that have started finish, and 'run-now' still works. When the pause ends,
    a job that missed any runs makes up for them with one run, unless that would
    be later than its --max-lateness.
    """

    example = "boss-sched pause --for 7d\nboss-sched pause backup sync --until 17:00"

    @classmethod
    def add_arguments(cls, parser: ArgumentParser) -> None:
        parser.add_argument(
            "job_ids", metavar="ID", nargs="*", help="the jobs to pause (default: all)"
        )
        end = parser.add_mutually_exclusive_group()
        end.add_argument(
            "--for",
            dest="seconds",
            type=_parse_duration,
            metavar="DURATION",
            help="how long, such as 2h or 7d (default: until 'resume')",
        )
        end.add_argument(
            "--until",
            metavar="TIME",
            help="when the pause ends, such as 17:00 or 'mon 9am'; a date alone means "
            "the start of that day",
        )

    def run(self) -> None:
        from bosssched.cli.output.phrases import format_time

        ids, until = self.args.job_ids, self._parse_end()
        result = self.client.request("pause", ids=ids, until=until)
        paused = ", ".join(dict.fromkeys(ids)) or "all jobs"
        resume = " ".join([self.client.cli, "resume", *dict.fromkeys(ids)])
        end = format_time(until) if until else f"you run '{resume}'"
        self.print_result(result, f"paused {paused} until {end}")

    def _parse_end(self) -> str | None:
        """Return the end of the pause in RFC 3339, or None if it has no end."""
        args = self.args
        if args.until is not None:
            return _parse_until(args.until)
        if args.seconds == 0:
            raise UsageError("--for must be longer than 0")
        if args.seconds is None or args.seconds >= UNLIMITED:
            return None
        now = -(-time.time_ns() // 10**9)  # In seconds, rounded up.
        return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(now + args.seconds))


def _parse_duration(text: str) -> int:
    """Parse ``--for`` into seconds."""
    from bosssched.options.time_parsing import parse_duration

    return parse_duration(text)


def _parse_until(text: str) -> str:
    """Parse ``--until``, a future time or the start of a day, into RFC 3339."""
    from bosssched.cli.output.phrases import count_seconds_until, format_local_time
    from bosssched.model.instant import format_instant
    from bosssched.options import time_parsing, value_parsing

    with value_parsing.name_option_in_errors("--until"):
        at = format_instant(
            time_parsing.parse_future_time(
                text, value_parsing.parse_zone("local", "--until")
            )
        )
    if count_seconds_until(at) <= 0:
        raise UsageError(f"--until: {format_local_time(at)} has passed")
    return at
