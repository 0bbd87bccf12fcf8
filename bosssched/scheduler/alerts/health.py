"""A job's health is worked out here alone, from its trouble, its pause and its wait.

The daemon's replies, the notifier and ``doctor`` all use these words and these fixes,
so no two of them can disagree.
"""

import shlex
from enum import StrEnum

from attrs import frozen

from bosssched.model.instant import SECOND, Instant
from bosssched.model.job import Job, Pause, Trouble, TroubleKind
from bosssched.model.record import Status, WaitReason
from bosssched.scheduler.alerts.trouble import assess
from bosssched.scheduler.slots import Wait
from bosssched.text import UNLIMITED, span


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
    fix: str | None = None  # A command that mends it, or else shows its cause.


def health_of(
    job: Job, pause: Pause | None, wait: Wait | None, now: Instant, cli: str
) -> Health:
    """*cli* is how to call boss-sched on this home."""
    job = assess(job, pause, now)
    if (trouble := job.state.trouble) and not _is_catching_up(job, trouble, wait):
        reason = _cause_of(job, trouble, now)
        if job.is_auto_disabled:
            reason = job.state.disabled_reason or reason
        elif trouble.detail:
            reason += f" ({trouble.detail})"
        if wait and wait.reason is not WaitReason.PAUSE:
            reason += f"; waiting for {wait.what}"
        fix = command_for(job, cli, *_fix_for(job, trouble, wait))
        return Health(State.TROUBLE, reason, trouble.since, fix)
    if not job.spec.enabled:
        return Health(State.DISABLED, "disabled by you")
    if job.is_done and not job.state.running:
        return Health(State.DONE, "its time has passed", job.state.last_finished_at)
    if pause:
        reason = "paused" if job.state.paused else "the home is paused"
        if pause.until:
            reason += f" for another {span(max(1, (pause.until - now) // SECOND))}"
        fix = command_for(job, cli, "resume") if job.state.paused else f"{cli} resume"
        return Health(State.PAUSED, reason, pause.since, fix)
    if wait:
        return Health(State.WAITING, f"waiting for {wait.what}", wait.since)
    return Health(State.OK)


def notice_of(job: Job, wait: Wait | None, now: Instant, cli: str) -> str:
    """These words may leave the machine, so they hold no name, argv or output."""
    assert job.state.trouble
    cause = _cause_of(job, job.state.trouble, now)
    if wait and wait.reason in (WaitReason.CHECK, WaitReason.GROUP):
        cause += f"; it waits for its {wait.reason}"
    if job.is_auto_disabled:  # If the cause lasts, it would only be disabled again.
        logs, enable = (command_for(job, cli, verb) for verb in ("logs", "enable"))
        return f"{cause}; '{logs}' shows why. To switch it on: {enable}"
    verb, *options = _fix_for(job, job.state.trouble, wait)
    aim = "see why" if verb in ("logs", "show") else "mend it"
    return f"{cause}. To {aim}: {command_for(job, cli, verb, *options)}"


def command_for(job: Job, cli: str, verb: str, *options: str) -> str:
    return " ".join([cli, verb, shlex.quote(job.id), *options])


def _is_catching_up(job: Job, trouble: Trouble, wait: Wait | None) -> bool:
    """A long sleep makes every job overdue, and that alone needs nobody."""
    if trouble.kind is not TroubleKind.OVERDUE or job.state.last_notification:
        return False
    if running := job.state.running:
        return running.started_at >= trouble.since
    is_brief = wait and wait.reason in (WaitReason.WAKE, WaitReason.CHECK)
    return bool(wait and is_brief and not wait.has_failed_check)


def _is_of_the_last_run(job: Job, trouble: Trouble) -> bool:
    last = job.state.last_status
    if last is None or trouble.kind is TroubleKind.INTERRUPTED:
        return last in (None, Status.INTERRUPTED)
    return last.is_failure


def _cause_of(job: Job, trouble: Trouble, now: Instant) -> str:
    # trouble.py words the cause of each failed or interrupted run with this opening.
    rest = trouble.cause.removeprefix("its last run ")
    if rest != trouble.cause and not _is_of_the_last_run(job, trouble):
        return f"a run {rest}, and none has succeeded since"
    if trouble.kind is not TroubleKind.OVERDUE:
        return trouble.cause
    seconds = max(
        1, (now - (job.state.awaiting_success_since or trouble.since)) // SECOND
    )
    cause = f"{trouble.cause}: it has been due for {span(seconds)} with no success"
    if job.state.running:
        return f"{cause}; it is running now"
    return f'{cause}; its last run said "not now"' if _said_not_now(job) else cause


def _fix_for(job: Job, trouble: Trouble, wait: Wait | None) -> tuple[str, ...]:
    """The verb and the options of the command that mends it, or else shows why."""
    match trouble.kind:
        case TroubleKind.AUTO_DISABLED:
            return ("enable",)
        case TroubleKind.UNSCHEDULABLE if job.spec.schedule.follows:
            return "update", "--after JOB"
        case TroubleKind.UNSCHEDULABLE:
            return "update", "--cron EXPR", "--tz ZONE"
        case TroubleKind.FAILING | TroubleKind.TIMED_OUT:
            # A longer timeout mends no hang, and this one may be a cap on spending.
            is_past = job.state.running or not _is_of_the_last_run(job, trouble)
            if is_past and trouble.run_id:
                return "logs", f"--run {trouble.run_id}"
            return ("logs",)
        case TroubleKind.SKIPPED if not job.is_done:
            return "update", "--max-lateness unlimited"
    if job.state.running:
        return "logs", "-f"
    if (_said_not_now(job) or _is_only_wanted_on_time(job)) and not wait:
        return ("logs",)
    if wait or (trouble.kind is TroubleKind.OVERDUE and job.spec.wait_for):
        return ("show",)  # A run by hand would be refused, or would ignore a pause.
    return ("run-now",) if job.spec.is_boot_only else ("run-now", "--wait")


def _is_only_wanted_on_time(job: Job) -> bool:
    """Whether a late run would be worse than none, as for a shutdown."""
    return job.spec.max_lateness_seconds < UNLIMITED and job.spec.is_never_overdue


def _said_not_now(job: Job) -> bool:
    was_run = job.spec.skip_exit_code is not None and not job.state.consecutive_skips
    return was_run and job.state.last_status is Status.SKIPPED
