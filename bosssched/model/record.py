"""What happened to a run, or to slots that got none.

A ``detail`` is prose, which nothing here reads back. Whatever a rule or a view needs
to know of an ending is a field beside it.
"""

from enum import StrEnum

from attrs import asdict, frozen

from bosssched.model.fields import when_set
from bosssched.model.instant import SECOND, Instant
from bosssched.text import summary

KEPT_RECORDS = 50


class Trigger(StrEnum):
    SCHEDULE = "schedule"
    CATCH_UP = "catch_up"
    MANUAL = "manual"
    BOOT = "boot"


class Status(StrEnum):
    SUCCESS = "success"
    FAILED = "failed"
    TIMEOUT = "timeout"
    SPAWN_ERROR = "spawn_error"
    SKIPPED = "skipped"
    INTERRUPTED = "interrupted"

    @property
    def is_failure(self) -> bool:
        return self in (Status.FAILED, Status.TIMEOUT, Status.SPAWN_ERROR)


class WaitReason(StrEnum):
    """What a slot that is due can be waiting for."""

    WAKE = "wake"  # The machine settles after a sleep or a boot.
    PAUSE = "pause"
    RUN = "run"  # An earlier run with the job's id is still live.
    GROUP = "group"
    CHECK = "check"
    STORE = "store"  # The store can't be written.
    ROOM = "room"  # The limit on open files has been reached.


class Cause(StrEnum):
    """Why a record is ``skipped`` or ``interrupted``."""

    TOO_LATE = "too_late"
    NOT_NOW = "not_now"  # The run exited with the job's skip_exit_code.
    DISABLED = "disabled"  # The job was disabled while its slots waited.
    RESCHEDULED = "rescheduled"  # The job got a new schedule while its slots waited.
    CLOCK_WENT_BACK = "clock_went_back"
    STOPPED = "stopped"  # The job's user stopped the run.


@frozen
class Outcome:
    """How a process ended."""

    status: Status
    detail: str | None = None
    exit_code: int | None = None
    signal: int | None = None
    duration_seconds: float | None = None
    cpu_seconds: float | None = None
    limit_seconds: int | None = when_set(None)  # The timeout that it passed.
    note: str | None = when_set(None)  # What the detail says beyond that limit.

    @classmethod
    def timed_out(cls, seconds: int, note: str) -> "Outcome":
        detail = f"timed out after {seconds}s; {note}"
        return cls(Status.TIMEOUT, detail, limit_seconds=seconds, note=note)


@frozen(kw_only=True)
class Record:
    run_id: str
    job_id: str
    trigger: Trigger
    slot: Instant | None = None
    missed_slots: int = 0
    started_at: Instant
    finished_at: Instant
    status: Status
    exit_code: int | None = None
    signal: int | None = None
    detail: str | None = None
    stdout: str = ""
    stderr: str = ""
    dropped_slots: int = when_set(0)
    duration_seconds: float | None = when_set(None)
    cpu_seconds: float | None = when_set(None)
    first_slot: Instant | None = when_set(None)  # The oldest of several slots.
    waited_for: WaitReason | None = when_set(None)  # What last held its slots back.
    boot: str | None = when_set(None)  # The id of the boot that was its trigger.
    cause: Cause | None = when_set(None)
    limit_seconds: int | None = when_set(None)  # The timeout or the max_lateness.
    late_seconds: int | None = when_set(None)  # The lateness that passed the limit.
    note: str | None = when_set(None)  # What the detail says beyond those numbers.

    @property
    def ran(self) -> bool:
        """False for slots that were skipped; true for a run that said "not now"."""
        return self.status is not Status.SKIPPED or self.exit_code is not None

    @property
    def seconds(self) -> float:
        """How long it took: awake, or by the wall clock where that was not noted."""
        on_the_clock = max(0, self.finished_at - self.started_at) / SECOND
        return self.duration_seconds or on_the_clock


def how_it_exited(ending: Outcome | Record) -> str:
    """``exit 3`` or ``signal 9``; empty if there was no process."""
    if ending.exit_code is not None:
        return f"exit {ending.exit_code}"
    return "" if ending.signal is None else f"signal {ending.signal}"


def summarize(ending: Outcome | Record) -> str:
    """One phrase, such as ``failed, exit 3``."""
    return summary(asdict(ending))
