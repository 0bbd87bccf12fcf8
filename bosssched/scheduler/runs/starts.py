"""A run is put into a transaction first, and spawned only once that is committed.

Its slots are spent in the same commit, so no crash can make them run twice.
"""

from attrs import asdict, evolve

from bosssched.model.instant import Instant
from bosssched.model.job import Due, Job, Leader, Running
from bosssched.model.record import Outcome, Trigger, WaitReason
from bosssched.scheduler import slots
from bosssched.scheduler.runs.live_run import LiveRun
from bosssched.scheduler.runs.outcomes import finish
from bosssched.scheduler.slots import take_due
from bosssched.scheduler.transaction import Transaction


def run_due(
    transaction: Transaction, job: Job, waited_for: WaitReason | None
) -> Running:
    """Start one run for all the job's slots that have come."""
    job, due = take_due(transaction, job)
    return _start(transaction, job, due, waited_for)


def run_without_slot(
    transaction: Transaction, job: Job, stands_in_for: Instant | None = None
) -> Running:
    """Start a manual run. If it succeeds, it takes the slot that it *stands_in_for*."""
    return _start(transaction, job, None, None, stands_in_for)


def fail_to_start(transaction: Transaction, job: Job, outcome: Outcome) -> None:
    """Spend the job's due slots on a run that is known not to start."""
    run_due(transaction, job, None)
    run = LiveRun.of(transaction.starts.pop())
    finish(transaction, run.make_record(outcome, transaction.now))


def note_leader(transaction: Transaction, run: LiveRun, leader: Leader) -> None:
    """A pid alone is not worth a commit, since the runner has noted it for a crash."""
    job = transaction.jobs.get(run.job_id)
    running = job.state.running if job else None
    if job and running and running.run_id == run.id:
        with transaction.unhurried():
            transaction.put(job.with_state(running=evolve(running, **asdict(leader))))


def _start(
    transaction: Transaction,
    job: Job,
    due: Due | None,
    waited_for: WaitReason | None,
    stands_in_for: Instant | None = None,
) -> Running:
    now = transaction.now
    trigger = slots.trigger_for(due, now) if due else Trigger.MANUAL
    running = Running(
        run_id=transaction.new_run_id(now),
        started_at=now,
        trigger=trigger,
        slot=due.slot if due else None,
        missed_slots=due.count if due else 0,
        first_slot=due.first if due else None,
        stands_in_for=stands_in_for,
        group=job.spec.group,
        waited_for=None if trigger is Trigger.SCHEDULE else waited_for,
    )
    skips = 0 if due else job.state.consecutive_skips
    job = transaction.put(job.with_state(running=running, consecutive_skips=skips))
    transaction.starts.append(job)
    transaction.room -= 1
    return running
