"""Jobs and records as tables."""

from collections.abc import Iterator, Sequence

from bosssched.cli import phrases
from bosssched.cli.screen import Cell, Row, print_table, styled
from bosssched.core.job import Job
from bosssched.core.record import Record, Status, Trigger, summarize
from bosssched.core.timetable import Cron
from bosssched.text import counted


def print_jobs(jobs: Sequence[Job]) -> None:
    rows = []
    for job in jobs:
        schedule = job.spec.schedule
        cron = " ".join(schedule.expr.split()) if isinstance(schedule, Cron) else "once"
        cells = [job.id, phrases.next_run(job), _last_run(job), cron]
        name = job.spec.name
        # The name is left out where the id says the same.
        names = [] if name.lower().replace(" ", "-") == job.id.lower() else [name]
        rows.append(Row(cells, [*names, *troubles(job)]))
    print_table(["ID", "NEXT RUN", "LAST RUN", "SCHEDULE"], rows)


def troubles(job: Job) -> Iterator[str]:
    state = job.state
    if state.disabled_reason:
        yield state.disabled_reason
    elif state.consecutive_failures:
        yield counted(state.consecutive_failures, "failure") + " in a row"
    if state.consecutive_skips and not job.is_spent:
        yield f"{counted(state.consecutive_skips, 'skip')} in a row: too late"
    if state.schedule_error:
        yield f"can't be scheduled: {state.schedule_error}"


def print_records(records: Sequence[Record], of_all_jobs: bool, full: bool) -> None:
    rows = [
        Row(
            [
                phrases.local(record.started_at, seconds=True),
                styled(record.status, record.status),
                took(record),
                record.trigger,
                record.job_id if of_all_jobs else record.run_id,
            ],
            list(_remarks(record)),
            list(_output(record)) if full else (),
        )
        for record in records
    ]
    last = "JOB" if of_all_jobs else "RUN"
    print_table(["STARTED", "STATUS", "TOOK", "TRIGGER", last], rows)


def took(record: Record) -> str:
    seconds = record.duration_seconds
    return "-" if seconds is None else phrases.span(seconds)


def _last_run(job: Job) -> Cell:
    if job.state.running:
        return "running"
    status = job.state.last_status
    return styled(status, status) if status else "-"


def _remarks(record: Record) -> Iterator[str]:
    if record.detail or record.status is Status.FAILED:
        yield summarize(record)
    if record.slot and (record.trigger is Trigger.CATCH_UP or not record.ran):
        others = f", the latest of {record.missed_slots:,}" * (record.missed_slots > 1)
        yield f"for the slot of {phrases.local(record.slot)}{others}"
    if record.dropped_slots:
        yield f"{counted(record.dropped_slots, 'slot')} dropped while it ran"


def _output(record: Record) -> Iterator[str]:
    yield from lines_of(record.stdout)
    if record.stderr:
        yield "--- stderr ---"
        yield from lines_of(record.stderr)


def lines_of(output: str) -> list[str]:
    """Split at line ends alone, so that other control characters can be shown."""
    text = output.replace("\r\n", "\n").removesuffix("\n")
    return text.split("\n") if output else []
