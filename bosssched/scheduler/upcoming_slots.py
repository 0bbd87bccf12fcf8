"""Lists and counts a job's upcoming slots, for ``next`` and ``agenda``.

For a job with ``once_per``, each slot's run is assumed to succeed, so there is one in
each period.
"""

from collections.abc import Iterator
from itertools import takewhile

from bosssched.model.instant import LAST_INSTANT, Instant
from bosssched.model.job import Job
from bosssched.scheduler.once_per import assume_success
from bosssched.scheduler.slots import set_next_slot_after


def iter_upcoming_slots(job: Job) -> Iterator[Instant]:
    """Yield the due time of each slot from ``next_run_at`` on, unless disabled."""
    pass_slot = assume_success if job.spec.once_per else set_next_slot_after
    while job.spec.enabled and (slot := job.next_due_at) is not None:
        if job.spec.between and slot > LAST_INSTANT:
            return  # The calendar ends before its hours open again.
        yield slot
        job = pass_slot(job, slot)


def count_upcoming_slots(job: Job, end: Instant) -> int:
    """Count the job's upcoming slots up to and including *end*."""
    slots = takewhile(lambda slot: slot <= end, iter_upcoming_slots(job))
    if job.spec.once_per:
        return sum(1 for _ in slots)
    # Count the first apart, since it may be the end of a pause and not a slot.
    first = next(slots, None)
    return 0 if first is None else 1 + job.count_slots(first + 1, end)
