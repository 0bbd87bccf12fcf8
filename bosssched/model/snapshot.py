"""A snapshot is everything, apart from history, that must outlive the daemon.

It is committed whole, so its parts always agree with each other after a crash.
"""

from typing import Annotated

from attrs import define, evolve, field, frozen

from bosssched.errors import SchedulerError
from bosssched.model.fields import always_written, when_set
from bosssched.model.instant import Instant
from bosssched.model.job import Job, Leader, Pause, Running
from bosssched.model.spec import Argv
from bosssched.text import did_you_mean, quoted

DESKTOP, OFF = "desktop", "off"
NotifierSetting = Annotated[str | Argv, "DESKTOP, OFF or a command"]


@frozen
class RemovedRun:
    """A removed job's run, which may still have processes."""

    job_id: str
    running: Running
    kill_grace_seconds: int


@frozen(kw_only=True)
class Hook:
    """An ``on_failure`` or ``on_success`` command that is owed or live."""

    job_id: str
    run_id: str
    queued_at: Instant = always_written(key="owed_at")
    command: Argv
    cwd: str | None = None
    env: dict[str, str]
    variables: dict[str, str]
    leader: Leader | None = None
    name: str = when_set("on_failure")

    @property
    def key(self) -> str:
        """The hook's name to the runner, to which the run id alone names the run."""
        return f"{self.run_id}.{self.name}"


@frozen(kw_only=True)
class HomeState:
    """What holds for the whole home. Each field is a key of state.json."""

    notify: NotifierSetting = when_set(DESKTOP)
    paused: Pause | None = when_set(None)
    boot: str | None = when_set(None)  # The id of the last boot that was seen.
    # The ids of one-shots that were reported in trouble, then succeeded and removed
    # themselves. Each stays here until the user has been notified of its recovery.
    recovered_one_shots: tuple[str, ...] = when_set(())


@define
class Snapshot:
    """Jobs by id, in the order added; removed runs and hooks by run id."""

    jobs: dict[str, Job] = field(factory=dict)
    removed_runs: dict[str, RemovedRun] = field(factory=dict)
    hooks: dict[str, Hook] = field(factory=dict)
    home: HomeState = field(factory=HomeState)

    def copy(self) -> "Snapshot":
        return evolve(
            self,
            jobs=self.jobs.copy(),
            removed_runs=self.removed_runs.copy(),
            hooks=self.hooks.copy(),
        )

    def job(self, job_id: str) -> Job:
        if job_id not in self.jobs:
            message = f"no such job {quoted(job_id)}{did_you_mean(job_id, self.jobs)}"
            raise SchedulerError(message, "no_such_job")
        return self.jobs[job_id]

    def live_runs(self) -> dict[str, str]:
        """The job of each run that is live, or whose hook is, by the run's id."""
        jobs = self.jobs.values()
        runs = {job.state.running.run_id: job.id for job in jobs if job.state.running}
        runs |= {key: each.job_id for key, each in self.removed_runs.items()}
        return runs | {key: hook.job_id for key, hook in self.hooks.items()}

    def pause_of(self, job: Job) -> Pause | None:
        """The job's pause and the home's, as one."""
        own, home = job.state.paused, self.home.paused
        if own and home:
            until = own.until and home.until and max(own.until, home.until)
            return Pause(min(own.since, home.since), until)
        return own or home
