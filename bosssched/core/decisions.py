"""The life of a run in a draft: a slot is decided, a run starts, a record lands."""

from attrs import evolve

from bosssched.core import failures, slots
from bosssched.core.draft import Draft
from bosssched.core.instant import Instant
from bosssched.core.job import Due, HookResult, Job, Running
from bosssched.core.live import LiveRun
from bosssched.core.record import Outcome, Record, Status, Trigger, summarize
from bosssched.errors import SchedulerError


def drops_slots(draft: Draft, job: Job) -> bool:
    """Whether slots that pass now are lost to a live run, rather than kept for it.

    A stale run was not live in the time that no daemon watched it.
    """
    running = job.state.running
    return bool(
        running and not job.is_one_shot and running.run_id not in draft.stale_runs
    )


def coming(draft: Draft, by: Instant) -> list[tuple[Instant, Job]]:
    """The jobs that have slots to drop or to decide by then, and since when."""
    found = []
    for job in draft.snapshot.jobs.values():
        state = job.state
        at = state.next_run_at
        if state.owed and not state.running:
            at = min(state.owed.slot, draft.now)
        if at is None or at > by or not job.spec.enabled:
            continue
        if drops_slots(draft, job) if state.running else draft.room > 0:
            found.append((at, job))
    return sorted(found, key=lambda each: each[0])


def set_aside(draft: Draft, job: Job, until: Instant) -> Job:
    """Move the job past its slots: they are dropped, or else owed a decision."""
    job, due = slots.pass_slots(job, until)
    if due is None:
        return job
    if (running := job.state.running) and drops_slots(draft, job):
        dropped = running.dropped_slots + due.count
        return job.with_state(running=evolve(running, dropped_slots=dropped))
    return job.with_state(owed=slots.merge(job.state.owed, due))


def decide(draft: Draft, job: Job, judged_at: Instant) -> None:
    """Make one decision about all the slots of *job* that have passed."""
    job = set_aside(draft, job, draft.now)
    due = job.state.owed
    if due is None or job.state.running:
        draft.put(job)
        return
    job = job.with_state(owed=None)
    if due.revisited:
        why = "the clock went back, and has returned to a slot that was dealt with"
        draft.put(_skip(draft, job, due, why)[0])
        return
    late = slots.lateness(due.slot, judged_at)
    if trigger := slots.trigger_for(job, due, late):
        _start(draft, job.with_state(consecutive_skips=0), trigger, due)
        return
    limit = job.spec.max_lateness_seconds
    job, record = _skip(
        draft, job, due, f"too late ({late}s past slot, max_lateness {limit}s)"
    )
    job, alarm = failures.count_too_late(job)
    draft.put(_sound(draft, job, record, alarm))


def start_manually(draft: Draft, job_id: str) -> LiveRun:
    job = draft.snapshot.job(job_id)
    if job.state.running:
        raise SchedulerError(f"job is already running ({job.state.running.run_id})")
    if draft.room <= 0:
        raise SchedulerError("too many runs are live for the limit on open files")
    if not job.is_one_shot:
        # Slots that came before this run are not its to drop.
        job = set_aside(draft, job, draft.now)
    return _start(draft, job, Trigger.MANUAL, None)


def land(draft: Draft, record: Record) -> Record:
    """Put a run's record in the place of its ``running``, and do no more."""
    if draft.snapshot.removed_runs.pop(record.run_id, None):
        draft.changed = True
    else:
        job = draft.snapshot.jobs[record.job_id]
        assert job.state.running and job.state.running.run_id == record.run_id
        record = evolve(record, dropped_slots=job.state.running.dropped_slots)
        draft.records.append(record)
        draft.put(
            job.with_state(
                running=None,
                last_status=record.status,
                last_finished_at=record.finished_at,
            )
        )
    _tell_of(draft, "run_finished", record)
    return record


def finish(draft: Draft, record: Record) -> Record:
    """Land a run's record, with its dropped slots and all that follows from it."""
    if record.run_id in draft.snapshot.removed_runs:
        return land(draft, record)
    job = draft.snapshot.jobs[record.job_id]
    if drops_slots(draft, job):
        draft.put(set_aside(draft, job, min(record.finished_at, draft.now)))
    record = land(draft, record)
    job = draft.snapshot.jobs[record.job_id]
    job, alarm = failures.count_run(job, record)
    draft.put(_sound(draft, job, record, alarm))
    if (
        job.spec.delete_after_success
        and job.is_spent
        and record.status is Status.SUCCESS
        and record.trigger is not Trigger.MANUAL
    ):
        del draft.snapshot.jobs[job.id]
        draft.tell("job_removed", job.id, "removed after its success")
    return record


def finish_hook(draft: Draft, run_id: str, outcome: Outcome) -> None:
    hook = draft.snapshot.hooks.pop(run_id)
    draft.changed = True
    job = draft.snapshot.jobs.get(hook.job_id)
    if job and job.state.last_hook == HookResult(run_id):
        draft.put(job.with_state(last_hook=HookResult(run_id, outcome)))
    draft.tell(
        "hook_finished",
        hook.job_id,
        f"on_failure for run {run_id}: {summarize(outcome)}",
        run_id=run_id,
        status=outcome.status,
    )


def switch_off(draft: Draft, job: Job, reason: str | None) -> Job:
    """Disable a job. Slots that were waiting for a decision get a record."""
    job = set_aside(draft, job, draft.now)
    if due := job.state.owed:
        job, _ = _skip(draft, job, due, "the job was disabled before its run started")
    draft.tell("job_disabled", job.id, reason or "disabled")
    return job.with_spec(enabled=False).with_state(owed=None, disabled_reason=reason)


def _start(draft: Draft, job: Job, trigger: Trigger, due: Due | None) -> LiveRun:
    running = Running(
        run_id=draft.new_run_id(draft.now),
        started_at=draft.now,
        trigger=trigger,
        slot=due.slot if due else None,
        missed_slots=due.count if due else 0,
    )
    draft.put(job.with_state(running=running))
    draft.starts.append(LiveRun(job.id, running, job.spec.kill_grace_seconds, job.spec))
    draft.room -= 1
    return draft.starts[-1]


def _skip(draft: Draft, job: Job, due: Due, why: str) -> tuple[Job, Record]:
    record = Record(
        run_id=draft.new_run_id(draft.now),
        job_id=job.id,
        trigger=Trigger.SCHEDULE,
        slot=due.slot,
        missed_slots=due.count,
        started_at=draft.now,
        finished_at=draft.now,
        status=Status.SKIPPED,
        detail=f"skipped: {why}",
    )
    draft.records.append(record)
    _tell_of(draft, "run_skipped", record)
    return job.with_state(last_status=Status.SKIPPED), record


def _sound(draft: Draft, job: Job, record: Record, alarm: failures.Alarm | None) -> Job:
    if alarm is None:
        return job
    if alarm.disables:
        job = switch_off(draft, job, alarm.reason)
    if hook := failures.hook_for(job, record, alarm):
        draft.snapshot.hooks[hook.run_id] = hook
        job = job.with_state(last_hook=HookResult(hook.run_id))
    return job


def _tell_of(draft: Draft, kind: str, record: Record) -> None:
    draft.tell(
        kind,
        record.job_id,
        f"run {record.run_id} {summarize(record)}",
        run_id=record.run_id,
        trigger=record.trigger,
        status=record.status,
        exit_code=record.exit_code,
        detail=record.detail,
    )
