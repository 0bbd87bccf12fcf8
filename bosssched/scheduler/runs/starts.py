"""A run is put into a transaction first, and spawned only once that is committed.

Its slots are spent in the same commit, so no crash can make them run twice.
"""

from attrs import asdict, evolve

from bosssched.errors import SchedulerError
from bosssched.model.instant import Instant
from bosssched.model.job import Due, Job, Leader, Running
from bosssched.model.record import Outcome, Trigger, WaitReason
from bosssched.model.snapshot import Snapshot
from bosssched.scheduler import slots
from bosssched.scheduler.runs.live_run import LiveRun
from bosssched.scheduler.runs.outcomes import finish
from bosssched.scheduler.slots import set_aside, take_due
from bosssched.scheduler.transaction import Transaction
from bosssched.text import quoted


def run_due(
    transaction: Transaction, job: Job, waited_for: WaitReason | None
) -> Running:
    """Start one run for all the job's slots that have come."""
    job, due = take_due(transaction, job)
    return _start(transaction, job, due, waited_for)


def run_manually(transaction: Transaction, job_id: str) -> Running:
    job = transaction.snapshot.job(job_id)
    require_free_to_start(transaction, job)
    if not job.is_one_shot:
        # Slots that came before this run are not its to drop.
        job = set_aside(transaction, job, transaction.now)
    return _start(transaction, job, None, None)


def run_as_test(transaction: Transaction, job: Job) -> Running:
    """Start a test run of a job that is free to start, and has passed any check.

    A slot that would start at once takes this run as its own. A paused one-shot's slot
    does so only if the run succeeds, and so is neither lost nor doubled.
    """
    due = slots.due(job, transaction.now)
    if due and slots.may_run(job, due, transaction.now):
        if not transaction.snapshot.pause_of(job):
            return run_due(transaction, job, None)
        if job.is_one_shot:
            return _start(transaction, job, None, None, stands_in_for=due.slot)
    return run_manually(transaction, job.id)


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


def busy_groups(snapshot: Snapshot) -> dict[str, tuple[str, Running]]:
    """The groups that have a live run, with that run and its job's id."""
    busy = {}
    for job in snapshot.jobs.values():
        if running := job.state.running:
            for group in filter(None, (running.group, job.spec.group)):
                busy[group] = job.id, running
    for removed in snapshot.removed_runs.values():
        if removed.running.group:
            busy[removed.running.group] = removed.job_id, removed.running
    return busy


def live_run_of(snapshot: Snapshot, job: Job) -> Running | None:
    """The job's own live run, or that of a removed job which had its id."""
    removed = (r.running for r in snapshot.removed_runs.values() if r.job_id == job.id)
    return job.state.running or next(removed, None)


def require_free_to_start(transaction: Transaction, job: Job) -> None:
    """Raise SchedulerError if other live runs keep the job from starting now."""
    if running := live_run_of(transaction.snapshot, job):
        message = f"job is already running ({running.run_id})"
        raise SchedulerError(message, "already_running")
    if (group := job.spec.group) and (
        holder := busy_groups(transaction.snapshot).get(group)
    ):
        message = f"group {quoted(group)} is busy: job {quoted(holder[0])} is running"
        raise SchedulerError(message, "group_busy")
    if transaction.room <= 0:
        message = "too many runs are live for the limit on open files"
        raise SchedulerError(message, "over_limit")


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
