"""People read a reply's times in their own zone, and its spans in their own units.

These phrases are made from a reply's fields. Its texts are printed as they come, since
they may quote a job's own output.
"""

from __future__ import annotations

import os
import time
from datetime import datetime

from bosssched.text import span
from bosssched.text import summary as summary

TYPE_CHECKING = False
if TYPE_CHECKING:
    from bosssched.reply_types import (
        HistoryRecordReply,
        JobReply,
        PauseReply,
        RecordReply,
    )

# Until they are allowed, macOS shows no notice, asks nothing and reports no error.
HOW_TO_ALLOW_NOTICES = (
    "macOS shows no notice until you allow Script Editor to. Open that app, run\n"
    '  display notification "test"\n'
    "in it, and allow it. For notices to stay, choose Alerts or Persistent for it in\n"
    "System Settings > Notifications. Reminders are dialogs, and need none of this."
)
_BUFFERED = (
    "the run printed nothing, but its output may have been lost in its own buffer; "
    "for Python add --env PYTHONUNBUFFERED=1 to the job, and in Perl set $| = 1"
)
_DAYS_BY_NAME = 6  # Any further, and a day's name could mean two days.


def seconds(at: str) -> float:
    """The Unix time of an RFC 3339 one."""
    return datetime.fromisoformat(at).timestamp()


def local(at: str, seconds: bool = False) -> str:
    try:
        moment = datetime.fromisoformat(at).astimezone()
    except (OverflowError, ValueError):
        return at
    precision = "seconds" if seconds or moment.second else "minutes"
    return moment.replace(tzinfo=None).isoformat(" ", precision)


def ahead(at: str) -> float:
    """How many seconds ahead a time is. For the past that is negative."""
    return seconds(at) - time.time_ns() / 1e9


def when(at: str) -> str:
    """As in ``2027-03-01 09:00 (in 3h 20m)``."""
    return f"{local(at)} ({_distance(at)})"


def briefly(at: str) -> str:
    """For a narrow column, as in ``Mon 09:00 (in 3h 20m)`` or ``2027-07-01 09:00``."""
    if abs(ahead(at)) >= _DAYS_BY_NAME * 86_400:
        return local(at)[:16]
    return f"{datetime.fromisoformat(at).astimezone():%a %H:%M} ({_distance(at)})"


def is_readers_zone(zone: str) -> bool:
    """Whether *zone* is plainly the reader's own.

    cron.zones could tell in more cases, but it is slow to load.
    """
    ours = os.environ.get("TZ") or os.path.realpath("/etc/localtime")
    return f"/{ours.removeprefix(':')}".endswith(f"/{zone.removeprefix('Etc/')}")


def next_run(job: JobReply) -> str:
    """When the job runs next, or why it does not."""
    spec, state, health = job["spec"], job["state"], job["health"]
    if not spec["enabled"]:
        return "auto-disabled" if state["disabled_reason"] else "disabled"
    if health["state"] == "waiting":
        # A job that waits for its upstream job has no slot that is due.
        prefix = "due, and" if health["since"] else "none while it is"
        return f"{prefix} {health['reason']}"
    if state["next_run_at"]:
        return when(state["next_run_at"])
    if health["state"] == "paused":
        return f"none while it is paused; '{health['fix']}' ends that"
    if leader := spec["schedule"].get("job"):
        return f"after the next success of {leader}"
    return "after the next boot" if spec.get("at_boot") else "none"


def pause(paused: PauseReply) -> str:
    until = briefly(paused["until"]) if paused["until"] else "you resume it"
    return f"paused since {local(paused['since'])[:16]}, until {until}"


def health(job: JobReply) -> str:
    """Why a job is in trouble, waits or is paused, and since when."""
    health, paused = job["health"], job["state"].get("paused")
    if paused and health["state"] == "paused":
        return pause(paused)
    since = f"; since {briefly(health['since'])}" if health["since"] else ""
    return f"{health['reason']}{since}"


def outcome(record: RecordReply) -> str:
    took = record["duration_seconds"]
    after = "" if took is None else f" (after {span(took)})"
    return f"run {record['run_id']}: {summary(record)}{after}"


def why_silent(record: RecordReply | HistoryRecordReply) -> str | None:
    """A process that we ended had no chance to write out what it had buffered."""
    if record["status"] not in ("timeout", "interrupted") or "output_missing" in record:
        return None
    had_process = record["signal"] is not None or record["exit_code"] is not None
    is_silent = record.get("stdout") == record.get("stderr") == ""
    return _BUFFERED if had_process and is_silent else None


def lines_of(output: str) -> list[str]:
    """Split at line ends alone, so that other control characters can be shown."""
    text = output.replace("\r\n", "\n").removesuffix("\n")
    return text.split("\n") if output else []


def _distance(at: str) -> str:
    left = ahead(at)
    distance = span(max(1, int(abs(left))))
    return f"in {distance}" if left > 0 else f"{distance} ago"
