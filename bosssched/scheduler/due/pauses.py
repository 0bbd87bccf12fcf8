"""A pause of a job or of the home holds slots back, as a sleep does.

The slots are decided by their lateness when it ends. Its user asked for that time
off, so it does not count towards being overdue.
"""

from collections.abc import Sequence

from bosssched.errors import BadRequest
from bosssched.model.instant import DAY, Instant, format_instant
from bosssched.model.job import Job, Pause
from bosssched.scheduler.transaction import Transaction


def pause(transaction: Transaction, ids: Sequence[str], until: Instant | None) -> None:
    """Pause jobs, or with no *ids* the home. An earlier pause gets the new end."""
    if until is not None and until <= transaction.now:
        raise BadRequest(f"until: {format_instant(until)} has passed")
    if until is not None and until > transaction.now + 3653 * DAY:
        raise BadRequest("until: it is over ten years away; leave it out instead")
    message = f"paused until {format_instant(until)}" if until else "paused"

    def renewed(old: Pause | None) -> Pause:
        now = transaction.now
        return Pause(old.since, until, reminded_at=now) if old else Pause(now, until)

    if not ids:
        transaction.put_home(paused=renewed(transaction.snapshot.home.paused))
        transaction.announce("paused", None, message)
    for job in map(transaction.snapshot.job, ids):
        transaction.put(job.with_state(paused=renewed(job.state.paused)))
        transaction.announce("paused", job.id, message)


def resume(transaction: Transaction, ids: Sequence[str]) -> None:
    """With no *ids*, end the home's pause, or if it has none, every job's."""
    if not ids and transaction.snapshot.home.paused:
        _resume_home(transaction, transaction.now)
        return
    for job in map(transaction.snapshot.job, ids or list(transaction.jobs)):
        _resume_job(transaction, job, transaction.now)


def end_expired(transaction: Transaction) -> None:
    now, home = transaction.now, transaction.snapshot.home.paused
    if home and home.until and home.until <= now:
        _resume_home(transaction, home.until)
    for job in list(transaction.jobs.values()):
        if (own := job.state.paused) and own.until and own.until <= now:
            _resume_job(transaction, job, own.until)


def _resume_home(transaction: Transaction, end: Instant) -> None:
    if ended := transaction.snapshot.home.paused:
        transaction.put_home(paused=None)
        transaction.announce("resumed", None, "resumed")
        for job in list(transaction.jobs.values()):
            _discount(transaction, job, ended.since, end)


def _resume_job(transaction: Transaction, job: Job, end: Instant) -> None:
    if ended := job.state.paused:
        transaction.announce("resumed", job.id, "resumed")
        _discount(transaction, job.with_state(paused=None), ended.since, end)


def _discount(transaction: Transaction, job: Job, since: Instant, end: Instant) -> None:
    """Put off the time at which the job is overdue, by the time that it was paused."""
    if other := transaction.snapshot.pause_of(job):
        end = min(end, other.since)  # The other pause discounts the rest.
    unmet = job.state.awaiting_success_since or job.state.next_run_at
    if job.spec.enabled and unmet is not None and max(unmet, since) < end:
        job = job.with_state(awaiting_success_since=min(unmet, since) + end - since)
    transaction.put(job)
