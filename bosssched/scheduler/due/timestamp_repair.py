"""A clock that was wrong must neither raise an alarm nor put one off.

``clock_changes`` mends where a job points. This mends the times that its alarms
count from, once it is plain which clock was the wrong one.
"""

from attrs import evolve

from bosssched.model.instant import LAST_INSTANT, Instant
from bosssched.model.job import Job, Pause, TroubleKind
from bosssched.model.record import Cause
from bosssched.scheduler.alerts import trouble
from bosssched.scheduler.runs import outcomes
from bosssched.scheduler.slots import WRONG_CLOCK, oldest_due, pass_slots
from bosssched.scheduler.transaction import Transaction


def note_return(transaction: Transaction) -> None:
    """Take jobs back to where they were, if a clock that was behind is right again.

    This comes before any wait, or their slots in between would make them overdue.
    """
    now = transaction.now
    for job in list(transaction.jobs.values()):
        was, wrong = job.state.rewound_from, job.state.next_run_at
        if was is None or wrong is None:
            continue
        job, due = pass_slots(job, min(now, was - 1))
        if due and due.revisited and (job.state.next_run_at or 0) >= was:
            outcomes.record_unrun(transaction, job, due, Cause.CLOCK_WENT_BACK)
            transaction.put(_redated(job, now, range(wrong + 1)))


def redate_boot(transaction: Transaction, started: Instant) -> None:
    """A clock is often set just after a boot, whose slot is no later for that."""
    now = transaction.now
    for job in list(transaction.jobs.values()) if now > started + WRONG_CLOCK else ():
        owed = job.state.pending_slots
        if owed and owed.at_boot and owed.oldest == owed.slot == started:
            job = job.with_state(pending_slots=evolve(owed, slot=now))
            transaction.put(_redated(job, now, range(started, started + 1)))


def forget_the_future(transaction: Transaction) -> None:
    """Undo what a clock left while it was ahead.

    The same times are true while the clock is behind, so this waits until it is steady.
    """
    now = transaction.now
    future = range(now + WRONG_CLOCK, LAST_INSTANT)

    def redated(pause: Pause | None) -> Pause | None:
        is_wrong = pause and (pause.reminded_at or pause.since) in future
        return evolve(pause, reminded_at=now) if pause and is_wrong else pause

    transaction.put_home(paused=redated(transaction.snapshot.home.paused))
    for job in list(transaction.jobs.values()):
        state = job.state
        if state.paused:
            job = job.with_state(paused=redated(state.paused))
        if (
            job.spec.schedule.follows
            and state.pending_slots
            and state.pending_slots.slot in future
        ):
            first = state.pending_slots.first and min(state.pending_slots.first, now)
            job = job.with_state(
                pending_slots=evolve(state.pending_slots, slot=now, first=first)
            )
        if (state.awaiting_success_since or 0) in future and oldest_due(
            job, now
        ) is None:
            job = job.with_state(awaiting_success_since=None)  # That slot has not come.
        bad_record = state.last_bad_record
        kind = bad_record.kind if bad_record and bad_record.since in future else None
        if kind is TroubleKind.SKIPPED and not job.is_spent:  # It has its slot back.
            job = trouble.clear_trouble(job, now).with_state(consecutive_skips=0)
        transaction.put(_redated(job, now, future))


def _redated(job: Job, now: Instant, wrong: range) -> Job:
    """Have the alarms that count from a *wrong* time count from *now*."""
    state = job.state
    if state.awaiting_success_since and state.awaiting_success_since in wrong:
        job = job.with_state(awaiting_success_since=now)
    if state.trouble_notified_at and state.trouble_notified_at in wrong:
        job = job.with_state(trouble_notified_at=now)
    if state.last_notification and state.last_notification.at in wrong:
        job = job.with_state(last_notification=evolve(state.last_notification, at=now))
    return job
