"""Records as a table.

A run whose output is missing says so, or it would be taken for a silent one.
"""

from __future__ import annotations

from bosssched.cli.output import phrases
from bosssched.cli.output.screen import Row, print_table, styled
from bosssched.text import counted, span

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from bosssched.reply_types import HistoryRecordReply

_MISSING_OUTPUT = {
    "gone": "its output is no longer kept",
    "over_limit": "its output does not fit in this list; 'logs --run' has it",
}


def print_records(
    records: list[HistoryRecordReply], of_all_jobs: bool, full: bool
) -> None:
    rows = [
        Row(
            [
                *([record["job_id"]] if of_all_jobs else []),
                phrases.local(record["started_at"], seconds=True),
                styled(record["status"], record["status"]),
                "-" if (took := record["duration_seconds"]) is None else span(took),
                record["trigger"],
                record.get("short_id", record["run_id"]),
            ],
            list(_remarks(record)),
            list(_output(record)) if full else (),
        )
        for record in records
    ]
    headers = ["JOB", "STARTED", "STATUS", "TOOK", "TRIGGER", "RUN"]
    print_table(headers if of_all_jobs else headers[1:], rows)


def _remarks(record: HistoryRecordReply) -> Iterator[str]:
    if record["detail"] or record["status"] == "failed":
        yield phrases.summary(record)
    ran = record["status"] != "skipped" or record["exit_code"] is not None
    if record["slot"] and (record["trigger"] == "catch_up" or not ran):
        missed = record["missed_slots"]
        others = f", the latest of {missed:,}" if missed > 1 else ""
        late = phrases.seconds(record["started_at"]) - phrases.seconds(record["slot"])
        how = f"{span(int(late))} late, " if ran and late >= 1 else ""
        yield f"{how}for the slot of {phrases.local(record['slot'])}{others}"
    if dropped := record["dropped_slots"]:
        yield f"{counted(dropped, 'slot')} dropped while it ran"
    if missing := record.get("output_missing"):
        yield _MISSING_OUTPUT[missing]
    if why := phrases.why_silent(record):
        yield why


def _output(record: HistoryRecordReply) -> Iterator[str]:
    yield from phrases.lines_of(record.get("stdout", ""))
    if stderr := record.get("stderr"):
        yield "--- stderr ---"
        yield from phrases.lines_of(stderr)
