"""A job's slots are passed once each, in order, and none is passed uncounted.

``next_run_at`` is the oldest slot that the job has not been moved past. When it is
moved, the slots that it passes go into ``owed`` until they get their one decision,
or into the ``dropped_slots`` of a live run. No slot is stored by itself, so a long
sleep costs no more than a short one.
"""

from collections.abc import Iterator

from attrs import evolve, frozen

from bosssched.errors import SchedulerError
from bosssched.model.instant import HOUR, SECOND, Instant
from bosssched.model.job import Due, Job
from bosssched.model.record import Trigger, WaitReason
from bosssched.model.schedule import LocalZone
from bosssched.scheduler.transaction import Transaction

# No start is instant, so a slot this late is still on time, whatever its limit.
ON_TIME_SECONDS = 5
# A step back of up to this much is sat out. A longer one means a clock was wrong.
WRONG_CLOCK = 3 * HOUR


@frozen
class Wait:
    """Why a job's due slots have had no decision yet."""

    reason: WaitReason
    what: str  # These words follow "waiting for", and may hold a check's output.
    until: Instant | None = None  # When it ends by itself, if that is known.
    # Whether slots that become too late are skipped during the wait, or only after it.
    can_end_in_skip: bool = False
    behind_run: str | None = None  # The id of the run that must end first.
    behind_job: str | None = None  # The id of that run's job, if it is another.
    has_failed_check: bool = False
    refusal: SchedulerError | None = None  # What a run by hand gets, if it is refused.


# Where a job points.


def point_after(job: Job, since: Instant) -> Job:
    """Point the job at its first slot after *since*."""
    try:
        slot = job.slot_after(since)
        while slot is not None and slot in job.state.slots_already_run:
            slot = job.slot_after(slot)
    except ValueError as error:
        return job.with_state(next_run_at=None, schedule_error=str(error))
    return job.with_state(next_run_at=slot, schedule_error=None)


def upcoming(job: Job) -> Iterator[Instant]:
    """The job's slots from ``next_run_at`` on."""
    while job.spec.enabled and (slot := job.state.next_run_at) is not None:
        yield slot
        job = point_after(job, slot)


def decided_until(job: Job, now: Instant) -> Instant:
    """Give *now*, or after a step back the last slot that the job has moved past."""
    next_slot = job.state.next_run_at
    if next_slot is None or next_slot <= now:
        return now
    last = job.latest_slot(next_slot - 1) or now
    return last if now < last <= now + WRONG_CLOCK else now


def in_zone(job: Job, zone: str | None) -> Job:
    """Give the job the machine's zone, if its schedule follows that and it has none."""
    local = None
    if job.spec.schedule.local_part:
        local = job.state.zone or (LocalZone(zone) if zone else None)
    return job if local == job.state.zone else job.with_state(zone=local)


# Which of its slots have come.


def oldest_due(job: Job, now: Instant) -> Instant | None:
    """The oldest slot that has come, and has had no decision."""
    state = job.state
    if not job.spec.enabled:
        return None
    if state.pending_slots:
        return min(state.pending_slots.oldest, now)
    is_due = state.next_run_at is not None and state.next_run_at <= now
    return state.next_run_at if is_due else None


def due(job: Job, now: Instant) -> Due | None:
    """All the slots that have come, and have had no decision."""
    return _merge(job.state.pending_slots, _passed(job, now))


def _passed(job: Job, now: Instant) -> Due | None:
    """The slots from ``next_run_at`` up to *now*."""
    first, spent = job.state.next_run_at, job.state.slots_already_run
    if not job.spec.enabled or first is None or first > now:
        return None
    latest = job.latest_slot(now)
    if latest is None or latest <= first:
        return Due(first, 1)
    ran = sum(job.count_slots(each, each) for each in spent if first <= each <= latest)
    rewound_from = job.state.rewound_from
    is_back = rewound_from is not None and job.slot_after(now) == rewound_from
    count = job.count_slots(first, latest) - ran
    return Due(latest, count, revisited=latest in spent or is_back, first=first)


def _merge(earlier: Due | None, later: Due | None) -> Due | None:
    if not (earlier and later):
        return earlier or later
    at_boot = earlier.at_boot or later.at_boot
    count = earlier.count + later.count
    return Due(later.slot, count, later.revisited, earlier.oldest, at_boot)


# How late they are.


def lateness(slot: Instant, now: Instant) -> int:
    return max(0, (now - slot) // SECOND)


def lateness_limit(job: Job, due: Due) -> int:
    """A lone slot that is on time runs, whatever the job's own limit."""
    on_time = ON_TIME_SECONDS if due.count == 1 else 0
    return max(on_time, job.spec.max_lateness_seconds)


def may_run(job: Job, due: Due, now: Instant) -> bool:
    return not due.revisited and lateness(due.slot, now) <= lateness_limit(job, due)


def trigger_for(due: Due, now: Instant) -> Trigger:
    if due.at_boot:
        return Trigger.BOOT
    on_time = due.count == 1 and lateness(due.slot, now) <= ON_TIME_SECONDS
    return Trigger.SCHEDULE if on_time else Trigger.CATCH_UP


# Moving the job past them.


def take_due(transaction: Transaction, job: Job) -> tuple[Job, Due]:
    """Take all the due slots from the job, so that they get one decision."""
    job = set_aside(transaction, job, transaction.now)
    assert job.state.pending_slots, "only a job with due slots is decided"
    return job.with_state(pending_slots=None), job.state.pending_slots


def set_aside(transaction: Transaction, job: Job, until: Instant) -> Job:
    """Move the job past its slots: they are dropped, or else owed a decision."""
    job, due = pass_slots(job, until)
    return owe(transaction, job, due) if due else job


def pass_slots(job: Job, now: Instant) -> tuple[Job, Due | None]:
    """Move the job past its slots up to *now*, and say which they were."""
    slots = _passed(job, now)
    if slots is None:
        return job, None
    spent, rewound_from = job.state.slots_already_run, job.state.rewound_from
    if spent or rewound_from:
        job = job.with_state(
            slots_already_run=tuple(slot for slot in spent if slot > now),
            rewound_from=rewound_from if (rewound_from or 0) > now else None,
        )
    return point_after(job, now), slots


def owe(transaction: Transaction, job: Job, due: Due) -> Job:
    """Keep slots for the job's next decision, unless a live run drops them."""
    state = job.state
    unmet = state.awaiting_success_since or (None if due.revisited else due.oldest)
    if state.running and drops_slots(transaction, job):
        dropped = state.running.dropped_slots + due.count
        running = evolve(state.running, dropped_slots=dropped)
        return job.with_state(running=running, awaiting_success_since=unmet)
    return job.with_state(
        pending_slots=_merge(state.pending_slots, due), awaiting_success_since=unmet
    )


def drops_slots(transaction: Transaction, job: Job) -> bool:
    """Whether slots that pass now are lost to a live run, rather than kept for it.

    A stale run was not live in the time that no daemon watched it.
    """
    running = job.state.running
    if running is None or job.is_one_shot or job.spec.schedule.follows:
        return False
    return running.run_id not in transaction.stale_runs
