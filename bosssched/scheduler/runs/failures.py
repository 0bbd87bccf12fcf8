"""The rules for counting failures, for auto-disabling, and for which hook runs."""

from bosssched.model.job import Job
from bosssched.model.record import Cause, Record, Status, summarize
from bosssched.model.snapshot import Hook


def count(job: Job, record: Record) -> Job:
    if record.status is Status.SUCCESS:
        return job.with_state(consecutive_failures=0)
    if record.status.is_failure:
        return job.with_state(consecutive_failures=job.state.consecutive_failures + 1)
    return job


def reason_to_disable(job: Job, record: Record) -> str | None:
    failures, limit = job.state.consecutive_failures, job.spec.max_consecutive_failures
    if record.status.is_failure and job.spec.enabled and 0 < limit <= failures:
        last = summarize(record)
        return f"auto-disabled after {failures} consecutive failures (last: {last})"
    return None


def hook_for(job: Job, record: Record, disabling: str | None = None) -> Hook | None:
    """*job* has counted the record already."""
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
        owed_at=record.finished_at,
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
