"""Adds new runs to a transaction. Their processes are spawned only after the commit.

A run's slots are used up in the same commit, so no crash can make them run twice.
"""

from attrs import asdict, evolve

from bosssched.model.instant import Instant
from bosssched.model.job import DueSlots, Job, Running, SessionLeader
from bosssched.model.record import Outcome, Trigger, WaitReason
from bosssched.scheduler import slots
from bosssched.scheduler.runs.live_run import LiveRun
from bosssched.scheduler.runs.outcomes import finish_run
from bosssched.scheduler.slots import take_due_slots
from bosssched.scheduler.transaction import Transaction


def start_due_run(
    transaction: Transaction, job: Job, waited_for: WaitReason | None
) -> Running:
    """Start one run that covers all the job's due slots."""
    job, due = take_due_slots(transaction, job)
    return _add_run(transaction, job, due, waited_for)


def start_manual_run(
    transaction: Transaction, job: Job, stands_in_for: Instant | None = None
) -> Running:
    """Start a manual run. If it succeeds, it uses up any slot in *stands_in_for*."""
    return _add_run(transaction, job, None, None, stands_in_for)


def record_failed_start(transaction: Transaction, job: Job, outcome: Outcome) -> None:
    """Use up the job's due slots on a failed run, without spawning a process.

    This is for a job whose check could not be started, as *outcome* describes.
    """
    start_due_run(transaction, job, None)
    # Take the job off the list again, so that nothing is spawned after the commit.
    run = LiveRun.from_job(transaction.jobs_to_start.pop())
    finish_run(transaction, run.build_record(outcome, transaction.now))


def save_session_leader(
    transaction: Transaction, run: LiveRun, leader: SessionLeader
) -> None:
    """Store the pid of a run that has started, without forcing a commit.

    The write can wait, because the runner keeps its own note of the pid for a crash.
    """
    job = transaction.jobs.get(run.job_id)
    running = job.state.running if job else None
    if job and running and running.run_id == run.id:
        with transaction.write_lazily():
            transaction.put(job.with_state(running=evolve(running, **asdict(leader))))


def _add_run(
    transaction: Transaction,
    job: Job,
    due: DueSlots | None,
    waited_for: WaitReason | None,
    stands_in_for: Instant | None = None,
) -> Running:
    """Mark the job as running, and list it for spawning after the commit."""
    now = transaction.now
    trigger = slots.choose_trigger(due, now) if due else Trigger.MANUAL
    running = Running(
        run_id=transaction.new_run_id(now),
        started_at=now,
        trigger=trigger,
        slot=due.slot if due else None,
        missed_slots=due.count if due else 0,
        first_slot=due.first if due else None,
        stands_in_for=stands_in_for,
        group=job.spec.group,
        # A run that starts on time was not delayed, even if it waited for a moment.
        waited_for=None if trigger is Trigger.SCHEDULE else waited_for,
    )
    # A run by hand does not end a series of skipped slots.
    skips = 0 if due else job.state.consecutive_skips
    job = transaction.put(job.with_state(running=running, consecutive_skips=skips))
    transaction.jobs_to_start.append(job)
    transaction.free_capacity -= 1
    return running
