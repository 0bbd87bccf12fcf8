"""Recognises a run that is stuck: it lasts far longer than its job's successes did.

A job's timeout is often a day, which is too long to leave a hung run unreported.
Only time awake counts, so a sleep does not make a run look longer.
"""

from attrs import define, field

from bosssched.model.job import Job
from bosssched.model.record import Status
from bosssched.scheduler.alerts.trouble import clear_trouble
from bosssched.scheduler.interfaces import IClock, IStore
from bosssched.scheduler.once_per import assume_live_run_succeeds
from bosssched.scheduler.runs.live_run import LiveRun
from bosssched.scheduler.transaction import Transaction
from bosssched.text import format_duration

# Healthy runs vary widely, so only one that is both long and far from usual is stuck.
_LONG_SECONDS = 3600
# A run is of usual length up to the first of these multiples of the job's longest
# recent success, and is stuck from the second.
_TIMES_USUAL = 2
_TIMES_STUCK = 10


@define
class LongRuns:
    """Compares each run that lasts over an hour with its job's recent successes."""

    _live_runs: dict[str, LiveRun]  # By run id. This is Processes.runs itself.
    _store: IStore
    _clock: IClock
    # By the id of each long run: how many seconds its job's longest recent success
    # took, or None if it has had no recent success.
    _longest_success: dict[str, float | None] = field(init=False, factory=dict)

    async def read_history(self) -> None:
        """Look up the recent successes for each run that has just become long."""
        for run_id in self._longest_success.keys() - self._live_runs.keys():
            del self._longest_success[run_id]
        for run in list(self._live_runs.values()):
            is_long = self._measure_age(run.id) >= _LONG_SECONDS
            if is_long and run.id not in self._longest_success:
                history = (await self._store.read_recent_records([run.job_id]))[
                    run.job_id
                ]
                durations = (r.seconds for r in history if r.status is Status.SUCCESS)
                self._longest_success[run.id] = max(durations, default=None)

    def is_usual_length(self, run_id: str) -> bool:
        """Return whether the run is short, or not much longer than recent successes."""
        if run_id not in self._longest_success:
            return True
        usual = _TIMES_USUAL * (self._longest_success[run_id] or 0)
        return self._measure_age(run_id) < usual

    def explain_stuck(self, job: Job) -> str | None:
        """Return why the job's live run seems to be stuck, or None if it does not."""
        running = job.state.running
        if running is None or running.run_id not in self._longest_success:
            return None
        if job.spec.is_boot_only:
            return None  # It may be a server, which is meant to keep running.
        if not job.spec.enabled and running.slot is not None:
            return None  # Once the user has disabled a job, only runs by hand count.
        age = self._measure_age(running.run_id)
        longest = self._longest_success[running.run_id]
        cause = f"its run may be stuck: it has lasted {format_duration(age - age % 60)}"
        if longest is None:
            # With nothing to compare, it is stuck only if it has cost the job a slot.
            # With once_per, the slots of its own period are only further tries.
            if_successful = assume_live_run_succeeds(job)
            has_dropped_slots = running.dropped_slots > 0 and (
                self._clock.wall() not in if_successful.done_period
            )
            return (
                f"{cause}, and has kept a later run from starting"
                if has_dropped_slots
                else None
            )
        if age < _TIMES_STUCK * longest:
            return None
        return (
            f"{cause}, and its longest recent success took {format_duration(longest)}"
        )

    def clear_trouble_of_servers(self, transaction: Transaction) -> None:
        """End the trouble of each boot-only job whose run has lasted over an hour.

        Such a job may be a server, which never exits, so staying up counts as success.
        """
        for run_id in self._longest_success:
            run = self._live_runs.get(run_id)
            job = transaction.jobs.get(run.job_id) if run else None
            if job is None or not job.spec.is_boot_only or job.is_auto_disabled:
                continue
            if job.state.running and job.state.running.run_id == run_id:
                transaction.put(clear_trouble(job, transaction.now))

    def _measure_age(self, run_id: str) -> float:
        """Return the seconds awake since the run began, or 0 if that is unknown."""
        began = (
            run.started_awake_seconds if (run := self._live_runs.get(run_id)) else None
        )
        return 0 if began is None else self._clock.seconds() - began
