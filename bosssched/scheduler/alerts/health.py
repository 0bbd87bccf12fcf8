"""A job's health is worked out here alone, from its trouble, its pause and its wait.

The daemon's replies, the notifier and ``doctor`` all use these words and these fixes,
so no two of them can disagree.
"""

import shlex
from enum import StrEnum

from attrs import frozen

from bosssched.model.instant import SECOND, Instant
from bosssched.model.job import Job, Pause, Trouble, TroubleKind
from bosssched.model.record import WaitReason
from bosssched.scheduler.alerts.trouble import assess
from bosssched.scheduler.slots import Wait
from bosssched.text import exact_span, span


class State(StrEnum):
    OK = "ok"
    WAITING = "waiting"
    PAUSED = "paused"
    DISABLED = "disabled"
    DONE = "done"
    TROUBLE = "trouble"


@frozen
class Health:
    state: State
    reason: str | None = None
    since: Instant | None = None
    fix: str | None = None  # A command that may mend the trouble, or end the pause.


def health_of(
    job: Job, pause: Pause | None, wait: Wait | None, now: Instant, cli: str
) -> Health:
    """*cli* is how to call boss-sched on this home."""
    job = assess(job, pause, now)
    if trouble := job.state.trouble:
        reason = cause_of(job, trouble, now)
        if job.is_auto_disabled:
            reason = job.state.disabled_reason or reason
        elif trouble.detail:
            reason += f" ({trouble.detail})"
        if wait and wait.reason is not WaitReason.PAUSE:
            reason += f"; waiting for {wait.what}"
        return Health(State.TROUBLE, reason, trouble.since, fix_for(job, trouble, cli))
    if not job.spec.enabled:
        return Health(State.DISABLED, "disabled by you")
    if job.is_done and not job.state.running:
        return Health(State.DONE, "its time has passed", job.state.last_finished_at)
    if pause:
        reason = "paused" if job.state.paused else "the home is paused"
        if pause.until:
            reason += f" for another {span(max(1, (pause.until - now) // SECOND))}"
        fix = f"{cli} resume" + (f" {shlex.quote(job.id)}" if job.state.paused else "")
        return Health(State.PAUSED, reason, pause.since, fix)
    if wait:
        return Health(State.WAITING, f"waiting for {wait.what}", wait.since)
    return Health(State.OK)


def cause_of(job: Job, trouble: Trouble, now: Instant) -> str:
    """These words may leave the machine, so they hold no name, argv or output."""
    if trouble.kind is not TroubleKind.OVERDUE:
        return trouble.cause
    seconds = (now - trouble.since) // SECOND + job.spec.overdue_after_seconds
    return (
        f"{trouble.cause}: it has been due for {span(max(1, seconds))} with no success"
    )


def fix_for(job: Job, trouble: Trouble, cli: str) -> str:
    spec, job_id = job.spec, shlex.quote(job.id)
    match trouble.kind:
        case TroubleKind.AUTO_DISABLED:
            return f"{cli} enable {job_id}"
        case TroubleKind.UNSCHEDULABLE:
            return f"{cli} update {job_id} --cron EXPR --tz ZONE"
        case TroubleKind.TIMED_OUT if not job.is_done:
            longer = exact_span(2 * spec.timeout_seconds)
            return f"{cli} update {job_id} --timeout {longer}"
        case TroubleKind.SKIPPED if not job.is_done:
            enough = "1d" if spec.max_lateness_seconds < 86_400 else "unlimited"
            return f"{cli} update {job_id} --max-lateness {enough}"
        case TroubleKind.OVERDUE if spec.wait_for:
            # A run by hand would pass over the very check that holds it.
            return f"{cli} show {job_id}"
    return f"{cli} run-now {job_id} --wait"
