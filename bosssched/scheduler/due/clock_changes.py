"""Mends a ``next_run_at`` that the clock, or a change on disk, has made wrong.

Take an hourly job that has just run its 12:00 slot, and so waits for 13:00.

* The clock steps back to 10:30. That is within three hours, so the job sits it
  out: 11:00 and 12:00 are not decided again, and 13:00 is next.
* The clock steps back to 05:30. To wait would silence the job for hours, so the
  old time is taken to have been wrong, and 06:00 is next. 12:00 goes into
  ``slots_already_run``, with every other slot that history shows as run, and is passed
  over when it comes round again.
* Then the clock jumps to 12:10: it was 05:30 that was wrong. ``rewound_from``
  still says 13:00, so the job is known to be back where it was, and the slots in
  between get a ``skipped`` record and no run.
"""

from collections.abc import Mapping, Sequence
from itertools import takewhile

from attrs import evolve

from bosssched.model.instant import DAY, LAST_INSTANT, SECOND, Instant, format_instant
from bosssched.model.job import Job
from bosssched.model.record import KEPT_RECORDS, Record
from bosssched.scheduler.alerts import bad_records
from bosssched.scheduler.runs import outcomes
from bosssched.scheduler.slots import WRONG_CLOCK, in_zone, point_after
from bosssched.scheduler.transaction import Transaction

_ZONE_STEP = 15 * 60 * SECOND  # Zones differ by multiples of this.


def needs_history(job: Job, now: Instant) -> bool:
    """The usual job waits for its very next slot, and is mended without history."""
    state = job.state
    is_ahead = (state.last_finished_at or now) > now
    if state.running or state.pending_slots or is_ahead or job.spec.at_boot:
        return True
    if state.next_run_at is None and state.last_status is None:
        return True  # It may come from the backup, which knows of none of its runs.
    return point_after(job, now).state.next_run_at != state.next_run_at


def realign(transaction: Transaction, histories: Mapping[str, list[Record]]) -> None:
    """For when the daemon starts, and after the clock has stepped back."""
    now = transaction.now
    for stored in list(transaction.jobs.values()):
        history = histories.get(stored.id, [])
        job = _completed(stored, transaction)
        cause = None
        for mend, why in (
            (_past_recorded_runs, "history shows later runs than state.json does"),
            (_rewound, "the clock has been ahead, or the schedule was edited"),
            (_on_a_slot, "the stored time is not one of its slots"),
        ):
            before, job = job.state.next_run_at, mend(job, history, now)
            if job.state.next_run_at != before and (before or job.is_one_shot):
                cause = why
        transaction.put(_without_far_fold(job, now))
        if error := job.state.schedule_error:
            message = f"can't be scheduled: {error}"
            transaction.announce("job_unschedulable", job.id, message)
        elif cause and job.state.next_run_at:
            message = f"next run moved to {format_instant(job.state.next_run_at)}"
            transaction.announce("job_rescheduled", job.id, f"{message}: {cause}")


def _completed(job: Job, transaction: Transaction) -> Job:
    """A schedule that was typed into state.json may lack its anchor or its zone."""
    schedule = job.spec.schedule.completed(transaction.now, transaction.zone)
    if schedule is not job.spec.schedule:
        job = job.with_spec(schedule=schedule)
    return in_zone(job, transaction.zone)


def _past_recorded_runs(job: Job, history: Sequence[Record], now: Instant) -> Job:
    """Move past the runs in history, since an older state.json may be back."""
    state = job.state
    if state.running and any(r.run_id == state.running.run_id for r in history):
        job = job.with_state(running=None)
    runs = (record for record in reversed(history) if record.ran)
    unknown = [*takewhile(lambda run: run.finished_at != state.last_finished_at, runs)]
    ran = {record.slot for record in unknown if record.slot} - {
        *state.slots_already_run
    }
    if job.is_one_shot:
        ran &= {job.spec.schedule.only_slot}
    last = max((slot for slot in ran if slot <= now), default=None)
    if last is None:
        return job
    if (
        state.pending_slots
        and state.pending_slots.slot <= last
        and not state.pending_slots.revisited
    ):
        job = job.with_state(pending_slots=None, awaiting_success_since=None)
    if state.next_run_at is not None and state.next_run_at <= last:
        job = point_after(job, last)
    for run in reversed(unknown):
        if run.finished_at > (state.last_finished_at or 0):
            job = bad_records.apply_record(outcomes.count_failures(job, run), run)
            job = job.with_state(
                last_status=run.status, last_finished_at=run.finished_at
            )
    return job


