"""Applies the start rules to each due job, and remembers what the jobs wait for.

Jobs are decided in the order of their oldest slots. So if several jobs in a group are
ready, the one that has waited longest starts. A job that is not ready does not reserve
its group, and so can't keep the others waiting.
"""

from attrs import define, field
from twisted.logger import Logger

from bosssched.model.instant import Instant
from bosssched.model.job import Job
from bosssched.model.record import WaitReason
from bosssched.model.snapshot import Snapshot
from bosssched.scheduler import slots
from bosssched.scheduler.due.checks import Checks
from bosssched.scheduler.due.start_rules import StartRules
from bosssched.scheduler.slots import Wait
from bosssched.scheduler.timekeeper import Timekeeper
from bosssched.scheduler.transaction import Transaction

_log = Logger()


@define
class WaitingJobs:
    """The jobs whose slots are due but have not started, and what each waits for.

    Waits are found afresh in each round, so none needs a commit. The slots that wait
    stay where they are stored, in ``next_run_at`` and ``pending_slots``.
    """

    _time: Timekeeper
    _checks: Checks
    waits: dict[str, Wait] = field(init=False, factory=dict)  # By job id.
    # The times awake (see Timekeeper) at which a wait may end by itself.
    deadlines: list[float] = field(init=False, factory=list)
    # By job id, the wait that the job's next record will name as the cause of delay.
    _waits_to_record: dict[str, Wait] = field(init=False, factory=dict)

    def decide_due_jobs(
        self, transaction: Transaction, is_store_replaced: bool
    ) -> None:
        """Start or skip the slots of each due job, or note what they wait for."""
        now, snapshot = transaction.now, transaction.snapshot
        for job in list(snapshot.jobs.values()):
            if slots.is_dropping_slots(transaction, job):
                transaction.put(slots.queue_passed_slots(transaction, job, now))
        rules = StartRules(transaction, self._time, self._checks, is_store_replaced)
        waits = {}
        for oldest_slot, job in _find_due_jobs(snapshot, now):
            last_wait = self._waits_to_record.get(job.id)
            try:
                if wait := rules.decide(job, oldest_slot, last_wait):
                    waits[job.id] = wait
            except Exception as error:
                # Left enabled, the job would be due again at once, and for ever.
                _log.failure(
                    "internal error while deciding whether to start job {id}", id=job.id
                )
                reason = f"auto-disabled by an internal error ({error!r})"
                job = job.with_spec(enabled=False).with_state(disabled_reason=reason)
                transaction.put(job)
        self.deadlines = rules.deadlines
        self._replace_waits(waits)

    def wait_for_store(self, snapshot: Snapshot) -> None:
        """Make every due job wait, because the round's decisions could not be saved."""
        wait = Wait(WaitReason.STORE, "the daemon to be able to save its state")
        due_jobs = _find_due_jobs(snapshot, self._time.wall)
        self._replace_waits({job.id: wait for _, job in due_jobs})

    def _replace_waits(self, waits: dict[str, Wait]) -> None:
        """Make *waits* current, and cancel the checks that are no longer needed."""
        self.waits = waits
        earlier, self._waits_to_record = self._waits_to_record, {}
        for job_id, wait in waits.items():
            # Every start with a check waits for the check's first attempt, so that wait
            # is no cause of delay. Any earlier cause is kept instead.
            is_first_try = wait.reason is WaitReason.CHECK and not wait.has_failed_check
            if to_record := (earlier.get(job_id) if is_first_try else wait):
                self._waits_to_record[job_id] = to_record
        self._checks.discard_unneeded(waits)


def _find_due_jobs(snapshot: Snapshot, now: Instant) -> list[tuple[Instant, Job]]:
    """Return an (oldest due slot, job) pair for each due job, oldest slot first."""
    jobs = (
        (slots.find_oldest_due_slot(job, now), job) for job in snapshot.jobs.values()
    )
    due_jobs = [(slot, job) for slot, job in jobs if slot is not None]
    return sorted(due_jobs, key=lambda slot_and_job: slot_and_job[0])
