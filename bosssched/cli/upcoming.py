"""Turns a reply into a job whose upcoming slots ``next`` and ``agenda`` can list."""

from bosssched.model.codec import decode
from bosssched.model.instant import (
    Instant,
)
from bosssched.model.job import Job
from bosssched.reply_types import JobReply
from bosssched.scheduler.slots import set_next_slot_after


def decode_job_as_of(reply: JobReply, start: Instant) -> Job:
    """Decode a job's reply, with its next run moved to *start* or later.

    That next run need not be a slot: for a paused job, it may be the end of the pause.
    """
    job = decode(reply, Job)
    next_run = job.state.next_run_at
    return (
        # One nanosecond earlier, so that a slot exactly at start counts.
        set_next_slot_after(job, start - 1)
        if next_run is not None and next_run < start
        else job
    )
