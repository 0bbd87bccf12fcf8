"""Everything, apart from history, that must outlive the daemon."""

from itertools import islice

from attrs import field, frozen

from bosssched.core.instant import Instant
from bosssched.core.job import Job, Leader, Running
from bosssched.errors import SchedulerError
from bosssched.text import did_you_mean, quoted


@frozen
class RemovedRun:
    """A removed job's run, which may still have processes."""

    job_id: str
    running: Running
    kill_grace_seconds: int


@frozen(kw_only=True)
class Hook:
    """An ``on_failure`` command that is owed or live."""

    job_id: str
    run_id: str
    owed_at: Instant
    command: tuple[str, ...]
    cwd: str | None = None
    env: dict[str, str]
    variables: dict[str, str]
    leader: Leader | None = None

    @property
    def key(self) -> str:
        """Its name to the runner, where the run id alone is the run's."""
        return f"{self.run_id}.on_failure"


@frozen
class Snapshot:
    """Jobs by id, in the order added; the rest by run id."""

    jobs: dict[str, Job] = field(factory=dict)
    removed_runs: dict[str, RemovedRun] = field(factory=dict)
    hooks: dict[str, Hook] = field(factory=dict)

    def copy(self) -> "Snapshot":
        return Snapshot(self.jobs.copy(), self.removed_runs.copy(), self.hooks.copy())

    def job(self, job_id: str) -> Job:
        if job_id not in self.jobs:
            # Comparing is slow, and everything else waits for it.
            nearest = did_you_mean(job_id, islice(self.jobs, 500))
            raise SchedulerError(f"no such job {quoted(job_id)}{nearest}")
        return self.jobs[job_id]
