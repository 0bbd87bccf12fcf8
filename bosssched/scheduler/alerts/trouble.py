"""Trouble comes from a record or from how a job stands, and lasts until mended.

A success mends it, and so does a change by the job's user. It is stored with the job,
so that it outlives a restart and every view shows the same.
"""

from collections.abc import Sequence

from attrs import evolve

from bosssched.model.instant import SECOND, Instant
from bosssched.model.job import Job, Pause, Trouble, TroubleKind
from bosssched.model.record import Cause, Record, Status, WaitReason, how_it_exited
from bosssched.model.snapshot import OFF
from bosssched.model.spec import SETTINGS, JobSpec
from bosssched.scheduler.slots import oldest_due
from bosssched.scheduler.transaction import Transaction
from bosssched.text import counted, exact_span

# These kinds last as long as their cause does, whatever runs do.
_LASTING = (TroubleKind.AUTO_DISABLED, TroubleKind.UNSCHEDULABLE)


def overdue_at(job: Job, pause: Pause | None) -> Instant | None:
    """When the job is overdue, unless a success comes first."""
    unmet = job.state.awaiting_success_since or job.state.next_run_at
    if unmet is None or job.is_spent or not job.spec.enabled:
        return None
    if job.spec.is_never_overdue:
        return None
    if job.spec.is_boot_only and job.state.running:
        return None  # It may be a server.
    at = unmet + job.spec.overdue_after_seconds * SECOND
    return None if pause and pause.since < at else at


def is_switched_off(job: Job) -> bool:
    """Whether the job's trouble is that it no longer runs at all."""
    return job.state.trouble is not None and job.state.trouble.kind in _LASTING


def assess_all(transaction: Transaction) -> None:
    """Assess every job, at the end of a round."""
    snapshot, now = transaction.snapshot, transaction.now
    for job in list(snapshot.jobs.values()):
        job = assess(job, snapshot.pause_of(job), now)
        is_heard = job.spec.notify and snapshot.home.notify != OFF
        if job.state.last_notification and not (job.state.trouble or is_heard):
            # A recovery that nobody can hear of now would be stale news later.
            job = job.with_state(last_notification=None)
        transaction.put(job)


def assess(job: Job, pause: Pause | None, now: Instant) -> Job:
    """Start or end the trouble that comes from how a job stands, not from a record."""
    state = job.state
    if job.is_auto_disabled:
        return _auto_disabled(job, now)
    if (error := state.schedule_error) and job.spec.enabled:
        kind = TroubleKind.UNSCHEDULABLE
        return _in_trouble(job, Trouble(kind, now, "can't be scheduled", error))
    if is_switched_off(job) or _is_started_again(job):
        job = cleared(job, now)
    trouble, at = job.state.trouble, overdue_at(job, pause)
    if at is not None and at <= now:
        if trouble and trouble.was_seen:  # That it is overdue too was not seen.
            return job.with_state(trouble=evolve(trouble, was_seen=False))
        if trouble:
            return job
        # The slot is pinned, so that a move to another zone can't end the trouble.
        job = job.with_state(
            awaiting_success_since=state.awaiting_success_since or state.next_run_at
        )
        return _in_trouble(job, Trouble(TroubleKind.OVERDUE, at, "overdue"))
    if trouble and trouble.kind is TroubleKind.OVERDUE and not job.is_spent:
        return job.with_state(
            trouble=None, last_notification=None
        )  # The limit has been raised.
    if trouble and trouble.kind is TroubleKind.SKIPPED and job.spec.is_never_overdue:
        return job.with_state(
            trouble=None, last_notification=None
        )  # The limit has been lifted.
    return job


def after_record(job: Job, record: Record, was_seen: bool = False) -> Job:
    """Start or end trouble by a record, which *job* has counted already."""
    trouble = job.state.trouble
    if record.status is Status.SUCCESS:
        at = record.finished_at
        is_still_due = oldest_due(job, at) is not None
        job = job.with_state(
            last_success_at=at, awaiting_success_since=at if is_still_due else None
        )
        return job if is_switched_off(job) else job.with_state(trouble=None)
    if _matters(job, record.slot) and (found := _trouble_in(record, job)):
        kind, cause, detail = found
        at, run_id = record.finished_at, record.run_id
        return _in_trouble(
            job, Trouble(kind, at, cause, detail or None, was_seen, run_id)
        )
    if record.cause is Cause.STOPPED and job.spec.is_boot_only:
        job = job.with_state(awaiting_success_since=None)  # A server owes no success.
    if trouble and trouble.kind is TroubleKind.STUCK:
        return job.with_state(trouble=None, last_notification=None)
    return job


def stuck(job: Job, now: Instant, cause: str) -> Job:
    assert job.state.running
    if not _matters(job, job.state.running.slot):
        return job
    return _in_trouble(job, Trouble(TroubleKind.STUCK, now, cause))


