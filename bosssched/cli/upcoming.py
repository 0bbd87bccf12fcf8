"""Turns a reply into a job whose upcoming slots ``next`` and ``agenda`` can list."""

from bosssched.model.codec import decode
from bosssched.model.instant import (
    Instant,
)
from bosssched.model.job import Job
from bosssched.reply_types import JobReply
from bosssched.scheduler.slots import point_after


def decode_job_from(reply: JobReply, start: Instant) -> Job:
    """The job, pointed at its first run from *start* on.

    In a reply, a paused job's next run may be the pause's end, which is no slot.
    """
    job = decode(reply, Job)
    at = job.state.next_run_at
    return point_after(job, start - 1) if at is not None and at < start else job
