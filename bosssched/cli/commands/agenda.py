"""The ``agenda`` command.

The CLI computes the slots itself, with the scheduler's code, so that a long look ahead
never blocks the daemon.
"""

import heapq
import time
from argparse import ArgumentParser
from collections.abc import Iterator
from itertools import islice, takewhile

from bosssched.cli.command import Command
from bosssched.cli.output import phrases
from bosssched.cli.output.screen import Row, print_paragraph, print_table
from bosssched.cli.printing import print_json, say
from bosssched.cli.upcoming import decode_job_from
from bosssched.errors import SchedulerError
from bosssched.model.instant import (
    SECOND,
    Instant,
    format_instant,
)
from bosssched.model.job import Job
from bosssched.options import words
from bosssched.scheduler.slots import upcoming
from bosssched.text import UNLIMITED, counted, exact_span

_MOST_IN_AGENDA = 500_000
# People get one line for a job with over 24 slots that are under 3 hours apart.
_FOLD_ABOVE, _FOLD_GAP_SECONDS = 24, 3 * 3600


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
        jobs = [decode_job_from(each, now) for each in replies]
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


def _count(job: Job, end: Instant) -> int:
    first = next(upcoming(job), None)
    if first is None or first > end:
        return 0
    return 1 + job.count_slots(first + 1, end)


def _slots(job: Job, end: Instant) -> Iterator[tuple[Instant, Job]]:
    return ((at, job) for at in takewhile(lambda at: at <= end, upcoming(job)))


def _and_more(count: int | None) -> str:
    return "" if count is None else f" (and {count - 1:,} more times)"
