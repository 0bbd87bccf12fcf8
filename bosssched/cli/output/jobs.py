"""Prints jobs as the table of ``list``.

A row has only what fits in 80 columns. Anything longer is a note beneath it.
"""

from __future__ import annotations

from bosssched.cli.output import phrases
from bosssched.cli.output.screen import Row, print_table, styled, unbroken

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from bosssched.reply_types import JobReply, StateReply


def print_jobs(jobs: list[JobReply]) -> None:
    rows = [
        Row(
            [
                job["spec"]["id"],
                styled(job["health"]["state"], job["health"]["state"]),
                _next_run(job),
                _last_run(job["state"]),
                _schedule(job),
            ],
            list(_notes(job)),
        )
        for job in jobs
    ]
    print_table(["ID", "HEALTH", "NEXT RUN", "LAST RUN", "SCHEDULE"], rows)


def _next_run(job: JobReply) -> str:
    at = job["state"]["next_run_at"]
    has_waiting_slot = job["health"]["state"] == "waiting" and job["health"]["since"]
    if has_waiting_slot or (at and phrases.ahead(at) <= 0):
        return "due"
    return phrases.briefly(at) if at else "-"


def _last_run(state: StateReply) -> str:
    if state["running"]:
        return "running"
    return styled(state["last_status"] or "-", state["last_status"])


def _schedule(job: JobReply) -> str:
    zone = job["zone"]
    is_foreign = zone and not phrases.is_readers_zone(zone)
    return f"{job['schedule_text']} ({zone})" if is_foreign else job["schedule_text"]


def _notes(job: JobReply) -> Iterator[str]:
    spec, health = job["spec"], job["health"]
    if spec["name"].lower().replace(" ", "-") != spec["id"].lower():
        yield spec["name"]
    if health["state"] in ("trouble", "waiting"):
        yield styled(phrases.health(job), health["state"])
    if health["state"] == "trouble":
        yield unbroken(f"fix: {health['fix']}")
    if paused := job["state"].get("paused"):
        yield styled(phrases.pause(paused), "paused")
