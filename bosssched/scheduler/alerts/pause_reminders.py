"""Reminds the user each week of a pause that has no end, which is easily forgotten."""

from collections.abc import Sequence
from functools import partial

from attrs import evolve

from bosssched.model.instant import DAY, SECOND, Instant
from bosssched.model.job import Pause
from bosssched.model.snapshot import Snapshot
from bosssched.scheduler.alerts.fixes import format_resume_command
from bosssched.scheduler.alerts.message import (
    MOST_JOBS_PER_MESSAGE,
    Message,
    MessageKind,
    join_job_lines,
)
from bosssched.scheduler.transaction import Transaction
from bosssched.text import format_duration


def find_due_reminder(snapshot: Snapshot, now: Instant, cli: str) -> Message | None:
    """Return the reminder that is due: of the home's pause, or else of jobs' own."""
    if (pause := snapshot.home.paused) and _is_reminder_due(pause, now):
        text = _format_reminder("Every job", pause, now, f"{cli} resume")
        return Message(MessageKind.REMINDER, text, mark_delivered=_mark_home_reminded)
    lines = {
        job.id: _format_reminder(job.id, pause, now, format_resume_command(job, cli))
        for job in snapshot.jobs.values()
        if (pause := job.state.paused) and _is_reminder_due(pause, now)
        if job.spec.notify and job.spec.enabled and not job.is_done
    }
    if not (job_ids := list(lines)[:MOST_JOBS_PER_MESSAGE]):
        return None
    text = join_job_lines([lines[job_id] for job_id in job_ids], cli)
    mark_delivered = partial(_mark_jobs_reminded, job_ids=job_ids)
    return Message(MessageKind.REMINDER, text, job_ids, mark_delivered=mark_delivered)


def _is_reminder_due(pause: Pause, now: Instant) -> bool:
    return pause.until is None and now >= (pause.reminded_at or pause.since) + 7 * DAY


def _format_reminder(subject: str, pause: Pause, now: Instant, resume: str) -> str:
    seconds = (now - pause.since) // SECOND
    # The seconds are negative if the pause began under a clock that was ahead.
    length = format_duration(seconds) if seconds > 0 else "a week or more"
    return f"{subject} has been paused for {length}. To resume: {resume}"


def _mark_home_reminded(transaction: Transaction) -> None:
    if pause := transaction.snapshot.home.paused:
        transaction.put_home(paused=evolve(pause, reminded_at=transaction.now))


def _mark_jobs_reminded(transaction: Transaction, job_ids: Sequence[str]) -> None:
    for job_id in job_ids:
        if (job := transaction.jobs.get(job_id)) and (pause := job.state.paused):
            reminded = evolve(pause, reminded_at=transaction.now)
            transaction.put(job.with_state(paused=reminded))
