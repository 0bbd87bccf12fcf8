"""The ``pause`` command.

Programs call it with ``--json``, so code that only people need is imported late.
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
    """Hold back some jobs, or with no ID the whole home, later jobs included.

    Live runs finish, and 'run-now' still works. When the pause ends, a job
    whose slots came in it runs once, unless it is too late for that.
    """

    example = "boss-sched pause --for 7d\nboss-sched pause backup sync --until 17:00"

    @classmethod
    def add_arguments(cls, parser: ArgumentParser) -> None:
        parser.add_argument("job_ids", metavar="ID", nargs="*", help="a job's id")
        end = parser.add_mutually_exclusive_group()
        end.add_argument(
            "--for",
            dest="seconds",
            type=_duration,
            metavar="TIME",
            help="how long, such as 2h or 7d (default: until 'resume')",
        )
        end.add_argument(
            "--until",
            metavar="TIME",
            help="such as 17:00, 'mon 9am' or 2027-03-01 (as it begins)",
        )

    def run(self) -> None:
        from bosssched.cli.output.phrases import when

        ids, until = self.args.job_ids, self._end()
        result = self.client.request("pause", ids=ids, until=until)
        what = ", ".join(dict.fromkeys(ids)) or "the whole home"
        resume = " ".join([self.client.cli, "resume", *dict.fromkeys(ids)])
        end = when(until) if until else f"'{resume}'"
        self.report(result, f"paused {what} until {end}")

    def _end(self) -> str | None:
        args = self.args
        if args.until is not None:
            return _moment(args.until)
        if args.seconds == 0:
            raise UsageError("--for must be longer than 0")
        if args.seconds is None or args.seconds >= UNLIMITED:
            return None
        end = -(-time.time_ns() // 10**9) + args.seconds  # Now is rounded up.
        return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(end))


def _duration(text: str) -> int:
    from bosssched.options.words import duration

    return duration(text)


def _moment(text: str) -> str:
    """A time as a one-shot's --at takes it, or the start of a day."""
    from bosssched.cli.output.phrases import ahead, local
    from bosssched.model.instant import format_instant
    from bosssched.options import values, words

    with values.of_option("--until"):
        at = format_instant(words.coming(text, values.zone("local", "--until")))
    if ahead(at) <= 0:
        raise UsageError(f"--until: {local(at)} has passed")
    return at
