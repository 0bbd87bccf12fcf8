"""Predicts when a job will start, for the daemon's replies.

For a job with ``once_per``, each predicted run is assumed to succeed, so there is one
in each period.
"""

from collections.abc import Iterator

from bosssched.model.instant import Instant
from bosssched.model.job import Job
from bosssched.model.snapshot import Snapshot
from bosssched.scheduler import slots
from bosssched.scheduler.due.planned_waits import find_planned_wait
from bosssched.scheduler.once_per import assume_success


def predict_starts(
    snapshot: Snapshot, job: Job, now: Instant, include_due: bool = True
) -> Iterator[Instant]:
    """Yield the times at which the job will start, as far as they can be known.

    Slots in a planned wait become one start at its end, unless that is too late. Due
    slots with no such wait are left out, except that *include_due* keeps those from
    ``next_run_at`` on, which are yielded with their own times.
    """
    while job.spec.enabled:
        slot = now if job.state.pending_slots else job.next_due_at
        if slot is None:
            return
        earliest = max(slot, now)
        start = _find_end_of_planned_waits(snapshot, job, earliest)
        if start is None:
            return
        if start > earliest:  # The slots up to the end of the wait get one decision.
            due = slots.find_due_slots(job, start)
            job, _ = slots.pass_slots(job.with_state(pending_slots=None), start)
            if due and slots.can_run(job, due, start):
                yield start
                job = assume_success(job, start)
        elif slot <= now and not include_due:
            job, _ = slots.pass_slots(job.with_state(pending_slots=None), now)
            job = assume_success(job, now)
        elif job.state.pending_slots:
            job = job.with_state(pending_slots=None)
        else:
            yield slot
            job = assume_success(slots.set_next_slot_after(job, slot), earliest)


def _find_end_of_planned_waits(
    snapshot: Snapshot, job: Job, at: Instant
) -> Instant | None:
    """Return the first time from *at* on with no planned wait. None if none comes."""
    while wait := find_planned_wait(snapshot, job, at):
        if wait.until is None:
            return None
        at = wait.until
    return at
