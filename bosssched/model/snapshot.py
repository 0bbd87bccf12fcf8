"""The Snapshot class, which is all the stored state except history, and its parts.

A snapshot is committed whole, so its parts always agree with each other after a crash.
"""

from typing import Annotated

from attrs import define, evolve, field, frozen

from bosssched.errors import SchedulerError
from bosssched.model.fields import always_written, when_set
from bosssched.model.instant import Instant
from bosssched.model.job import Job, Pause, Running, SessionLeader
from bosssched.model.spec import Argv
from bosssched.text import did_you_mean, quote_text

DESKTOP, OFF = "desktop", "off"
# How the user is notified of trouble: on the desktop, not at all, or by a command.
NotifierSetting = Annotated[str | Argv, "DESKTOP, OFF or a command"]


@frozen
class RemovedRun:
    """A run whose job was removed. It is tracked until its processes have ended."""

    job_id: str
    running: Running
    kill_grace_seconds: int  # The time from SIGTERM to SIGKILL, from the job's spec.


@frozen(kw_only=True)
class Hook:
    """An ``on_failure`` or ``on_success`` command that is queued or running.

    It has its own copy of the job's settings, because the job may be changed or removed
    before the hook starts.
    """

    job_id: str
    run_id: str  # The id of the record that triggered the hook.
    queued_at: Instant = always_written(key="owed_at")
    command: Argv
    cwd: str | None = None
    env: dict[str, str]  # The job's own environment variables.
    variables: dict[str, str]  # The BOSS_SCHED_* variables, which override *env*.
    # Its process, once that has started.
    session_leader: SessionLeader | None = always_written(None, key="leader")
    name: str = when_set("on_failure")  # Or "on_success".

    @property
    def key(self) -> str:
        """The runner's key for the hook. It must differ from the run's, the run id."""
        return f"{self.run_id}.{self.name}"


@frozen(kw_only=True)
class HomeState:
    """The state that belongs to no single job. Each field is a key of state.json."""

    notify: NotifierSetting = when_set(DESKTOP)
    paused: Pause | None = when_set(None)  # A pause of all jobs.
    boot: str | None = when_set(None)  # The id of the last boot that was seen.
    # The ids of one-shots that were reported in trouble, then succeeded and removed
    # themselves. Each stays here until the user has been notified of its recovery.
    recovered_one_shots: tuple[str, ...] = when_set(())


@define
class Snapshot:
    """The scheduler's state, apart from history, as of one commit."""

    jobs: dict[str, Job] = field(factory=dict)  # By job id, in the order added.
    removed_runs: dict[str, RemovedRun] = field(factory=dict)  # By run id.
    hooks: dict[str, Hook] = field(factory=dict)  # By run id.
    home: HomeState = field(factory=HomeState)

    def copy(self) -> "Snapshot":
        """Return a copy with its own dicts. Their values are frozen, and so shared."""
        return evolve(
            self,
            jobs=self.jobs.copy(),
            removed_runs=self.removed_runs.copy(),
            hooks=self.hooks.copy(),
        )

    def get_job(self, job_id: str) -> Job:
        """Return the job with this id, or raise SchedulerError."""
        if job_id not in self.jobs:
            message = (
                f"no such job {quote_text(job_id)}{did_you_mean(job_id, self.jobs)}"
            )
            raise SchedulerError(message, "no_such_job")
        return self.jobs[job_id]

    def find_live_runs(self) -> dict[str, str]:
        """Map run id to job id, for each run that is live or has an unfinished hook."""
        jobs = self.jobs.values()
        runs = {job.state.running.run_id: job.id for job in jobs if job.state.running}
        runs |= {run_id: run.job_id for run_id, run in self.removed_runs.items()}
        return runs | {run_id: hook.job_id for run_id, hook in self.hooks.items()}

    def find_pause(self, job: Job) -> Pause | None:
        """Return the pause that covers *job*: its own, the home's, or both merged."""
        own, home = job.state.paused, self.home.paused
        if own and home:
            # The later end, or None if either pause has no end.
            until = own.until and home.until and max(own.until, home.until)
            return Pause(min(own.since, home.since), until)
        return own or home
