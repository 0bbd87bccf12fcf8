"""Repairs the timestamps that were stored while the clock was wrong.

Alerts count from stored times, such as when a job became due or when its user was last
notified. A wrong time would raise a false alert, or put off a real one. This module
repairs those times once it is clear which clock was wrong. ``clock_changes`` repairs
``next_run_at``.
"""

from attrs import evolve

from bosssched.model.instant import LAST_INSTANT, Instant
from bosssched.model.job import Job, Pause, TroubleKind
from bosssched.model.record import Cause
from bosssched.scheduler import once_per
from bosssched.scheduler.alerts import trouble
from bosssched.scheduler.runs import outcomes
from bosssched.scheduler.slots import (
    WRONG_CLOCK_THRESHOLD,
    find_oldest_due_slot,
    pass_slots,
)
from bosssched.scheduler.transaction import Transaction


def undo_mistaken_rewinds(transaction: Transaction) -> None:
    """Put rewound jobs back where they were, if the clock has returned there.

    A long step back of the clock rewinds a job to earlier slots. If the clock then
    jumps forward to where it was, the step was the mistake, and the slots in between
    were already dealt with. They get one ``skipped`` record.

    This must run before due jobs are decided. Otherwise a job that has to wait would
    keep those old slots as due, and they would make it overdue.
    """
    now = transaction.now
    for job in list(transaction.jobs.values()):
        original_slot, rewound_slot = job.state.rewound_from, job.state.next_run_at
        if original_slot is None or rewound_slot is None:
            continue
        job, due = pass_slots(job, min(now, original_slot - 1))
        if (
            due
            and due.was_already_handled
            and (job.state.next_run_at or 0) >= original_slot
        ):
            outcomes.add_skip_record(transaction, job, due, Cause.CLOCK_WENT_BACK)
            up_to_rewound_slot = range(rewound_slot + 1)
            transaction.put(_reset_alert_times(job, now, up_to_rewound_slot))


def move_boot_slots_to_now(transaction: Transaction, started_at: Instant) -> None:
    """Move pending boot slots to now, if the clock has jumped far ahead.

    A boot's slot is dated *started_at*, the daemon's start. The clock is often set just
    after a boot, and that jump must not make the slot too late to run. The engine calls
    this only while the clock is not yet steady.
    """
    now = transaction.now
    if now <= started_at + WRONG_CLOCK_THRESHOLD:
        return
    for job in list(transaction.jobs.values()):
        pending = job.state.pending_slots
        if pending and pending.at_boot and pending.oldest == pending.slot == started_at:
            job = job.with_state(pending_slots=evolve(pending, slot=now))
            transaction.put(
                _reset_alert_times(job, now, range(started_at, started_at + 1))
            )


def reset_future_timestamps(transaction: Transaction) -> None:
    """Reset the stored times that lie over three hours in the future.

    They were stored while the clock was ahead. Correct times look the same while the
    clock is behind, so the engine calls this only once the clock is steady.
    """
    now = transaction.now
    future = range(now + WRONG_CLOCK_THRESHOLD, LAST_INSTANT)

    def reset_reminder(pause: Pause | None) -> Pause | None:
        """Make the pause's next reminder count from now, if it counts from later."""
        is_wrong = pause and (pause.reminded_at or pause.since) in future
        return evolve(pause, reminded_at=now) if pause and is_wrong else pause

    transaction.put_home(paused=reset_reminder(transaction.snapshot.home.paused))
    for job in list(transaction.jobs.values()):
        job = once_per.cancel_future_success(job, now)
        state, pending = job.state, job.state.pending_slots
        if state.paused:
            job = job.with_state(paused=reset_reminder(state.paused))
        if job.spec.schedule.upstream_job_id and pending and pending.slot in future:
            # This slot is the time of a success of the upstream job, which is past.
            first = pending.first and min(pending.first, now)
            job = job.with_state(pending_slots=evolve(pending, slot=now, first=first))
        awaits_future_slot = (state.awaiting_success_since or 0) in future
        if awaits_future_slot and find_oldest_due_slot(job, now) is None:
            job = job.with_state(awaiting_success_since=None)  # That slot has not come.
        bad_record = state.last_bad_record
        kind = bad_record.kind if bad_record and bad_record.since in future else None
        if kind is TroubleKind.SKIPPED and not job.has_used_only_slot:
            # The skipped slot lies ahead again, so the job has missed nothing.
            job = trouble.clear_trouble(job, now).with_state(consecutive_skips=0)
        transaction.put(_reset_alert_times(job, now, future))


def _reset_alert_times(job: Job, now: Instant, wrong_times: range) -> Job:
    """Set to *now* each time that alerts count from, if it is in *wrong_times*."""
    state = job.state
    if state.awaiting_success_since and state.awaiting_success_since in wrong_times:
        job = job.with_state(awaiting_success_since=now)
    if state.trouble_notified_at and state.trouble_notified_at in wrong_times:
        job = job.with_state(trouble_notified_at=now)
    if state.last_notification and state.last_notification.at in wrong_times:
        job = job.with_state(last_notification=evolve(state.last_notification, at=now))
    return job