def _rewound(job: Job, history: Sequence[Record], now: Instant) -> Job:
    """Bring a job back from the future, but not to any slot that it has run."""
    state, stored = job.state, job.state.next_run_at
    taken = [record.slot for record in history if record.ran]
    taken += [each.slot for each in (state.running, state.pending_slots) if each]
    decided = min(now, (stored or now + 1) - 1)
    spent = {
        slot for slot in (*state.slots_already_run, *taken) if slot and slot > decided
    }
    if spent or state.slots_already_run:
        job = job.with_state(slots_already_run=tuple(sorted(spent)[: 2 * KEPT_RECORDS]))
    if job.is_one_shot:
        return _rearmed(job, history, now)
    if stored is None or not _waits_past_a_slot(job, now):
        return job
    seen = [record.finished_at for record in history] + [each or 0 for each in taken]
    if _waits_past_a_slot(job, now + WRONG_CLOCK):
        only_edited = bool(seen) and max(seen) <= now
        if max(seen, default=LAST_INSTANT) > stored:  # It had been set back already.
            stored = max(stored, state.rewound_from or 0)
        return point_after(job, now).with_state(
            rewound_from=None if only_edited else stored
        )
    # Wait for the clock to be back at the last thing that the job did.
    sat_out = max(each for each in (now, *seen) if each <= now + WRONG_CLOCK)
    return point_after(job, sat_out) if _waits_past_a_slot(job, sat_out) else job


def _rearmed(job: Job, history: Sequence[Record], now: Instant) -> Job:
    """Arm a spent one-shot whose time is ahead, unless a right clock decided it."""
    slot = job.spec.schedule.only_slot
    if not job.is_spent or slot is None or slot <= now:
        return job
    decisions = [record for record in history if record.slot == slot]
    if decisions:
        is_open = decisions[-1].started_at > now + WRONG_CLOCK
    else:
        is_open = (job.state.last_finished_at or 0) < slot
    return point_after(job, now).with_state(consecutive_skips=0) if is_open else job


def _on_a_slot(job: Job, history: Sequence[Record], now: Instant) -> Job:
    """Mend a stored time that is missing, or is not a slot any more."""
    stored = job.state.next_run_at
    if job.is_one_shot:
        slot = job.spec.schedule.only_slot
        return job if stored in (None, slot) else job.with_state(next_run_at=slot)
    if stored is None:
        return point_after(job, now)
    try:
        earlier, later = job.latest_slot(stored), job.slot_after(stored)
    except ValueError:
        return point_after(job, now)
    if earlier == stored:
        return job
    # New zone rules may have moved the job's very next slot to an earlier time.
    if earlier and later:
        shift = stored - earlier
        if shift % _ZONE_STEP == 0 and shift < min(later - stored, WRONG_CLOCK):
            stored = earlier - 1
    return point_after(job, min(stored, now))


def _without_far_fold(job: Job, now: Instant) -> Job:
    """A move west under a clock that was ahead would put off every slot."""
    zone = job.state.zone
    if zone is None or (zone.repeats_until or 0) <= now + WRONG_CLOCK + DAY:
        return job
    return point_after(job.with_state(zone=evolve(zone, repeats_until=None)), now)


def _waits_past_a_slot(job: Job, since: Instant) -> bool:
    stored = job.state.next_run_at
    if stored is None or stored <= since:
        return False
    first = point_after(job, since).state.next_run_at
    return first is not None and first < stored
