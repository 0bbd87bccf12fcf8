"""The commands that remove jobs, switch them off and on, or pause them.

Programs call these too, so what only people need is loaded only for them.
"""

from __future__ import annotations

import time

from bosssched.cli.arguments import add_job_id
from bosssched.cli.command import Command, print_json, warn
from bosssched.errors import UsageError
from bosssched.text import UNLIMITED

TYPE_CHECKING = False
if TYPE_CHECKING:
    from argparse import ArgumentParser
    from typing import Any


class _ById(Command):
    @classmethod
    def add_arguments(cls, parser: ArgumentParser) -> None:
        add_job_id(parser)


class Remove(_ById):
    """Remove a job and its history, and stop its live run."""

    example = "boss-sched remove backup"

    def run(self) -> None:
        result = self.client.request("remove", id=self.args.job_id)
        self.report(result, f"removed {result['removed']}")


class Enable(_ById):
    """Switch a job on from its next slot, and end any trouble that it is in."""

    example = "boss-sched enable backup"

    def run(self) -> None:
        job = self.client.request("enable", id=self.args.job_id)
        if self.args.json:
            print_json(job)
        else:
            self.report(job, f"enabled {_with_next_run(job)}")
            warn(job.get("warnings", ()))


class Disable(_ById):
    """Switch a job off. A live run is left to finish.

    Its slots pass unrun. To have it catch up afterwards, use 'pause'.
    """

    example = "boss-sched disable backup"

    def run(self) -> None:
        job = self.client.request("disable", id=self.args.job_id)
        still = "; its live run goes on" if job["state"]["running"] else ""
        self.report(job, f"disabled {job['spec']['id']}{still}")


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


class Resume(Command):
    """End the pause of some jobs. It enables nothing.

    With no ID it ends the pause of the whole home, or if that is not paused,
    of every job.
    """

    example = "boss-sched resume\nboss-sched resume backup"

    @classmethod
    def add_arguments(cls, parser: ArgumentParser) -> None:
        parser.add_argument("job_ids", metavar="ID", nargs="*", help="a job's id")

    def run(self) -> None:
        client, ids = self.client, list(dict.fromkeys(self.args.job_ids))
        left = client.request("resume", ids=ids)
        if self.args.json:
            print_json(left)
            return
        from bosssched.cli.output.phrases import pause

        due = left.get("catching_up", [])
        others = (client.request("get", id=i) for i in ids if i not in due)
        lines = [f"resumed {i}; it is due now, and catches up" for i in due]
        lines += (f"resumed {_with_next_run(job)}" for job in others)
        if left["home"]:
            lines.append(f"the whole home is still {pause(left['home'])}")
        lines += (f"{key} is still {pause(own)}" for key, own in left["jobs"].items())
        if not ids:
            is_left = left["home"] or left["jobs"]
            lines.insert(0, "resumed the home" if is_left else "nothing is paused now")
        self.report(left, "\n".join(lines))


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


def _with_next_run(job: dict[str, Any]) -> str:
    from bosssched.cli.output.phrases import next_run

    return f"{job['spec']['id']}; next run: {next_run(job)}"
