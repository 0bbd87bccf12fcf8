"""Finds a job's due slots, measures their lateness, and moves the job past them.

A slot is a time at which a job is scheduled. A job moves past each slot once, in order,
and every slot is counted. ``next_run_at`` is the oldest slot that the job has not moved
past. The slots that it moves past go into ``pending_slots``, or are counted in the
``dropped_slots`` of a live run.

All the slots that are due get one "decision" together: a run, or a skip. They are
stored as a count and not one by one, so a long sleep costs no more than a short one.

A job's hours may move a slot to their next opening. The slot comes due only then, so
until then it stays in ``next_run_at``, even though that time has passed.

Jobs are immutable. A function here returns a changed job, and its caller puts that job
into the transaction.
"""

from attrs import evolve, frozen

from bosssched.errors import SchedulerError
from bosssched.model.instant import HOUR, SECOND, Instant
from bosssched.model.job import DueSlots, Job
from bosssched.model.record import Trigger, WaitReason
from bosssched.model.schedule import LocalZone
from bosssched.scheduler.transaction import Transaction

# Every start takes a moment, so a slot that is up to this late counts as on time.
ON_TIME_SECONDS = 5
# If the clock steps back by up to this much, jobs wait for it to catch up. After a
# longer step, the earlier time is taken to have been wrong. See due/clock_changes.py.
WRONG_CLOCK_THRESHOLD = 3 * HOUR


@frozen
class Wait:
    """Why a job's due slots have been neither run nor skipped yet."""

    reason: WaitReason
    # The words to show after "waiting for". They may include a check's output.
    description: str
    until: Instant | None = None  # When it ends by itself, if that is known.
    is_planned: bool = False  # Whether the user asked for it, as with a pause.
    # True if slots are skipped as soon as they become too late. If False, their
    # lateness is not judged until the wait ends.
    skips_when_too_late: bool = False
    blocking_run_id: str | None = None  # The id of the run that must end first.
    blocking_job_id: str | None = None  # That run's job, if it is another job.
    has_failed_check: bool = False  # Whether the job's check was tried and failed.
    # The error for a run by hand, if this wait prevents those too.
    refusal: SchedulerError | None = None


# Finding a job's next slot.


def set_next_slot_after(job: Job, since: Instant) -> Job:
    """Return the job with ``next_run_at`` set to its first slot after *since*.

    Slots that it has already run are passed over. If the schedule can't be evaluated,
    for example because its zone is unknown, ``schedule_error`` is set instead.
    """
    try:
        slot = job.find_slot_after(since)
        already_run = job.state.slots_already_run
        while already_run and slot and job.move_into_hours(slot) in already_run:
            slot = job.find_slot_after(job.move_into_hours(slot))
    except ValueError as error:
        return job.with_state(next_run_at=None, schedule_error=str(error))
    return job.with_state(next_run_at=slot, schedule_error=None)


def find_slot_search_start(job: Job, now: Instant) -> Instant:
    """Return the time after which an enabled or rescheduled job's slots resume.

    That is normally *now*. But after a short step back of the clock, slots that the job
    has already moved past may lie in the future again. Then the last of those slots is
    returned, so that none is decided twice. And outside the job's hours, the slots that
    have moved to the next opening are still to come, so the result is before them.
    """
    next_slot = job.state.next_run_at
    if next_slot is None:
        return now
    if next_slot <= now:
        return max(next_slot - 1, job.find_last_open_time(now))
    last_passed = job.find_latest_slot(next_slot - 1) or now
    return last_passed if now < last_passed <= now + WRONG_CLOCK_THRESHOLD else now


def sync_local_zone(job: Job, zone: str | None) -> Job:
    """Return the job with ``state.zone`` set only if the job needs it.

    A job that follows the machine's zone keeps its stored zone, or gets *zone* if it
    has none. For any other job, the stored zone is cleared.
    """
    local = None
    if job.spec.needs_machine_zone:
        local = job.state.zone or (LocalZone(zone) if zone else None)
    return job if local == job.state.zone else job.with_state(zone=local)


