"""Starts the runs that a user asks for: a run by hand, or a test of a changed job."""

from bosssched.model.job import Job, Running
from bosssched.scheduler import slots
from bosssched.scheduler.due.planned_waits import find_planned_wait
from bosssched.scheduler.due.start_rules import require_free_to_start
from bosssched.scheduler.runs import starts
from bosssched.scheduler.transaction import Transaction


def run_manually(transaction: Transaction, job_id: str) -> Running:
    """Start a run that belongs to no slot, or raise SchedulerError."""
    job = transaction.snapshot.get_job(job_id)
    require_free_to_start(transaction, job)
    if not job.is_one_shot:
        # A live run drops the slots that pass. Make those that are already due pending,
        # so that they are kept for after this run.
        job = slots.queue_passed_slots(transaction, job, transaction.now)
    return starts.start_manual_run(transaction, job)


def run_as_test(transaction: Transaction, job: Job) -> Running:
    """Start a test run of a job that is free to start, and has passed any check.

    If a due slot would start at once anyway, the test is that slot's run. If a
    one-shot's due slot has to wait, the test uses up the slot only if it succeeds, so
    the job is neither lost nor run twice. Otherwise this is an ordinary run by hand.
    """
    now = transaction.now
    due = slots.find_due_slots(job, now)
    if due and slots.can_run(job, due, now):
        if not find_planned_wait(transaction.snapshot, job, now):
            return starts.start_due_run(transaction, job, None)
        if job.is_one_shot:
            return starts.start_manual_run(transaction, job, stands_in_for=due.slot)
    return run_manually(transaction, job.id)
