"""The Job class, and the parts of a job's state.

A job is a spec, which its user writes, and a state, which the scheduler maintains. Both
are frozen. A change makes a new job, so a transaction that is not committed has no
effect.

A *slot* is a time at which a job's schedule says that it should run. A *one-shot* is a
job whose schedule has only one slot.

Two settings change a schedule's slots. ``once_per`` removes those of a period that has
had a success. ``between`` moves a slot that is outside the job's hours to their next
opening. A slot is stored at its scheduled time, and is moved each time it is read, so a
change of the hours or the zone can neither lose it nor bring it back.
"""

from datetime import date
from enum import StrEnum
from typing import Any

from attrs import evolve, field, frozen

from bosssched.cron.zones import is_known_zone
from bosssched.model.fields import always_written, when_set
from bosssched.model.instant import Instant
from bosssched.model.period import find_period_bounds
from bosssched.model.record import Outcome, Record, Status, Trigger, WaitReason
from bosssched.model.schedule import LOCAL, LocalZone
from bosssched.model.spec import JobSpec


@frozen
class SessionLeader:
    """Identifies a session leader: the first process of a run or other command.

    The start time and boot id distinguish it from a later process with the same pid.
    """

    pid: int
    pid_start: int | None = None  # When the process started, in the kernel's own unit.
    boot: str | None = None  # The kernel's id of the boot in which it started.


@frozen(kw_only=True)
class Running:
    """The stored details of a run that has started and has no record yet."""

    run_id: str
    pid: int | None = None  # The session leader's pid, once it is known.
    pid_start: int | None = None  # When that process started, in the kernel's own unit.
    started_at: Instant
    trigger: Trigger
    slot: Instant | None = None  # The slot that it runs for. A manual run has none.
    missed_slots: int = 0  # How many due slots it covers, including *slot*.
    first_slot: Instant | None = when_set(None)  # The oldest, if it covers several.
    # For a test run of a one-shot: the waiting slot that it uses up if it succeeds.
    stands_in_for: Instant | None = when_set(None)
    # How many slots have come due during this run, and so will get no run.
    dropped_slots: int = when_set(0)
    boot: str | None = when_set(None)  # The id of the boot in which it started.
    group: str | None = when_set(None)  # The job's group when the run began.
    waited_for: WaitReason | None = when_set(None)  # What last delayed its start.

    @property
    def session_leader(self) -> SessionLeader | None:
        return (
            None
            if self.pid is None
            else SessionLeader(self.pid, self.pid_start, self.boot)
        )


@frozen
class DueSlots:
    """A job's slots that have come due. Together they get one run or one skip."""

    slot: Instant  # The latest of the slots.
    count: int  # How many slots there are.
    # Whether the latest slot was already run or skipped, before the clock went back.
    was_already_handled: bool = when_set(False, key="revisited")
    first: Instant | None = when_set(None)  # The oldest, if there are several.
    at_boot: bool = when_set(False)  # Whether one of them is the start after a boot.

    @property
    def oldest(self) -> Instant:
        return self.first or self.slot


@frozen
class HookResult:
    """The result of a job's ``on_failure`` or ``on_success`` command."""

    run_id: str  # The id of the record that triggered the hook.
    outcome: Outcome | None = None  # None until the hook has ended.
    name: str = when_set("on_failure")  # Or "on_success".


@frozen
class Pause:
    """A period in which one job, or the whole home, starts no scheduled runs."""

    since: Instant
    until: Instant | None = None  # None if it lasts until the user resumes.
    # When the user was last reminded of the pause, or renewed it.
    reminded_at: Instant | None = when_set(None)


class TroubleKind(StrEnum):
    """The ways in which a job can need its user's attention."""

    AUTO_DISABLED = "auto_disabled"  # Disabled after too many failures in a row.
    UNSCHEDULABLE = "unschedulable"  # Its next slot can't be computed.
    FAILING = "failing"
    TIMED_OUT = "timed_out"
    INTERRUPTED = "interrupted"
    SKIPPED = "skipped"
    OVERDUE = "overdue"  # A slot has gone too long without a success.
    STUCK = "stuck"  # Its live run has lasted far longer than usual.

    @property
    def is_caused_by_failure(self) -> bool:
        """Whether the job's last failed run is what explains the trouble."""
        return self in (
            TroubleKind.FAILING,
            TroubleKind.TIMED_OUT,
            TroubleKind.AUTO_DISABLED,
        )


