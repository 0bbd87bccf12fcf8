"""Phrases that several commands make from the fields of a reply.

Times are shown in the user's own zone, and durations in convenient units. A reply's
texts are never reworded, since they may quote a job's own output.
"""

from __future__ import annotations

import os
import time
from datetime import datetime

from bosssched.text import format_duration, format_outcome

TYPE_CHECKING = False
if TYPE_CHECKING:
    from bosssched.reply_types import (
        HistoryRecordReply,
        JobReply,
        PauseReply,
        RecordReply,
    )

# Until the user allows notifications, macOS drops them with no prompt and no error.
HOW_TO_ALLOW_NOTICES = (
    "macOS shows no notifications from boss-sched until you allow them for the app\n"
    "Script Editor. Open that app, run this line in it, and choose Allow:\n"
    '  display notification "test"\n'
    "To keep notifications on the screen, choose Alerts or Persistent for that app in\n"
    "System Settings > Notifications. Reminders are dialogs, and need no permission."
)
# The caveat to a list of the upcoming runs of a job that has once_per.
ASSUMES_SUCCESS = "assuming that each run succeeds"
_LOST_BUFFER_HINT = (
    "the run printed nothing before it was stopped. If it is Python or Perl, its "
    "output may have been lost in a buffer; --env PYTHONUNBUFFERED=1 or $| = 1 "
    "prevents that"
)
# Within this many days, a time is shown with its weekday and no date. Any further, and
# the weekday could be mistaken for today.
_DAYS_BY_NAME = 6


def to_unix_time(at: str) -> float:
    """Convert an RFC 3339 time to Unix time."""
    return datetime.fromisoformat(at).timestamp()


def format_local_time(at: str, with_seconds: bool = False) -> str:
    """Format an RFC 3339 time in the local zone, as in ``2027-03-01 09:00``.

    Seconds are shown if they are not zero, or if *with_seconds* is true. A time that is
    out of the local calendar's range is returned as it is.
    """
    try:
        moment = datetime.fromisoformat(at).astimezone()
    except (OverflowError, ValueError):
        return at
    precision = "seconds" if with_seconds or moment.second else "minutes"
    return moment.replace(tzinfo=None).isoformat(" ", precision)


def count_seconds_until(at: str) -> float:
    """Return the seconds from now until *at*, which are negative for a past time."""
    return to_unix_time(at) - time.time_ns() / 1e9


def format_time(at: str) -> str:
    """Format a time as in ``2027-03-01 09:00 (in 3h 20m)``."""
    return f"{format_local_time(at)} ({_format_distance(at)})"


def format_time_briefly(at: str, roughly: bool = False) -> str:
    """Format a time for a narrow column.

    A near time looks like ``Mon 09:00 (in 3h 20m)``, and a far one like ``2027-07-01
    09:00``. With *roughly*, the distance has only its largest unit.
    """
    if abs(count_seconds_until(at)) >= _DAYS_BY_NAME * 86_400:
        return format_local_time(at)[:16]  # Without the seconds.
    distance = _format_distance(at, roughly)
    return f"{datetime.fromisoformat(at).astimezone():%a %H:%M} ({distance})"


def format_rough_distance(at: str) -> str:
    """Format how far a time is from now, in its largest unit only, as in ``3h``."""
    return _format_time_from_now(at).split()[0]


def is_local_zone(zone: str) -> bool:
    """Return whether *zone* is the one that $TZ or /etc/localtime names.

    cron.zones could tell in more cases, but it is slow to load.
    """
    local_zone = os.environ.get("TZ") or os.path.realpath("/etc/localtime")
    # Compare the ends, so that /usr/share/zoneinfo/Europe/Berlin and :Europe/Berlin
    # both match Europe/Berlin, and UTC matches Etc/UTC.
    return f"/{local_zone.removeprefix(':')}".endswith(f"/{zone.removeprefix('Etc/')}")


