"""Records finished runs and skipped slots, and applies their consequences to the job.

The count of failures, trouble, auto-disabling, the hook and the slots of followers are
all committed with the record, so a crash can't leave one of them without the others.
"""

from typing import Any

from attrs import evolve

from bosssched.model.job import DueSlots, Job
from bosssched.model.record import (
    Cause,
    Record,
    Status,
    Trigger,
    WaitReason,
    summarize_ending,
)
from bosssched.scheduler import once_per, slots
from bosssched.scheduler.alerts import bad_records
from bosssched.scheduler.runs import followers, hooks
from bosssched.scheduler.slots import (
    is_dropping_slots,
    queue_passed_slots,
    take_due_slots,
)
from bosssched.scheduler.transaction import Transaction

_SKIP_EXPLANATIONS = {
    Cause.DISABLED: "the job was disabled before its run started",
    Cause.RESCHEDULED: "the job got a new schedule before its run started",
    Cause.CLOCK_WENT_BACK: (
        "the clock went back, and the run due at this time was already started or "
        "skipped"
    ),
}


def finish_run(
    transaction: Transaction,
    record: Record,
    was_seen: bool = False,
    is_test: bool = False,
) -> Record:
    """Store a finished run's record, and apply all its consequences.

    Return the record as stored, with its dropped slots. *was_seen* says that the client
    which started the run waited for its end, and *is_test* that it was a test run.
    """
    if record.run_id in transaction.snapshot.removed_runs:
        return store_record(transaction, record)
    job = transaction.jobs[record.job_id]
    if is_dropping_slots(transaction, job):
        ended = min(record.finished_at, transaction.now)
        transaction.put(queue_passed_slots(transaction, job, ended))
    elif record.status is Status.SUCCESS:
        record = _assign_slot_to_test_run(transaction, job, record)
    replaces_scheduled_run = record.slot is not None
    if record.status is Status.SUCCESS and job.spec.once_per:
        # A period's first success ends its slots, even if that run had no slot.
        replaces_scheduled_run |= record.started_at not in job.done_period
        job = transaction.jobs[job.id]
        job = once_per.apply_success(job, record.started_at, transaction.now)
        transaction.put(once_per.trim_dropped_slots(job, record))
    record = store_record(transaction, record)
    job = update_failure_count(transaction.jobs[job.id], record)
    job = _apply_consequences(transaction, job, record, was_seen)
    if record.status is not Status.SUCCESS:
        return record
    # A test run triggers followers only if it took the place of a scheduled run.
    if replaces_scheduled_run or not is_test:
        followers.queue_follower_slots(transaction, record)
    should_remove = job.spec.delete_after_success and job.is_final_record(record)
    # A job with followers stays, since they must not be left without an upstream job.
    if should_remove and not followers.find_followers(transaction.jobs, job.id):
        _remove_after_success(transaction, job)
    return record


def store_record(transaction: Transaction, record: Record) -> Record:
    """Store a run's record and mark the run as over, with no other consequences.

    The record of a removed job's run is announced, but not added to history.
    """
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
    _announce_record(transaction, "run_finished", record)
    return record


def update_failure_count(job: Job, record: Record) -> Job:
    """Return *job* with its count of consecutive failures updated for *record*."""
    if record.status is Status.SUCCESS:
        return job.with_state(consecutive_failures=0)
    if record.status.is_failure:
        return job.with_state(consecutive_failures=job.state.consecutive_failures + 1)
    return job


def skip_due_slots(
    transaction: Transaction,
    job: Job,
    cause: Cause,
    explanation: str = "",
    **fields: Any,
) -> tuple[Job, Record]:
    """Skip all the job's due slots. Return the updated job and the ``skipped`` record.

    The caller must put the job into the transaction. *fields* are added to the record.
    """
    job, due = take_due_slots(transaction, job)
    record = add_skip_record(transaction, job, due, cause, explanation, **fields)
    return job.with_state(last_status=Status.SKIPPED), record


def add_skip_record(
    transaction: Transaction,
    job: Job,
    due: DueSlots,
    cause: Cause,
    explanation: str = "",
    **fields: Any,
) -> Record:
    """Add and return a ``skipped`` record for the slots *due*. The job is unchanged.

    *explanation* replaces the usual text for *cause*, and *fields* are added to the
    record.
    """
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
        detail=f"skipped: {explanation or _SKIP_EXPLANATIONS[cause]}",
        cause=cause,
        **fields,
    )
    transaction.records.append(record)
    _announce_record(transaction, "run_skipped", record)
    return record


