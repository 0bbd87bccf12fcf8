"""Repairs a ``next_run_at`` that a clock change or an edit of state.json made wrong.

Take an hourly job that has just run its 12:00 slot, so that ``next_run_at`` is 13:00.

* The clock steps back to 10:30. That is within three hours, so the job waits for the
  clock to catch up: 11:00 and 12:00 are not run again, and 13:00 is next.
* The clock steps back to 05:30. Waiting would stop the job for hours, so the old time
  is taken to have been wrong, and the job is "rewound": 06:00 is next. 12:00 goes into
  ``slots_already_run``, with every other slot that history shows as run, and is passed
  over when the clock reaches it again.
* Then the clock jumps to 12:10, so it was 05:30 that was wrong. ``rewound_from`` still
  says 13:00, which shows that the job is back where it was. The slots in between get a
  ``skipped`` record and no run. ``timestamp_repair`` handles this last case.
"""

from collections.abc import Mapping, Sequence
from itertools import takewhile

from attrs import evolve

from bosssched.model.instant import DAY, LAST_INSTANT, SECOND, Instant, format_instant
from bosssched.model.job import Job
from bosssched.model.record import KEPT_RECORDS, Record
from bosssched.scheduler import once_per
from bosssched.scheduler.alerts import bad_records
from bosssched.scheduler.runs import outcomes
from bosssched.scheduler.slots import (
    WRONG_CLOCK_THRESHOLD,
    set_next_slot_after,
    sync_local_zone,
)
from bosssched.scheduler.transaction import Transaction

_ZONE_STEP = 15 * 60 * SECOND  # The offsets of time zones are multiples of this.


def needs_history(job: Job, now: Instant) -> bool:
    """Return whether ``realign`` needs the job's history to repair it.

    Most jobs need none, because they are idle and ``next_run_at`` is already their
    first slot after *now*.
    """
    state = job.state
    has_finished_in_future = (state.last_finished_at or now) > now
    if (
        state.running
        or state.pending_slots
        or has_finished_in_future
        or job.spec.at_boot
        or job.spec.once_per
    ):
        return True
    if state.next_run_at is None and state.last_status is None:
        # The job may come from the backup of state.json, which has none of its runs.
        return True
    return set_next_slot_after(job, now).state.next_run_at != state.next_run_at


def realign(transaction: Transaction, histories: Mapping[str, list[Record]]) -> None:
    """Repair every job's ``next_run_at``, and announce the jobs that were moved.

    Call this when the daemon starts, and after the clock has stepped back. *histories*
    holds the recent records, oldest first, of each job for which ``needs_history`` is
    true.
    """
    now = transaction.now
    for stored in list(transaction.jobs.values()):
        history = histories.get(stored.id, [])
        job = _fill_in_schedule(stored, transaction)
        cause = None
        for repair, reason in (
            (
                _catch_up_with_history,
                "its history has runs that are newer than state.json",
            ),
            (
                once_per.apply_success_in_history,
                (
                    "its history shows that it has already succeeded in this "
                    "--once-per period"
                ),
            ),
            (_rewind_next_slot, "the clock was set back, or the schedule was edited"),
            (_snap_to_slot, "the time in state.json does not fit its schedule"),
        ):
            before = job.state.next_run_at
            job = repair(job, history, now)
            # Giving a recurring job its missing next_run_at is not a move to announce.
            if job.state.next_run_at != before and (before or job.is_one_shot):
                cause = reason
        transaction.put(_drop_impossible_fold(job, now))
        if error := job.state.schedule_error:
            message = f"can't be scheduled: {error}"
            transaction.queue_event("job_unschedulable", job.id, message)
        elif cause and job.state.next_run_at:
            message = f"next run moved to {format_instant(job.state.next_run_at)}"
            transaction.queue_event("job_rescheduled", job.id, f"{message}: {cause}")


