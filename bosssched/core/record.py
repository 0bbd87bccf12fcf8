"""What happened to a run, or to slots that got none."""

from enum import StrEnum

from attrs import frozen

from bosssched.core.instant import Instant

KEPT_RECORDS = 50


class Trigger(StrEnum):
    SCHEDULE = "schedule"
    CATCH_UP = "catch_up"
    MANUAL = "manual"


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


@frozen
class Outcome:
    """How a process ended."""

    status: Status
    detail: str | None = None
    exit_code: int | None = None
    signal: int | None = None
    duration_seconds: float | None = None
    cpu_seconds: float | None = None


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
    dropped_slots: int = 0
    duration_seconds: float | None = None
    cpu_seconds: float | None = None

    @property
    def ran(self) -> bool:
        """False for slots that were skipped; true for a run that said "not now"."""
        return self.status is not Status.SKIPPED or self.exit_code is not None


def summarize(ending: Outcome | Record) -> str:
    """One phrase, such as ``failed, exit 3``."""
    words = str(ending.status)
    if ending.status is Status.FAILED and ending.exit_code is not None:
        words += f", exit {ending.exit_code}"
    elif ending.status is Status.FAILED and ending.signal is not None:
        words += f", signal {ending.signal}"
    if ending.detail:
        words += ": " + ending.detail.removeprefix(f"{ending.status}: ")
    return words
