"""The report as a table, with a strip of days."""

from __future__ import annotations

from bosssched.cli.output import phrases
from bosssched.cli.output.screen import (
    Row,
    joined,
    print_paragraph,
    print_table,
    styled,
    unbroken,
)
from bosssched.text import counted, span

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from bosssched.reply_types import JobReportReply

# What a day was like: its mark, the mark's style, and its meaning.
_MARKS = {
    "success": ("+", "success", "ran well"),
    "partial": ("~", "skipped", "some skipped"),
    "skipped": ("-", "skipped", "skipped"),
    "interrupted": ("!", "interrupted", "interrupted"),
    "failed": ("x", "failed", "failed"),
    None: (".", "dim", "nothing"),
}
_REASONS = {
    "away": "asleep, or no daemon",
    "too_late": "too late",
    "not_now": 'it said "not now"',
    "still_running": "an earlier run was still live",
    "disabled": "it was disabled first",
    "rescheduled": "it got a new schedule first",
    "waited_for_pause": "it was paused",
    "waited_for_check": "it waited for its check",
    "waited_for_group": "it waited for its group",
    "waited_for_run": "it waited for an earlier run",
    "waited_for_store": "state.json could not be written",
    "waited_for_room": "too many runs were live",
}
_HEADERS = ["JOB", "SLOTS", "OK", "FAILED", "SKIPPED", "LAST OK", "USUALLY"]
_DAYS_IN_A_COLUMN = 15
_MOST_REMOVED = 5


def print_report(all_jobs: list[JobReportReply]) -> None:
    # Thousands of reminders must not bury the jobs that matter.
    jobs = [job for job in all_jobs if not job["removed"] or job["failed"]]
    if (gone := len(all_jobs) - len(jobs)) <= _MOST_REMOVED:
        jobs, gone = all_jobs, 0
    if len(all_jobs[0]["days"]) <= _DAYS_IN_A_COLUMN:
        rows = [Row([*_cells(job), _strip(job)], [*_notes(job)]) for job in jobs]
        print_table([*_HEADERS, "DAYS"], rows)
    else:
        rows = [Row(_cells(job), [_strip(job), *_notes(job)]) for job in jobs]
        print_table(_HEADERS, rows)
    if gone:
        print_paragraph(f"{gone:,} one-shots ran well and removed themselves.")
    seen = {day for job in all_jobs for day in job["days"]}
    used = (_MARKS[day] for day in _MARKS if day in seen)
    legend = ", ".join(f"{mark} {meaning}" for mark, _, meaning in used)
    print_paragraph(styled(f"Days from {all_jobs[0]['first_day']}: {legend}", "dim"))


def _cells(job: JobReportReply) -> list[str]:
    last, usual = job["last_success_at"], job["usual_duration_seconds"]
    ago = last and span(max(1, int(-phrases.ahead(last)))).split()[0] + " ago"
    return [
        job["job_id"],
        f"{job['slots']:,}",
        f"{job['success']:,}",
        styled(f"{job['failed']:,}", "failed" if job["failed"] else None),
        styled(f"{job['skipped']:,}", "skipped" if job["skipped"] else None),
        ago or "never",
        "-" if usual is None else span(usual),
    ]


def _strip(job: JobReportReply) -> str:
    """A long one comes in weeks, so that it can be read and wrapped."""
    marks = [styled(*_MARKS[day][:2]) for day in job["days"]]
    if len(marks) > _DAYS_IN_A_COLUMN:
        for place in range(len(marks) - 7, 0, -7):
            marks.insert(place, " ")
    return joined(*marks)


def _notes(job: JobReportReply) -> Iterator[str]:
    health = job["health"]
    if health["state"] == "trouble":
        yield styled(f"trouble: {health['reason']}", "trouble")
        yield unbroken(f"fix: {health['fix']}")
    elif health["state"] not in ("ok", "done") and health["reason"]:
        yield health["reason"]
    for why, count in job["why_skipped"].items():
        yield f"{count:,} skipped: {_REASONS.get(why, why)}"
    for why, count in job["why_merged"].items():
        yield f"{count:,} merged into a later run: {_REASONS.get(why, why)}"
    if job["interrupted"]:
        yield f"{job['interrupted']:,} interrupted"
    if job["manual"]:
        yield f"includes {counted(job['manual'], 'run')} by hand"
    if not job["complete"]:
        since = phrases.local(job["since"])
        yield f"incomplete: runs before {since} may no longer be kept"