def _fill_in_schedule(job: Job, transaction: Transaction) -> Job:
    """Fill in the anchor or zone that a schedule typed into state.json may lack."""
    schedule = job.spec.schedule.fill_omitted_fields(transaction.now, transaction.zone)
    if schedule is not job.spec.schedule:
        job = job.with_spec(schedule=schedule)
    return sync_local_zone(job, transaction.zone)


def _catch_up_with_history(job: Job, history: Sequence[Record], now: Instant) -> Job:
    """Bring the job's state up to date with runs that only its history shows.

    This happens when an older state.json has been put back, for example from a backup.
    The job is moved past the slots of those runs, so that none runs twice, and the runs
    count towards its failures and its last status.
    """
    stored = job.state
    if stored.running and any(
        record.run_id == stored.running.run_id for record in history
    ):
        job = job.with_state(running=None)  # That run has ended, and has its record.

    # The state knows of the run that ended at last_finished_at, and of no later run.
    runs_newest_first = (record for record in reversed(history) if record.ran)
    unknown_runs = list(
        takewhile(
            lambda run: run.finished_at != stored.last_finished_at, runs_newest_first
        )
    )
    unknown_slots = {run.slot for run in unknown_runs if run.slot}
    unknown_slots -= set(stored.slots_already_run)
    if job.is_one_shot:
        # The one-shot may have been rescheduled. A run for its old time does not count.
        unknown_slots &= {job.spec.schedule.only_slot}
    last_run_slot = max((slot for slot in unknown_slots if slot <= now), default=None)
    if last_run_slot is None:
        return job

    pending = stored.pending_slots
    if pending and pending.slot <= last_run_slot and not pending.was_already_handled:
        job = job.with_state(pending_slots=None, awaiting_success_since=None)
    if stored.next_run_at is not None and stored.next_run_at <= last_run_slot:
        job = set_next_slot_after(job, last_run_slot)
    for run in reversed(unknown_runs):
        if run.finished_at > (stored.last_finished_at or 0):
            job = bad_records.apply_record(outcomes.update_failure_count(job, run), run)
            job = job.with_state(
                last_status=run.status, last_finished_at=run.finished_at
            )
    return job


def _rewind_next_slot(job: Job, history: Sequence[Record], now: Instant) -> Job:
    """Move ``next_run_at`` back if it is later than the job's next slot after *now*.

    This happens when the clock has stepped back, or when the schedule was edited in
    state.json. If the job would miss slots that are over three hours away, it resumes
    from *now*. Otherwise it resumes after the last thing that it did. Either way, a
    slot that it has already run is not run again.
    """
    state, next_run_at = job.state, job.state.next_run_at
    used_slots = [record.slot for record in history if record.ran]
    if state.running:
        used_slots.append(state.running.slot)
    if state.pending_slots:
        used_slots.append(state.pending_slots.slot)
    job = _remember_used_slots(job, used_slots, now)
    if job.is_one_shot:
        return _rearm_one_shot(job, history, now)
    if next_run_at is None or not _would_miss_a_slot(job, now):
        return job

    # The times at which the job is known to have done something.
    activity = [record.finished_at for record in history]
    activity += [slot or 0 for slot in used_slots]
    is_far_ahead = _would_miss_a_slot(job, now + WRONG_CLOCK_THRESHOLD)
    if is_far_ahead:
        # With no activity in the future, the cause is an edit and not the clock.
        was_only_edited = bool(activity) and max(activity) <= now
        # Activity after next_run_at means that the job was rewound once before. The
        # clock may yet return to where it was before that, so keep the later time.
        may_be_rewound_already = max(activity, default=LAST_INSTANT) > next_run_at
        rewound_from = next_run_at
        if may_be_rewound_already:
            rewound_from = max(next_run_at, state.rewound_from or 0)
        return set_next_slot_after(job, now).with_state(
            rewound_from=None if was_only_edited else rewound_from
        )
    # The step was short, so wait for the clock to reach the job's last activity again.
    resume_at = max(at for at in (now, *activity) if at <= now + WRONG_CLOCK_THRESHOLD)
    return (
        set_next_slot_after(job, resume_at)
        if _would_miss_a_slot(job, resume_at)
        else job
    )


