"""The commands that look ahead: ``next`` and ``agenda``.

They work out the slots here, by the scheduler's own rules, so that a long look ahead
never holds the daemon up.
"""

import heapq
import time
from argparse import ArgumentParser
from collections.abc import Iterator
from itertools import islice, takewhile
from typing import Any

from bosssched.cli.command import Command, print_json, say, warn
from bosssched.cli.output import phrases
from bosssched.cli.output.screen import Row, print_paragraph, print_table
from bosssched.cron import CronError, parse_schedule
from bosssched.cron.zones import load_zone
from bosssched.errors import NotRunning, SchedulerError, UsageError
from bosssched.model.codec import decode
from bosssched.model.instant import (
    LAST_INSTANT,
    SECOND,
    Instant,
    ceil_seconds,
    format_instant,
    to_datetime,
)
from bosssched.model.job import Job
from bosssched.options import values, words
from bosssched.options.numbers import whole_number
from bosssched.scheduler.slots import point_after, upcoming
from bosssched.text import UNLIMITED, counted, exact_span

_MOST_NEXT = 10_000
_MOST_IN_AGENDA = 500_000
# People get one line for a job with over 24 slots that are under 3 hours apart.
_FOLD_ABOVE, _FOLD_GAP_SECONDS = 24, 3 * 3600

Slot = tuple[Instant, str | None]  # The text is a note on the slot.


class Next(Command):
    """Say what a cron expression means, and when it fires. Needs no daemon.

    Given a job's id, it says when that job runs, whatever its schedule.
    """

    example = (
        "boss-sched next '30 2 * * mon-fri' --tz Europe/Berlin\n"
        "boss-sched next backup --count 10"
    )

    @classmethod
    def add_arguments(cls, parser: ArgumentParser) -> None:
        parser.add_argument("expr", metavar="EXPR", help="in quotes; or a job's id")
        parser.add_argument(
            "--tz",
            metavar="ZONE",
            default="local",
            help="an IANA zone (default: local)",
        )
        parser.add_argument(
            "--from", dest="start", metavar="TIME", help="from then on (default: now)"
        )
        parser.add_argument(
            "--count", type=whole_number, default=5, metavar="N", help="default: 5"
        )

    def run(self) -> None:
        args = self.args
        if args.count > _MOST_NEXT:
            raise UsageError(f"--count is over the limit of {_MOST_NEXT:,}")
        zone = values.zone_name(args.tz)
        start = time.time_ns()
        if args.start is not None:
            with values.of_option("--from"):
                start = words.moment(args.start, load_zone(zone))
        if self._may_be_an_id and (job := self._job()):
            self._of_job(job, start, zone)
        else:
            self._of_expression(start, zone)

    @property
    def _may_be_an_id(self) -> bool:
        fields = self.args.expr.split()
        return len(fields) == 1 and not fields[0].startswith(("@", "*"))

    def _job(self) -> Any:
        try:
            return self.client.request("get", id=self.args.expr.strip())
        except NotRunning:
            return None

    def _of_job(self, reply: dict[str, Any], start: Instant, zone: str) -> None:
        job = _from(reply, start)
        slots = [
            (at, None if _is_slot(job, at) else "to catch up as its pause ends")
            for at in islice(upcoming(job), self.args.count)
        ]
        heading = reply["description"]
        if reply["health"]["state"] != "ok":
            heading += f"; {reply['health']['reason']}"
        self._print(reply["description"], heading, slots, zone)

    def _of_expression(self, start: Instant, zone: str) -> None:
        try:
            schedule = parse_schedule(self.args.expr, zone)
            seconds = islice(schedule.slots(ceil_seconds(start)), self.args.count)
            slots = [(each * SECOND, schedule.note(each)) for each in seconds]
        except CronError as error:
            hint = "; a job's id needs a running daemon" if self._may_be_an_id else ""
            raise SchedulerError(f"{error}{hint}", "bad_request") from None
        self._print(schedule.describe(), f"{schedule.describe()} ({zone})", slots, zone)
        warn(schedule.warnings())

    def _print(self, meaning: str, heading: str, slots: list[Slot], zone: str) -> None:
        entries, lines = [], [heading]
        for at, note in slots:
            clocks = load_zone(zone if at <= LAST_INSTANT else "UTC")
            local = to_datetime(at).astimezone(clocks)
            entries.append(
                {"at": format_instant(at), "local": local.isoformat(), "note": note}
            )
            remark = f"  ({note})" if note else ""
            lines.append(f"  {local:%a %Y-%m-%d %H:%M:%S %z}{remark}")
        self.report({"description": meaning, "next": entries}, "\n".join(lines))


class Agenda(Command):
    """List the coming slots of all jobs, in time order."""

    example = "boss-sched agenda --for 7d"

    @classmethod
    def add_arguments(cls, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--for",
            dest="seconds",
            type=words.duration,
            default=86_400,
            metavar="TIME",
            help="how far to look (default: 24h)",
        )

    def run(self) -> None:
        replies = self.client.request("list")
        now, seconds = time.time_ns(), self.args.seconds
        end = now + min(seconds, UNLIMITED) * SECOND
        jobs = [_from(each, now) for each in replies]
        counts = {job.id: _count(job, end) for job in jobs}
        folded = {
            job_id: count
            for job_id, count in counts.items()
            if count > max(_FOLD_ABOVE, seconds // _FOLD_GAP_SECONDS)
            and not self.args.json
        }
        if sum(counts.values()) - sum(folded.values()) > _MOST_IN_AGENDA:
            raise SchedulerError(
                f"that is over the limit of {_MOST_IN_AGENDA:,} slots; shorten --for",
                "over_limit",
            )
        entries = heapq.merge(
            *(
                islice(_slots(job, end), 1 if job.id in folded else None)
                for job in jobs
            ),
            key=lambda entry: entry[0],
        )
        if self.args.json:
            print_json(
                [{"at": format_instant(at), "job_id": j.id} for at, j in entries]
            )
            return
        states = [each["health"]["state"] for each in replies]
        rows = [
            Row([phrases.when(format_instant(at)), j.id + _and_more(folded.get(j.id))])
            for at, j in entries
        ]
        if rows:
            print_table(["WHEN", "JOB"], rows)
        else:
            say(f"Nothing is due in the next {exact_span(seconds)}.")
        if held := [
            f"{counted(states.count(state), 'job')} {state}"
            for state in ("waiting", "paused")
            if state in states
        ]:
            print_paragraph(f"{', '.join(held)}; see '{self.client.cli} status'.")


def _from(reply: dict[str, Any], start: Instant) -> Job:
    """The job, pointed at its first run from *start* on.

    In a reply, a paused job's next run may be the pause's end, which is no slot.
    """
    job = decode(reply, Job)
    at = job.state.next_run_at
    return point_after(job, start - 1) if at is not None and at < start else job


def _is_slot(job: Job, at: Instant) -> bool:
    return job.latest_slot(at) == at


def _count(job: Job, end: Instant) -> int:
    first = next(upcoming(job), None)
    if first is None or first > end:
        return 0
    return 1 + job.count_slots(first + 1, end)


def _slots(job: Job, end: Instant) -> Iterator[tuple[Instant, Job]]:
    return ((at, job) for at in takewhile(lambda at: at <= end, upcoming(job)))


def _and_more(count: int | None) -> str:
    return "" if count is None else f" (and {count - 1:,} more times)"