@frozen(kw_only=True)
class BadRecord:
    """A job's latest failure, interruption or serious skip, with no success since."""

    kind: TroubleKind  # FAILING, TIMED_OUT, INTERRUPTED or SKIPPED.
    since: Instant  # When the first bad record in a row was made.
    # Such as "failed with exit 3". It goes into notifications, so it quotes no output.
    summary: str = always_written(key="cause")
    # May quote the job's output, so it must not leave the machine.
    detail: str | None = when_set(None)
    was_seen: bool = when_set(False)  # Whether a client waited for the run's end.
    run_id: str | None = when_set(None)


@frozen
class LastNotification:
    """The latest notification that the user got about a job's trouble."""

    at: Instant
    reminders: int = when_set(0)  # How many reminders have followed the first one.
    kind: TroubleKind | None = when_set(None)  # The trouble that it reported.
    # The job's last_success_at when it was sent. If that changes, the job recovered.
    last_success_at: Instant | None = when_set(None)


@frozen
class PeriodSuccess:
    """The last success of a job that has ``once_per``."""

    started_at: Instant
    # The local date that it counts for, such as 2027-03-01. Travel does not change it.
    # None if the clock was wrong at the time, so that it counts for no period.
    day: str | None = field(default=None)

    @day.validator
    def _check_day(self, _: object, day: str | None) -> None:
        if day is not None:
            date.fromisoformat(day)


@frozen(kw_only=True)
class JobState:
    """What the scheduler keeps track of for one job."""

    # The oldest slot that has not been run, skipped or moved into *pending_slots*.
    next_run_at: Instant | None = None
    consecutive_failures: int = 0
    # Set only if the job was disabled automatically.
    disabled_reason: str | None = None
    running: Running | None = None  # The live run, if there is one.
    last_status: Status | None = None  # The status of the latest run or skip.
    last_finished_at: Instant | None = None  # When the latest run ended.
    last_success_at: Instant | None = when_set(None)
    period_success: PeriodSuccess | None = when_set(None)
    # How many times in a row due slots were skipped for being too late.
    consecutive_skips: int = when_set(0)
    last_hook: HookResult | None = when_set(None)
    # Why the job can't be scheduled, such as an unknown zone or a missing upstream job.
    schedule_error: str | None = when_set(None)
    # Due slots that still need a run or a skip, but that next_run_at has moved past or
    # never pointed to, such as a boot's.
    pending_slots: DueSlots | None = when_set(None, key="owed")
    # Slots that have been run, and that the clock has since stepped back over.
    slots_already_run: tuple[Instant, ...] = when_set((), key="spent_slots")
    # The value of next_run_at before the clock stepped back, kept in case the step
    # turns out to be wrong.
    rewound_from: Instant | None = when_set(None)
    zone: LocalZone | None = when_set(None)  # The machine's zone, if the job needs it.
    paused: Pause | None = when_set(None)  # The job's own pause, not the home's.
    # The job becomes overdue a while after this time. It is the oldest slot that no
    # success has followed, moved later by any time spent paused.
    awaiting_success_since: Instant | None = when_set(None, key="unmet_since")
    last_bad_record: BadRecord | None = when_set(None, key="trouble")
    # Kept until the trouble has ended, and the user has heard of any recovery.
    last_notification: LastNotification | None = when_set(None, key="told")
    # When new trouble was last reported. It is kept after the trouble ends, because a
    # job's new trouble is reported at most once a day.
    trouble_notified_at: Instant | None = when_set(None, key="trouble_told_at")
    # How long a pending notification has been delayed so far, not counting sleep.
    notification_delay_seconds: int = when_set(0)


