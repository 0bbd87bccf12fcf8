"""The ``next`` command.

The CLI computes the slots itself, with the scheduler's code, so that a long look ahead
never blocks the daemon.
"""

import time
from argparse import ArgumentParser
from itertools import islice

from bosssched.cli.command import Command
from bosssched.cli.output.phrases import ASSUMES_SUCCESS
from bosssched.cli.printing import print_warnings
from bosssched.cli.upcoming import decode_job_as_of
from bosssched.cron import CronError, parse_schedule
from bosssched.cron.zones import load_zone
from bosssched.errors import NotRunning, UsageError
from bosssched.model.instant import (
    LAST_INSTANT,
    SECOND,
    Instant,
    ceil_seconds,
    format_instant,
    to_datetime,
)
from bosssched.model.job import Job
from bosssched.options import time_parsing, value_parsing
from bosssched.options.numbers import parse_whole_number
from bosssched.reply_types import JobReply
from bosssched.scheduler.upcoming_slots import iter_upcoming_slots

_MAX_COUNT = 10_000

Slot = tuple[Instant, str | None]  # A time, and any note to print beside it.


class Next(Command):
    """List the next times of a job, or of a cron expression.

    For an expression, this also says what it means, and needs no daemon.
    """

    example = (
        "boss-sched next '30 2 * * mon-fri' --tz Europe/Berlin\n"
        "boss-sched next backup --count 10"
    )

    @classmethod
    def add_arguments(cls, parser: ArgumentParser) -> None:
        parser.add_argument(
            "expr", metavar="EXPR", help="a cron expression in quotes, or a job's id"
        )
        parser.add_argument(
            "--tz",
            metavar="ZONE",
            default="local",
            help="a time zone such as Europe/Berlin (default: this machine's)",
        )
        parser.add_argument(
            "--from",
            dest="start",
            metavar="TIME",
            help="list the times from this one on (default: now)",
        )
        parser.add_argument(
            "--count",
            type=parse_whole_number,
            default=5,
            metavar="N",
            help="how many times to list (default: 5)",
        )

    def run(self) -> None:
        args = self.args
        if args.count > _MAX_COUNT:
            raise UsageError(f"--count is over the limit of {_MAX_COUNT:,}")
        zone = value_parsing.parse_zone_name(args.tz)
        start = time.time_ns()
        if args.start is not None:
            with value_parsing.name_option_in_errors("--from"):
                start = time_parsing.parse_time(args.start, load_zone(zone))
        if self._may_be_an_id and (job := self._fetch_job()):
            self._print_job_slots(job, start, zone)
        else:
            self._print_expression_slots(start, zone)

    @property
    def _may_be_an_id(self) -> bool:
        """Whether the argument could be a job's id, and not a cron expression."""
        fields = self.args.expr.split()
        return len(fields) == 1 and not fields[0].startswith(("@", "*"))

    def _fetch_job(self) -> JobReply | None:
        """Return the job that the argument names, or None if no daemon is running."""
        try:
            return self.client.request("get", id=self.args.expr.strip())
        except NotRunning:
            return None

    def _print_job_slots(self, reply: JobReply, start: Instant, zone: str) -> None:
        """Print a job's next runs from *start*, with its health unless that is ok."""
        job = decode_job_as_of(reply, start, time.time_ns())
        slots = [
            (at, _explain_time(job, at))
            for at in islice(iter_upcoming_slots(job), self.args.count)
        ]
        heading = description = reply["description"]
        if reply["health"]["state"] != "ok":
            heading += f"; {reply['health']['reason']}"
        if job.spec.once_per:
            heading += f"\n({ASSUMES_SUCCESS})"
            description += f" ({ASSUMES_SUCCESS})"
        self._print_slots(description, heading, slots, zone)

    def _print_expression_slots(self, start: Instant, zone: str) -> None:
        """Print the cron expression's slots from *start*, and any warnings about it."""
        try:
            schedule = parse_schedule(self.args.expr, zone)
            seconds = islice(schedule.slots(ceil_seconds(start)), self.args.count)
            slots = [(second * SECOND, schedule.note(second)) for second in seconds]
        except CronError as error:
            hint = (
                "; to look up a job by its id, start the daemon"
                if self._may_be_an_id
                else ""
            )
            raise UsageError(f"{error}{hint}") from None
        self._print_slots(
            schedule.describe(), f"{schedule.describe()} ({zone})", slots, zone
        )
        print_warnings(schedule.warnings())

    def _print_slots(
        self, description: str, heading: str, slots: list[Slot], zone: str
    ) -> None:
        """Print *slots* in *zone*, under *heading*, or as JSON with *description*."""
        entries, lines = [], [heading]
        for at, note in slots:
            # After LAST_INSTANT, the local date could be past the year 9999.
            shown_zone = load_zone(zone if at <= LAST_INSTANT else "UTC")
            local = to_datetime(at).astimezone(shown_zone)
            entries.append(
                {"at": format_instant(at), "local": local.isoformat(), "note": note}
            )
            remark = f"  ({note})" if note else ""
            lines.append(f"  {local:%a %Y-%m-%d %H:%M:%S %z}{remark}")
        self.print_result(
            {"description": description, "next": entries}, "\n".join(lines)
        )


def _explain_time(job: Job, at: Instant) -> str | None:
    """Return why the job runs at the time *at*, if its schedule has no slot then."""
    if job.find_latest_slot(at) == at:
        return None
    is_opening = job.find_last_open_time(at - 1) < at - 1
    return (
        "when its --between hours begin"
        if is_opening
        else "to catch up when its pause ends"
    )
