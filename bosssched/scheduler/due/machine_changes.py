"""Adjusts jobs after the machine has booted, or has moved to another time zone.

A boot becomes one more slot, and a move is treated like a change for daylight saving.
Both produce ordinary slots, so the rules for waiting and lateness need no special cases
for them.
"""

from collections.abc import Mapping

from bosssched.cron.zones import load_zone
from bosssched.model.instant import Instant, from_datetime, to_datetime
from bosssched.model.job import DueSlots, Job
from bosssched.model.record import Record
from bosssched.model.schedule import LocalZone
from bosssched.scheduler import once_per, slots
from bosssched.scheduler.alerts import trouble
from bosssched.scheduler.slots import queue_passed_slots, queue_slots
from bosssched.scheduler.transaction import Transaction

Histories = Mapping[str, list[Record]]  # Each job's recent records, by job id.


def queue_boot_slots(
    transaction: Transaction,
    histories: Histories,
    boot: str | None,
    started_at: Instant,
) -> None:
    """Give each ``at_boot`` job a slot, if this is the first start since a boot.

    *boot* is the kernel's id of the current boot, and *started_at* is when the daemon
    started. A home that has stored no earlier boot id gets no slots, since nothing
    shows that the machine has just booted.
    """
    last_boot, now = transaction.snapshot.home.boot, transaction.now
    if boot in (None, last_boot):
        return
    transaction.put_home(boot=boot)
    if not transaction.jobs:
        transaction.needs_commit = False  # An empty home needs no state.json yet.
    if last_boot is None:
        return
    slot = min(started_at, now)  # The clock may have been set back since the start.
    for job in list(transaction.jobs.values()):
        history = histories.get(job.id, [])
        # An older state.json may have been put back since the job ran for this boot.
        has_run = any(record.boot == boot for record in history)
        if job.spec.at_boot and job.spec.enabled and not has_run:
            job = queue_passed_slots(transaction, job, slot)
            transaction.put(
                queue_slots(transaction, job, DueSlots(slot, 1, at_boot=True))
            )


def follow_zone(transaction: Transaction, zone: str) -> None:
    """Move each job that follows the machine's zone to *zone*, if it is not there."""
    for job in list(transaction.jobs.values()):
        old = job.state.zone
        if job.spec.needs_machine_zone and (old is None or old.name != zone):
            transaction.put(_move_to_zone(transaction, job, zone))
            message = f"the machine's time zone is now {zone}"
            transaction.queue_event("job_rescheduled", job.id, message)


def _move_to_zone(transaction: Transaction, job: Job, zone: str) -> Job:
    """Return the job in its new *zone*, with its next slot found again.

    The move counts as a change of the clocks, as for daylight saving, so that no slot
    is lost or run twice. It takes effect now, or just before ``next_run_at`` if that
    slot is already due.
    """
    now, old_zone, next_slot = transaction.now, job.state.zone, job.state.next_run_at
    new_zone, local_schedule = LocalZone(zone), job.spec.schedule.local_part
    if local_schedule is None:
        # Its slots stay where they are. Only its periods and hours follow the zone.
        return once_per.adjust_slots(job, job.with_state(zone=new_zone), now)
    if old_zone is None or next_slot is None:
        return slots.set_next_slot_after(job.with_state(zone=new_zone), now)
    overdue_at = trouble.compute_overdue_time(job, transaction.snapshot.find_pause(job))
    if overdue_at is not None and overdue_at <= now:
        # The move may make the due slot later, but the job must stay overdue.
        since = job.state.awaiting_success_since or next_slot
        job = job.with_state(awaiting_success_since=since)

    moved_at = min(slots.find_slot_search_start(job, now), next_slot - 1)
    # Find the latest local time that the job has reached in the old zone, and then the
    # instant at which the clocks of the new zone show that same time.
    reached_at = max(moved_at, old_zone.repeats_until or 0)
    local_time = to_datetime(reached_at).astimezone(load_zone(old_zone.name))
    same_time_at = from_datetime(local_time.replace(tzinfo=load_zone(zone)))
    if same_time_at > moved_at:
        # A move west is a fold: local times repeat, and their slots must not.
        job = job.with_state(zone=LocalZone(zone, repeats_until=same_time_at))
    else:
        # A move east is a gap: local times are jumped over, and their slots become one.
        job = job.with_state(zone=new_zone)
        # A slot at exactly same_time_at was already reached in the old zone.
        first = job.with_spec(schedule=local_schedule).find_slot_after(same_time_at)
        if job.spec.enabled and first is not None and first <= moved_at:
            gap_end = min(now, next_slot)
            job = queue_slots(transaction, job, DueSlots(gap_end, 1, first=first))
            moved_at = max(moved_at, gap_end)
    return once_per.remove_done_slots(slots.set_next_slot_after(job, moved_at), now)
