"""A pause with no end is easily forgotten, so its owner is reminded of it weekly."""

from attrs import evolve

from bosssched.model.instant import DAY, SECOND, Instant
from bosssched.model.job import Job, Pause
from bosssched.model.snapshot import Snapshot
from bosssched.scheduler.alerts.health import command_for
from bosssched.scheduler.alerts.message import Message, News
from bosssched.scheduler.transaction import Transaction
from bosssched.text import span


def owed(snapshot: Snapshot, now: Instant, cli: str) -> Message | None:
    def sentence(who: str, pause: Pause | None, resume: str) -> str:
        assert pause
        seconds = (now - pause.since) // SECOND  # Its clock may have been ahead.
        length = span(seconds) if seconds > 0 else "a week or more"
        return f"{who} has been paused for {length}. To end that: {resume}"

    def line(job: Job) -> str:
        return sentence(job.id, job.state.paused, command_for(job, cli, "resume"))

    if _is_owed(snapshot.home.paused, now):
        text = sentence("Every job", snapshot.home.paused, f"{cli} resume")
        return Message(News.REMINDER, text, is_of_pauses=True)
    jobs = [
        job
        for job in snapshot.jobs.values()
        if _is_owed(job.state.paused, now)
        and (job.spec.notify and job.spec.enabled and not job.is_done)
    ]
    if not jobs:
        return None
    return Message.about(News.REMINDER, jobs, line, cli, is_of_pauses=True)


def note_told(transaction: Transaction, message: Message) -> None:
    now = transaction.now
    if not message.jobs and (pause := transaction.snapshot.home.paused):
        transaction.put_home(paused=evolve(pause, reminded_at=now))
    for then in message.jobs:
        if (job := transaction.jobs.get(then.id)) and (pause := job.state.paused):
            transaction.put(job.with_state(paused=evolve(pause, reminded_at=now)))


def _is_owed(pause: Pause | None, now: Instant) -> bool:
    if pause is None or pause.until is not None:
        return False
    return now >= (pause.reminded_at or pause.since) + 7 * DAY
