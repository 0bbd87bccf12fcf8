"""The rules for due slots: functions of a job and a time."""

from collections.abc import Iterator

from attrs import evolve

from bosssched.core.instant import SECOND, Instant
from bosssched.core.job import Due, Job
from bosssched.core.record import Trigger
from bosssched.core.timetable import Cron, OneShot
from bosssched.cron import CronError

ON_TIME_SECONDS = 5
# A step back of up to this much is sat out. A longer one means a clock was wrong.
WRONG_CLOCK = 3 * 3600 * SECOND


def lateness(slot: Instant, now: Instant) -> int:
    return max(0, (now - slot) // SECOND)


def trigger_for(job: Job, due: Due, late: int) -> Trigger | None:
    """The kind of run that due slots get, or None if it is too late for one."""
    if due.count == 1 and late <= ON_TIME_SECONDS:
        return Trigger.SCHEDULE
    return Trigger.CATCH_UP if late <= job.spec.max_lateness_seconds else None


def resume(job: Job, now: Instant) -> Job:
    """Point the job at its first slot after *now*."""
    schedule = job.spec.schedule
    if isinstance(schedule, OneShot):
        ahead = schedule.at > now and schedule.at not in job.state.spent_slots
        return job.with_state(
            next_run_at=schedule.at if ahead else None, schedule_error=None
        )
    try:
        slot = schedule.after(now)
        while slot in job.state.spent_slots:
            slot = schedule.after(slot)
    except CronError as error:
        return job.with_state(next_run_at=None, schedule_error=str(error))
    return job.with_state(next_run_at=slot, schedule_error=None)


def pass_slots(job: Job, now: Instant) -> tuple[Job, Due | None]:
    """Move the job past its slots up to *now*, and say which they were."""
    first, spent = job.state.next_run_at, job.state.spent_slots
    schedule, left_at = job.spec.schedule, job.state.rewound_from
    if not job.spec.enabled or first is None or first > now:
        return job, None
    due = Due(first, 1)
    if isinstance(schedule, Cron) and (latest := schedule.latest(now)) > first:
        not_again = [s for s in spent if first <= s <= latest and schedule.has_slot(s)]
        due = Due(
            latest,
            schedule.count(first, latest) - len(not_again),
            revisited=latest in spent or schedule.after(now) == left_at,
        )
    if spent or left_at:
        job = job.with_state(
            spent_slots=tuple(slot for slot in spent if slot > now),
            rewound_from=left_at if left_at and left_at > now else None,
        )
    return resume(job, now), due


def position(job: Job, now: Instant) -> Instant:
    """The time up to which slots are decided. It is ahead after a step back."""
    at, schedule = job.state.next_run_at, job.spec.schedule
    if at is None or at <= now or not isinstance(schedule, Cron):
        return now
    decided = schedule.latest(at - 1)
    return decided if now < decided <= now + WRONG_CLOCK else now


def merge(earlier: Due | None, later: Due | None) -> Due | None:
    if earlier and later:
        return evolve(later, count=earlier.count + later.count)
    return earlier or later


def upcoming(job: Job) -> Iterator[Instant]:
    """The job's slots from ``next_run_at`` on."""
    while job.spec.enabled and (slot := job.state.next_run_at) is not None:
        yield slot
        job = resume(job, slot)
