"""Prints the state of the daemon and of its home, for ``status`` and ``list``.

What blocks all jobs is printed before any one job's trouble, since it may be the cause.
"""

from __future__ import annotations

from bosssched.cli.output import phrases
from bosssched.cli.output.screen import (
    apply_style,
    join_styled,
    prevent_wrapping,
    print_paragraph,
)
from bosssched.errors import StateReplaced
from bosssched.text import format_count, format_duration

TYPE_CHECKING = False
if TYPE_CHECKING:
    from bosssched.reply_types import JobReply, StatusReply

_MAX_JOBS_SHOWN = 10


def print_daemon_summary(status: StatusReply) -> None:
    """Print the daemon's pid, uptime, version, home and counts of jobs."""
    uptime = format_duration(
        int(max(0, -phrases.count_seconds_until(status["started_at"])))
    )
    pid, version = status["pid"], status["version"]
    print_paragraph(f"running: pid {pid}, up {uptime}, version {version}")
    print_paragraph(prevent_wrapping(f"home: {status['home']}"))
    counts = [format_count(status["jobs"], "job"), f"{status['running']:,} running"]
    unusual = {
        "waiting": status["waiting"],
        "paused": status["paused_jobs"],
        "in trouble": status["trouble"],
    }
    counts += (f"{count:,} {label}" for label, count in unusual.items() if count)
    print_paragraph(", ".join(counts))


def print_problems(
    status: StatusReply, jobs: list[JobReply], stderr_lines: dict[str, str], cli: str
) -> None:
    """Print the home's problems, and the jobs in trouble, waiting or paused."""
    print_home_problems(status, cli)
    notable = [
        job
        for state in ("trouble", "waiting", "paused")
        for job in jobs
        if job["health"]["state"] == state
        # A pause of all jobs is printed once above, and not for each job.
        and (state != "paused" or job["state"].get("paused"))
    ]
    for job in notable[:_MAX_JOBS_SHOWN]:
        health = job["health"]
        job_id = apply_style(job["spec"]["id"], health["state"])
        print_paragraph(join_styled(job_id, ": ", phrases.describe_health(job)))
        if check := phrases.describe_check(job):
            print_paragraph(prevent_wrapping(check), indent=2)
        if line := stderr_lines.get(job["spec"]["id"]):
            print_paragraph(phrases.quote_stderr_line(line), indent=2)
        if health["state"] == "trouble":
            print_paragraph(prevent_wrapping(f"  fix: {health['fix']}"))
    if more := len(notable[_MAX_JOBS_SHOWN:]):
        print_paragraph(f"and {more:,} more; see '{cli} list'")
    for path in status["damaged_history"]:
        print_paragraph(prevent_wrapping(f"damaged history: {path}"))


def print_home_problems(status: StatusReply, cli: str) -> None:
    """Print what blocks every job: a store error, a replaced state.json or a pause."""
    if error := status["store_error"]:
        text = f"No job starts until the daemon can save its state again: {error}"
        print_paragraph(apply_style(text, "trouble"))
    if status.get("state_replaced"):
        print_paragraph(apply_style(f"{StateReplaced.problem}.", "trouble"))
        print_paragraph(prevent_wrapping(f"To load that file instead: {cli} restart"))
    if paused := status["paused"]:
        pause = phrases.describe_pause(paused)
        text = f"All jobs are {pause}; '{cli} resume' ends the pause."
        print_paragraph(apply_style(text, "paused"))
