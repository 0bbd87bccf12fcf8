"""A job's reply holds all that a view of the job needs.

The daemon works out its health, its next runs and the words for its schedule, so that
a client can print them as they come and need not load the rules.
"""

from collections.abc import Sequence
from itertools import islice

from attrs import asdict

from bosssched.daemon.control.report import usual
from bosssched.model.codec import encode
from bosssched.model.instant import Instant, format_instant, on_the_clocks
from bosssched.model.job import Job
from bosssched.model.record import Cause, Record, Status, Trigger, summarize
from bosssched.model.schedule import LOCAL, LocalZone
from bosssched.reply_types import JobDetailsReply, JobReply, RecordReply, StateReply
from bosssched.scheduler import slots
from bosssched.scheduler.due.start_rules import predict_starts
from bosssched.scheduler.engine import Engine
from bosssched.text import counted, span

_NEXT_RUNS = 3


def job_reply(engine: Engine, job: Job) -> JobReply:
    state: StateReply = encode(job.state)
    next_run = next(predict_starts(engine.snapshot, job, engine.clock.wall()), None)
    state["next_run_at"] = None if next_run is None else format_instant(next_run)
    state.setdefault("last_success_at", None)
    schedule, local = job.spec.schedule, engine.zone and LocalZone(engine.zone)
    try:
        description = schedule.describe(local or None)
    except ValueError as error:
        description = f"invalid: {error}"
    brief = schedule.brief()
    if job.spec.is_boot_only:
        description, brief = "at each boot", "at boot"
    elif job.spec.at_boot:
        description, brief = f"{description}, and at each boot", f"{brief}, at boot"
    return {
        "spec": encode(job.spec),
        "state": state,
        "health": encode(engine.health_of(job)),
        "description": description,
        "schedule_text": brief,
        "zone": engine.zone if schedule.zone == LOCAL else schedule.zone,
    }


def story_of(
    engine: Engine,
    job: Job,
    history: Sequence[Record],
    last_failure: RecordReply | None,
    output_files: list[str],
) -> JobDetailsReply:
    """Build the reply to ``show``."""
    seconds = [
        record.duration_seconds
        for record in reversed(history)
        if record.status is Status.SUCCESS and record.duration_seconds is not None
    ]
    now = engine.clock.wall()
    next_runs = predict_starts(engine.snapshot, job, now, include_due=False)
    return {
        **job_reply(engine, job),
        "settings": asdict(job.spec) | encode(job.spec),
        "last_slot": _last_slot(engine, job, history),
        "next_runs": [format_instant(at) for at in islice(next_runs, _NEXT_RUNS)],
        "recent": [record.status for record in history],
        "usual_duration_seconds": usual(seconds),
        "last_failure": last_failure,
        "output_files": output_files,
    }


def _last_slot(engine: Engine, job: Job, history: Sequence[Record]) -> str:
    """One sentence on what became of the latest slot, and why."""
    now, live, zone = engine.clock.wall(), job.state.running, engine.zone
    decided = [
        each
        for each in history
        if (each.slot or each.dropped_slots) and each.cause is not Cause.CLOCK_WENT_BACK
    ]
    if due := slots.due(job, now):
        wait = engine.wait_of(job)
        waits = f", and waits for {wait.what}" if wait else ""
        return f"The slot of {on_the_clocks(due.slot, zone)} is due{waits}."
    if live and live.dropped_slots:
        return "It was dropped, because the run before it is still live."
    if live and live.slot:
        return f"The slot of {on_the_clocks(live.slot, zone)} is running now."
    if not job.spec.enabled and not (decided and _is_latest(job, decided[-1], now)):
        how = "auto-disabled" if job.is_auto_disabled else "disabled"
        return f"Its slots pass unrun, because it is {how}."
    if decided:
        return _what_became(decided[-1], zone)
    if job.is_spent:
        return "Its time passed while it was not armed, so it did not run."
    return "No slot has come yet, as far as its history goes."


def _is_latest(job: Job, record: Record, now: Instant) -> bool:
    if job.spec.schedule.follows:
        return False  # Its leader may have succeeded at any time since.
    following = slots.point_after(job, record.finished_at).state.next_run_at
    return following is None or following > now


def _what_became(record: Record, zone: str | None) -> str:
    if record.dropped_slots or record.slot is None:
        dropped = counted(record.dropped_slots, "slot")
        return f"It was dropped: run {record.run_id} was live through {dropped}."
    slot = f"The slot of {on_the_clocks(record.slot, zone)}"
    late = span(slots.lateness(record.slot, record.started_at))
    if record.cause is Cause.TOO_LATE:
        note = f"; {record.note}" if record.note else ""
        return f"{slot} was skipped, {late} late{note}."
    if not record.ran:
        return f"{slot} was {summarize(record)}."
    # The job's health and its last failure say how a failure ended.
    how = ", without success" if record.status.is_failure else f": {summarize(record)}"
    if record.trigger is Trigger.SCHEDULE:
        return f"{slot} ran on time{how}."
    if record.trigger is Trigger.BOOT:
        return f"{slot} ran after a boot{how}."
    missed = counted(record.missed_slots, "slot")
    return f"{slot} ran {late} late, to catch up on {missed}{how}."
