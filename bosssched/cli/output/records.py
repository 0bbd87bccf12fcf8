"""Prints records as the table of ``history``.

A run whose output is missing gets a note, or the user would think it printed nothing.
"""

from __future__ import annotations

from bosssched.cli.output import phrases
from bosssched.cli.output.screen import Row, apply_style, print_table
from bosssched.text import format_count, format_duration, format_outcome

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from bosssched.reply_types import HistoryRecordReply

_MISSING_OUTPUT = {
    "gone": "its output is no longer kept",
    "over_limit": "its output does not fit in this list; 'logs ID --run RUN' shows it",
}


def print_records(
    records: list[HistoryRecordReply], of_all_jobs: bool, full: bool
) -> None:
    """Print the table. *of_all_jobs* adds a column JOB, and *full* the output."""
    rows = [
        Row(
            [
                *([record["job_id"]] if of_all_jobs else []),
                phrases.format_local_time(record["started_at"], with_seconds=True),
                apply_style(record["status"], record["status"]),
                "-"
                if (took := record["duration_seconds"]) is None
                else format_duration(took),
                record["trigger"],
                record.get("short_id", record["run_id"]),
            ],
            list(_list_notes(record)),
            list(_list_output_lines(record)) if full else (),
        )
        for record in records
    ]
    headers = ["JOB", "STARTED", "STATUS", "TOOK", "TRIGGER", "RUN"]
    print_table(headers if of_all_jobs else headers[1:], rows)


def _list_notes(record: HistoryRecordReply) -> Iterator[str]:
    """Yield the lines under a record's row: its detail, slots and missing output."""
    if record["detail"] or record["status"] == "failed":
        yield format_outcome(record)
    if line := record.get("stderr_line"):
        yield apply_style(phrases.quote_stderr_line(line), None)
    # A skip that has an exit code did run, and exited with its skip_exit_code.
    ran = record["status"] != "skipped" or record["exit_code"] is not None
    if record["slot"] and (record["trigger"] == "catch_up" or not ran):
        missed = record["missed_slots"]
        others = ""
        if missed > 1:
            others = f", and at {format_count(missed - 1, 'earlier time')}"
        late = phrases.to_unix_time(record["started_at"]) - phrases.to_unix_time(
            record["slot"]
        )
        lateness = (
            f"started {format_duration(int(late))} late; " if ran and late >= 1 else ""
        )
        slot = phrases.format_local_time(record["slot"])
        yield f"{lateness}it was due at {slot}{others}"
    if dropped := record["dropped_slots"]:
        yield f"{format_count(dropped, 'scheduled run')} skipped while this one ran"
    if missing := record.get("output_missing"):
        yield _MISSING_OUTPUT[missing]
    if hint := phrases.explain_empty_output(record):
        yield hint


def _list_output_lines(record: HistoryRecordReply) -> Iterator[str]:
    yield from phrases.split_lines(record.get("stdout", ""))
    if stderr := record.get("stderr"):
        yield "--- stderr ---"
        yield from phrases.split_lines(stderr)
