"""Implements ``once_per``: after a success, a job has no slots until the next period.

The job stores its last success, and ``Job.done_period`` leaves the slots of that
period out of every search and count. This module keeps that success up to date, and
removes the slots that the job had already found. Removed slots get no record.
"""

from collections.abc import Sequence

from attrs import evolve

from bosssched.model.instant import Instant
from bosssched.model.job import DueSlots, Job, PeriodSuccess
from bosssched.model.period import Period, find_local_date, find_period_bounds
from bosssched.model.record import Record, Status
from bosssched.scheduler.slots import (
    WRONG_CLOCK_THRESHOLD,
    find_slot_search_start,
    has_future_success,
    set_next_slot_after,
)

_SLOTS_TO_SAMPLE = 40  # Enough to see how often a schedule's slots come.


def apply_success(job: Job, started_at: Instant, now: Instant) -> Job:
    """Return the job with no slots in the period of a success that began *started_at*.

    A job that has no ``once_per`` is returned unchanged.
    """
    if job.spec.once_per is None:
        return job
    day = None
    if started_at <= now + WRONG_CLOCK_THRESHOLD:
        day = find_local_date(started_at, job.zone_name)
        earlier = job.state.period_success
        if earlier and earlier.day and started_at in job.done_period:
            # After a move west it may be yesterday again, but today is still done.
            day = max(day, earlier.day)
    succeeded = job.with_state(period_success=PeriodSuccess(started_at, day))
    return adjust_slots(job, succeeded, now)


def apply_success_in_history(job: Job, history: Sequence[Record], now: Instant) -> Job:
    """Apply the last success in *history*, if the job's state does not know of it.

    That is so if the job has only just got ``once_per``, or if an older state.json was
    put back. If *history* no longer has the job's last success, its end is used.
    """
    successes = (r.started_at for r in reversed(history) if r.status is Status.SUCCESS)
    known = job.state.period_success
    started_at = next(successes, None if known else job.state.last_success_at)
    if started_at is None or (known and known.started_at == started_at):
        return job
    return apply_success(job, started_at, now)


def cancel_future_success(job: Job, now: Instant) -> Job:
    """Make the job's success count for no period, if the clock was far ahead then.

    Nothing shows when it really happened, and an extra run is better than a lost one.
    """
    success = job.state.period_success
    if success is None or not has_future_success(job, now):
        return job
    return apply_success(job, success.started_at, now)


def assume_success(job: Job, started_at: Instant) -> Job:
    """Return the job with the slots that it would have after a run that succeeds."""
    return apply_success(job, started_at, started_at)


def assume_live_run_succeeds(job: Job) -> Job:
    """Return the job with the slots that it will have if any live run succeeds."""
    running = job.state.running
    return assume_success(job, running.started_at) if running else job


def adjust_slots(old: Job, new: Job, now: Instant) -> Job:
    """Return *new* with its slots adjusted to how its done period differs from *old*'s.

    Slots that are no longer in a done period exist again from *now* on.
    """
    next_slot = new.state.next_run_at
    if old.done_period and next_slot is not None and next_slot > now:
        new = set_next_slot_after(new, find_slot_search_start(old, now))
    return remove_done_slots(new, now)


def remove_done_slots(job: Job, now: Instant) -> Job:
    """Remove the slots in the job's done period, and earlier ones that still wait."""
    done, state = job.done_period, job.state
    if not done:
        return job
    # A period that has yet to begin says nothing of the slots before it.
    removed = range(done.stop) if done.start <= now else done

    def is_removed(slot: Instant | None) -> bool:
        return slot is not None and job.move_into_hours(slot) in removed

    if is_removed(state.next_run_at):
        job = set_next_slot_after(job, job.find_last_open_time(done.stop - 1))
    pending = state.pending_slots
    if pending and is_removed(pending.oldest):
        latest = DueSlots(pending.slot, 1, at_boot=pending.at_boot)
        pending = None if is_removed(pending.slot) else latest
        job = job.with_state(pending_slots=pending)
    if is_removed(state.awaiting_success_since):
        job = job.with_state(awaiting_success_since=pending.oldest if pending else None)
    return job


def trim_dropped_slots(job: Job, record: Record) -> Job:
    """Keep only later periods' slots among those that a successful run has dropped.

    The success in *record* must have been applied already.
    """
    running = job.state.running
    if not (job.done_period and running and running.dropped_slots):
        return job
    later = job.count_slots(record.started_at + 1, record.finished_at)
    dropped = min(running.dropped_slots, later)
    return job.with_state(running=evolve(running, dropped_slots=dropped))


def has_second_chance(job: Job, period: Period, now: Instant) -> bool:
    """Return whether a failed run of the job could be followed by one in its *period*.

    That is so if one such period holds two of its upcoming slots, or if it has slots
    that can't be foreseen. Raise ValueError if its schedule can't be evaluated.
    """
    if job.spec.at_boot or job.spec.schedule.upstream_job_id:
        return True
    job = job.with_state(period_success=None)
    due_at = period_end = now
    for _ in range(_SLOTS_TO_SAMPLE):
        if (slot := job.find_slot_after(due_at)) is None:
            break
        due_at = job.move_into_hours(slot)
        if due_at < period_end:
            return True
        day = find_local_date(due_at, job.zone_name)
        _, period_end = find_period_bounds(period, day, job.zone_name)
    return False