def skip_too_late(
    transaction: Transaction,
    job: Job,
    late_seconds: int,
    waited_for: WaitReason | None,
    note: str | None,
) -> None:
    """Skip due slots that are later than the job's ``max_lateness_seconds`` allows.

    This counts as a consecutive skip, so it may cause trouble or trigger a hook. *note*
    is added to the record's detail, to say what the slots were waiting for.
    """
    limit = job.spec.max_lateness_seconds
    explanation = f"too late ({late_seconds}s past slot, max_lateness {limit}s)"
    job, record = skip_due_slots(
        transaction,
        job,
        Cause.TOO_LATE,
        f"{explanation}; {note}" if note else explanation,
        waited_for=waited_for,
        limit_seconds=limit,
        late_seconds=late_seconds,
        note=note,
    )
    job = job.with_state(consecutive_skips=job.state.consecutive_skips + 1)
    _apply_consequences(transaction, job, record)


def skip_already_handled(transaction: Transaction, job: Job) -> None:
    """Skip due slots that were already handled before the clock went back."""
    transaction.put(skip_due_slots(transaction, job, Cause.CLOCK_WENT_BACK)[0])


def disable_job(transaction: Transaction, job: Job, reason: str | None) -> Job:
    """Return *job* disabled, after recording any of its due slots as skipped.

    *reason* is None if the user asked. The caller must put the job into the
    transaction.
    """
    job = queue_passed_slots(transaction, job, transaction.now)
    if job.state.pending_slots:
        job, record = skip_due_slots(transaction, job, Cause.DISABLED)
        if job.is_final_record(record):  # A one-shot has lost its only slot.
            job = hooks.queue_hook(transaction, job, hooks.build_hook(job, record))
    transaction.queue_event("job_disabled", job.id, reason or "disabled")
    return job.with_spec(enabled=False).with_state(disabled_reason=reason)


def _remove_after_success(transaction: Transaction, job: Job) -> None:
    """Remove a one-shot. If its trouble was reported, its recovery will be too."""
    transaction.drop_job(job, "removed after its success")
    if job.state.last_notification and job.spec.notify:
        recovered = transaction.snapshot.home.recovered_one_shots
        transaction.put_home(recovered_one_shots=(*recovered, job.id))


def _assign_slot_to_test_run(
    transaction: Transaction, job: Job, record: Record
) -> Record:
    """Let a successful test run use up the one-shot's slot in ``stands_in_for``.

    Return *record* as that slot's record, or unchanged if no such slot is still due.
    """
    due, running = slots.find_due_slots(job, transaction.now), job.state.running
    if not (due and running and due.slot == running.stands_in_for):
        return record
    transaction.put(take_due_slots(transaction, job)[0])
    trigger = slots.choose_trigger(due, record.started_at)
    return evolve(record, trigger=trigger, slot=due.slot, missed_slots=due.count)


def _apply_consequences(
    transaction: Transaction, job: Job, record: Record, was_seen: bool = False
) -> Job:
    """Update the job's trouble for *record*, and auto-disable it or queue a hook."""
    job = bad_records.apply_record(job, record, was_seen)
    disable_reason = _find_disable_reason(job, record)
    hook = hooks.build_hook(job, record, disable_reason)
    if disable_reason:
        job = disable_job(transaction, job, disable_reason)
    return transaction.put(hooks.queue_hook(transaction, job, hook))


def _find_disable_reason(job: Job, record: Record) -> str | None:
    """Return why *record* auto-disables the job, or None if it does not."""
    failures, limit = job.state.consecutive_failures, job.spec.max_consecutive_failures
    if record.status.is_failure and job.spec.enabled and 0 < limit <= failures:
        last = summarize_ending(record)
        return f"auto-disabled after {failures} consecutive failures (last: {last})"
    return None


def _announce_record(transaction: Transaction, kind: str, record: Record) -> None:
    """Add an event of this *kind* about *record*, for the log and for ``watch``."""
    transaction.queue_event(
        kind,
        record.job_id,
        f"run {record.run_id} {summarize_ending(record)}",
        run_id=record.run_id,
        trigger=record.trigger,
        status=record.status,
        exit_code=record.exit_code,
        detail=record.detail,
    )