# Finding the slots that are due.


def find_oldest_due_slot(job: Job, now: Instant) -> Instant | None:
    """Return the job's oldest slot that awaits a decision, or None if none does."""
    state = job.state
    if not job.spec.enabled:
        return None
    if state.pending_slots:
        # These are due even if the clock has since stepped back to before them.
        return min(state.pending_slots.oldest, now)
    if state.next_run_at is None or state.next_run_at > now:
        return None
    due_at = job.move_into_hours(state.next_run_at)
    return due_at if due_at <= now else None


def find_due_slots(job: Job, now: Instant) -> DueSlots | None:
    """Return all of the job's slots that await a decision, or None if none does."""
    due = _merge_slots(job, job.state.pending_slots, _find_passed_slots(job, now))
    return due and _move_to_opening(job, due, now)


def _find_passed_slots(job: Job, now: Instant) -> DueSlots | None:
    """Return the slots from ``next_run_at`` up to *now*, or None if there are none.

    Slots that were run before the clock stepped back are not counted again. The result
    is marked ``was_already_handled`` if its latest slot was dealt with before that
    step.
    """
    first, already_run = job.next_due_at, job.state.slots_already_run
    if not job.spec.enabled or first is None or first > now:
        return None
    passed_until = job.find_last_open_time(now)
    latest = job.find_latest_slot(passed_until)
    latest = latest and job.move_into_hours(latest)
    if latest is None or latest <= first:
        return DueSlots(first, 1)
    # count_slots(slot, slot) is 0 for a time that is no slot of the current schedule.
    already_run_count = sum(
        job.count_slots(slot, slot) for slot in already_run if first <= slot <= latest
    )
    count = job.count_slots(first, latest) - already_run_count
    rewound_from = job.state.rewound_from
    # If the next slot is again what it was before the clock stepped back, the clock has
    # returned, and the slots up to now were dealt with before the step.
    has_returned = (
        rewound_from is not None and job.find_slot_after(passed_until) == rewound_from
    )
    revisited = latest in already_run or has_returned
    return DueSlots(latest, count, was_already_handled=revisited, first=first)


def _merge_slots(
    job: Job, earlier: DueSlots | None, later: DueSlots | None
) -> DueSlots | None:
    """Combine two groups of the job's due slots into one. Either may be None."""
    if not (earlier and later):
        return earlier or later
    at_boot = earlier.at_boot or later.at_boot
    count = earlier.count + later.count
    move = job.move_into_hours
    if job.spec.between and move(earlier.slot) == move(later.oldest):
        count -= 1  # Slots that move to the same opening are one slot.
    first = earlier.oldest if count > 1 else None
    return DueSlots(later.slot, count, later.was_already_handled, first, at_boot)


def _move_to_opening(job: Job, due: DueSlots, now: Instant) -> DueSlots:
    """Move *due* into the job's hours, if the opening that it moves to has come.

    This is for the slot of a boot or of an upstream job's success, which is queued at
    once, whatever the time.
    """
    if job.spec.between is None or (slot := job.move_into_hours(due.slot)) > now:
        return due
    return evolve(due, slot=slot, first=due.first and job.move_into_hours(due.first))


# Measuring how late they are.