@frozen
class Job:
    """A job's settings together with its current state."""

    spec: JobSpec
    state: JobState = field(factory=JobState)

    @property
    def id(self) -> str:
        return self.spec.id

    @property
    def is_one_shot(self) -> bool:
        return self.spec.schedule.only_slot is not None

    @property
    def has_used_only_slot(self) -> bool:
        """Whether this is a one-shot whose slot has already been used."""
        return self.is_one_shot and not (
            self.state.next_run_at or self.state.pending_slots
        )

    @property
    def is_done(self) -> bool:
        """Whether the job will never run again, except by hand."""
        return self.has_used_only_slot and not self.spec.at_boot

    @property
    def is_auto_disabled(self) -> bool:
        return not self.spec.enabled and self.state.disabled_reason is not None

    def is_final_record(self, record: Record) -> bool:
        """Return whether *record* is for the only slot of a one-shot that is done."""
        return self.is_done and record.slot is not None

    @property
    def zone_name(self) -> str:
        """The zone of the job's periods and hours: its schedule's, or the machine's."""
        zone = self.spec.schedule.zone
        if zone in (None, LOCAL):
            zone = self.state.zone.name if self.state.zone else None
        # Only a state.json from elsewhere has a job with no usable zone. Searching its
        # schedule reports that, and its health must still be computable.
        return zone if zone and is_known_zone(zone) else "UTC"

    @property
    def done_period(self) -> range:
        """The instants at which ``once_per`` leaves the job no slots. May be empty."""
        success, period = self.state.period_success, self.spec.once_per
        if success is None or success.day is None or period is None:
            return range(0)
        start, stop = find_period_bounds(period, success.day, self.zone_name)
        # After travel, the success may lie just outside its period in the new zone.
        return range(min(start, success.started_at), max(stop, success.started_at + 1))

    @property
    def next_due_at(self) -> Instant | None:
        """When the slot in ``next_run_at`` comes due, which allows for the hours."""
        slot = self.state.next_run_at
        return slot and self.move_into_hours(slot)

    def move_into_hours(self, instant: Instant) -> Instant:
        """Return *instant* if the job's hours allow it, or else their next opening."""
        if (hours := self.spec.between) is None:
            return instant
        opening, _ = hours.find_window(instant, self.zone_name)
        return max(instant, opening)

    def find_last_open_time(self, instant: Instant) -> Instant:
        """Return *instant* if the job's hours allow it, or else the last that they did.

        The slots that have come due by *instant* are those scheduled up to that time.
        """
        hours = self.spec.between
        return hours.find_last_open_time(instant, self.zone_name) if hours else instant

    def find_slot_after(self, instant: Instant) -> Instant | None:
        """Return the first slot after *instant*, if any, as scheduled and not moved."""
        schedule, zone, done = self.spec.schedule, self.state.zone, self.done_period
        slot = schedule.find_slot_after(instant, zone)
        if done and slot is not None and self.move_into_hours(slot) in done:
            slot = schedule.find_slot_after(self.find_last_open_time(done[-1]), zone)
        return slot

    def find_latest_slot(self, instant: Instant) -> Instant | None:
        """Return the last slot up to *instant*, if any, as scheduled and not moved."""
        schedule, zone, done = self.spec.schedule, self.state.zone, self.done_period
        slot = schedule.find_latest_slot(instant, zone)
        if done and slot is not None and self.move_into_hours(slot) in done:
            before = self.find_last_open_time(done.start - 1)
            slot = schedule.find_latest_slot(before, zone)
        return slot

    def count_slots(self, first: Instant, last: Instant) -> int:
        """Count the slots that come due from *first* to *last*, inclusive.

        Slots that move to the same opening count as one.
        """
        if not (done := self.done_period):
            return self._count_moved_slots(first, last)
        before = self._count_moved_slots(first, min(last, done.start - 1))
        return before + self._count_moved_slots(max(first, done.stop), last)

    def _count_moved_slots(self, first: Instant, last: Instant) -> int:
        """Count as ``count_slots`` does, but include the slots of a done period."""
        schedule, zone, hours = self.spec.schedule, self.state.zone, self.spec.between
        if hours is None:
            return schedule.count(first, last, zone)
        total, counted_until = 0, self.find_last_open_time(first - 1)
        # Count one window at a time: its first slot, moved or not, and then the rest.
        while (slot := schedule.find_slot_after(counted_until, zone)) is not None:
            opening, closing = hours.find_window(slot, self.zone_name)
            if (due_at := max(slot, opening)) > last:
                break
            counted_until = min(last, closing - 1)
            total += 1 + schedule.count(due_at + 1, counted_until, zone)
        return total

    def with_state(self, **changes: Any) -> "Job":
        """Return a copy of the job with these fields of its state changed."""
        return Job(self.spec, evolve(self.state, **changes))

    def with_spec(self, **changes: Any) -> "Job":
        """Return a copy of the job with these fields of its spec changed."""
        return Job(evolve(self.spec, **changes), self.state)
