"""A record goes into a transaction together with all that follows from it.

The count of failures, trouble, auto-disabling, the hook and the slots of followers are
committed with the record, so no crash can leave one of them without the others.
"""

from typing import Any

from attrs import evolve

from bosssched.model.job import Due, Job
from bosssched.model.record import (
    Cause,
    Record,
    Status,
    Trigger,
    WaitReason,
    summarize,
)
from bosssched.scheduler import slots
from bosssched.scheduler.alerts import bad_records
from bosssched.scheduler.runs import followers, hooks
from bosssched.scheduler.slots import drops_slots, set_aside, take_due
from bosssched.scheduler.transaction import Transaction

_WHY_SKIPPED = {
    Cause.DISABLED: "the job was disabled before its run started",
    Cause.RESCHEDULED: "the job got a new schedule before its run started",
    Cause.CLOCK_WENT_BACK: (
        "the clock went back, and has returned to a slot that was dealt with"
    ),
}


def finish(
    transaction: Transaction,
    record: Record,
    was_seen: bool = False,
    is_test: bool = False,
) -> Record:
    """Store a run's record, with its dropped slots and all that follows from it."""
    if record.run_id in transaction.snapshot.removed_runs:
        return store_record(transaction, record)
    job = transaction.jobs[record.job_id]
    if drops_slots(transaction, job):
        ended = min(record.finished_at, transaction.now)
        transaction.put(set_aside(transaction, job, ended))
    elif record.status is Status.SUCCESS:
        record = _with_slot_stood_in_for(transaction, job, record)
    record = store_record(transaction, record)
    job = count_failures(transaction.jobs[job.id], record)
    job = _follow_up(transaction, job, record, was_seen)
    if record.status is not Status.SUCCESS:
        return record
    if record.slot is not None or not is_test:  # A test may have taken a real slot.
        followers.owe_slots(transaction, record)
    is_over = job.spec.delete_after_success and job.has_only(record)
    if is_over and not followers.followers_of(transaction.jobs, job.id):
        _remove_after_success(transaction, job)
    return record


def store_record(transaction: Transaction, record: Record) -> Record:
    """Put a run's record in the place of its ``running``, and do no more."""
    if record.run_id in transaction.snapshot.removed_runs:
        transaction.drop_removed_run(record.run_id)
    else:
        job = transaction.jobs[record.job_id]
        running = job.state.running
        assert running and running.run_id == record.run_id
        record = evolve(record, dropped_slots=running.dropped_slots)
        if record.trigger is Trigger.BOOT:
            record = evolve(record, boot=running.boot or transaction.snapshot.home.boot)
        transaction.records.append(record)
        transaction.put(
            job.with_state(
                running=None,
                last_status=record.status,
                last_finished_at=record.finished_at,
            )
        )
    _announce(transaction, "run_finished", record)
    return record


def count_failures(job: Job, record: Record) -> Job:
    if record.status is Status.SUCCESS:
        return job.with_state(consecutive_failures=0)
    if record.status.is_failure:
        return job.with_state(consecutive_failures=job.state.consecutive_failures + 1)
    return job


def skip(
    transaction: Transaction, job: Job, cause: Cause, why: str = "", **fields: Any
) -> tuple[Job, Record]:
    """Give the job's due slots one record, with these *fields* too, and no run."""
    job, due = take_due(transaction, job)
    record = record_unrun(transaction, job, due, cause, why, **fields)
    return job.with_state(last_status=Status.SKIPPED), record


def record_unrun(
    transaction: Transaction,
    job: Job,
    due: Due,
    cause: Cause,
    why: str = "",
    **fields: Any,
) -> Record:
    record = Record(
        run_id=transaction.new_run_id(transaction.now),
        job_id=job.id,
        trigger=Trigger.BOOT if due.at_boot else Trigger.SCHEDULE,
        slot=due.slot,
        missed_slots=due.count,
        first_slot=due.first,
        started_at=transaction.now,
        finished_at=transaction.now,
        status=Status.SKIPPED,
        detail=f"skipped: {why or _WHY_SKIPPED[cause]}",
        cause=cause,
        **fields,
    )
    transaction.records.append(record)
    _announce(transaction, "run_skipped", record)
    return record


def skip_too_late(
    transaction: Transaction,
    job: Job,
    late_seconds: int,
    waited_for: WaitReason | None,
    note: str | None,
) -> None:
    limit = job.spec.max_lateness_seconds
    why = f"too late ({late_seconds}s past slot, max_lateness {limit}s)"
    job, record = skip(
        transaction,
        job,
        Cause.TOO_LATE,
        f"{why}; {note}" if note else why,
        waited_for=waited_for,
        limit_seconds=limit,
        late_seconds=late_seconds,
        note=note,
    )
    job = job.with_state(consecutive_skips=job.state.consecutive_skips + 1)
    _follow_up(transaction, job, record)


def skip_revisited(transaction: Transaction, job: Job) -> None:
    transaction.put(skip(transaction, job, Cause.CLOCK_WENT_BACK)[0])


def disable(transaction: Transaction, job: Job, reason: str | None) -> Job:
    """Disable a job. Slots that were waiting for a decision get a record."""
    job = set_aside(transaction, job, transaction.now)
    if job.state.pending_slots:
        job, record = skip(transaction, job, Cause.DISABLED)
        if job.has_only(record):
            job = hooks.owe(transaction, job, hooks.hook_for(job, record))
    transaction.announce("job_disabled", job.id, reason or "disabled")
    return job.with_spec(enabled=False).with_state(disabled_reason=reason)


def _remove_after_success(transaction: Transaction, job: Job) -> None:
    """Remove a one-shot. If its trouble was reported, its recovery will be too."""
    transaction.drop_job(job, "removed after its success")
    if job.state.last_notification and job.spec.notify:
        recovered = transaction.snapshot.home.recovered_one_shots
        transaction.put_home(recovered_one_shots=(*recovered, job.id))


def _with_slot_stood_in_for(
    transaction: Transaction, job: Job, record: Record
) -> Record:
    """A test run that succeeds takes the slot of the one-shot that it stood in for."""
    due, running = slots.due(job, transaction.now), job.state.running
    if not (due and running and due.slot == running.stands_in_for):
        return record
    transaction.put(take_due(transaction, job)[0])
    trigger = slots.trigger_for(due, record.started_at)
    return evolve(record, trigger=trigger, slot=due.slot, missed_slots=due.count)


def _follow_up(
    transaction: Transaction, job: Job, record: Record, was_seen: bool = False
) -> Job:
    """Do what a record sets off: trouble or its end, auto-disabling, and a hook."""
    job = bad_records.apply_record(job, record, was_seen)
    disabling = _reason_to_disable(job, record)
    hook = hooks.hook_for(job, record, disabling)
    if disabling:
        job = disable(transaction, job, disabling)
    return transaction.put(hooks.owe(transaction, job, hook))


def _reason_to_disable(job: Job, record: Record) -> str | None:
    failures, limit = job.state.consecutive_failures, job.spec.max_consecutive_failures
    if record.status.is_failure and job.spec.enabled and 0 < limit <= failures:
        last = summarize(record)
        return f"auto-disabled after {failures} consecutive failures (last: {last})"
    return None


def _announce(transaction: Transaction, kind: str, record: Record) -> None:
    transaction.announce(
        kind,
        record.job_id,
        f"run {record.run_id} {summarize(record)}",
        run_id=record.run_id,
        trigger=record.trigger,
        status=record.status,
        exit_code=record.exit_code,
        detail=record.detail,
    )
