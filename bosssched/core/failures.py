"""The rules for counting failures and skips, and for what a count sets off."""

from attrs import frozen

from bosssched.core.job import Job
from bosssched.core.record import Record, Status, summarize
from bosssched.core.snapshot import Hook


@frozen
class Alarm:
    """A reason to run ``on_failure``, and perhaps to disable the job."""

    reason: str
    disables: bool = False


def count_run(job: Job, record: Record) -> tuple[Job, Alarm | None]:
    if record.status is Status.SUCCESS:
        return job.with_state(consecutive_failures=0), None
    if not record.status.is_failure:
        return job, None
    spec, failures = job.spec, job.state.consecutive_failures + 1
    job = job.with_state(consecutive_failures=failures)
    streak = f"{failures} consecutive failures"
    if spec.enabled and 0 < spec.max_consecutive_failures <= failures:
        reason = f"auto-disabled after {streak} (last: {summarize(record)})"
        return job, Alarm(reason, disables=True)
    return job, Alarm(streak) if failures == spec.on_failure_after else None


def count_too_late(job: Job) -> tuple[Job, Alarm | None]:
    skips = job.state.consecutive_skips + 1
    job = job.with_state(consecutive_skips=skips)
    limit = f"later than max_lateness_seconds ({job.spec.max_lateness_seconds})"
    if job.is_spent:
        return job, Alarm(f"its only slot was skipped: {limit}")
    if skips == job.spec.on_failure_after:
        return job, Alarm(f"{skips} consecutive skips: {limit}")
    return job, None


def hook_for(job: Job, record: Record, alarm: Alarm) -> Hook | None:
    if job.spec.on_failure is None:
        return None
    exit_code = "" if record.exit_code is None else str(record.exit_code)
    return Hook(
        job_id=job.id,
        run_id=record.run_id,
        owed_at=record.finished_at,
        command=job.spec.on_failure,
        cwd=job.spec.cwd,
        env=job.spec.env,
        variables={
            "BOSS_SCHED_JOB_ID": job.id,
            "BOSS_SCHED_JOB_NAME": job.spec.name,
            "BOSS_SCHED_RUN_ID": record.run_id,
            "BOSS_SCHED_STATUS": str(record.status),
            "BOSS_SCHED_REASON": alarm.reason,
            "BOSS_SCHED_EXIT_CODE": exit_code,
        },
    )
