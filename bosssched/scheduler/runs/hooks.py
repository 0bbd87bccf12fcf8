"""Which hook a record sets off, and what is stored of it until it has ended.

A hook is committed together with its record, so a crash can't come between the two
and lose it.
"""

from attrs import evolve

from bosssched.model.job import HookResult, Job, Leader
from bosssched.model.record import Cause, Outcome, Record, Status, summarize
from bosssched.model.snapshot import Hook
from bosssched.scheduler.transaction import Transaction


def hook_for(job: Job, record: Record, disabling: str | None = None) -> Hook | None:
    """Give the hook that a record sets off. *job* has counted the record already."""
    spec = job.spec
    if record.status is Status.SUCCESS:
        name, command, reason = "on_success", spec.on_success, ""
    else:
        name, command = "on_failure", spec.on_failure
        reason = disabling or _reason_to_alarm(job, record)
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


def owe(transaction: Transaction, job: Job, hook: Hook | None) -> Job:
    if hook is None:
        return job
    transaction.put_hook(hook)
    return job.with_state(last_hook=HookResult(hook.run_id, None, hook.name))


def note_leader(transaction: Transaction, hook: Hook, leader: Leader) -> None:
    with transaction.unhurried():
        transaction.put_hook(evolve(hook, leader=leader))


def finish(transaction: Transaction, run_id: str, outcome: Outcome) -> None:
    hook = transaction.drop_hook(run_id)
    job = transaction.jobs.get(hook.job_id)
    if job and job.state.last_hook == HookResult(run_id, None, hook.name):
        result = HookResult(run_id, outcome, hook.name)
        transaction.put(job.with_state(last_hook=result))
    transaction.announce(
        "hook_finished",
        hook.job_id,
        f"{hook.name} for run {run_id}: {summarize(outcome)}",
        run_id=run_id,
        status=outcome.status,
        hook=hook.name,
    )


def _reason_to_alarm(job: Job, record: Record) -> str:
    state, nth = job.state, job.spec.on_failure_after
    if record.status.is_failure and state.consecutive_failures == nth:
        return f"{nth} consecutive failures"
    if job.has_only(record) and record.cause is not Cause.STOPPED:
        return f"its only slot did not succeed ({summarize(record)})"
    if not record.ran and state.consecutive_skips == nth:
        limit = job.spec.max_lateness_seconds
        return f"{nth} consecutive skips: later than max_lateness_seconds ({limit})"
    return ""