def _remember_used_slots(
    job: Job, used_slots: Sequence[Instant | None], now: Instant
) -> Job:
    """Update ``slots_already_run`` to hold the used slots that could come due again.

    Those are the slots that lie after *now*, or at or after ``next_run_at``.
    """
    next_run_at, remembered = job.state.next_run_at, job.state.slots_already_run
    passed_until = min(now, next_run_at - 1) if next_run_at else now
    ahead = {
        slot for slot in (*remembered, *used_slots) if slot and slot > passed_until
    }
    if not (ahead or remembered):
        return job
    # Keep only the earliest, so that repeated steps back can't grow the state forever.
    return job.with_state(slots_already_run=tuple(sorted(ahead)[: 2 * KEPT_RECORDS]))


def _rearm_one_shot(job: Job, history: Sequence[Record], now: Instant) -> Job:
    """Schedule a finished one-shot again, if its time lies in the future.

    If the record of its slot is dated over three hours after *now*, the clock was wrong
    then, and the job gets its slot back. If the record is dated earlier, the clock has
    only stepped back a little, and the job must not run twice. With no such record, the
    job is scheduled unless its last run ended at or after the slot.
    """
    slot = job.spec.schedule.only_slot
    if not job.has_used_only_slot or slot is None or slot <= now:
        return job
    decisions = [record for record in history if record.slot == slot]
    if decisions:
        should_rearm = decisions[-1].started_at > now + WRONG_CLOCK_THRESHOLD
    else:
        should_rearm = (job.state.last_finished_at or 0) < slot
    return (
        set_next_slot_after(job, now).with_state(consecutive_skips=0)
        if should_rearm
        else job
    )


def _snap_to_slot(job: Job, history: Sequence[Record], now: Instant) -> Job:
    """Repair a ``next_run_at`` that is missing, or is not a slot of the schedule.

    A one-shot with no ``next_run_at`` has had its turn, and is left alone.
    """
    stored = job.state.next_run_at
    if job.is_one_shot:
        slot = job.spec.schedule.only_slot
        return job if stored in (None, slot) else job.with_state(next_run_at=slot)
    if stored is None:
        return set_next_slot_after(job, now)
    try:
        earlier, later = job.find_latest_slot(stored), job.find_slot_after(stored)
    except ValueError:
        return set_next_slot_after(job, now)
    if earlier == stored:
        return job
    # New rules for the zone may have moved the job's next slot a little earlier. That
    # slot has not run, so search from just before it. Assume this if the earlier slot
    # is the nearer one, and is a plausible change of offset away.
    if earlier and later:
        shift = stored - earlier
        is_small_shift = shift < min(later - stored, WRONG_CLOCK_THRESHOLD)
        if shift % _ZONE_STEP == 0 and is_small_shift:
            stored = earlier - 1
    return set_next_slot_after(job, min(stored, now))


def _drop_impossible_fold(job: Job, now: Instant) -> Job:
    """Clear the zone's ``repeats_until`` if it is too far ahead to be true.

    After the machine moves west, local times repeat for at most about a day, and their
    slots are not run again. If the move was seen while the clock was far ahead, that
    period would put off every slot until the clock got there.
    """
    zone = job.state.zone
    if zone is None or (zone.repeats_until or 0) <= now + WRONG_CLOCK_THRESHOLD + DAY:
        return job
    return set_next_slot_after(
        job.with_state(zone=evolve(zone, repeats_until=None)), now
    )


def _would_miss_a_slot(job: Job, since: Instant) -> bool:
    """Return whether the job has an unrun slot between *since* and ``next_run_at``."""
    stored = job.state.next_run_at
    if stored is None or stored <= since:
        return False
    first = set_next_slot_after(job, since).state.next_run_at
    return first is not None and first < stored