def compute_lateness(slot: Instant, now: Instant) -> int:
    """Return the whole seconds from *slot* to *now*, or 0 if *slot* is still ahead."""
    return max(0, (now - slot) // SECOND)


def compute_lateness_limit(job: Job, due: DueSlots) -> int:
    """Return how many seconds late the latest of the *due* slots may start.

    A single slot that is on time always runs, even if the job's own limit is 0.
    """
    lowest_limit = ON_TIME_SECONDS if due.count == 1 else 0
    return max(lowest_limit, job.spec.max_lateness_seconds)


def can_run(job: Job, due: DueSlots, now: Instant) -> bool:
    """Return whether the *due* slots are neither too late nor already dealt with."""
    return not due.was_already_handled and compute_lateness(
        due.slot, now
    ) <= compute_lateness_limit(job, due)


def choose_trigger(due: DueSlots, now: Instant) -> Trigger:
    """Return the trigger to record for a run of the *due* slots that starts *now*."""
    if due.at_boot:
        return Trigger.BOOT
    on_time = due.count == 1 and compute_lateness(due.slot, now) <= ON_TIME_SECONDS
    return Trigger.SCHEDULE if on_time else Trigger.CATCH_UP


def find_overdue_time_for_slot(job: Job, slot: Instant) -> Instant:
    """Return when the job becomes overdue if no success follows *slot*.

    That is always within its hours, since waiting for them is no trouble by itself.
    """
    due_at = job.move_into_hours(slot)
    return job.move_into_hours(due_at + job.spec.overdue_after_seconds * SECOND)


# Moving a job past its due slots.


def take_due_slots(transaction: Transaction, job: Job) -> tuple[Job, DueSlots]:
    """Remove all due slots from the job, and return the job and those slots.

    The job must have a due slot. The caller must then run or skip the slots.
    """
    job = queue_passed_slots(transaction, job, transaction.now)
    assert job.state.pending_slots, "only a job with due slots is decided"
    due = _move_to_opening(job, job.state.pending_slots, transaction.now)
    return job.with_state(pending_slots=None), due


def queue_passed_slots(transaction: Transaction, job: Job, until: Instant) -> Job:
    """Move the job after it was dues up to *until*, and add them to ``pending_slots``.

    If a live run drops them, they are counted in its ``dropped_slots`` instead.
    """
    job, due = pass_slots(job, until)
    return queue_slots(transaction, job, due) if due else job


def pass_slots(job: Job, now: Instant) -> tuple[Job, DueSlots | None]:
    """Move ``next_run_at`` past *now*, and return the job and the slots it passed.

    The slots are not stored in the job, so the caller must account for them. Times up
    to *now* are also removed from ``slots_already_run`` and ``rewound_from``.
    """
    slots = _find_passed_slots(job, now)
    if slots is None:
        return job, None
    now = job.find_last_open_time(now)  # Later slots have moved to the next opening.
    already_run, rewound_from = job.state.slots_already_run, job.state.rewound_from
    if already_run or rewound_from:
        job = job.with_state(
            slots_already_run=tuple(slot for slot in already_run if slot > now),
            rewound_from=rewound_from if (rewound_from or 0) > now else None,
        )
    return set_next_slot_after(job, now), slots


def queue_slots(transaction: Transaction, job: Job, due: DueSlots) -> Job:
    """Return the job with *due* added to its ``pending_slots``.

    If a live run drops the slots, they are counted in its ``dropped_slots`` instead.
    A boot or an upstream job's success is no slot if the job is done for that period.
    """
    state = job.state
    is_done = job.move_into_hours(due.slot) in job.done_period
    if is_done and not has_future_success(job, transaction.now):
        return job
    # The job becomes overdue a while after this time, unless a run succeeds.
    since = state.awaiting_success_since or (
        None if due.was_already_handled else due.oldest
    )
    if state.running and is_dropping_slots(transaction, job):
        dropped = state.running.dropped_slots + due.count
        running = evolve(state.running, dropped_slots=dropped)
        return job.with_state(running=running, awaiting_success_since=since)
    return job.with_state(
        pending_slots=_merge_slots(job, state.pending_slots, due),
        awaiting_success_since=since,
    )


def has_future_success(job: Job, now: Instant) -> bool:
    """Return whether the success that ``once_per`` counts is dated far after *now*."""
    success = job.state.period_success
    return success is not None and success.started_at > now + WRONG_CLOCK_THRESHOLD


def is_dropping_slots(transaction: Transaction, job: Job) -> bool:
    """Return whether the job has a live run that drops the slots that pass now.

    Dropped slots are counted, but never run. A one-shot, or a job that follows another,
    keeps its slots for after the run. So does a job whose run was left by an earlier
    daemon, because that run may have ended long before the slots came.
    """
    running = job.state.running
    if running is None or job.is_one_shot or job.spec.schedule.upstream_job_id:
        return False
    return running.run_id not in transaction.stale_runs
