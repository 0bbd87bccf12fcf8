"""A job is what its user asked for, the spec, and where it stands, the state.

Both are frozen. A change makes a new job, so a transaction that is not committed
leaves nothing behind.
"""

from enum import StrEnum
from typing import Any

from attrs import evolve, field, frozen

from bosssched.model.fields import always_written, when_set
from bosssched.model.instant import Instant
from bosssched.model.record import Outcome, Record, Status, Trigger, WaitReason
from bosssched.model.schedule import LocalZone
from bosssched.model.spec import JobSpec


@frozen
class Leader:
    """The first process of a session, told apart from later owners of its pid."""

    pid: int
    pid_start: int | None = None
    boot: str | None = None


@frozen(kw_only=True)
class Running:
    """What is stored of a run until it has its record."""

    run_id: str
    pid: int | None = None
    pid_start: int | None = None
    started_at: Instant
    trigger: Trigger
    slot: Instant | None = None
    missed_slots: int = 0
    first_slot: Instant | None = when_set(None)  # The oldest of several slots.
    # A one-shot's slot that is spent only if this run, which is a test, succeeds.
    stands_in_for: Instant | None = when_set(None)
    dropped_slots: int = when_set(0)
    boot: str | None = when_set(None)
    group: str | None = when_set(None)  # The job's group when the run began.
    waited_for: WaitReason | None = when_set(None)

    @property
    def leader(self) -> Leader | None:
        return None if self.pid is None else Leader(self.pid, self.pid_start, self.boot)


@frozen
class Due:
    """Slots that have passed: the latest of them, and how many they are."""

    slot: Instant
    count: int
    # The clock has been here before, and the latest slot was dealt with then.
    revisited: bool = when_set(False)
    first: Instant | None = when_set(None)  # The oldest of several slots.
    at_boot: bool = when_set(False)  # One of the slots is the start after a boot.

    @property
    def oldest(self) -> Instant:
        return self.first or self.slot


@frozen
class HookResult:
    """How ``on_failure`` or ``on_success`` went. A live one has no outcome yet."""

    run_id: str
    outcome: Outcome | None = None
    name: str = when_set("on_failure")


@frozen
class Pause:
    since: Instant
    until: Instant | None = None
    reminded_at: Instant | None = when_set(None)


class TroubleKind(StrEnum):
    """The ways in which a job can need its user's attention."""

    AUTO_DISABLED = "auto_disabled"
    UNSCHEDULABLE = "unschedulable"
    FAILING = "failing"
    TIMED_OUT = "timed_out"
    INTERRUPTED = "interrupted"
    SKIPPED = "skipped"
    OVERDUE = "overdue"
    STUCK = "stuck"


@frozen(kw_only=True)
class BadRecord:
    """A job's latest failure, interruption or serious skip, with no success since."""

    kind: TroubleKind  # FAILING, TIMED_OUT, INTERRUPTED or SKIPPED.
    since: Instant  # When the first bad record in a row was made.
    # Such as "failed with exit 3". It goes into notifications, so it holds no output.
    summary: str = always_written(key="cause")
    detail: str | None = when_set(None)  # May hold output, so it stays on the machine.
    was_seen: bool = when_set(False)  # Whether a client waited for the run's end.
    run_id: str | None = when_set(None)


@frozen
class LastNotification:
    """The latest notification that the user got about a job's trouble."""

    at: Instant
    reminders: int = when_set(0)  # How many reminders have followed the first one.
    kind: TroubleKind | None = when_set(None)  # The trouble that it reported.
    # The job's last success at the time. A different one means that it has recovered.
    last_success_at: Instant | None = when_set(None)


@frozen(kw_only=True)
class JobState:
    # The oldest slot that is neither decided nor in *pending_slots*.
    next_run_at: Instant | None = None
    consecutive_failures: int = 0
    disabled_reason: str | None = None
    running: Running | None = None
    last_status: Status | None = None
    last_finished_at: Instant | None = None
    last_success_at: Instant | None = when_set(None)
    consecutive_skips: int = when_set(0)
    last_hook: HookResult | None = when_set(None)
    schedule_error: str | None = when_set(None)
    # Slots that next_run_at had to move past before they could be decided.
    pending_slots: Due | None = when_set(None, key="owed")
    # Slots that have been run, and that the clock has since stepped back over.
    slots_already_run: tuple[Instant, ...] = when_set((), key="spent_slots")
    # What next_run_at was before a step back moved it, in case that step was wrong.
    rewound_from: Instant | None = when_set(None)
    zone: LocalZone | None = when_set(None)  # The zone that "local" last stood for.
    paused: Pause | None = when_set(None)
    # The oldest slot that no success has followed, moved on by any time paused.
    awaiting_success_since: Instant | None = when_set(None, key="unmet_since")
    last_bad_record: BadRecord | None = when_set(None, key="trouble")
    # Kept until the trouble has ended, and the user has heard of any recovery.
    last_notification: LastNotification | None = when_set(None, key="told")
    # When new trouble was last reported. It outlasts the trouble, for the daily limit.
    trouble_notified_at: Instant | None = when_set(None, key="trouble_told_at")
    # The seconds awake for which a pending notification has been delayed so far.
    notification_delay_seconds: int = when_set(0)


@frozen
class Job:
    spec: JobSpec
    state: JobState = field(factory=JobState)

    @property
    def id(self) -> str:
        return self.spec.id

    @property
    def is_one_shot(self) -> bool:
        return self.spec.schedule.only_slot is not None

    @property
    def is_spent(self) -> bool:
        """Whether this is a one-shot that has nothing left to run."""
        return self.is_one_shot and not (
            self.state.next_run_at or self.state.pending_slots
        )

    @property
    def is_done(self) -> bool:
        """Whether it will run again only by hand."""
        return self.is_spent and not self.spec.at_boot

    @property
    def is_auto_disabled(self) -> bool:
        return not self.spec.enabled and self.state.disabled_reason is not None

    def has_only(self, record: Record) -> bool:
        """Whether this is a one-shot, and *record* is all that it will get."""
        return self.is_done and record.slot is not None

    def slot_after(self, instant: Instant) -> Instant | None:
        return self.spec.schedule.after(instant, self.state.zone)

    def latest_slot(self, instant: Instant) -> Instant | None:
        return self.spec.schedule.latest(instant, self.state.zone)

    def count_slots(self, first: Instant, last: Instant) -> int:
        return self.spec.schedule.count(first, last, self.state.zone)

    def with_state(self, **changes: Any) -> "Job":
        return Job(self.spec, evolve(self.state, **changes))

    def with_spec(self, **changes: Any) -> "Job":
        return Job(evolve(self.spec, **changes), self.state)
