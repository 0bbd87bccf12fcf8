"""Runs all of ``doctor``'s checks on one home: its service, store, jobs and notifier.

It reads the home's files itself, because a daemon that is down is the likeliest cause
of a job that does not run.
"""

import shlex
import time
from collections.abc import Callable, Iterator

from bosssched import __version__
from bosssched.client import Client
from bosssched.doctor.finding import Finding
from bosssched.doctor.job_checks import JobCheck
from bosssched.doctor.privacy import diagnose_privacy_failure
from bosssched.doctor.service_checks import ServiceCheck
from bosssched.errors import SchedulerError, StateReplaced, UnreadableState
from bosssched.lookup import find_program
from bosssched.model.codec import decode
from bosssched.model.job import Job, Pause
from bosssched.model.record import Record
from bosssched.model.snapshot import OFF, NotifierSetting, Snapshot
from bosssched.reply_types import StatusReply
from bosssched.scheduler.alerts.fixes import format_job_command
from bosssched.scheduler.alerts.health import Health, HealthState, compute_health
from bosssched.scheduler.alerts.notifier_call import list_notifier_programs
from bosssched.store.inspection import inspect_home


class HomeCheck:
    """One run of ``doctor``. *describe_pause* words a pause in the user's time zone."""

    def __init__(self, client: Client, describe_pause: Callable[[Pause], str]) -> None:
        self._client, self._home, self._cli = client, client.home, client.cli
        self._describe_pause = describe_pause
        # What is worth knowing but is no problem. find_problems fills this in.
        self.notes: list[str] = []
        answer: StatusReply | SchedulerError
        try:
            answer = client.request("status")
        except SchedulerError as error:
            answer = error
        self._service = ServiceCheck(client, answer)
        # This stays None if no daemon answers, or if it is of another version, whose
        # replies may have other fields. The checks then use only the home's files.
        self._status: StatusReply | None = None
        if isinstance(answer, dict) and answer["version"] == __version__:
            self._status = answer

    def find_problems(self) -> Iterator[Finding]:
        """Yield every problem, starting with those that affect all jobs."""
        yield from self._service.find_problems()
        self.notes += self._service.list_notes()
        damaged = {}  # For each damaged history file, the cause if that is known.
        if self._status:
            yield from self._check_store(self._status)
            damaged = dict.fromkeys(self._status["damaged_history"], "")
        try:
            stored = inspect_home(self._home)
        except UnreadableState as error:
            fix = error.restore_command or f"$EDITOR {shlex.quote(self._home.state)}"
            yield Finding("state_unreadable", None, error.cause, fix)
        else:
            snapshot = stored.contents.build_snapshot()
            damaged.update(stored.damaged)
            if pause := snapshot.home.paused:
                self.notes.append(f"all jobs are {self._describe_pause(pause)}")
            for job, health in self._list_jobs(snapshot):
                yield from self._check_job(job, health, stored.recent.get(job.id, []))
            yield from self._check_notifier(snapshot.home.notify)
        for path, cause in sorted(damaged.items()):
            yield _report_damaged_history(path, cause)

    def _check_store(self, status: StatusReply) -> Iterator[Finding]:
        """Yield what keeps the running daemon from saving its state."""
        if cause := status["store_error"]:
            home = shlex.quote(self._home.path)
            problem = (
                f"no job can start, because the daemon can't save its state: {cause}; "
                "free some disk space, or make the directory writable"
            )
            yield Finding("store_error", None, problem, f"df -h {home}; ls -ld {home}")
        if status["state_replaced"]:
            problem = (
                f"{StateReplaced.problem}. To load that file instead, use the fix below"
            )
            yield Finding("state_replaced", None, problem, f"{self._cli} restart")

    def _list_jobs(self, stored: Snapshot) -> Iterator[tuple[Job, Health]]:
        """Yield each job with its health, from the daemon or else from the files."""
        if self._status:
            for reply in self._client.request("list"):
                yield decode(reply, Job), decode(reply["health"], Health)
        else:
            now = time.time_ns()
            for job in stored.jobs.values():
                yield job, compute_health(stored, job, now, self._home.cli)

    def _check_job(
        self, job: Job, health: Health, history: list[Record]
    ) -> Iterator[Finding]:
        """Yield the job's problems, and add to ``notes`` what else delays its runs."""
        check = JobCheck(job, health, history, self._service.search_path, self._cli)
        yield from check.find_problems()
        if finding := diagnose_privacy_failure(job.id, check.failure, self._cli):
            yield finding
        if job.state.paused:
            self.notes.append(f"{job.id} is {self._describe_pause(job.state.paused)}")
        elif health.state is HealthState.WAITING:
            self.notes.append(f"{job.id} is {health.reason}")
        if advice := check.suggest_once_per(time.time_ns()):
            self.notes.append(advice)
        schedule = job.spec.schedule
        if schedule.is_anchored_after(time.time_ns()):
            # This gives, say, "--every 45m". Setting the interval again restarts it.
            fix = format_job_command(
                self._cli, "update", job.id, f"--{schedule.describe_briefly()}"
            )
            self.notes.append(
                f"{job.id} counts its interval from a time in the future. If the "
                f"clock was wrong when you set it, count from now with: {fix}"
            )

    def _check_notifier(self, setting: NotifierSetting) -> Iterator[Finding]:
        """Yield a finding if the notifier is missing, or its last call failed."""
        cli = self._cli
        if setting == OFF:
            self.notes.append(
                "notifications are off, so you will not be notified if a job fails"
            )
            return
        programs = list_notifier_programs(setting)
        if not any(
            find_program(name, None, self._service.search_path) for name in programs
        ):
            problem = (
                "you will not be notified if a job fails, because the daemon can't "
                f"find {' or '.join(programs)}; set a command that sends "
                "notifications, or turn them off with 'notify --off'"
            )
            yield Finding("no_notifier", None, problem, f"{cli} notify -- COMMAND")
        elif self._status and (error := self._client.request("notify")["error"]):
            problem = (
                "you are not getting notifications, because the command that sends "
                f"them failed ({error})"
            )
            yield Finding("notifier_failed", None, problem, f"{cli} notify --test")


def _report_damaged_history(path: str, cause: str) -> Finding:
    problem = f"a history file is damaged: {path}" + (f" ({cause})" if cause else "")
    tool = "$EDITOR" if path.endswith(".jsonl") else "ls -ld"
    return Finding("damaged_history", None, problem, f"{tool} {shlex.quote(path)}")
