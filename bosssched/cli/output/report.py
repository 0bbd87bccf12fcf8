"""Prints the table of ``report``, with a mark for each day."""

from __future__ import annotations

from bosssched.cli.output import phrases
from bosssched.cli.output.marks import format_legend, format_mark
from bosssched.cli.output.screen import (
    Row,
    apply_style,
    join_styled,
    prevent_wrapping,
    print_paragraph,
    print_table,
)
from bosssched.text import format_count, format_duration

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from bosssched.reply_types import JobReportReply

# The text for each reason why slots were skipped or merged.
_REASONS = {
    "away": "the machine was asleep or the daemon was off",
    "too_late": "later than its --max-lateness",
    "not_now": "it exited with its --skip-exit-code",
    "still_running": "an earlier run was still running",
    "disabled": "it was disabled before they could run",
    "rescheduled": "its schedule changed before they could run",
    "waited_for_pause": "it was paused",
    "waited_for_hours": "it was outside its --between hours",
    "waited_for_check": "its --wait-for check had not passed",
    "waited_for_group": "another job of its group was running",
    "waited_for_run": "it waited for an earlier run",
    "waited_for_store": "state.json could not be written",
    "waited_for_room": "too many jobs were running",
}
_HEADERS = ["JOB", "SLOTS", "OK", "FAILED", "SKIPPED", "LAST OK", "USUALLY"]
_DAYS_IN_A_COLUMN = 15  # More days than this go on a line under the row.
_MAX_REMOVED_ROWS = 5


def print_report(all_jobs: list[JobReportReply]) -> None:
    """Print the table and its legend. *all_jobs* must not be empty."""
    # One-shots that removed themselves may be thousands, and would bury the other jobs.
    jobs = [job for job in all_jobs if not job["removed"] or job["failed"]]
    if (hidden_count := len(all_jobs) - len(jobs)) <= _MAX_REMOVED_ROWS:
        jobs, hidden_count = all_jobs, 0
    if len(all_jobs[0]["days"]) <= _DAYS_IN_A_COLUMN:
        rows = [
            Row([*_format_cells(job), _format_days(job)], [*_list_notes(job)])
            for job in jobs
        ]
        print_table([*_HEADERS, "DAYS"], rows)
    else:
        rows = [
            Row(_format_cells(job), [_format_days(job), *_list_notes(job)])
            for job in jobs
        ]
        print_table(_HEADERS, rows)
    if hidden_count:
        print_paragraph(
            f"{hidden_count:,} one-time jobs succeeded and removed themselves."
        )
    legend = format_legend(day for job in all_jobs for day in job["days"])
    print_paragraph(
        apply_style(f"DAYS, from {all_jobs[0]['first_day']}: {legend}", "dim")
    )


def _format_cells(job: JobReportReply) -> list[str]:
    """Return the job's cell for each of ``_HEADERS``."""
    last, usual = job["last_success_at"], job["usual_duration_seconds"]
    return [
        job["job_id"],
        f"{job['slots']:,}",
        f"{job['success']:,}",
        apply_style(f"{job['failed']:,}", "failed" if job["failed"] else None),
        apply_style(f"{job['skipped']:,}", "skipped" if job["skipped"] else None),
        f"{phrases.format_rough_distance(last)} ago" if last else "never",
        "-" if usual is None else format_duration(usual),
    ]


def _format_days(job: JobReportReply) -> str:
    """Format the job's row of day marks.

    A long row is split into weeks, counted back from today, so it can be read and
    wrapped.
    """
    marks = [format_mark(day) for day in job["days"]]
    if len(marks) > _DAYS_IN_A_COLUMN:
        for index in range(len(marks) - 7, 0, -7):
            marks.insert(index, " ")
    return join_styled(*marks)


def _list_notes(job: JobReportReply) -> Iterator[str]:
    """Yield the lines under a job's row: its health, and why slots had no run."""
    health = job["health"]
    if health["state"] == "trouble":
        yield apply_style(f"trouble: {health['reason']}", "trouble")
        yield prevent_wrapping(f"fix: {health['fix']}")
    elif health["state"] not in ("ok", "done") and health["reason"]:
        yield health["reason"]
    if job["waiting"]:
        yield f"{job['waiting']:,} still waiting to run"
    for reason, count in job["why_skipped"].items():
        yield f"{count:,} skipped: {_REASONS.get(reason, reason)}"
    for reason, count in job["why_merged"].items():
        yield f"{count:,} merged into a later run: {_REASONS.get(reason, reason)}"
    if job["interrupted"]:
        yield f"{job['interrupted']:,} interrupted"
    if job["manual"]:
        runs = format_count(job["manual"], "run")
        yield f"the results include {runs} started by hand, which SLOTS does not count"
    if not job["complete"]:
        since = phrases.format_local_time(job["since"])
        yield f"incomplete: runs before {since} may no longer be kept"