def describe_next_run(job: JobReply) -> str:
    """Say when the job runs next, or why it does not."""
    spec, state, health = job["spec"], job["state"], job["health"]
    if not spec["enabled"]:
        why = " after too many failures" if state["disabled_reason"] else ""
        return f"none, as it is disabled{why}; 'enable' switches it on"
    if health["state"] == "waiting":
        # A job that waits for its upstream job has no slot that is due.
        prefix = "due now, but" if health["since"] else "none while it is"
        return f"{prefix} {health['reason']}"
    if at := state["next_run_at"]:
        return format_time(at) if count_seconds_until(at) > 0 else "due now"
    if health["state"] == "paused":
        return f"none while it is paused; '{health['fix']}' ends the pause"
    period = spec.get("once_per")
    limit = f" (once per {period})" if period else ""
    if upstream := spec["schedule"].get("job"):
        return f"after the next success of {upstream}{limit}"
    return f"after the next boot{limit}" if spec.get("at_boot") else "none"


def describe_pause(paused: PauseReply) -> str:
    """Say since when and until when something is paused."""
    until = format_time_briefly(paused["until"]) if paused["until"] else "you resume it"
    return f"paused since {format_local_time(paused['since'])[:16]}, until {until}"


def describe_health(job: JobReply) -> str:
    """Say why a job is in trouble, waits or is paused, and since when.

    Don't call this for a job that is ``ok``, whose health has no reason.
    """
    health, paused = job["health"], job["state"].get("paused")
    # Both tests are needed: a pause of all jobs is not in the job's own state, and a
    # paused job that is also in trouble is described by its trouble.
    if paused and health["state"] == "paused":
        return describe_pause(paused)
    since = f"; since {format_time_briefly(health['since'])}" if health["since"] else ""
    return f"{health['reason']}{since}"


def describe_outcome(record: RecordReply) -> str:
    """Say how a run ended, as in ``run r1: failed, exit 3 (after 2s)``."""
    took = record["duration_seconds"]
    after = "" if took is None else f" (after {format_duration(took)})"
    return f"run {record['run_id']}: {format_outcome(record)}{after}"


def is_waiting_to_start(job: JobReply) -> bool:
    """Return whether the job is due, and waits for something that has no known end."""
    health = job["health"]
    # A job that waits for its upstream job has no "since", as no slot is due.
    has_waiting_slot = health["state"] == "waiting" and health["since"] is not None
    waits_for_hours = "until" in health  # Then its next run is known.
    return has_waiting_slot and not waits_for_hours


def describe_check(job: JobReply) -> str | None:
    """Name the job's ``wait_for`` command, if a due run may be waiting for it."""
    check = job["spec"].get("wait_for")
    if not (check and is_waiting_to_start(job)):
        return None
    import shlex

    return f"--wait-for: {shlex.join(check)}"


def quote_stderr_line(line: str) -> str:
    """Label the last line of a failed run's stderr, for a note under its job or run."""
    return f"stderr: {line}"


def explain_empty_output(record: RecordReply | HistoryRecordReply) -> str | None:
    """Return a hint about buffering if a run was killed and printed nothing.

    A killed process has no chance to write out what it had buffered.
    """
    if record["status"] not in ("timeout", "interrupted") or "output_missing" in record:
        return None
    is_silent = record.get("stdout") == record.get("stderr") == ""
    return _LOST_BUFFER_HINT if had_process(record) and is_silent else None


def had_process(record: RecordReply | HistoryRecordReply) -> bool:
    """Return whether the run's program started, and so could have printed."""
    return record["signal"] is not None or record["exit_code"] is not None


def split_lines(output: str) -> list[str]:
    """Split *output* at newlines only, so that other controls can be shown escaped."""
    text = output.replace("\r\n", "\n").removesuffix("\n")
    return text.split("\n") if output else []


def _format_distance(at: str, roughly: bool = False) -> str:
    """Format how far off a time is, as in ``in 3h 20m`` or ``5s ago``."""
    distance = format_rough_distance(at) if roughly else _format_time_from_now(at)
    return f"in {distance}" if count_seconds_until(at) > 0 else f"{distance} ago"


def _format_time_from_now(at: str) -> str:
    """Format the time between now and *at*, past or future, as in ``3h 20m``."""
    return format_duration(max(1, int(abs(count_seconds_until(at)))))
