"""What each kind of process is started with, and how it is known after a crash."""

from bosssched.model.instant import format_instant
from bosssched.model.snapshot import Hook
from bosssched.model.spec import Argv, JobSpec
from bosssched.scheduler.interfaces import Launch, Role, Trace
from bosssched.scheduler.runs.live_run import LiveRun

_TIMEOUT_SECONDS = {Role.HOOK: 60, Role.CHECK: 30, Role.NOTIFIER: 60}
_SHORT_GRACE_SECONDS = 5


def run_launch(run: LiveRun, spec: JobSpec) -> Launch:
    slot = run.running.slot
    return Launch(
        key=run.id,
        role=Role.RUN,
        command=spec.command,
        cwd=spec.cwd,
        env={
            **spec.env,
            "BOSS_SCHED_JOB_ID": spec.id,
            "BOSS_SCHED_RUN_ID": run.id,
            "BOSS_SCHED_SLOT": "" if slot is None else format_instant(slot, "+00:00"),
        },
        timeout_seconds=spec.timeout_seconds,
        grace_seconds=spec.kill_grace_seconds,
    )


def short_launch(
    key: str, role: Role, command: Argv, cwd: str | None, env: dict[str, str]
) -> Launch:
    return Launch(
        key=key,
        role=role,
        command=command,
        cwd=cwd,
        env=env,
        timeout_seconds=_TIMEOUT_SECONDS[role],
        grace_seconds=_SHORT_GRACE_SECONDS,
    )


def run_trace(run: LiveRun) -> Trace:
    return Trace(
        key=run.id,
        leader=run.running.leader,
        since=run.running.started_at,
        variables={"BOSS_SCHED_RUN_ID": run.id},
        grace_seconds=run.grace_seconds,
    )


def hook_trace(hook: Hook) -> Trace:
    # What the run itself left behind has the same run id, but no status.
    marks = ("BOSS_SCHED_RUN_ID", "BOSS_SCHED_STATUS")
    return Trace(
        key=hook.key,
        leader=hook.leader,
        since=hook.owed_at,
        variables={name: hook.variables.get(name, "") for name in marks},
        grace_seconds=_SHORT_GRACE_SECONDS,
    )
