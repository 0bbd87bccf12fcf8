"""Converts the jobs in a state.json of an earlier version, as the file is loaded.

Each step leaves today's data as it is, so it needs no version number. The rest of the
program never sees the old forms.
"""

from typing import Any

from attrs import evolve

from bosssched.model.job import Job, TroubleKind
from bosssched.model.spec import SETTINGS
from bosssched.text import UNLIMITED

# Up to 0.4, these conditions were stored in the place of the last bad record.
_COMPUTED_KINDS = (TroubleKind.UNSCHEDULABLE, TroubleKind.OVERDUE, TroubleKind.STUCK)


def upgrade_job(job: Job, data: dict[str, Any]) -> Job:
    """Return *job*, which was decoded from *data*, as this version would store it."""
    match data:
        case {"state": {"trouble": {"held_seconds": int(seconds)}}}:
            job = job.with_state(notification_delay_seconds=seconds)
    return _upgrade_bad_record(_upgrade_notification(_upgrade_spec(job)))


def _upgrade_spec(job: Job) -> Job:
    """Cap huge numbers, and prefix a relative ``cwd`` with ``~/``. 0.1 allowed both."""
    for name in SETTINGS:
        if type(value := getattr(job.spec, name)) is int and value > UNLIMITED:
            job = job.with_spec(**{name: UNLIMITED})
    if (cwd := job.spec.cwd) and not cwd.startswith(("/", "~")):
        job = job.with_spec(cwd=f"~/{cwd}")
    return job


def _upgrade_notification(job: Job) -> Job:
    """Fill in the kind and last success, which notifications of 0.3 and 0.4 lack."""
    last, trouble = job.state.last_notification, job.state.last_bad_record
    if last is None or last.kind is not None:
        return job
    if trouble is None:
        # A notification without trouble meant that a recovery was still to be sent.
        # Left as it is, it still means that, because its last_success_at (None) differs
        # from the job's.
        return job
    last = evolve(last, kind=trouble.kind, last_success_at=job.state.last_success_at)
    return job.with_state(last_notification=last)


def _upgrade_bad_record(job: Job) -> Job:
    """Convert the ``trouble`` of 0.3 and 0.4 to a bad record.

    Trouble that did not come from a record is dropped, since health computes it.
    """
    trouble = job.state.last_bad_record
    if trouble is None:
        return job
    if trouble.kind in _COMPUTED_KINDS:
        return job.with_state(last_bad_record=None)
    if trouble.kind is TroubleKind.AUTO_DISABLED:
        trouble = evolve(trouble, kind=TroubleKind.FAILING, summary="failed")
        return job.with_state(last_bad_record=trouble if job.is_auto_disabled else None)
    summary = trouble.summary.removeprefix("its last run ")
    return job.with_state(last_bad_record=evolve(trouble, summary=summary))
