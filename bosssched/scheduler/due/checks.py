"""Runs the ``wait_for`` checks of due jobs, and retries those that fail.

A check is a command that must succeed just before its job starts. If the job can't
start at once, the result is discarded, because the condition that the check saw may not
last. For the same reason no result is stored, and a new daemon runs the check again.
"""

from collections.abc import Callable, Mapping

from attrs import define, evolve, field, frozen

from bosssched.model.instant import Instant
from bosssched.model.job import Job
from bosssched.model.record import Outcome, Status, WaitReason, format_exit
from bosssched.model.spec import JobSpec
from bosssched.scheduler.interfaces import IProcess
from bosssched.scheduler.runs.processes import Processes
from bosssched.scheduler.slots import Wait
from bosssched.scheduler.timekeeper import Timekeeper
from bosssched.scheduler.transaction import Transaction

# A network is often back in seconds, but a disk may be away for days. So the delay
# between attempts doubles, up to a limit that is short enough for a job to start soon
# after its disk is plugged in.
_FIRST_RETRY_SECONDS, _LONGEST_RETRY_SECONDS = 5, 60


@define(eq=False)
class Attempt:
    """One run of a job's check."""

    spec: JobSpec  # The job's spec when the attempt began.
    jump_count: int  # How often the clock had jumped when the attempt began.
    begun_at: Instant  # When it began, by the wall clock.
    begun_awake: float  # When it began, as a time awake.
    process: IProcess | None = None  # None until the process is started.
    outcome: Outcome | None = None  # None until the process has ended.
    retry_at: float = 0  # After a failure, the time awake for the next attempt.

    @property
    def has_passed(self) -> bool:
        return self.outcome is not None and self.outcome.status is Status.SUCCESS

    @property
    def may_pass(self) -> bool:
        """Whether the attempt has passed, or has not finished yet."""
        return self.outcome is None or self.has_passed


@frozen
class FailedAttempts:
    """The attempts that have failed since a job's slots came due."""

    spec: JobSpec  # The job's spec at the last of these attempts.
    count: int
    last_error: str  # The last line that the check printed, or else how it exited.


@define
class Checks:
    """The latest attempt, and the failures so far, of each due job's check."""

    _processes: Processes
    _time: Timekeeper
    _request_round: Callable[[], None]
    failures: dict[str, FailedAttempts] = field(init=False, factory=dict)  # By job id.
    # Each job's latest attempt, by job id.
    _attempts: dict[str, Attempt] = field(init=False, factory=dict)

    def find_current_attempt(self, job: Job) -> Attempt | None:
        """Return the job's latest attempt, or None if it has none that is valid.

        An attempt is discarded if the job's spec has changed since it began, or if the
        machine has slept or the clock has jumped.
        """
        last = self._attempts.get(job.id)
        if last and (
            last.spec is not job.spec or last.jump_count != self._time.jump_count
        ):
            self._discard_attempt(job.id)
        return self._attempts.get(job.id)

    def find_failed_wait(self, job: Job) -> Wait | None:
        """Return the wait of a job whose check has failed since its slots came due.

        If the job's check has changed since those failures, they are forgotten.
        """
        failures = self.failures.get(job.id)
        if failures is None:
            return None
        if not failures.spec.has_same_check(job.spec):
            del self.failures[job.id]
            return None
        description = f"its --wait-for check to pass (last try: {failures.last_error})"
        return Wait(
            WaitReason.CHECK,
            description,
            skips_when_too_late=True,
            has_failed_check=True,
        )

    def attempt_if_due(self, transaction: Transaction, job: Job) -> Attempt:
        """Return the job's current attempt, creating a new one if that is due.

        A new one is due if there is none, or if the last failed and its retry time has
        come. Its process is started after the commit, by ``start_new_attempts``.
        """
        last, time = self.find_current_attempt(job), self._time
        if last is None or (not last.may_pass and last.retry_at <= time.awake):
            transaction.free_capacity -= 1  # A check takes a process, as a run does.
            self._attempts[job.id] = Attempt(
                job.spec, time.jump_count, time.wall, time.awake
            )
        return self._attempts[job.id]

    def discard_unneeded(self, waits: Mapping[str, Wait]) -> None:
        """Discard the attempts of jobs that no longer wait for their checks.

        *waits* holds the current wait of every waiting job. Failures are forgotten only
        when a job stops waiting altogether.

        An unfinished attempt goes on while the job's group is busy. Otherwise a slow
        check could never finish between the runs of a frequent job in that group.
        """
        self.failures = {
            job_id: failures
            for job_id, failures in self.failures.items()
            if job_id in waits
        }
        for job_id, attempt in list(self._attempts.items()):
            reason = waits[job_id].reason if job_id in waits else None
            may_finish = reason is WaitReason.GROUP and attempt.outcome is None
            if not (reason is WaitReason.CHECK or may_finish):
                self._discard_attempt(job_id)

    def start_new_attempts(self) -> None:
        """Start the process of each attempt that the last round has planned.

        Call this only once that round is saved. If saving fails, the job may not exist,
        and its check must not have run.
        """
        for attempt in list(self._attempts.values()):
            if attempt.process is None:
                attempt.process = self._processes.start_check(attempt.spec)
                attempt.process.ended.addCallback(self._handle_outcome, attempt)

    def _handle_outcome(self, outcome: Outcome, attempt: Attempt) -> None:
        """Store how an attempt ended, plan a retry if it failed, and request a round.

        A check that could not be started is not retried. The next round records it as a
        failed run of the job.
        """
        job_id, attempt.outcome = attempt.spec.id, outcome
        is_current = self._attempts.get(job_id) is attempt
        if outcome.status is Status.SPAWN_ERROR:
            attempt.outcome = evolve(outcome, detail=f"wait_for: {outcome.detail}")
        elif is_current and not attempt.has_passed:
            count = self.failures[job_id].count if job_id in self.failures else 0
            error = outcome.detail or format_exit(outcome)
            self.failures[job_id] = FailedAttempts(attempt.spec, count + 1, error)
            self._time.read_clocks()
            # Wait 5, 10, 20, 40 or 80 seconds, but begin an attempt at least every 60.
            attempt.retry_at = min(
                self._time.awake + _FIRST_RETRY_SECONDS * 2 ** min(count, 4),
                attempt.begun_awake + _LONGEST_RETRY_SECONDS,
            )
        self._request_round()

    def _discard_attempt(self, job_id: str) -> None:
        """Forget the job's attempt, and stop its process if that is still running."""
        attempt = self._attempts.pop(job_id)
        if attempt.process and attempt.outcome is None:
            attempt.process.stop("its answer is no longer wanted", 1)
