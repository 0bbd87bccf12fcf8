"""Everything about one job."""

import shlex
import statistics
import time
from argparse import ArgumentParser
from collections.abc import Iterator, Sequence
from itertools import islice

from attrs import frozen
from rich.text import Text

from bosssched.cli import phrases
from bosssched.cli.command import Command, print_json
from bosssched.cli.replies import read_job, read_record
from bosssched.cli.screen import Cell, print_fields, styled
from bosssched.cli.tables import lines_of, troubles
from bosssched.cli.values import add_job_id
from bosssched.core.instant import Instant, format_instant
from bosssched.core.job import Job
from bosssched.core.record import KEPT_RECORDS, Record, Status, Trigger, summarize
from bosssched.core.slots import lateness, resume, upcoming
from bosssched.core.timetable import Cron
from bosssched.text import counted

_MARKS = {
    Status.SUCCESS: ".",
    Status.FAILED: "F",
    Status.TIMEOUT: "T",
    Status.SPAWN_ERROR: "E",
    Status.SKIPPED: "s",
    Status.INTERRUPTED: "i",
}
_NEXT_RUNS = 3
_STDERR_LINES = 5


class Show(Command):
    """Show a job, what became of its last slot, and how its runs go."""

    example = "boss-sched show backup"

    @classmethod
    def add_arguments(cls, parser: ArgumentParser) -> None:
        add_job_id(parser)

    def run(self) -> None:
        job_id = self.args.job_id
        reply = self.client.request("get", id=job_id)
        history = self.client.request("history", id=job_id, limit=KEPT_RECORDS)
        story = Story(read_job(reply), [read_record(each) for each in history])
        if not self.args.json:
            print_fields([*story.definition(), *story.standing()])
            return
        failure = story.last_failure
        print_json(
            {
                **reply,
                "description": phrases.in_english(story.job.spec.schedule),
                "last_slot": story.last_slot,
                "next_runs": [format_instant(at) for at in story.next_runs],
                "recent": [record.status for record in story.records],
                "usual_duration_seconds": story.usual_seconds,
                "last_failure": failure and history[story.records.index(failure)],
            }
        )


@frozen
class Story:
    job: Job
    records: Sequence[Record]

    @property
    def next_runs(self) -> list[Instant]:
        return list(islice(upcoming(self.job), _NEXT_RUNS))

    @property
    def usual_seconds(self) -> float | None:
        durations = [
            record.duration_seconds
            for record in self.records
            if record.status is Status.SUCCESS and record.duration_seconds is not None
        ]
        return round(statistics.median(durations), 3) if durations else None

    @property
    def last_failure(self) -> Record | None:
        return next((r for r in reversed(self.records) if r.status.is_failure), None)

    @property
    def last_slot(self) -> str:
        """One sentence on what became of the latest slot, and why."""
        job, live = self.job, self.job.state.running
        decided = [each for each in self.records if each.slot or each.dropped_slots]
        if job.state.owed:
            slot = phrases.local(job.state.owed.slot)
            return f"The slot of {slot} is due, and waits for its turn."
        if live and live.dropped_slots:
            return "It was dropped, because the run before it is still live."
        if live and live.slot:
            return f"The slot of {phrases.local(live.slot)} is running now."
        if not job.spec.enabled and not (decided and self._is_latest(decided[-1])):
            return f"Its slots pass unrun, because it is {phrases.next_run(job)}."
        if decided:
            return _what_became(decided[-1])
        if job.is_spent:
            return "Its time passed while it was not armed, so it did not run."
        return "No slot has come yet, as far as its history goes."

    def _is_latest(self, record: Record) -> bool:
        """Whether no slot has come since *record* was made."""
        following = resume(self.job, record.finished_at).state.next_run_at
        return following is None or following > time.time_ns()

    def definition(self) -> Iterator[tuple[str, Cell]]:
        spec = self.job.spec
        yield "job", spec.id if spec.name == spec.id else f"{spec.id} ({spec.name})"
        yield "schedule", phrases.in_english(spec.schedule)
        if isinstance(spec.schedule, Cron):
            yield "", spec.schedule.expr
        yield "command", shlex.join(spec.command)
        yield "directory", spec.cwd or "~"
        if spec.env:
            yield "sets", ", ".join(spec.env)  # Values are often secrets.
        limits = [
            f"timeout {phrases.setting(spec.timeout_seconds)}",
            f"max lateness {phrases.setting(spec.max_lateness_seconds)}",
            f"kill grace {phrases.setting(spec.kill_grace_seconds)}",
            f"max failures {spec.max_consecutive_failures or 'unlimited'}",
        ]
        if spec.skip_exit_code:
            limits.append(f"exit {spec.skip_exit_code} means not now")
        if spec.delete_after_success:
            limits.append("removed after success")
        yield "limits", ", ".join(limits)
        if spec.on_failure:
            after = f"after {spec.on_failure_after} in a row"
            yield "on failure", f"{shlex.join(spec.on_failure)} ({after})"

    def standing(self) -> Iterator[tuple[str, Cell]]:
        state = self.job.state
        runs = [phrases.when(at) for at in self.next_runs]
        yield from _labelled("next runs", runs or [phrases.next_run(self.job)])
        yield "last slot", self.last_slot
        if live := state.running:
            pid = "" if live.pid is None else f", pid {live.pid}"
            yield (
                "running",
                f"{live.run_id}{pid}, since {phrases.when(live.started_at)}",
            )
        if self.records:
            last = self.records[-1]
            ending = f"{summarize(last)}, at {phrases.when(last.finished_at)}"
            yield "last status", styled(ending, last.status)
            yield "recent", self._strip()
        yield from _labelled("trouble", list(troubles(self.job)))
        if hook := state.last_hook:
            went = summarize(hook.outcome) if hook.outcome else "not finished yet"
            yield "last hook", f"on_failure for run {hook.run_id}: {went}"
        if (usual := self.usual_seconds) is not None:
            yield "usually takes", phrases.span(usual)
        if failure := self.last_failure:
            yield (
                "last failure",
                f"{summarize(failure)}, at {phrases.when(failure.finished_at)}",
            )
            for line in lines_of(failure.stderr)[-_STDERR_LINES:]:
                yield "", f"| {line[-300:].expandtabs()}"

    def _strip(self) -> Text:
        statuses = [record.status for record in self.records]
        key = ", ".join(f"{_MARKS[each]} {each}" for each in Status if each in statuses)
        marks = (styled(_MARKS[status], status) for status in statuses)
        return Text.assemble(*marks, (f"  ({key}; newest last)", "dim"))


def _what_became(record: Record) -> str:
    if record.dropped_slots or record.slot is None:
        dropped = counted(record.dropped_slots, "slot")
        return f"It was dropped: run {record.run_id} was live through {dropped}."
    slot = f"The slot of {phrases.local(record.slot)}"
    if not record.ran:
        return f"{slot} was {summarize(record)}."
    if record.trigger is Trigger.SCHEDULE:
        return f"{slot} ran on time: {summarize(record)}."
    late = phrases.span(lateness(record.slot, record.started_at))
    missed = counted(record.missed_slots, "slot")
    return f"{slot} ran {late} late, to catch up on {missed}: {summarize(record)}."


def _labelled(label: str, lines: list[str]) -> Iterator[tuple[str, Cell]]:
    for number, line in enumerate(lines):
        yield "" if number else label, line
