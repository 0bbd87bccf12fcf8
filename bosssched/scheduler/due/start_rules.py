"""Decides whether a job may start now. Every kind of start asks this module.

Each row is a rule that can keep a job from starting. The columns give its effect on a
due slot, on a run by hand, and on the ``next_run_at`` that clients are shown:

=====================================  ========  ===========  ===============
Rule                                   Due slot  Run by hand  ``next_run_at``
=====================================  ========  ===========  ===============
``find_planned_wait``: a pause, hours  waits     ignores it   allows for it
``find_conflict``: other live runs     waits     is refused
``StartRules``: a wake, the store      waits     ignores it
``StartRules``: lateness               skipped
``StartRules``: the job's check        waits     tries it
=====================================  ========  ===========  ===============

A new reason to wait that follows from the job's settings and the time belongs in
``find_planned_wait``. The timer, ``forecast``, test runs and the message of a skipped
record then all take it into account. Whether its time counts towards being overdue is
decided in ``alerts.trouble``.
"""

import math
from collections.abc import Iterator

from attrs import define, field

from bosssched.errors import SchedulerError
from bosssched.model.instant import SECOND, Instant
from bosssched.model.job import DueSlots, Job, Running
from bosssched.model.record import Status, WaitReason
from bosssched.model.snapshot import Snapshot
from bosssched.scheduler import slots
from bosssched.scheduler.due.checks import Checks
from bosssched.scheduler.due.planned_waits import find_planned_wait
from bosssched.scheduler.runs import outcomes, starts
from bosssched.scheduler.slots import Wait
from bosssched.scheduler.timekeeper import Timekeeper
from bosssched.scheduler.transaction import Transaction
from bosssched.text import quote_text

# For each group that has a live run: the id of that run's job, and the run.
BusyGroups = dict[str, tuple[str, Running]]


def find_conflict(
    transaction: Transaction,
    job: Job,
    busy_groups: BusyGroups,
    needs_capacity: bool = True,
) -> Wait | None:
    """Return the wait for other live runs that keeps the job from starting, if any.

    The job may be running already, another job in its group may be, or too many
    processes may be live for the limit on open files. That limit is ignored unless
    *needs_capacity* is true.
    """
    if running := _find_live_run(transaction.snapshot, job):
        message = f"job is already running ({running.run_id})"
        return Wait(
            WaitReason.RUN,
            f"run {running.run_id} to end",
            blocking_run_id=running.run_id,
            refusal=SchedulerError(message, "already_running"),
        )
    if (group := job.spec.group) and group in busy_groups:
        other_id, running = busy_groups[group]
        message = (
            f"group {quote_text(group)} is busy: job {quote_text(other_id)} is running"
        )
        return Wait(
            WaitReason.GROUP,
            f"its turn in group {quote_text(group)}, behind job {quote_text(other_id)}",
            skips_when_too_late=True,
            blocking_run_id=running.run_id,
            blocking_job_id=other_id,
            refusal=SchedulerError(message, "group_busy"),
        )
    if needs_capacity and transaction.free_capacity <= 0:
        message = (
            "too many jobs are running for the daemon's limit on open files; try "
            "again when some have finished"
        )
        return Wait(
            WaitReason.ROOM,
            "other runs to end (the daemon is at its limit on open files)",
            skips_when_too_late=True,
            refusal=SchedulerError(message, "over_limit"),
        )
    return None


