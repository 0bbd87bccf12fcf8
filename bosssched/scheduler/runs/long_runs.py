"""A run that lasts far longer than its job's successes did is trouble.

A day's timeout is slow to find a run that hangs. Only time awake counts, so a run
that a sleep has stretched is no longer than it was.
"""

from attrs import define, field

from bosssched.model.job import Job
from bosssched.model.record import Status
from bosssched.scheduler.alerts import trouble
from bosssched.scheduler.interfaces import IClock, IStore
from bosssched.scheduler.runs.live_run import LiveRun
from bosssched.scheduler.transaction import Transaction
from bosssched.text import span

# Healthy runs vary widely, so only one that is both long and far from usual is stuck.
_LONG_SECONDS = 3600
_TIMES_USUAL, _TIMES_STUCK = 2, 10  # Of the longest recent success.
_SAY_SECONDS = 600  # Each new wording of the cause costs a commit.


@define
class LongRuns:
    _live: dict[str, LiveRun]  # Processes.runs
    _store: IStore
    _clock: IClock
    # For each long run, by its id: how long its job's longest recent success took.
    _longest: dict[str, float | None] = field(init=False, factory=dict)

    async def read_history(self) -> None:
        """History is read once for a run, and only if it gets long."""
        self._longest = {k: v for k, v in self._longest.items() if k in self._live}
        for run in list(self._live.values()):
            if run.id not in self._longest and self._age(run.id) >= _LONG_SECONDS:
                history = (await self._store.recent([run.job_id]))[run.job_id]
                took = (r.seconds for r in history if r.status is Status.SUCCESS)
                self._longest[run.id] = max(took, default=None)

    def is_as_usual(self, run_id: str) -> bool:
        """Whether nothing yet speaks against this run's ending well."""
        usual = _TIMES_USUAL * (self._longest.get(run_id) or 0)
        return run_id not in self._longest or self._age(run_id) < usual

    def assess(self, transaction: Transaction) -> None:
        for run_id, longest in self._longest.items():
            run = self._live.get(run_id)
            job = transaction.jobs.get(run.job_id) if run else None
            if not (job and job.state.running and job.state.running.run_id == run_id):
                continue
            if job.spec.is_boot_only:
                # It may be a server, for which staying up is all the success there is.
                transaction.put(trouble.cleared(job, transaction.now))
            elif cause := _why_stuck(job, self._age(run_id), longest):
                transaction.put(trouble.stuck(job, transaction.now, cause))

    def _age(self, run_id: str) -> float:
        began = run.began_awake if (run := self._live.get(run_id)) else None
        return 0 if began is None else self._clock.seconds() - began


def _why_stuck(job: Job, age: float, longest: float | None) -> str | None:
    assert job.state.running
    cause = f"its run may be stuck: it has lasted {span(age - age % _SAY_SECONDS)}"
    if longest is None:
        has_cost_a_slot = job.state.running.dropped_slots > 0
        return f"{cause}, and it has no recent success" if has_cost_a_slot else None
    if age < _TIMES_STUCK * longest:
        return None
    return f"{cause}, and its longest recent success took {span(longest)}"
