"""Computes a job's health: one state, with a reason and a fix for the user.

The daemon's replies, the notifier and ``doctor`` all take their words from here, so no
two of them can disagree.
"""

from enum import StrEnum

from attrs import frozen

from bosssched.model.fields import when_set
from bosssched.model.instant import SECOND, Instant
from bosssched.model.job import Job, Pause, TroubleKind
from bosssched.model.record import WaitReason
from bosssched.model.snapshot import Snapshot
from bosssched.scheduler.alerts.bad_records import BRIEF_WAITS
from bosssched.scheduler.alerts.fixes import (
    choose_fix,
    format_job_command,
    format_resume_command,
)
from bosssched.scheduler.alerts.trouble import Trouble, find_trouble
from bosssched.scheduler.slots import Wait, find_oldest_due_slot
from bosssched.text import format_duration, quote_text

# How far up a chain of followers to look. A file edited by hand may hold a circle.
_MOST_UPSTREAM_JOBS = 50


class HealthState(StrEnum):
    """The one word that sums up a job's health."""

    OK = "ok"
    WAITING = "waiting"
    PAUSED = "paused"
    DISABLED = "disabled"
    DONE = "done"
    TROUBLE = "trouble"


@frozen
class Health:
    """How a job is doing, as its user sees it."""

    state: HealthState
    reason: str | None = None
    since: Instant | None = None  # For a waiting job, its oldest due slot, if any.
    fix: str | None = None  # A command that ends the state, or else shows its cause.
    kind: TroubleKind | None = None  # Which trouble it is in.
    until: Instant | None = when_set(None)  # If it waits for its hours, their opening.


def compute_health(
    snapshot: Snapshot,
    job: Job,
    now: Instant,
    cli: str,
    wait: Wait | None = None,
    stuck_cause: str | None = None,
) -> Health:
    """Return the health of *job* at *now*. *cli* is how to call boss-sched.

    *wait* is what its due slots wait for, and *stuck_cause* is why its run seems to be
    stuck. Only a running daemon knows those two.
    """
    pause = snapshot.find_pause(job)
    trouble = find_trouble(job, pause, now, stuck_cause)
    if trouble and not _is_catching_up(job, trouble, wait):
        reason = _describe_trouble(job, trouble, wait)
        fix = choose_fix(job, trouble, wait, cli).command
        return Health(HealthState.TROUBLE, reason, trouble.since, fix, trouble.kind)
    if not job.spec.enabled:
        return Health(HealthState.DISABLED, "disabled by you")
    if job.is_done and not job.state.running:
        return Health(
            HealthState.DONE,
            "its scheduled time has passed",
            job.state.last_finished_at,
        )
    if pause:
        reason = _describe_pause(job, pause, now)
        return Health(
            HealthState.PAUSED, reason, pause.since, format_resume_command(job, cli)
        )
    if wait:
        since = find_oldest_due_slot(job, now) or now
        reason = f"waiting for {wait.description}"
        until = wait.until if wait.is_planned else None
        return Health(HealthState.WAITING, reason, since, until=until)
    return _find_blocked_follower_health(snapshot, job, cli) or Health(HealthState.OK)


def format_trouble_notification(
    job: Job, trouble: Trouble, wait: Wait | None, cli: str
) -> str:
    """Describe trouble for a notification, with the command to type next.

    The text may leave the machine, so it holds no job's name, command or output.
    """
    cause = trouble.cause
    if wait and wait.reason in (WaitReason.CHECK, WaitReason.GROUP):
        cause += f"; it is waiting for {BRIEF_WAITS[wait.reason]}"
    fix = choose_fix(job, trouble, wait, cli)
    if job.is_auto_disabled:
        # The logs come first: if the cause lasts, it would only be disabled again.
        logs = format_job_command(cli, "logs", job.id)
        return f"{cause}; '{logs}' shows why. To enable it again: {fix.command}"
    command = format_job_command(cli, "show", job.id) if fix.is_private else fix.command
    aim = "see why" if fix.only_explains else "fix it"
    return f"{cause}. To {aim}: {command}"


def _is_catching_up(job: Job, trouble: Trouble, wait: Wait | None) -> bool:
    """Whether an overdue job is running or about to, and so needs no attention.

    A long sleep makes every job overdue for a moment. A job that the user has already
    been notified of stays in trouble until it succeeds.
    """
    if trouble.kind is not TroubleKind.OVERDUE or job.state.last_notification:
        return False
    if running := job.state.running:
        return trouble.since is not None and running.started_at >= trouble.since
    if wait is None or wait.has_failed_check:
        return False
    return wait.reason in (WaitReason.WAKE, WaitReason.CHECK)


def _describe_trouble(job: Job, trouble: Trouble, wait: Wait | None) -> str:
    """Describe trouble in full, for views that stay on this machine."""
    reason = trouble.cause
    if job.is_auto_disabled:
        reason = job.state.disabled_reason or reason
    elif trouble.detail:
        reason += f" ({trouble.detail})"
    if wait and not wait.is_planned:
        reason += f"; waiting for {wait.description}"
    return reason


def _describe_pause(job: Job, pause: Pause, now: Instant) -> str:
    reason = "paused" if job.state.paused else "all jobs are paused"
    if pause.until is None:
        return reason
    return (
        f"{reason} for another {format_duration(max(1, (pause.until - now) // SECOND))}"
    )


def _find_blocked_follower_health(
    snapshot: Snapshot, job: Job, cli: str
) -> Health | None:
    """Return a waiting health if *job* follows a job that is disabled or paused.

    A follower is a job added with ``--after``, which runs when its upstream job has
    succeeded. That job may itself be a follower, so its upstream job counts too. This
    is not trouble: either the user paused or disabled the upstream job, or it was
    auto-disabled, which is reported as that job's own trouble.
    """
    follower = job
    for _ in range(_MOST_UPSTREAM_JOBS):
        upstream = snapshot.jobs.get(follower.spec.schedule.upstream_job_id or "")
        if upstream is None:
            return None
        if follower.state.running or follower.state.pending_slots:
            return None  # A run is live or about to start, so the chain is moving.
        waiting = f"waiting for job {quote_text(upstream.id)}"
        if not (upstream.spec.enabled or upstream.state.running):
            fix = format_job_command(cli, "enable", upstream.id)
            return Health(HealthState.WAITING, f"{waiting}, which is disabled", fix=fix)
        if upstream.state.paused and not upstream.state.running:
            fix = format_resume_command(upstream, cli)
            return Health(HealthState.WAITING, f"{waiting}, which is paused", fix=fix)
        follower = upstream
    return None
