"""Chooses the command that fixes a job's trouble, or else shows its cause."""

import shlex

from attrs import frozen

from bosssched.model.job import Job, TroubleKind
from bosssched.model.record import WaitReason
from bosssched.model.spec import JobSpec
from bosssched.scheduler.alerts.trouble import (
    Trouble,
    has_missed_its_hours,
    has_said_not_now,
    is_from_last_run,
)
from bosssched.scheduler.slots import Wait
from bosssched.text import UNLIMITED


@frozen
class Fix:
    """A command line that the user can paste into a shell."""

    command: str
    only_explains: bool = False  # True if it shows the cause, and changes nothing.
    is_private: bool = False  # True if it quotes a command that the user gave the job.


def choose_fix(job: Job, trouble: Trouble, wait: Wait | None, cli: str) -> Fix:
    """Choose what the user should type next. *cli* is how to call boss-sched."""

    def change_job(verb: str, *options: str) -> Fix:
        return Fix(format_job_command(cli, verb, job.id, *options))

    def show_logs(*options: str) -> Fix:
        return Fix(
            format_job_command(cli, "logs", job.id, *options), only_explains=True
        )

    match trouble.kind:
        case TroubleKind.AUTO_DISABLED:
            return change_job("enable")
        case TroubleKind.UNSCHEDULABLE if job.spec.schedule.upstream_job_id:
            return change_job("update", "--after JOB")
        case TroubleKind.UNSCHEDULABLE:
            return change_job("update", "--cron EXPR", "--tz ZONE")
        case TroubleKind.FAILING | TroubleKind.TIMED_OUT:
            # Don't suggest a longer timeout. It would not cure a hang, and the user may
            # have set the limit to cap what a run costs.
            run_id = _find_earlier_failed_run(job)
            return show_logs(f"--run {run_id}") if run_id else show_logs()
        case TroubleKind.SKIPPED if not job.is_done:
            return change_job("update", "--max-lateness unlimited")
    if job.state.running:
        return show_logs("-f")
    if wait and wait.reason is not WaitReason.HOURS:
        # A run by hand would be refused, or would ignore a pause.
        return _choose_fix_for_wait(job, wait, cli)
    if has_said_not_now(job) or _is_only_wanted_on_time(job.spec):
        return show_logs()
    if trouble.kind is TroubleKind.OVERDUE and job.spec.wait_for:
        return _build_check_fix(job.spec)
    needs_other_hours = has_missed_its_hours(job) and not job.spec.group
    if trouble.kind is TroubleKind.OVERDUE and needs_other_hours:
        return change_job("update", "--between HOURS")
    # A boot-only job may be a server, whose run does not end.
    return (
        change_job("run-now")
        if job.spec.is_boot_only
        else change_job("run-now", "--wait")
    )


def format_job_command(cli: str, verb: str, job_id: str, *options: str) -> str:
    """Return a line such as ``boss-sched logs ID -f``. Only the id is quoted."""
    return " ".join([cli, verb, shlex.quote(job_id), *options])


def format_resume_command(job: Job, cli: str) -> str:
    """Return ``resume ID`` if the job has its own pause, and else plain ``resume``.

    If the whole home is paused as well, that is the next fix that the job will show.
    """
    if job.state.paused:
        return format_job_command(cli, "resume", job.id)
    return f"{cli} resume"


def _find_earlier_failed_run(job: Job) -> str | None:
    """Return the failed run's id, if a plain ``logs`` would show a later run."""
    bad_record = job.state.last_bad_record
    if bad_record and (job.state.running or not is_from_last_run(job, bad_record)):
        return bad_record.run_id
    return None


def _choose_fix_for_wait(job: Job, wait: Wait, cli: str) -> Fix:
    """Return the command that ends *wait*, or else shows what causes it."""
    if wait.reason is WaitReason.PAUSE:
        return Fix(format_resume_command(job, cli))
    if wait.reason is WaitReason.GROUP and wait.blocking_job_id:
        command = format_job_command(cli, "logs", wait.blocking_job_id, "-f")
        return Fix(command, only_explains=True)
    if wait.reason in (WaitReason.CHECK, WaitReason.WAKE) and job.spec.wait_for:
        return _build_check_fix(job.spec)
    return Fix(f"{cli} status", only_explains=True)


def _build_check_fix(spec: JobSpec) -> Fix:
    """Return the job's check as a shell command, so the user can see why it fails.

    The job's variables are all left out, since any of them may be a secret.
    """
    assert spec.wait_for
    program, *arguments = spec.wait_for
    command = " ".join([_quote_path(program), *map(shlex.quote, arguments)])
    if spec.cwd:
        command = f"cd {_quote_path(spec.cwd)} && {command}"
    return Fix(command, only_explains=True, is_private=True)


def _quote_path(path: str) -> str:
    """Quote *path* for a shell, but leave a leading ``~`` for the shell to expand."""
    if path in ("~", "~/"):
        return path
    return f"~/{shlex.quote(path[2:])}" if path.startswith("~/") else shlex.quote(path)


def _is_only_wanted_on_time(spec: JobSpec) -> bool:
    """Whether a late run would be worse than none, as for a job that shuts down.

    That is assumed if the user has limited its lateness, and said that skips are fine.
    """
    return spec.max_lateness_seconds < UNLIMITED and spec.is_never_overdue