def cleared(job: Job, now: Instant) -> Job:
    """End trouble with no news of that, since the job's user has dealt with it."""
    unmet = now if oldest_due(job, now) is not None else None
    return job.with_state(
        trouble=None, last_notification=None, awaiting_success_since=unmet
    )


def could_mend(old: JobSpec, new: JobSpec) -> bool:
    names = ["schedule", *(name for name, each in SETTINGS.items() if each.may_mend)]
    return any(getattr(old, name) != getattr(new, name) for name in names)


def from_history(job: Job, history: Sequence[Record], now: Instant) -> Job:
    """Work out the last success and the trouble of a job that was stored without."""
    for record in history:
        # If no failure is counted, the job has been enabled or has succeeded since.
        if job.state.consecutive_failures or not record.status.is_failure:
            job = after_record(job, record)
    if not (job.spec.enabled or job.is_auto_disabled):
        job = job.with_state(trouble=None)
    # Nothing says how long the job was switched off, so overdue counts from now.
    return job.with_state(
        awaiting_success_since=now if oldest_due(job, now) is not None else None
    )


def _matters(job: Job, slot: Instant | None) -> bool:
    """Once its user has disabled a job, only its runs by hand can be trouble."""
    return not is_switched_off(job) and (job.spec.enabled or slot is None)


def _is_started_again(job: Job) -> bool:
    """Every shutdown cuts a server short, and the next boot makes up for that."""
    trouble, state = job.state.trouble, job.state
    was_cut_short = trouble is not None and trouble.kind is TroubleKind.INTERRUPTED
    return (
        was_cut_short
        and job.spec.is_boot_only
        and bool(state.running or state.pending_slots)
    )


def _auto_disabled(job: Job, now: Instant) -> Job:
    """The cause is worded once, since a run by hand may still change the count."""
    state, cause = job.state, "auto-disabled"
    if state.trouble and state.trouble.kind is TroubleKind.AUTO_DISABLED:
        return job
    if 0 < job.spec.max_consecutive_failures <= state.consecutive_failures:
        cause += f" after {state.consecutive_failures} consecutive failures"
    since = state.last_finished_at or now
    return _in_trouble(job, Trouble(TroubleKind.AUTO_DISABLED, since, cause))


def _trouble_in(record: Record, job: Job) -> tuple[TroubleKind, str, str | None] | None:
    """Give the kind, the cause and the detail of the trouble that a record starts."""
    if record.cause is Cause.STOPPED:
        return None
    match record.status:
        case Status.FAILED:
            ending = how_it_exited(record)
            cause = "its last run failed" + (f" with {ending}" if ending else "")
            return TroubleKind.FAILING, cause, record.detail
        case Status.SPAWN_ERROR:
            return TroubleKind.FAILING, "its last run could not start", record.detail
        case Status.TIMEOUT:
            # The job may have got another limit during the run.
            limit = exact_span(record.limit_seconds or job.spec.timeout_seconds)
            return TroubleKind.TIMED_OUT, f"its last run timed out after {limit}", None
        case Status.INTERRUPTED:
            cause = "its last run was cut short when the scheduler stopped"
            return TroubleKind.INTERRUPTED, cause, None
    if job.spec.is_never_overdue:
        return None  # What is left are skips, which are no trouble for such a job.
    skips = job.state.consecutive_skips
    limit = exact_span(job.spec.max_lateness_seconds)
    why = 'it said "not now"' if record.ran else f"over {limit} late"
    if record.waited_for in (WaitReason.CHECK, WaitReason.GROUP) and not record.ran:
        why += f", waiting for its {record.waited_for}"
    if job.has_only(record):
        return TroubleKind.SKIPPED, f"its only slot was skipped: {why}", None
    if not record.ran and skips >= job.spec.on_failure_after:
        cause = f"skipped {counted(skips, 'time')} in a row: {why}"
        return TroubleKind.SKIPPED, cause, None
    overdue, next_slot = overdue_at(job, None), job.state.next_run_at
    is_last_chance = overdue and overdue <= (next_slot or overdue)
    if skips and not record.ran and is_last_chance and not job.spec.schedule.follows:
        # No later slot comes in time to keep it from being overdue. A follower's may.
        return TroubleKind.SKIPPED, f"its last slot was skipped: {why}", None
    return None


def _in_trouble(job: Job, new: Trouble) -> Job:
    """Trouble that follows trouble is the same trouble, with a new cause."""
    if old := job.state.trouble:
        if new.kind in _LASTING and (old.kind, old.cause) == (new.kind, new.cause):
            return job
        new = evolve(new, since=old.since, held_seconds=old.held_seconds)
    # Being switched off is news, whatever was told before.
    told = None if new.kind in _LASTING else job.state.last_notification
    return job.with_state(trouble=new, last_notification=told)
