"""Keeps a job's last bad record in its state, until a success or its user clears it.

A bad record is a failure, an interruption, or a skip that the user should hear of. It
is a past event, so it has to be stored. The other kinds of trouble are conditions that
hold now, and ``trouble.find_trouble`` computes them.
"""

from collections.abc import Sequence

from bosssched.model.instant import Instant
from bosssched.model.job import BadRecord, Job, TroubleKind
from bosssched.model.record import Cause, Record, Status, WaitReason, format_exit
from bosssched.scheduler.slots import find_oldest_due_slot, find_overdue_time_for_slot
from bosssched.text import format_count, format_exact_duration

# What a job waits for, in words that may leave the machine. ``Wait.description`` says
# more, but it may quote the output of a check.
BRIEF_WAITS = {
    WaitReason.CHECK: "its --wait-for check",
    WaitReason.GROUP: "its turn in its group",
    WaitReason.HOURS: "its allowed hours",
}


def apply_record(job: Job, record: Record, was_seen: bool = False) -> Job:
    """Return *job* with its last success or its last bad record updated by *record*.

    The job's counts of failures and skips must already include the record. *was_seen*
    says that a client waited for the run, so its user needs no notification.
    """
    if record.status is Status.SUCCESS:
        return _apply_success(job, record.finished_at)
    if record.cause is Cause.STOPPED:
        if job.spec.is_boot_only:
            # A boot-only job that the user stopped must not become overdue.
            return job.with_state(awaiting_success_since=None)
        return job
    if job.is_auto_disabled:
        return job  # It keeps the record that disabled it.
    if not job.spec.enabled and record.slot is not None:
        return job  # Once the user has disabled a job, only runs by hand count.
    if not (found := _summarize_run(record, job) or _summarize_skip(record, job)):
        return job
    kind, summary = found
    earlier = job.state.last_bad_record
    bad_record = BadRecord(
        kind=kind,
        since=earlier.since if earlier else record.finished_at,
        summary=summary,
        detail=(record.detail or None) if kind is TroubleKind.FAILING else None,
        was_seen=was_seen,
        run_id=record.run_id,
    )
    return job.with_state(last_bad_record=bad_record)


def apply_history(job: Job, history: Sequence[Record], now: Instant) -> Job:
    """Derive the last success and the last bad record of a job stored without them."""
    # Replay the history as if the job were enabled, or apply_record would ignore it.
    stored_spec, job = job.spec, job.with_spec(enabled=True)
    for record in history:
        # If the job's count of failures is 0, it has been enabled or has succeeded
        # since its failures, so they are no longer trouble.
        if job.state.consecutive_failures or not record.status.is_failure:
            job = apply_record(job, record)
    job = Job(stored_spec, job.state)
    if not (job.spec.enabled or job.is_auto_disabled):
        job = job.with_state(last_bad_record=None)
    # Nothing says how long the job was disabled, so the time to overdue starts now.
    return restart_overdue_clock(job, now)


def restart_overdue_clock(job: Job, now: Instant) -> Job:
    """Count the time to overdue from *now* if a slot is due, else from the next one."""
    is_due = find_oldest_due_slot(job, now) is not None
    return job.with_state(awaiting_success_since=now if is_due else None)


def _apply_success(job: Job, finished_at: Instant) -> Job:
    """Return *job* with the success noted, and its bad record cleared."""
    job = restart_overdue_clock(job, finished_at)
    job = job.with_state(last_success_at=finished_at)
    # An auto-disabled job keeps the record that disabled it, until it is enabled.
    return job if job.is_auto_disabled else job.with_state(last_bad_record=None)


def _summarize_run(record: Record, job: Job) -> tuple[TroubleKind, str] | None:
    """Return the kind of trouble and its summary, if the run failed or was cut short.

    The summary completes a sentence that starts with "its last run" or "a run".
    """
    match record.status:
        case Status.FAILED:
            ending = format_exit(record)
            return TroubleKind.FAILING, f"failed with {ending}" if ending else "failed"
        case Status.SPAWN_ERROR:
            return TroubleKind.FAILING, "could not start"
        case Status.TIMEOUT:
            # The record has the limit, since the job's may have changed during the run.
            limit = format_exact_duration(
                record.limit_seconds or job.spec.timeout_seconds
            )
            return TroubleKind.TIMED_OUT, f"timed out after {limit}"
        case Status.INTERRUPTED:
            return TroubleKind.INTERRUPTED, "was interrupted when the scheduler stopped"
    return None


def _summarize_skip(record: Record, job: Job) -> tuple[TroubleKind, str] | None:
    """Return the kind of trouble and its summary, if this skip needs the user.

    A single skip is normal on a laptop. It is trouble only if it is a one-shot's, if
    skips repeat, or if no later slot comes before the job would be overdue.
    """
    if job.spec.is_never_overdue:
        return None
    if record.ran:
        why = "it exited with its --skip-exit-code"
    else:
        why = f"it was over {format_exact_duration(job.spec.max_lateness_seconds)} late"
        if record.waited_for in BRIEF_WAITS:
            why += f", waiting for {BRIEF_WAITS[record.waited_for]}"
    skips = 0 if record.ran else job.state.consecutive_skips
    if job.is_final_record(record):
        summary = "its only run was skipped"
    elif skips >= job.spec.on_failure_after:
        summary = f"skipped {format_count(skips, 'time')} in a row"
    elif skips and _is_overdue_before_next_slot(job):
        # Not "its last run", which store.old_state removes from a stored summary.
        summary = "its latest run was skipped"
    else:
        return None
    return TroubleKind.SKIPPED, f"{summary}: {why}"


def _is_overdue_before_next_slot(job: Job) -> bool:
    """Whether the job will be overdue before another slot gives it a chance to run."""
    since, next_slot = job.state.awaiting_success_since, job.next_due_at
    if since is None or job.has_used_only_slot or not job.spec.enabled:
        return False
    if job.spec.schedule.upstream_job_id:
        return False  # Its upstream job may give it a slot at any time.
    return next_slot is None or find_overdue_time_for_slot(job, since) <= next_slot
