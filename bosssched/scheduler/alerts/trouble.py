"""Computes whether a job is in trouble, from its stored state and the time.

The result is never stored. A present condition, such as a stuck run, therefore can't
overwrite the job's last bad record, which shows again when the condition ends.
"""

from collections.abc import Callable

from attrs import frozen

from bosssched.model.instant import SECOND, Instant
from bosssched.model.job import BadRecord, Job, Pause, TroubleKind
from bosssched.model.record import Status
from bosssched.model.snapshot import OFF
from bosssched.model.spec import SETTINGS, JobSpec
from bosssched.scheduler.alerts.bad_records import restart_overdue_clock
from bosssched.scheduler.slots import find_overdue_time_for_slot
from bosssched.scheduler.transaction import Transaction
from bosssched.text import format_duration

# Given a job, returns why its live run seems to be stuck, or None if it does not.
ExplainStuck = Callable[[Job], str | None]


@frozen
class Trouble:
    """Why a job needs its user's attention."""

    kind: TroubleKind
    since: Instant | None  # When it began, if that is known.
    cause: str  # Goes into notifications, so it holds no name, command or output.
    detail: str | None = None  # May hold output, so it never leaves the machine.
    was_seen: bool = False  # Whether a client that waited for the run has shown it.

    @property
    def is_switched_off(self) -> bool:
        """Whether the job gets no more runs until its user acts."""
        return self.kind in (TroubleKind.AUTO_DISABLED, TroubleKind.UNSCHEDULABLE)


def find_trouble(
    job: Job, pause: Pause | None, now: Instant, stuck_cause: str | None = None
) -> Trouble | None:
    """Return the job's most serious trouble, or None if it has none.

    *stuck_cause* says why its live run seems to be stuck, which only the daemon knows.
    """
    state, bad_record = job.state, get_current_bad_record(job)
    since = bad_record.since if bad_record else None
    if job.is_auto_disabled:
        cause = _describe_auto_disabling(job)
        return Trouble(
            TroubleKind.AUTO_DISABLED, since or state.last_finished_at, cause
        )
    if state.schedule_error and job.spec.enabled:
        kind = TroubleKind.UNSCHEDULABLE
        return Trouble(kind, since, "can't be scheduled", state.schedule_error)
    if stuck_cause and state.running:
        since = since or state.running.started_at
        return Trouble(TroubleKind.STUCK, since, stuck_cause)
    overdue_at = compute_overdue_time(job, pause)
    is_overdue = overdue_at is not None and overdue_at <= now
    if bad_record:
        cause = _describe_bad_record(job, bad_record)
        # A client that saw the run fail did not see the job become overdue as well.
        was_seen = bad_record.was_seen and not is_overdue
        return Trouble(bad_record.kind, since, cause, bad_record.detail, was_seen)
    if is_overdue:
        return Trouble(TroubleKind.OVERDUE, overdue_at, _describe_overdue(job, now))
    return None


def compute_overdue_time(job: Job, pause: Pause | None) -> Instant | None:
    """Return when the job becomes overdue unless it succeeds, or None if it can't."""
    since = job.state.awaiting_success_since or job.state.next_run_at
    if since is None or not job.spec.enabled:
        return None
    if job.spec.is_never_overdue:
        return None
    if job.spec.is_boot_only and job.state.running:
        return None  # It may be a server, which is meant to keep running.
    overdue_at = find_overdue_time_for_slot(job, since)
    if job.is_done and not _was_overdue_at_last_run(job, overdue_at):
        return None
    # Time in a pause does not count, so a job paused in time can't become overdue yet.
    is_paused_first = pause is not None and pause.since < overdue_at
    return None if is_paused_first else overdue_at


def get_current_bad_record(job: Job) -> BadRecord | None:
    """Return the job's last bad record, unless it no longer counts as trouble."""
    state, bad_record = job.state, job.state.last_bad_record
    if bad_record is None:
        return None
    if bad_record.kind is TroubleKind.SKIPPED and job.spec.is_never_overdue:
        return None  # The user has since said that skips don't matter.
    if bad_record.kind is TroubleKind.INTERRUPTED and job.spec.is_boot_only:
        # Every shutdown interrupts a server, and the next boot starts it again.
        return None if state.running or state.pending_slots else bad_record
    return bad_record


def is_from_last_run(job: Job, bad_record: BadRecord) -> bool:
    """Whether *bad_record* is from the job's latest record, judging by its status."""
    last_status = job.state.last_status
    if last_status is None:
        return True
    if bad_record.kind is TroubleKind.INTERRUPTED:
        return last_status is Status.INTERRUPTED
    return last_status.is_failure