@define
class StartRules:
    """Decides, in one round, whether each due job starts, waits or is skipped."""

    _transaction: Transaction
    _time: Timekeeper
    _checks: Checks
    _is_store_replaced: bool  # Whether another program has replaced state.json.
    # The times awake (see Timekeeper) at which a wait may end, or become a skip.
    deadlines: list[float] = field(init=False, factory=list)
    _busy_groups: BusyGroups = field(init=False)

    def __attrs_post_init__(self) -> None:
        self._busy_groups = _find_busy_groups(self._transaction.snapshot)

    def decide(
        self, job: Job, oldest_slot: Instant, last_wait: Wait | None
    ) -> Wait | None:
        """Start or skip the job's due slots, or else return what they wait for.

        *last_wait* is what they waited for in earlier rounds, for their record.
        """
        transaction = self._transaction
        waits = [wait for wait in self._find_waits(job, oldest_slot) if wait]
        # During some waits, such as a pause, slots are not even skipped.
        for wait in waits:
            if not wait.skips_when_too_late:
                return self._add_deadline(wait)

        due = slots.find_due_slots(job, transaction.now)
        assert due is not None
        if due.was_already_handled:  # That was before the clock stepped back.
            outcomes.skip_already_handled(transaction, job)
            return None
        last_wait = self._checks.find_failed_wait(job) or last_wait
        if self._skip_if_too_late(job, due, last_wait):
            return None
        check = self._checks.find_current_attempt(job)
        if check and check.outcome and check.outcome.status is Status.SPAWN_ERROR:
            starts.record_failed_start(transaction, job, check.outcome)
            return None

        # The check comes last, because its result holds only for an immediate start.
        if obstacle := (waits[0] if waits else self._try_check(job)):
            self._add_lateness_deadline(job, due)
            return self._add_deadline(obstacle)
        running = starts.start_due_run(
            transaction, job, last_wait.reason if last_wait else None
        )
        if job.spec.group:
            self._busy_groups[job.spec.group] = job.id, running
        return None

    def _find_waits(self, job: Job, oldest_slot: Instant) -> Iterator[Wait | None]:
        """Yield the waits that apply to the job, the most important first.

        None stands for a rule that does not apply. Lateness and the job's check are
        left to ``decide``.
        """
        transaction = self._transaction
        if self._is_store_replaced:
            # The next daemon will load the other program's file, which would not show
            # that this slot had run. It would then run the slot a second time.
            yield Wait(WaitReason.STORE, "a restart of the daemon")
        yield find_planned_wait(transaction.snapshot, job, transaction.now)
        check = self._checks.find_current_attempt(job)
        # The limit on processes must not cancel a check that is already running.
        is_checking = check is not None and check.outcome is None
        yield find_conflict(
            transaction, job, self._busy_groups, needs_capacity=not is_checking
        )
        if self._time.is_delayed_by_wake(oldest_slot):
            time_left = math.ceil(self._time.unsettled_seconds * SECOND)
            yield Wait(
                WaitReason.WAKE,
                "the machine to be ready after waking or booting",
                until=self._time.wall + time_left,
            )

    def _skip_if_too_late(
        self, job: Job, due: DueSlots, last_wait: Wait | None
    ) -> bool:
        """Skip the slots if they are past the job's limit. Return whether they were."""
        # Unless the check has failed, measure lateness as of when it began, so that a
        # check which began in time may finish and still start the job.
        check = self._checks.find_current_attempt(job)
        at = check.begun_at if check and check.may_pass else self._transaction.now
        late_seconds = self._time.compute_lateness_after_settling(due.slot, at)
        if late_seconds <= slots.compute_lateness_limit(job, due):
            return False
        reason = last_wait.reason if last_wait else None
        note = None
        # The wait after a wake is not part of the lateness, so it is not the cause.
        if last_wait and reason is not WaitReason.WAKE:
            note = f"it was waiting for {last_wait.description}"
        outcomes.skip_too_late(self._transaction, job, late_seconds, reason, note)
        return True

    def _try_check(self, job: Job) -> Wait | None:
        """Try the job's check if it is time to, and return a wait until it passes."""
        if job.spec.wait_for is None:
            return None
        check = self._checks.attempt_if_due(self._transaction, job)
        if check.has_passed:
            return None
        if check.outcome:
            self.deadlines.append(check.retry_at)
        first_try = Wait(
            WaitReason.CHECK, "its --wait-for check to pass", skips_when_too_late=True
        )
        return self._checks.find_failed_wait(job) or first_try

    def _add_deadline(self, wait: Wait) -> Wait:
        """Ask for a round when *wait* ends by itself, if it does. Return *wait*."""
        time = self._time
        if wait.until is not None:
            self.deadlines.append(time.awake + (wait.until - time.wall) / SECOND)
        return wait

    def _add_lateness_deadline(self, job: Job, due: DueSlots) -> None:
        """Ask for a round at the time when the slots become too late to run."""
        now, awake = self._time.wall, self._time.awake
        late_seconds = self._time.compute_lateness_after_settling(due.slot, now)
        # Slots are too late one second past the limit.
        seconds_left = slots.compute_lateness_limit(job, due) + 1 - late_seconds
        if seconds_left > 0:
            # Lateness is counted in whole seconds, and part of one has already passed.
            fraction = (now - due.slot) % SECOND / SECOND
            self.deadlines.append(awake + seconds_left - fraction)


def require_free_to_start(transaction: Transaction, job: Job) -> None:
    """Raise SchedulerError if other live runs keep the job from being run by hand."""
    groups = _find_busy_groups(transaction.snapshot) if job.spec.group else {}
    if conflict := find_conflict(transaction, job, groups):
        assert conflict.refusal
        raise conflict.refusal


def _find_busy_groups(snapshot: Snapshot) -> BusyGroups:
    """Return the groups that have a live run.

    If a job's group was changed during its run, both the old and the new group are
    busy.
    """
    busy = {}
    for job in snapshot.jobs.values():
        if running := job.state.running:
            for group in filter(None, (running.group, job.spec.group)):
                busy[group] = job.id, running
    for removed in snapshot.removed_runs.values():
        if removed.running.group:
            busy[removed.running.group] = removed.job_id, removed.running
    return busy


def _find_live_run(snapshot: Snapshot, job: Job) -> Running | None:
    """Return the job's own live run, or that of a removed job which had its id."""
    removed = (
        run.running for run in snapshot.removed_runs.values() if run.job_id == job.id
    )
    return job.state.running or next(removed, None)
