"""The commands that look ahead."""

import heapq
import time
from argparse import ArgumentParser
from collections.abc import Iterator
from datetime import datetime
from itertools import islice, takewhile

from bosssched.cli import phrases, values
from bosssched.cli.command import Command, UsageError, print_json, say, warn
from bosssched.cli.replies import read_job
from bosssched.core.instant import SECOND, Instant, format_instant
from bosssched.core.job import LARGEST_NUMBER, Job
from bosssched.core.slots import resume, upcoming
from bosssched.core.timetable import Cron
from bosssched.cron import CronError, parse_schedule
from bosssched.errors import SchedulerError

_MOST_NEXT = 10_000
_MOST_IN_AGENDA = 500_000
# People get one line for a job with more slots than this, that close together.
_FOLD_ABOVE, _FOLD_GAP_SECONDS = 24, 3 * 3600


class Next(Command):
    """Say what a cron expression means, and when it fires. Needs no daemon."""

    example = "boss-sched next '30 2 * * mon-fri' --tz Europe/Berlin"

    @classmethod
    def add_arguments(cls, parser: ArgumentParser) -> None:
        parser.add_argument("expr", metavar="EXPR", help="in quotes")
        parser.add_argument(
            "--tz",
            metavar="ZONE",
            default="local",
            help="an IANA zone (default: local)",
        )
        parser.add_argument(
            "--from",
            dest="start",
            metavar="RFC3339",
            help="from then on (default: now)",
        )
        parser.add_argument(
            "--count",
            type=values.whole_number,
            default=5,
            metavar="N",
            help="default: 5",
        )

    def run(self) -> None:
        args = self.args
        if args.count > _MOST_NEXT:
            raise UsageError(f"--count is over the limit of {_MOST_NEXT:,}")
        zone = values.zone_name(args.tz)
        start = time.time_ns()
        if args.start is not None:
            start = values.moment("--from", args.start, zone)
        try:
            schedule = parse_schedule(args.expr, zone)
            slots = [
                (slot, datetime.fromtimestamp(slot, schedule.tz), schedule.note(slot))
                for slot in islice(schedule.slots(-(-start // SECOND)), args.count)
            ]
        except CronError as error:
            raise SchedulerError(str(error)) from None
        result = {
            "description": schedule.describe(),
            "next": [
                {
                    "at": format_instant(slot * SECOND),
                    "local": at.isoformat(),
                    "note": note,
                }
                for slot, at, note in slots
            ],
        }
        lines = [
            f"  {at:%a %Y-%m-%d %H:%M:%S %z}" + (f"  ({note})" if note else "")
            for _, at, note in slots
        ]
        self.report(result, "\n".join([f"{schedule.describe()} ({zone})", *lines]))
        warn(schedule.warnings())


class Agenda(Command):
    """List the coming slots of all jobs, in time order."""

    example = "boss-sched agenda --for 7d"

    @classmethod
    def add_arguments(cls, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--for",
            dest="seconds",
            type=values.duration,
            default=86_400,
            metavar="TIME",
            help="how far to look (default: 24h)",
        )

    def run(self) -> None:
        jobs = [read_job(each) for each in self.client.request("list")]
        now, seconds = time.time_ns(), self.args.seconds
        end = now + min(seconds, LARGEST_NUMBER) * SECOND
        jobs = [_from_now(job, now) for job in jobs]
        counts = {job.id: _count(job, end) for job in jobs}
        folded = {
            job_id: count
            for job_id, count in counts.items()
            if count > max(_FOLD_ABOVE, seconds // _FOLD_GAP_SECONDS)
            and not self.args.json
        }
        if sum(counts.values()) - sum(folded.values()) > _MOST_IN_AGENDA:
            raise SchedulerError(
                f"that is over the limit of {_MOST_IN_AGENDA:,} slots; shorten --for"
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
        elif not any(counts.values()):
            say(f"Nothing is due in the next {phrases.setting(seconds)}.")
        else:
            from bosssched.cli.screen import Row, print_table

            rows = [
                Row([phrases.when(at), job.id + _and_more(folded.get(job.id))])
                for at, job in entries
            ]
            print_table(["WHEN", "JOB"], rows)


def _from_now(job: Job, now: Instant) -> Job:
    at = job.state.next_run_at
    return resume(job, now) if at is not None and at < now else job


def _count(job: Job, end: Instant) -> int:
    first, schedule = next(upcoming(job), None), job.spec.schedule
    if first is None or first > end:
        return 0
    return schedule.count(first, end) if isinstance(schedule, Cron) else 1


def _slots(job: Job, end: Instant) -> Iterator[tuple[Instant, Job]]:
    return ((at, job) for at in takewhile(lambda at: at <= end, upcoming(job)))


def _and_more(count: int | None) -> str:
    return "" if count is None else f" (and {count - 1:,} more times)"
