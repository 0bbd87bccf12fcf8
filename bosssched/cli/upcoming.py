"""Turns a reply into a job whose upcoming slots ``next`` and ``agenda`` can list."""

from bosssched.model.codec import decode
from bosssched.model.instant import Instant
from bosssched.model.job import Job
from bosssched.reply_types import JobReply
from bosssched.scheduler.once_per import assume_live_run_succeeds, assume_success
from bosssched.scheduler.slots import set_next_slot_after


def decode_job_as_of(reply: JobReply, start: Instant, now: Instant) -> Job:
    """Decode a job's reply, with its next run moved to *start* or later.

    That next run need not be a slot: for a paused job, it may be the end of the pause.
    A run that is live or due *now* is assumed to succeed.
    """
    job = assume_live_run_succeeds(decode(reply, Job))
    next_run = job.state.next_run_at
    if next_run is not None and next_run < min(start, now):
        job = assume_success(job, now)
        next_run = job.state.next_run_at
    if next_run is None or next_run >= start:
        return job
    # One nanosecond earlier, so that a slot exactly at start counts.
    return set_next_slot_after(job, job.find_last_open_time(start - 1))
