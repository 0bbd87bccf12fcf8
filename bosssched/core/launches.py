"""What the runner is told of a run or a hook: how to start it, and how to find it."""

from bosssched.core.instant import format_instant
from bosssched.core.interfaces import Launch, Trace
from bosssched.core.live import LiveRun
from bosssched.core.snapshot import Hook

HOOK_TIMEOUT_SECONDS = 60
HOOK_GRACE_SECONDS = 5


def run_launch(run: LiveRun) -> Launch:
    spec, running = run.spec, run.running
    assert spec is not None, "a stale run is never started"
    slot = "" if running.slot is None else format_instant(running.slot, "+00:00")
    return Launch(
        key=running.run_id,
        command=spec.command,
        cwd=spec.cwd,
        env={
            **spec.env,
            "BOSS_SCHED_JOB_ID": spec.id,
            "BOSS_SCHED_RUN_ID": running.run_id,
            "BOSS_SCHED_SLOT": slot,
        },
        timeout_seconds=spec.timeout_seconds,
        grace_seconds=spec.kill_grace_seconds,
    )


def hook_launch(hook: Hook, home: str) -> Launch:
    return Launch(
        key=hook.key,
        command=hook.command,
        cwd=hook.cwd,
        env={**hook.env, **hook.variables, "BOSS_SCHED_HOME": home},
        timeout_seconds=HOOK_TIMEOUT_SECONDS,
        grace_seconds=HOOK_GRACE_SECONDS,
        is_hook=True,
    )


def run_trace(run: LiveRun) -> Trace:
    return Trace(
        key=run.running.run_id,
        leader=run.running.leader,
        since=run.running.started_at,
        variables={"BOSS_SCHED_RUN_ID": run.running.run_id},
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
        grace_seconds=HOOK_GRACE_SECONDS,
    )