def has_said_not_now(job: Job) -> bool:
    """Whether the job's last run exited with its ``skip_exit_code``."""
    state = job.state
    # A skip for lateness has the same status, but is counted in consecutive_skips.
    is_skip_by_run = state.last_status is Status.SKIPPED and not state.consecutive_skips
    return is_skip_by_run and job.spec.skip_exit_code is not None


def has_missed_its_hours(job: Job) -> bool:
    """Whether an overdue job has hours, and has had no run in them since it was due."""
    state = job.state
    if job.spec.between is None or state.running:
        return False
    since = state.awaiting_success_since or state.next_run_at or 0
    return (state.last_finished_at or 0) <= job.move_into_hours(since)


def has_recovered(job: Job) -> bool:
    """Whether a run has succeeded since the last notification of the job's trouble."""
    last = job.state.last_notification
    return last is not None and last.last_success_at != job.state.last_success_at


def may_fix_trouble(old: JobSpec, new: JobSpec) -> bool:
    """Whether a change from *old* to *new* could remove the cause of any trouble."""
    names = [name for name, setting in SETTINGS.items() if setting.can_fix_trouble]
    return any(
        getattr(old, name) != getattr(new, name) for name in ["schedule", *names]
    )


def clear_trouble(job: Job, now: Instant) -> Job:
    """Give the job a fresh start, with no notification that it has recovered."""
    return restart_overdue_clock(job, now).with_state(
        last_bad_record=None, last_notification=None, notification_delay_seconds=0
    )


def forget_ended_trouble(transaction: Transaction, explain_stuck: ExplainStuck) -> None:
    """Drop what is stored about trouble that has ended, at the end of a round."""
    snapshot, now = transaction.snapshot, transaction.now
    is_notifier_on = snapshot.home.notify != OFF
    if recovered := snapshot.home.recovered_one_shots:
        # If a new job has taken the id, "works again" would seem to be about that job.
        gone = tuple(job_id for job_id in recovered if job_id not in snapshot.jobs)
        transaction.put_home(recovered_one_shots=gone if is_notifier_on else ())
    for job in list(snapshot.jobs.values()):
        state = job.state
        if state.last_bad_record and not get_current_bad_record(job):
            transaction.put(clear_trouble(job, now))
        elif state.last_notification or state.notification_delay_seconds:
            if find_trouble(job, snapshot.find_pause(job), now, explain_stuck(job)):
                continue
            # Keep the last notification only while a "recovered" message may follow it.
            # With notifications off, that message would be out of date by the time they
            # are on again.
            may_recover = has_recovered(job) or state.running is not None
            if not (may_recover and job.spec.notify and is_notifier_on):
                job = job.with_state(last_notification=None)
            transaction.put(job.with_state(notification_delay_seconds=0))


def _was_overdue_at_last_run(job: Job, overdue_at: Instant) -> bool:
    """Whether a one-shot that has used its slot was already overdue at its last run.

    A live run is judged by its start, and a finished one by its end. If the job was
    overdue then, it stays so until it succeeds. If not, it has no slot left to miss.
    """
    running = job.state.running
    last_run_at = running.started_at if running else job.state.last_finished_at
    return last_run_at is not None and overdue_at <= last_run_at


def _describe_auto_disabling(job: Job) -> str:
    """Say why the job was auto-disabled, in words that may leave the machine.

    ``disabled_reason`` says more, but it may quote the job's output.
    """
    limit = job.spec.max_consecutive_failures
    if 0 < limit <= job.state.consecutive_failures:
        return f"auto-disabled after {limit} consecutive failures"
    return "auto-disabled"


def _describe_bad_record(job: Job, bad_record: BadRecord) -> str:
    if bad_record.kind is TroubleKind.SKIPPED:
        return bad_record.summary
    if is_from_last_run(job, bad_record):
        return f"its last run {bad_record.summary}"
    return f"a run {bad_record.summary}, and none has succeeded since"


def _describe_overdue(job: Job, now: Instant) -> str:
    since = job.state.awaiting_success_since or job.state.next_run_at or now
    seconds = max(1, (now - job.move_into_hours(since)) // SECOND)
    cause = f"overdue: it has been due for {format_duration(seconds)} with no success"
    if job.state.running:
        return f"{cause}; it is running now"
    if has_missed_its_hours(job):
        why = "it has had no chance to start"
        if job.spec.wait_for or job.spec.group:
            obstacle = "--wait-for check" if job.spec.wait_for else "group"
            why = f"its {obstacle}, or the machine being asleep, kept it from starting"
        return f"{cause}; {why} in its allowed hours ({job.spec.between})"
    return (
        f"{cause}; its last run exited with its --skip-exit-code"
        if has_said_not_now(job)
        else cause
    )
