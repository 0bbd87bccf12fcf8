"""The Record class, which is one entry in a job's history, and its parts.

A record describes either a run or slots that were skipped. Its ``detail`` is text for
people, and no code should parse it. Any fact that code needs has its own field.
"""

from enum import StrEnum

from attrs import asdict, frozen

from bosssched.model.fields import when_set
from bosssched.model.instant import SECOND, Instant
from bosssched.text import format_outcome

KEPT_RECORDS = 50  # How many of a job's latest records are always kept.


class Trigger(StrEnum):
    """Why a run was started."""

    SCHEDULE = "schedule"  # A single slot came due, and the run started on time.
    CATCH_UP = "catch_up"  # The run started late, or covers several slots.
    MANUAL = "manual"  # A user asked for the run.
    BOOT = "boot"  # The machine booted, and the job has at_boot set.


class Status(StrEnum):
    """How a run ended, or that its slots were skipped."""

    SUCCESS = "success"
    FAILED = "failed"
    TIMEOUT = "timeout"
    SPAWN_ERROR = "spawn_error"  # The program could not be started.
    SKIPPED = "skipped"
    INTERRUPTED = "interrupted"  # It was cut short, as by a stop or a shutdown.

    @property
    def is_failure(self) -> bool:
        """Whether this status adds to a job's count of consecutive failures."""
        return self in (Status.FAILED, Status.TIMEOUT, Status.SPAWN_ERROR)


class WaitReason(StrEnum):
    """Why a slot that is due has not started yet."""

    WAKE = "wake"  # The machine is settling after a sleep or a boot.
    PAUSE = "pause"  # The job or the whole home is paused.
    HOURS = "hours"  # It is outside the hours in which the job may start.
    RUN = "run"  # An earlier run with the job's id is still live.
    GROUP = "group"  # Another job of its group is running.
    CHECK = "check"  # The job's wait_for command has not passed.
    STORE = "store"  # The store can't be written.
    ROOM = "room"  # The limit on open files has been reached.


class Cause(StrEnum):
    """Why a record is ``skipped`` or ``interrupted``."""

    TOO_LATE = "too_late"  # The slot was later than max_lateness_seconds allows.
    NOT_NOW = "not_now"  # The run exited with the job's skip_exit_code.
    DISABLED = "disabled"  # The job was disabled while its slots waited.
    RESCHEDULED = "rescheduled"  # The job got a new schedule while its slots waited.
    CLOCK_WENT_BACK = "clock_went_back"  # Handled before the clock went back.
    STOPPED = "stopped"  # The job's user stopped the run.


@frozen
class Outcome:
    """How a process ended. Runs, hooks, checks and the notifier all have one."""

    status: Status
    detail: str | None = None  # An explanation for people.
    exit_code: int | None = None
    signal: int | None = None  # The number of the signal that killed it.
    # Counts only time that the machine was awake.
    duration_seconds: float | None = None
    cpu_seconds: float | None = None
    limit_seconds: int | None = when_set(None)  # The timeout, if it was exceeded.
    # For a timeout, the part of *detail* that follows "timed out after 60s; ".
    note: str | None = when_set(None)

    @classmethod
    def timed_out(cls, seconds: int, note: str) -> "Outcome":
        """Build the outcome of a process that exceeded a timeout of *seconds*."""
        detail = f"timed out after {seconds}s; {note}"
        return cls(Status.TIMEOUT, detail, limit_seconds=seconds, note=note)


@frozen(kw_only=True)
class Record:
    """One entry in a job's history: a finished run, or a skip of due slots."""

    run_id: str
    job_id: str
    trigger: Trigger
    # The latest slot that it covers. A manual run has none.
    slot: Instant | None = None
    missed_slots: int = 0  # How many due slots it covers, including *slot*.
    started_at: Instant
    finished_at: Instant
    status: Status
    exit_code: int | None = None
    signal: int | None = None  # The number of the signal that killed the run.
    detail: str | None = None  # An explanation for people.
    stdout: str = ""  # Only the last 16 KiB, as for *stderr*.
    stderr: str = ""
    # How many slots came due during the run, and so got no run.
    dropped_slots: int = when_set(0)
    duration_seconds: float | None = when_set(None)  # Counts only time awake.
    cpu_seconds: float | None = when_set(None)
    first_slot: Instant | None = when_set(None)  # The oldest, if it covers several.
    waited_for: WaitReason | None = when_set(None)  # What last delayed its slots.
    boot: str | None = when_set(None)  # The id of the boot that triggered it, if any.
    cause: Cause | None = when_set(None)
    # The timeout or the max_lateness_seconds that was exceeded.
    limit_seconds: int | None = when_set(None)
    late_seconds: int | None = when_set(None)  # How late the slot was, if too late.
    # If a limit was exceeded, the part of *detail* that follows the limit and the "; ".
    note: str | None = when_set(None)

    @property
    def ran(self) -> bool:
        """Whether a run was attempted, even one that exited with ``skip_exit_code``."""
        return self.status is not Status.SKIPPED or self.exit_code is not None

    @property
    def seconds(self) -> float:
        """The run's duration: time awake if that was recorded, or else wall time."""
        wall_seconds = max(0, self.finished_at - self.started_at) / SECOND
        return self.duration_seconds or wall_seconds


def format_exit(ending: Outcome | Record) -> str:
    """Return text such as ``exit 3`` or ``signal 9``, or "" if there was no process."""
    if ending.exit_code is not None:
        return f"exit {ending.exit_code}"
    return "" if ending.signal is None else f"signal {ending.signal}"


def summarize_ending(ending: Outcome | Record) -> str:
    """Describe how a process ended in one phrase, such as ``failed, exit 3``."""
    return format_outcome(asdict(ending))
