"""Prints jobs as the table of ``list``.

A row has only what fits in 80 columns. Anything longer is a note beneath it.
"""

from __future__ import annotations

from bosssched.cli.output import phrases
from bosssched.cli.output.screen import (
    Row,
    apply_style,
    join_styled,
    prevent_wrapping,
    print_table,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from bosssched.reply_types import JobReply, StateReply


def print_jobs(jobs: list[JobReply], stderr_lines: dict[str, str]) -> None:
    """Print the table. *stderr_lines* has each failing job's last line, by its id."""
    rows = [
        Row(
            [
                job["spec"]["id"],
                apply_style(job["health"]["state"], job["health"]["state"]),
                _format_next_run(job),
                _format_last_run(job["state"]),
                _format_schedule(job),
            ],
            list(_list_notes(job, stderr_lines.get(job["spec"]["id"]))),
        )
        for job in jobs
    ]
    print_table(["ID", "HEALTH", "NEXT RUN", "LAST RUN", "SCHEDULE"], rows)


def _format_next_run(job: JobReply) -> str:
    at = job["state"]["next_run_at"]
    if phrases.is_waiting_to_start(job) or (
        at and phrases.count_seconds_until(at) <= 0
    ):
        return "due"
    return phrases.format_time_briefly(at, roughly=True) if at else "-"


def _format_last_run(state: StateReply) -> str:
    """Format how and when the last run ended, as in ``failed 3h ago``."""
    status, finished_at = state["last_status"], state["last_finished_at"]
    if running := state["running"]:
        return f"running for {phrases.format_rough_distance(running['started_at'])}"
    if not (status and finished_at):
        return apply_style(status or "-", status)
    age = f"{phrases.format_rough_distance(finished_at)} ago"
    # The state has no time for a skip, but only for the last run that started.
    when = f"; ran {age}" if status == "skipped" else f" {age}"
    return join_styled(apply_style(status, status), when)


def _format_schedule(job: JobReply) -> str:
    """Format the schedule, with its zone if that is not the user's own."""
    zone = job["zone"]
    is_other_zone = zone and not phrases.is_local_zone(zone)
    return f"{job['schedule_text']} ({zone})" if is_other_zone else job["schedule_text"]


def _is_untried_since_failure(job: JobReply) -> bool:
    """Return whether only a change to the job, and no run, has ended its trouble."""
    state = job["state"]
    has_failed = state["last_status"] in ("failed", "timeout", "spawn_error")
    return has_failed and job["health"]["state"] == "ok" and not state["running"]


def _list_notes(job: JobReply, stderr_line: str | None) -> Iterator[str]:
    """Yield the lines under a job's row: its name, trouble, wait or pause.

    The name is left out if the id already says the same.
    """
    spec, health = job["spec"], job["health"]
    if spec["name"].lower().replace(" ", "-") != spec["id"].lower():
        yield spec["name"]
    if health["state"] in ("trouble", "waiting"):
        yield apply_style(phrases.describe_health(job), health["state"])
    if check := phrases.describe_check(job):
        yield prevent_wrapping(check)
    if _is_untried_since_failure(job):
        yield f"not run since you changed it; 'run-now {spec['id']} --wait' tries it"
    if stderr_line:
        yield apply_style(phrases.quote_stderr_line(stderr_line), None)
    if health["state"] == "trouble":
        yield prevent_wrapping(f"fix: {health['fix']}")
    if paused := job["state"].get("paused"):
        yield apply_style(phrases.describe_pause(paused), "paused")
