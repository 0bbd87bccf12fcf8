"""A job with a ``wait_for`` check starts on a fresh answer, or not at all.

An answer that can't be acted on at once is void, since what the check saw may not
last. For the same reason nothing here is stored: a new daemon asks again.
"""

from collections.abc import Callable, Mapping

from attrs import define, evolve, field, frozen

from bosssched.model.instant import Instant
from bosssched.model.job import Job
from bosssched.model.record import Outcome, Status, WaitReason, how_it_exited
from bosssched.model.spec import JobSpec
from bosssched.scheduler.interfaces import IProcess
from bosssched.scheduler.runs.processes import Processes
from bosssched.scheduler.slots import Wait
from bosssched.scheduler.timekeeper import Timekeeper
from bosssched.scheduler.transaction import Transaction

# A network is often back in seconds, but a disk may be away for days. So tries thin
# out, yet stay close enough for a job to start soon after its disk is plugged in.
_FIRST_RETRY_SECONDS, _LONGEST_RETRY_SECONDS = 5, 60


@define(eq=False)
class Attempt:
    """One run of a check."""

    spec: JobSpec
    jumps: int  # How often the clock had jumped when the attempt began.
    begun_at: Instant
    begun_awake: float
    process: IProcess | None = None
    outcome: Outcome | None = None
    retry_at: float = 0  # After a failure, the time awake for the next attempt.

    @property
    def has_passed(self) -> bool:
        return self.outcome is not None and self.outcome.status is Status.SUCCESS

    @property
    def may_pass(self) -> bool:
        return self.outcome is None or self.has_passed


@frozen
class Failures:
    """The attempts that have failed since a job's slots came due."""

    spec: JobSpec  # The job as it was at the last of them.
    count: int
    last_words: str


@define
class Checks:
    _processes: Processes
    _time: Timekeeper
    _ask_for_round: Callable[[], None]
    failures: dict[str, Failures] = field(init=False, factory=dict)  # By job id.
    _attempts: dict[str, Attempt] = field(init=False, factory=dict)

    def attempt_of(self, job: Job) -> Attempt | None:
        """An answer is void once the job has changed or the machine has slept."""
        last = self._attempts.get(job.id)
        if last and (last.spec is not job.spec or last.jumps != self._time.jumps):
            self._drop(job.id)
        return self._attempts.get(job.id)

    def find_failed_wait(self, job: Job) -> Wait | None:
        """Return the wait of a job whose check has failed since its slots came due.

        Failures of a check that the job no longer has are forgotten.
        """
        failures = self.failures.get(job.id)
        if failures is None:
            return None
        if not failures.spec.has_same_check(job.spec):
            del self.failures[job.id]
            return None
        what = f"its check ({failures.last_words})"
        return Wait(WaitReason.CHECK, what, can_end_in_skip=True, has_failed_check=True)

    def attempt(self, transaction: Transaction, job: Job) -> Attempt:
        """Give the last attempt, or a new one if it is time for that."""
        last, time = self.attempt_of(job), self._time
        if last is None or (not last.may_pass and last.retry_at <= time.awake):
            transaction.room -= 1
            self._attempts[job.id] = Attempt(
                job.spec, time.jumps, time.wall, time.awake
            )
        return self._attempts[job.id]

    def keep_for(self, waits: Mapping[str, Wait]) -> None:
        """Void the answers of jobs that now wait for something else.

        An attempt that is still live goes on while its group is busy. Otherwise a
        slow check could never finish between the runs of a frequent job.
        """
        self.failures = {k: each for k, each in self.failures.items() if k in waits}
        for job_id, attempt in list(self._attempts.items()):
            reason = waits[job_id].reason if job_id in waits else None
            goes_on = reason is WaitReason.GROUP and attempt.outcome is None
            if not (reason is WaitReason.CHECK or goes_on):
                self._drop(job_id)

    def start_new(self) -> None:
        """Start the new attempts. Their jobs must have been committed by now."""
        for attempt in list(self._attempts.values()):
            if attempt.process is None:
                attempt.process = self._processes.start_check(attempt.spec)
                attempt.process.ended.addCallback(self._note_answer, attempt)

    def _note_answer(self, outcome: Outcome, attempt: Attempt) -> None:
        job_id, attempt.outcome = attempt.spec.id, outcome
        is_wanted = self._attempts.get(job_id) is attempt
        if outcome.status is Status.SPAWN_ERROR:
            attempt.outcome = evolve(outcome, detail=f"wait_for: {outcome.detail}")
        elif is_wanted and not attempt.has_passed:
            count = self.failures[job_id].count if job_id in self.failures else 0
            words = outcome.detail or how_it_exited(outcome)
            self.failures[job_id] = Failures(attempt.spec, count + 1, words)
            self._time.read()
            attempt.retry_at = min(
                self._time.awake + _FIRST_RETRY_SECONDS * 2 ** min(count, 4),
                attempt.begun_awake + _LONGEST_RETRY_SECONDS,
            )
        self._ask_for_round()

    def _drop(self, job_id: str) -> None:
        attempt = self._attempts.pop(job_id)
        if attempt.process and attempt.outcome is None:
            attempt.process.stop("its answer is no longer wanted", 1)
