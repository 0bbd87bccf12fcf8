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
from bosssched.cli.printing import print_json, print_line
from bosssched.cli.upcoming import decode_job_as_of
from bosssched.errors import SchedulerError
from bosssched.model.instant import (
    SECOND,
    Instant,
    format_instant,
)
from bosssched.model.job import Job
from bosssched.options import time_parsing
from bosssched.scheduler.upcoming_slots import count_upcoming_slots, iter_upcoming_slots
from bosssched.text import UNLIMITED, format_count, format_exact_duration

_MAX_SLOTS = 500_000
# In the table, a job is folded into one row if it has over 24 slots, and they are on
# average under 3 hours apart.
_FOLD_ABOVE, _FOLD_GAP_SECONDS = 24, 3 * 3600


class Agenda(Command):
    """List the upcoming runs of all jobs, in the order in which they are due."""

    example = "boss-sched agenda --for 7d"

    @classmethod
    def add_arguments(cls, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--for",
            dest="seconds",
            type=time_parsing.parse_duration,
            default=86_400,
            metavar="DURATION",
            help="how far to look ahead (default: 24h)",
        )

    def run(self) -> None:
        replies = self.client.request("list")
        now, seconds = time.time_ns(), self.args.seconds
        end = now + min(seconds, UNLIMITED) * SECOND
        jobs = [decode_job_as_of(reply, now, now) for reply in replies]
        counts = {job.id: count_upcoming_slots(job, end) for job in jobs}
        folded = {
            job_id: count
            for job_id, count in counts.items()
            if count > max(_FOLD_ABOVE, seconds // _FOLD_GAP_SECONDS)
            and not self.args.json
        }
        if sum(counts.values()) - sum(folded.values()) > _MAX_SLOTS:
            raise SchedulerError(
                f"that is over the limit of {_MAX_SLOTS:,} runs; shorten --for",
                "over_limit",
            )
        entries = heapq.merge(
            *(
                islice(_iterate_slots(job, end), 1 if job.id in folded else None)
                for job in jobs
            ),
            key=lambda entry: entry[0],
        )
        if self.args.json:
            print_json(
                [{"at": format_instant(at), "job_id": job.id} for at, job in entries]
            )
            return
        states = [reply["health"]["state"] for reply in replies]
        rows = [
            Row(
                [
                    phrases.format_time(format_instant(at)),
                    job.id + _format_remaining_count(folded.get(job.id)),
                ]
            )
            for at, job in entries
        ]
        if rows:
            print_table(["WHEN", "JOB"], rows)
        else:
            print_line(f"Nothing is due in the next {format_exact_duration(seconds)}.")
        if any(job.spec.once_per and job.spec.enabled for job in jobs):
            print_paragraph(
                f"Jobs with --once-per are listed {phrases.ASSUMES_SUCCESS}."
            )
        if delayed := [
            f"{format_count(states.count(state), 'job')} {state}"
            for state in ("waiting", "paused")
            if state in states
        ]:
            print_paragraph(f"{', '.join(delayed)}; see '{self.client.cli} status'.")


def _iterate_slots(job: Job, end: Instant) -> Iterator[tuple[Instant, Job]]:
    """Yield each of the job's upcoming times up to *end*, paired with the job."""
    return (
        (at, job) for at in takewhile(lambda at: at <= end, iter_upcoming_slots(job))
    )


def _format_remaining_count(count: int | None) -> str:
    """Return the suffix for a row that stands for *count* slots, if it is folded."""
    return "" if count is None else f" (and {count - 1:,} more times)"
