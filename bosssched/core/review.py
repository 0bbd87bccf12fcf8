"""Squares jobs with a clock that has stepped back, and with new zone rules."""

from collections.abc import Sequence

from bosssched.core.draft import Draft
from bosssched.core.instant import SECOND, Instant, format_instant
from bosssched.core.interfaces import IStore
from bosssched.core.job import Job
from bosssched.core.record import KEPT_RECORDS, Record, Status
from bosssched.core.slots import WRONG_CLOCK, resume
from bosssched.core.timetable import Cron, OneShot
from bosssched.cron import CronError

_ZONE_STEP = 15 * 60 * SECOND  # Zones differ by multiples of this.


async def review(draft: Draft, store: IStore) -> None:
    now = draft.now
    for stored in list(draft.snapshot.jobs.values()):
        job = realign(stored, now)
        cause = "the stored time is not one of its slots"
        if job is not stored or may_be_ahead(stored, now):
            history = []
            if store.has_history(job.id):
                history = await store.history(job.id, KEPT_RECORDS, False)
            rewound = rewind(stored, history, now)
            if rewound.state.next_run_at != stored.state.next_run_at:
                cause = "the clock has been ahead"
            job = draft.put(realign(rewound, now))
        before, after = stored.state.next_run_at, job.state.next_run_at
        if error := job.state.schedule_error:
            draft.tell("job_unschedulable", job.id, f"can't be scheduled: {error}")
        elif after and after != before and (before or job.is_one_shot):
            message = f"next run moved to {format_instant(after)}: {cause}"
            draft.tell("job_rescheduled", job.id, message)


def realign(job: Job, now: Instant) -> Job:
    """Mend a stored ``next_run_at`` that is missing, or is not a slot any more."""
    schedule, stored = job.spec.schedule, job.state.next_run_at
    if isinstance(schedule, OneShot):
        right = stored in (None, schedule.at)
        return job if right else job.with_state(next_run_at=schedule.at)
    if stored is None:
        return resume(job, now)
    try:
        if schedule.has_slot(stored):
            return job
        earlier, later = schedule.latest(stored), schedule.after(stored)
    except CronError:
        return resume(job, now)
    # New rules may have moved the very slot that it waits for to an earlier time.
    shift = stored - earlier
    moved = shift % _ZONE_STEP == 0 and shift < min(later - stored, WRONG_CLOCK)
    return resume(job, min(earlier - 1 if moved else stored, now))


def may_be_ahead(job: Job, now: Instant) -> bool:
    """Whether a clock later than *now* may have decided some of the job's slots."""
    state = job.state
    if state.running or state.owed or (state.last_finished_at or now) > now:
        return True
    if job.is_one_shot:
        skipped = state.last_status is Status.SKIPPED or state.consecutive_skips > 0
        return skipped and job.is_spent
    return _waits_past_a_slot(job, now)


def rewind(job: Job, history: Sequence[Record], now: Instant) -> Job:
    """Bring a job back from the future, but not to any slot that it has run."""
    state, schedule = job.state, job.spec.schedule
    taken = [record.slot for record in history if record.ran]
    taken += [each.slot for each in (state.running, state.owed) if each]
    passed = min(now, (state.next_run_at or now + 1) - 1)
    spent = {slot for slot in (*state.spent_slots, *taken) if slot and slot > passed}
    job = job.with_state(spent_slots=tuple(sorted(spent)[: 2 * KEPT_RECORDS]))
    if isinstance(schedule, Cron):
        if _waits_past_a_slot(job, now + WRONG_CLOCK):
            return resume(job, now).with_state(rewound_from=state.next_run_at)
        return job
    decisions = [record for record in history if record.slot == schedule.at]
    if (
        job.is_spent
        and decisions
        and schedule.at not in taken
        and decisions[-1].started_at > now + WRONG_CLOCK
    ):
        return job.with_state(next_run_at=schedule.at, consecutive_skips=0)
    return job


def _waits_past_a_slot(job: Job, since: Instant) -> bool:
    stored = job.state.next_run_at
    if stored is None or stored <= since:
        return False
    first = resume(job, since).state.next_run_at
    return first is not None and first < stored
