"""Pauses and resumes single jobs, or the whole home.

Slots wait during a pause as they do during a sleep. When it ends, they run or are
skipped according to their lateness. The user asked for the pause, so its time does not
count towards a job's becoming overdue.
"""

from collections.abc import Sequence

from bosssched.errors import BadRequest
from bosssched.model.instant import DAY, Instant, format_instant
from bosssched.model.job import Job, Pause
from bosssched.scheduler.transaction import Transaction

_TEN_YEARS = 3653 * DAY


def pause(transaction: Transaction, ids: Sequence[str], until: Instant | None) -> None:
    """Pause the jobs *ids*, or the whole home if *ids* is empty.

    The pause ends at *until*, or with None only when it is resumed. An existing pause
    keeps its start and gets the new end.
    """
    if until is not None and until <= transaction.now:
        raise BadRequest(f"until: {format_instant(until)} has passed")
    if until is not None and until > transaction.now + _TEN_YEARS:
        raise BadRequest(
            "until: it is over ten years away; to pause until you resume, give no end "
            "time"
        )
    message = f"paused until {format_instant(until)}" if until else "paused"

    def make_pause(old: Pause | None) -> Pause:
        now = transaction.now
        return Pause(old.since, until, reminded_at=now) if old else Pause(now, until)

    if not ids:
        transaction.put_home(paused=make_pause(transaction.snapshot.home.paused))
        transaction.queue_event("paused", None, message)
    for job in map(transaction.snapshot.get_job, ids):
        transaction.put(job.with_state(paused=make_pause(job.state.paused)))
        transaction.queue_event("paused", job.id, message)


def resume(transaction: Transaction, ids: Sequence[str]) -> None:
    """End the pauses of the jobs *ids*.

    If *ids* is empty, end the home's pause, or every job's pause if the home has none.
    """
    if not ids and transaction.snapshot.home.paused:
        _resume_home(transaction, transaction.now)
        return
    for job in map(transaction.snapshot.get_job, ids or list(transaction.jobs)):
        _resume_job(transaction, job, transaction.now)


def end_expired_pauses(transaction: Transaction) -> None:
    """End each pause, of the home or of a job, whose end time has come."""
    now, home_pause = transaction.now, transaction.snapshot.home.paused
    if home_pause and home_pause.until and home_pause.until <= now:
        _resume_home(transaction, home_pause.until)
    for job in list(transaction.jobs.values()):
        job_pause = job.state.paused
        if job_pause and job_pause.until and job_pause.until <= now:
            _resume_job(transaction, job, job_pause.until)


def _resume_home(transaction: Transaction, end: Instant) -> None:
    """End the home's pause, if it has one, as of the time *end*."""
    if ended_pause := transaction.snapshot.home.paused:
        transaction.put_home(paused=None)
        transaction.queue_event("resumed", None, "resumed")
        for job in list(transaction.jobs.values()):
            _discount_pause(transaction, job, ended_pause.since, end)


def _resume_job(transaction: Transaction, job: Job, end: Instant) -> None:
    """End the job's own pause, if it has one, as of the time *end*."""
    if ended_pause := job.state.paused:
        transaction.queue_event("resumed", job.id, "resumed")
        _discount_pause(
            transaction, job.with_state(paused=None), ended_pause.since, end
        )


def _discount_pause(
    transaction: Transaction, job: Job, since: Instant, end: Instant
) -> None:
    """Store the job, changed so that a pause does not count towards being overdue.

    The pause lasted from *since* to *end*. The caller must have removed it already, so
    that ``find_pause`` finds only another pause that still covers the job.
    """
    if other_pause := transaction.snapshot.find_pause(job):
        # The time since the other pause began is discounted when that pause ends.
        end = min(end, other_pause.since)
    awaiting_since = job.state.awaiting_success_since or job.state.next_run_at
    if (
        job.spec.enabled
        and awaiting_since is not None
        and max(awaiting_since, since) < end
    ):
        # A slot that came during the pause counts from the end of the pause.
        postponed = min(awaiting_since, since) + (end - since)
        job = job.with_state(awaiting_success_since=postponed)
    transaction.put(job)
