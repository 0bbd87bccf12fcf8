"""A boot is one more slot, and a move to another zone is a change of the clocks.

Both come down to ordinary slots, so the rules for waiting and lateness need no
cases for them.
"""

from collections.abc import Mapping

from bosssched.cron.zones import load_zone
from bosssched.model.instant import Instant, from_datetime, to_datetime
from bosssched.model.job import Due, Job
from bosssched.model.record import Record
from bosssched.model.schedule import LocalZone
from bosssched.scheduler import slots
from bosssched.scheduler.alerts import trouble
from bosssched.scheduler.slots import owe, set_aside
from bosssched.scheduler.transaction import Transaction

Histories = Mapping[str, list[Record]]


def note_boot(
    transaction: Transaction, histories: Histories, boot: str | None, started: Instant
) -> None:
    """The daemon's first start after a boot is a slot of each ``at_boot`` job.

    A home that has seen no earlier boot gets no such slot, since nothing says that the
    machine has just started.
    """
    last_boot, now = transaction.snapshot.home.boot, transaction.now
    if boot in (None, last_boot):
        return
    transaction.put_home(boot=boot)
    transaction.changed &= bool(transaction.jobs)  # An empty home needs no file yet.
    if last_boot is None:
        return
    slot = min(started, now)  # The clock may have been set back since the start.
    for job in list(transaction.jobs.values()):
        history = histories.get(job.id, [])
        # An older state.json may have been put back since the job ran for this boot.
        has_run = any(record.boot == boot for record in history)
        if job.spec.at_boot and job.spec.enabled and not has_run:
            job = set_aside(transaction, job, slot)
            transaction.put(owe(transaction, job, Due(slot, 1, at_boot=True)))


def follow_zone(transaction: Transaction, zone: str) -> None:
    for job in list(transaction.jobs.values()):
        old = job.state.zone
        if job.spec.schedule.local_part and (old is None or old.name != zone):
            transaction.put(_moved(transaction, job, zone))
            message = f"the machine's zone is now {zone}"
            transaction.announce("job_rescheduled", job.id, message)


def _moved(transaction: Transaction, job: Job, zone: str) -> Job:
    """To the job, the clocks change as they do for daylight saving.

    They do so now, or else just before its oldest slot that has not been decided.
    """
    now, old, next_slot = transaction.now, job.state.zone, job.state.next_run_at
    local, part = LocalZone(zone), job.spec.schedule.local_part
    if old is None or next_slot is None or part is None:
        return slots.point_after(job.with_state(zone=local), now)
    overdue_at = trouble.compute_overdue_time(job, transaction.snapshot.pause_of(job))
    if overdue_at is not None and overdue_at <= now:
        # The move may put the due slot off, which must not end the trouble.
        since = job.state.awaiting_success_since or next_slot
        job = job.with_state(awaiting_success_since=since)
    change = min(slots.decided_until(job, now), next_slot - 1)
    last_shown = max(change, old.repeats_until or 0)
    reading = to_datetime(last_shown).astimezone(load_zone(old.name))
    shown_again = from_datetime(reading.replace(tzinfo=load_zone(zone)))
    if shown_again > change:
        # A move west is a fold: the clocks show some times again.
        local = LocalZone(zone, repeats_until=shown_again)
    elif job.spec.enabled and part.count(shown_again + 1000, change, local):
        # A move east is a gap: the slots inside it become one.
        gap_end = min(now, next_slot)
        gap = Due(gap_end, 1, first=part.after(shown_again, local))
        job, change = owe(transaction, job, gap), max(change, gap_end)
    return slots.point_after(job.with_state(zone=local), change)
