"""Prints how the daemon and its home stand.

What holds back all jobs comes before any one job's trouble, since it may be the cause.
"""

from __future__ import annotations

from bosssched.cli.output import phrases
from bosssched.cli.output.screen import joined, print_paragraph, styled, unbroken
from bosssched.errors import StateReplaced
from bosssched.text import counted, span

TYPE_CHECKING = False
if TYPE_CHECKING:
    from bosssched.reply_types import JobReply, StatusReply

_MOST_JOBS = 10


def print_daemon(status: StatusReply) -> None:
    uptime = span(int(max(0, -phrases.ahead(status["started_at"]))))
    pid, version = status["pid"], status["version"]
    print_paragraph(f"running: pid {pid}, up {uptime}, version {version}")
    print_paragraph(unbroken(f"home: {status['home']}"))
    counts = [counted(status["jobs"], "job"), f"{status['running']:,} running"]
    unusual = {
        "waiting": status["waiting"],
        "paused": status["paused_jobs"],
        "in trouble": status["trouble"],
    }
    counts += (f"{count:,} {label}" for label, count in unusual.items() if count)
    print_paragraph(", ".join(counts))


def print_standing(status: StatusReply, jobs: list[JobReply], cli: str) -> None:
    """All that keeps a job from running as it should, trouble first."""
    print_what_holds_all(status, cli)
    notable = [
        job
        for state in ("trouble", "waiting", "paused")
        for job in jobs
        if job["health"]["state"] == state
        and (state != "paused" or job["state"].get("paused"))
    ]
    for job in notable[:_MOST_JOBS]:
        health = job["health"]
        job_id = styled(job["spec"]["id"], health["state"])
        print_paragraph(joined(job_id, ": ", phrases.health(job)))
        if health["state"] == "trouble":
            print_paragraph(unbroken(f"  fix: {health['fix']}"))
    if more := len(notable[_MOST_JOBS:]):
        print_paragraph(f"and {more:,} more; see '{cli} list'")
    for path in status["damaged_history"]:
        print_paragraph(unbroken(f"damaged history: {path}"))


def print_what_holds_all(status: StatusReply, cli: str) -> None:
    if error := status["store_error"]:
        words = f"store error: {error}; nothing starts until that is mended"
        print_paragraph(styled(words, "trouble"))
    if status["state_replaced"]:
        print_paragraph(styled(f"{StateReplaced.problem}.", "trouble"))
        print_paragraph(unbroken(f"To load that file instead: {cli} restart"))
    if paused := status["paused"]:
        words = f"The whole home is {phrases.pause(paused)}; '{cli} resume' ends that."
        print_paragraph(styled(words, "paused"))
