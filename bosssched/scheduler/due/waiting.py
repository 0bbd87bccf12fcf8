"""All of a job's due slots get one decision: a run, a skip, or a wait.

Jobs are decided in the order of their oldest slots, so of those in a group that are
ready, the one that has waited longest goes. A job that is not ready holds no place,
and so can't keep the others waiting.
"""

from attrs import define, field
from twisted.logger import Logger

from bosssched.model.instant import SECOND, Instant
from bosssched.model.job import Due, Job, Running
from bosssched.model.record import Status, WaitReason
from bosssched.model.snapshot import Snapshot
from bosssched.scheduler import slots
from bosssched.scheduler.due.checks import Checks
from bosssched.scheduler.runs import outcomes, starts
from bosssched.scheduler.slots import Wait
from bosssched.scheduler.timekeeper import Timekeeper
from bosssched.scheduler.transaction import Transaction
from bosssched.text import quoted

_log = Logger()


@define
class WaitingRoom:
    """A wait is worked out afresh in each round, so none needs a commit.

    The slots that wait stay where they are stored, in ``next_run_at`` and ``owed``.
    """

    _time: Timekeeper
    _checks: Checks
    waits: dict[str, Wait] = field(init=False, factory=dict)  # By job id.
    # The times awake at which a wait may end by itself.
    deadlines: list[float] = field(init=False, factory=list)
    # What last held each job back, for its record. A check's first try is no cause.
    _causes: dict[str, Wait] = field(init=False, factory=dict)
    # The busy groups, each with the id and the run of the job that has it.
    _groups: dict[str, tuple[str, Running]] = field(init=False, factory=dict)

    def decide(self, transaction: Transaction, is_store_replaced: bool) -> None:
        now, snapshot = transaction.now, transaction.snapshot
        for job in list(snapshot.jobs.values()):
            if slots.drops_slots(transaction, job):
                transaction.put(slots.set_aside(transaction, job, now))
        self._groups, self.deadlines, waits = starts.busy_groups(snapshot), [], {}
        for since, job in _due_jobs(snapshot, now):
            if is_store_replaced:
                # After a crash, the next start would not know that the slot was spent.
                waits[job.id] = Wait(WaitReason.STORE, since, "a restart of the daemon")
                continue
            try:
                wait = self._put_off(snapshot, job, since)
                if wait := wait or self._decide(transaction, job, since):
                    waits[job.id] = wait
            except Exception as error:
                # Left enabled, the job would be due again at once, and for ever.
                _log.failure("could not decide job {id}", id=job.id)
                reason = f"auto-disabled by an internal error ({error!r})"
                job = job.with_spec(enabled=False).with_state(disabled_reason=reason)
                transaction.put(job)
        self._set(waits)

    def wait_for_store(self, snapshot: Snapshot) -> None:
        """The last decisions could not be saved, so none of them holds."""
        what = "the home's disk to take writes"
        due = _due_jobs(snapshot, self._time.wall)
        self._set({job.id: Wait(WaitReason.STORE, since, what) for since, job in due})

    def _set(self, waits: dict[str, Wait]) -> None:
        self.waits, earlier, self._causes = waits, self._causes, {}
        for job_id, wait in waits.items():
            is_first_try = wait.reason is WaitReason.CHECK and not wait.has_failed_check
            if cause := earlier.get(job_id) if is_first_try else wait:
                self._causes[job_id] = cause
        self._checks.keep_for(waits)

    def _put_off(self, snapshot: Snapshot, job: Job, since: Instant) -> Wait | None:
        """Find a wait that puts off the whole decision, even a skip."""
        if snapshot.pause_of(job):
            return Wait(WaitReason.PAUSE, since, "the end of a pause")
        if running := starts.live_run_of(snapshot, job):
            what = f"run {running.run_id} to end"
            return Wait(WaitReason.RUN, since, what, running.run_id)
        if self._time.is_held_by_wake(since):
            self.deadlines.append(self._time.awake + self._time.unsettled_seconds)
            what = "the machine to settle after a wake or a boot"
            return Wait(WaitReason.WAKE, since, what)
        return None

    def _decide(
        self, transaction: Transaction, job: Job, since: Instant
    ) -> Wait | None:
        due = slots.due(job, transaction.now)
        assert due is not None
        if due.revisited:
            outcomes.skip_revisited(transaction, job)
            return None

        # A check that was begun in time may finish.
        check = self._checks.attempt_of(job)
        judged_at = check.begun_at if check and check.may_pass else transaction.now
        late = self._time.lateness_once_settled(due.slot, judged_at)
        cause = self._check_wait(job, since) or self._causes.get(job.id)
        waited_for = cause.reason if cause else None
        if late > slots.lateness_limit(job, due):
            note = None
            if cause and cause.reason is not WaitReason.WAKE:
                note = f"it was waiting for {cause.what}"
            outcomes.skip_too_late(transaction, job, late, waited_for, note)
        elif check and check.outcome and check.outcome.status is Status.SPAWN_ERROR:
            starts.fail_to_start(transaction, job, check.outcome)
        elif wait := self._obstacle(transaction, job, since):
            self._note_when_too_late(job, due)
            return wait
        else:
            running = starts.run_due(transaction, job, waited_for)
            if job.spec.group:
                self._groups[job.spec.group] = job.id, running
        return None

    def _obstacle(
        self, transaction: Transaction, job: Job, since: Instant
    ) -> Wait | None:
        """Find a wait that puts off only the run, and may end in a skip."""
        if (group := job.spec.group) and group in self._groups:
            other, running = self._groups[group]
            what = f"group {quoted(group)}, which job {quoted(other)} has"
            return Wait(WaitReason.GROUP, since, what, running.run_id, other)
        check = self._checks.attempt_of(job)
        if transaction.room <= 0 and not (check and check.outcome is None):
            return Wait(WaitReason.ROOM, since, "room under the limit on open files")
        if job.spec.wait_for is None:
            return None
        check = self._checks.attempt(transaction, job)
        if check.has_passed:
            return None
        if check.outcome:
            self.deadlines.append(check.retry_at)
        first_try = Wait(WaitReason.CHECK, since, "its check")
        return self._check_wait(job, since) or first_try

    def _check_wait(self, job: Job, since: Instant) -> Wait | None:
        """Give the wait of a job whose check has failed since its slots came due."""
        failures = self._checks.get_failures(job)
        if failures is None:
            return None
        what = f"its check ({failures.last_words})"
        return Wait(WaitReason.CHECK, since, what, has_failed_check=True)

    def _note_when_too_late(self, job: Job, due: Due) -> None:
        now, awake = self._time.wall, self._time.awake
        late = self._time.lateness_once_settled(due.slot, now)
        if (left := slots.lateness_limit(job, due) + 1 - late) > 0:
            self.deadlines.append(awake + left - (now - due.slot) % SECOND / SECOND)


def _due_jobs(snapshot: Snapshot, now: Instant) -> list[tuple[Instant, Job]]:
    """The jobs that are due, each with its oldest slot, and in the order of those."""
    jobs = ((slots.oldest_due(job, now), job) for job in snapshot.jobs.values())
    due = [(since, job) for since, job in jobs if since is not None]
    return sorted(due, key=lambda each: each[0])
