"""Finds the waits that a user has asked for: a pause, or a job's hours.

They follow from stored data alone, so unlike the rest of ``start_rules`` they need no
running daemon.
"""

from bosssched.model.instant import Instant
from bosssched.model.job import Job
from bosssched.model.record import WaitReason
from bosssched.model.snapshot import Snapshot
from bosssched.scheduler.slots import Wait


def find_planned_wait(snapshot: Snapshot, job: Job, at: Instant) -> Wait | None:
    """Return the wait that the user has asked for at the time *at*, if any.

    It depends only on what is stored, so *at* may be in the future.
    """
    pause = snapshot.find_pause(job)
    if pause and (pause.until is None or at < pause.until):
        return Wait(
            WaitReason.PAUSE, "the end of a pause", until=pause.until, is_planned=True
        )
    if (opening := job.move_into_hours(at)) > at:
        description = f"its allowed hours ({job.spec.between})"
        return Wait(WaitReason.HOURS, description, until=opening, is_planned=True)
    return None
