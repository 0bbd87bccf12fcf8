"""Decides which hook a record triggers, and keeps the hook's stored state up to date.

A hook is a job's ``on_failure`` or ``on_success`` command. It is committed together
with its record, so a crash can't come between the two and lose the hook.
"""

from attrs import evolve

from bosssched.model.job import HookResult, Job, SessionLeader
from bosssched.model.record import Cause, Outcome, Record, Status, summarize_ending
from bosssched.model.snapshot import Hook
from bosssched.scheduler.transaction import Transaction


def build_hook(
    job: Job, record: Record, disable_reason: str | None = None
) -> Hook | None:
    """Return the hook that *record* triggers, if any.

    The counts of failures and skips in *job* must already include *record*.
    *disable_reason* is given if the record auto-disables the job, which always triggers
    ``on_failure``.
    """
    spec = job.spec
    if record.status is Status.SUCCESS:
        name, command, reason = "on_success", spec.on_success, ""
    else:
        name, command = "on_failure", spec.on_failure
        reason = disable_reason or _find_on_failure_reason(job, record)
        if not reason:
            return None
    if command is None:
        return None
    exit_code = "" if record.exit_code is None else str(record.exit_code)
    return Hook(
        name=name,
        job_id=job.id,
        run_id=record.run_id,
        queued_at=record.finished_at,
        command=command,
        cwd=spec.cwd,
        env=spec.env,
        variables={
            "BOSS_SCHED_JOB_ID": job.id,
            "BOSS_SCHED_JOB_NAME": spec.name,
            "BOSS_SCHED_RUN_ID": record.run_id,
            "BOSS_SCHED_STATUS": str(record.status),
            "BOSS_SCHED_REASON": reason,
            "BOSS_SCHED_EXIT_CODE": exit_code,
        },
    )


def queue_hook(transaction: Transaction, job: Job, hook: Hook | None) -> Job:
    """Queue *hook*, if any, to start after the commit. Return the updated job."""
    if hook is None:
        return job
    transaction.put_hook(hook)
    return job.with_state(last_hook=HookResult(hook.run_id, None, hook.name))


def save_session_leader(
    transaction: Transaction, hook: Hook, leader: SessionLeader
) -> None:
    """Store the pid of a hook that has started, without forcing a commit."""
    with transaction.write_lazily():
        transaction.put_hook(evolve(hook, session_leader=leader))


def finish_hook(transaction: Transaction, run_id: str, outcome: Outcome) -> None:
    """Remove a hook that has ended from the snapshot, and send its event.

    The job keeps the outcome, unless a later hook has been queued in the meantime.
    """
    hook = transaction.drop_hook(run_id)
    job = transaction.jobs.get(hook.job_id)
    if job and job.state.last_hook == HookResult(run_id, None, hook.name):
        result = HookResult(run_id, outcome, hook.name)
        transaction.put(job.with_state(last_hook=result))
    transaction.queue_event(
        "hook_finished",
        hook.job_id,
        f"{hook.name} for run {run_id}: {summarize_ending(outcome)}",
        run_id=run_id,
        status=outcome.status,
        hook=hook.name,
    )


def _find_on_failure_reason(job: Job, record: Record) -> str:
    """Return why *record* triggers ``on_failure``, or "" if it does not.

    A count must equal the threshold, so a series of failures or skips triggers it once.
    """
    state, threshold = job.state, job.spec.on_failure_after
    if record.status.is_failure and state.consecutive_failures == threshold:
        return f"{threshold} consecutive failures"
    if job.is_final_record(record) and record.cause is not Cause.STOPPED:
        return f"its only slot did not succeed ({summarize_ending(record)})"
    if not record.ran and state.consecutive_skips == threshold:
        limit = job.spec.max_lateness_seconds
        return (
            f"{threshold} consecutive skips: later than max_lateness_seconds ({limit})"
        )
    return ""
