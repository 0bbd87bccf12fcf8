"""A job: what its user asked for, and where it stands."""

from collections.abc import Sized
from typing import Any

from attrs import Attribute, evolve, field, frozen

from bosssched.core.instant import Instant
from bosssched.core.record import Outcome, Status, Trigger
from bosssched.core.timetable import OneShot, Timetable

LARGEST_NUMBER = 2**31 - 1
NUMBER_FIELDS = (
    "timeout_seconds",
    "max_lateness_seconds",
    "kill_grace_seconds",
    "max_consecutive_failures",
    "on_failure_after",
)


def _not_blank(_: object, attribute: "Attribute[Any]", value: str) -> None:
    if not value.strip():
        raise ValueError(f"{attribute.name} must not be blank")


def _not_empty(_: object, attribute: "Attribute[Any]", value: Sized | None) -> None:
    if value is not None and not value:
        raise ValueError(f"{attribute.name} must not be empty")


def _not_negative(_: object, attribute: "Attribute[Any]", value: int) -> None:
    if value < 0:
        raise ValueError(f"{attribute.name} must not be negative")


def _positive(_: object, attribute: "Attribute[Any]", value: int) -> None:
    if value <= 0:
        raise ValueError(f"{attribute.name} must be above 0")


def _exit_code(_: object, attribute: "Attribute[Any]", value: int | None) -> None:
    if value is not None and not 1 <= value <= 255:
        raise ValueError(f"{attribute.name} must be from 1 to 255")


@frozen(kw_only=True)
class JobSpec:
    id: str = ""  # Empty until one is derived from the name.
    name: str = field(validator=_not_blank)
    schedule: Timetable
    command: tuple[str, ...] = field(validator=_not_empty)
    cwd: str | None = None
    env: dict[str, str] = field(factory=dict)
    timeout_seconds: int = field(default=600, validator=_positive)
    max_lateness_seconds: int = field(default=3600, validator=_not_negative)
    kill_grace_seconds: int = field(default=10, validator=_not_negative)
    delete_after_success: bool = False
    enabled: bool = True
    on_failure: tuple[str, ...] | None = field(default=None, validator=_not_empty)
    max_consecutive_failures: int = field(default=5, validator=_not_negative)
    on_failure_after: int = field(default=2, validator=_positive)
    skip_exit_code: int | None = field(default=None, validator=_exit_code)


@frozen
class Leader:
    """The first process of a group, told apart from later owners of its pid."""

    pid: int
    pid_start: int | None = None
    boot: str | None = None


@frozen(kw_only=True)
class Running:
    run_id: str
    pid: int | None = None
    pid_start: int | None = None
    started_at: Instant
    trigger: Trigger
    slot: Instant | None = None
    missed_slots: int = 0
    dropped_slots: int = 0
    boot: str | None = None

    @property
    def leader(self) -> Leader | None:
        return None if self.pid is None else Leader(self.pid, self.pid_start, self.boot)


@frozen
class Due:
    """Slots that have passed: the latest of them, and how many they are."""

    slot: Instant
    count: int
    # The clock has been here before, and the latest slot was dealt with then.
    revisited: bool = False


@frozen
class HookResult:
    """How ``on_failure`` went. There is no outcome until it has ended."""

    run_id: str
    outcome: Outcome | None = None


@frozen(kw_only=True)
class JobState:
    next_run_at: Instant | None = None
    consecutive_failures: int = 0
    disabled_reason: str | None = None
    running: Running | None = None
    last_status: Status | None = None
    last_finished_at: Instant | None = None
    consecutive_skips: int = 0
    last_hook: HookResult | None = None
    schedule_error: str | None = None
    # Slots that next_run_at had to move past before they could be decided.
    owed: Due | None = None
    # Slots that have been run, and that the clock has since stepped back over.
    spent_slots: tuple[Instant, ...] = ()
    # What next_run_at was before a step back moved it, in case that step was wrong.
    rewound_from: Instant | None = None


@frozen
class Job:
    spec: JobSpec
    state: JobState = field(factory=JobState)

    @property
    def id(self) -> str:
        return self.spec.id

    @property
    def is_one_shot(self) -> bool:
        return isinstance(self.spec.schedule, OneShot)

    @property
    def is_spent(self) -> bool:
        """Whether this is a one-shot that has nothing left to run."""
        return self.is_one_shot and not (self.state.next_run_at or self.state.owed)

    @property
    def is_auto_disabled(self) -> bool:
        return not self.spec.enabled and self.state.disabled_reason is not None

    def with_state(self, **changes: Any) -> "Job":
        return Job(self.spec, evolve(self.state, **changes))

    def with_spec(self, **changes: Any) -> "Job":
        return Job(evolve(self.spec, **changes), self.state)
