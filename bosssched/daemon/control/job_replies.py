"""Builds the replies that describe a job.

The daemon computes a job's health, its next runs and the description of its schedule,
so that a client can print them without loading the scheduler's code.
"""

from collections.abc import Sequence
from itertools import islice

from attrs import asdict

from bosssched.daemon.control.report import compute_usual_duration
from bosssched.model.codec import encode
from bosssched.model.instant import Instant, format_instant, format_time_in_zone
from bosssched.model.job import Job
from bosssched.model.record import Cause, Record, Status, Trigger, summarize_ending
from bosssched.model.schedule import LOCAL, LocalZone
from bosssched.reply_types import JobDetailsReply, JobReply, RecordReply, StateReply
from bosssched.scheduler import slots
from bosssched.scheduler.due.forecast import predict_starts
from bosssched.scheduler.engine import Engine
from bosssched.scheduler.once_per import assume_live_run_succeeds
from bosssched.text import format_count, format_duration

_NEXT_RUNS_SHOWN = 3


def build_job_reply(engine: Engine, job: Job) -> JobReply:
    """Build the reply for one job, as ``get`` and ``list`` send it.

    Its ``next_run_at`` is when the job is expected to start, which allows for a pause
    and for its hours.
    """
    state: StateReply = encode(job.state)
    next_run = next(predict_starts(engine.snapshot, job, engine.clock.wall()), None)
    state["next_run_at"] = None if next_run is None else format_instant(next_run)
    state.setdefault("last_success_at", None)
    schedule, local = job.spec.schedule, engine.zone and LocalZone(engine.zone)
    try:
        description = schedule.describe(local or None)
    except ValueError as error:
        description = f"invalid: {error}"
    brief = schedule.describe_briefly()
    if job.spec.is_boot_only:
        description, brief = "at each boot", "at boot"
    elif job.spec.at_boot:
        description, brief = f"{description}, and at each boot", f"{brief}, at boot"
    if period := job.spec.once_per:
        description = f"once per {period}, tried {description} until it succeeds"
        brief += f", once per {period}"
    if hours := job.spec.between:
        description += f"; only between {hours}"
        brief += f", only {hours}"
    return {
        "spec": encode(job.spec),
        "state": state,
        "health": encode(engine.compute_health(job)),
        "description": description,
        "schedule_text": brief,
        "zone": engine.zone if schedule.zone == LOCAL else schedule.zone,
    }


def build_job_details(
    engine: Engine,
    job: Job,
    history: Sequence[Record],
    last_failure: RecordReply | None,
    output_files: list[str],
) -> JobDetailsReply:
    """Build the reply to ``show``. *history* is the recent records, oldest first."""
    seconds = [
        record.duration_seconds
        for record in reversed(history)
        if record.status is Status.SUCCESS and record.duration_seconds is not None
    ]
    now = engine.clock.wall()
    after_live_run = assume_live_run_succeeds(job)
    next_runs = predict_starts(engine.snapshot, after_live_run, now, include_due=False)
    return {
        **build_job_reply(engine, job),
        "settings": asdict(job.spec) | encode(job.spec),
        "last_slot": _describe_last_slot(engine, job, history),
        "next_runs": [format_instant(at) for at in islice(next_runs, _NEXT_RUNS_SHOWN)],
        "recent": [record.status for record in history],
        "usual_duration_seconds": compute_usual_duration(seconds),
        "last_failure": last_failure,
        "output_files": output_files,
    }


def _describe_last_slot(engine: Engine, job: Job, history: Sequence[Record]) -> str:
    """Say in one sentence what happened to the job's latest slot, and why."""
    now, live, zone = engine.clock.wall(), job.state.running, engine.zone
    slot_records = [
        record
        for record in history
        if (record.slot or record.dropped_slots)
        and record.cause is not Cause.CLOCK_WENT_BACK
    ]
    if due := slots.find_due_slots(job, now):
        wait = engine.get_wait(job)
        waits = f"is waiting for {wait.description}" if wait else "is about to start"
        return f"{_name_run(due.slot, zone)} {waits}."
    if live and live.dropped_slots and not (live.slot and job.spec.once_per):
        return (
            "The last run that was due was skipped, as the one before is still running."
        )
    if live and live.slot:
        return f"{_name_run(live.slot, zone)} is running now."
    if not job.spec.enabled and not (
        slot_records and _is_for_latest_slot(job, slot_records[-1], now)
    ):
        why = " after too many failures" if job.is_auto_disabled else ""
        return f"The job does not run on its schedule, because it was disabled{why}."
    if now in job.done_period and history and history[-1].slot is None:
        period = job.spec.once_per
        return (
            f"The job already had a success in this {period}, so it is not due until "
            f"the next {period}."
        )
    if slot_records:
        return _describe_slot_record(slot_records[-1], zone)
    if job.has_used_only_slot:
        return "The job did not run: its time passed before it was added or enabled."
    return "Its recent history has no scheduled run."


def _is_for_latest_slot(job: Job, record: Record, now: Instant) -> bool:
    """Return whether no slot of the job has passed since *record* finished."""
    if job.spec.schedule.upstream_job_id:
        return False  # Its upstream job may have succeeded at any time since.
    next_slot = slots.set_next_slot_after(job, record.finished_at).next_due_at
    return next_slot is None or next_slot > now


def _describe_slot_record(record: Record, zone: str | None) -> str:
    """Say in one sentence what happened to the latest slot that *record* covers."""
    if record.dropped_slots or record.slot is None:
        dropped = format_count(record.dropped_slots, "scheduled run")
        return f"Run {record.run_id} took so long that the job skipped {dropped}."
    run = _name_run(record.slot, zone)
    late = format_duration(slots.compute_lateness(record.slot, record.started_at))
    if record.cause is Cause.TOO_LATE:
        note = f"; {record.note}" if record.note else ""
        return f"{run} was skipped, because it was {late} late{note}."
    if not record.ran:
        return f"{run} was {summarize_ending(record)}."
    # The job's health and its last failure say how a failure ended.
    if record.status.is_failure:
        ending = "failed"
    elif record.status is Status.SUCCESS:
        ending = "succeeded"
    else:
        ending = f"was {summarize_ending(record)}"
    if record.trigger is Trigger.SCHEDULE:
        return f"{run} started on time and {ending}."
    if record.trigger is Trigger.BOOT:
        return f"{run} started after a boot and {ending}."
    sentence = f"{run} started {late} late and {ending}."
    if record.missed_slots > 1:
        earlier = format_count(record.missed_slots - 1, "earlier run")
        sentence += f" It also took the place of {earlier}."
    return sentence


def _name_run(slot: Instant, zone: str | None) -> str:
    """Return the subject of a sentence about *slot*."""
    return f"The run due at {format_time_in_zone(slot, zone)}"
