"""Keeps a process for every run and hook in the snapshot, and reports their ends."""

from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any

from attrs import asdict, define, evolve, field
from twisted.internet.defer import Deferred, DeferredList
from twisted.internet.task import deferLater
from twisted.logger import Logger
from twisted.python.failure import Failure

from bosssched.core import decisions
from bosssched.core.draft import Draft
from bosssched.core.events import Broadcast, Event
from bosssched.core.instant import format_instant
from bosssched.core.interfaces import IClock, IProcess, IRunner, Launch, Trace
from bosssched.core.ledger import Ledger
from bosssched.core.live import LiveRun
from bosssched.core.output import Tail
from bosssched.core.record import Outcome, Record, Status
from bosssched.core.snapshot import Hook
from bosssched.errors import WriteError

HOOK_TIMEOUT_SECONDS = 60
HOOK_GRACE_SECONDS = 5
SHUTDOWN_GRACE_SECONDS = 10
_SPAWNS_PER_TURN = 8  # Clients and timers get their turn in between.
_SHUT_DOWN = "scheduler shut down during the run"
_NO_SIGN = "scheduler restarted as the run was starting; no process was found"
_log = Logger()


@define(eq=False)
class Supervisor:
    _ledger: Ledger
    _runner: IRunner
    _clock: IClock
    _events: Broadcast[Event]
    _home: str

    runs: dict[str, LiveRun] = field(init=False, factory=dict)
    stale_runs: set[str] = field(init=False, factory=set)
    _hooks: dict[str, IProcess] = field(init=False, factory=dict)
    _unstarted: deque[LiveRun] = field(init=False, factory=deque)
    _processes: set[IProcess] = field(init=False, factory=set)
    stopping: bool = field(init=False, default=False)

    def room(self) -> int:
        """For new runs. Hooks that wait come first."""
        return self._runner.room() - len(
            self._ledger.snapshot.hooks.keys() - self._hooks
        )

    def recover(self) -> None:
        """End and record whatever the snapshot says that an earlier daemon left."""
        snapshot = self._ledger.snapshot
        runs = [
            LiveRun(job.id, job.state.running, job.spec.kill_grace_seconds)
            for job in snapshot.jobs.values()
            if job.state.running
        ] + [
            LiveRun(each.job_id, each.running, each.kill_grace_seconds)
            for each in snapshot.removed_runs.values()
        ]
        hooks = list(snapshot.hooks.values())
        found = self._runner.recover([*map(_run_trace, runs), *map(_hook_trace, hooks)])
        for run, process in zip(runs, found, strict=False):
            run.process = process
            self.runs[run.running.run_id] = run
            self.stale_runs.add(run.running.run_id)
        for hook, process in zip(hooks, found[len(runs) :], strict=True):
            if process is not None:
                self._watch_hook(hook, process)
        for run in runs:
            if run.process is None:
                self._save(run, Outcome(Status.INTERRUPTED, _NO_SIGN))
            else:
                self._when_ended(run.process, partial(self._save, run))

    def accept(self, draft: Draft) -> None:
        """Take on the runs that a commit has started, and stop those it removed."""
        self.runs.update((run.running.run_id, run) for run in draft.starts)
        self._unstarted += draft.starts
        if draft.forgotten:
            for run_id in draft.snapshot.removed_runs:
                self.runs[run_id].stop("the job was removed during the run")

    async def start_processes(self) -> None:
        """Only between commits, since it writes pids into the snapshot."""
        started = 0
        while self._unstarted:
            self._start_run(self._unstarted.popleft())
            started += 1
            if self._unstarted and started % _SPAWNS_PER_TURN == 0:
                await deferLater(self._clock, 0)
        for hook in list(self._ledger.snapshot.hooks.values()):
            if hook.run_id in self._hooks or self.stopping or self._runner.room() <= 0:
                continue
            self._start_hook(hook)

    def stop_all(self) -> None:
        """Start no more. Hooks that are only owed wait for the next daemon."""
        self.stopping = True
        for run in list(self.runs.values()):
            run.stop(_SHUT_DOWN, SHUTDOWN_GRACE_SECONDS)
        for process in list(self._hooks.values()):
            process.stop(_SHUT_DOWN, SHUTDOWN_GRACE_SECONDS)

    def when_all_ended(self) -> Deferred[Any]:
        """Fires when the end of every process has been handed to the ledger."""
        return DeferredList([process.ended for process in self._processes])

    def _start_run(self, run: LiveRun) -> None:
        running, spec = run.running, run.spec
        assert spec is not None
        if reason := run.cancelled or (_SHUT_DOWN if self.stopping else None):
            self._save(run, Outcome(Status.INTERRUPTED, f"{reason}; it never started"))
            return
        slot = "" if running.slot is None else format_instant(running.slot, "+00:00")
        launch = Launch(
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
        run.process = self._runner.start(launch, run.write)
        leader = run.process.leader
        if leader is not None:
            # The runner has noted the pid where a crash leaves it, so this can wait.
            jobs = self._ledger.snapshot.jobs
            jobs[spec.id] = jobs[spec.id].with_state(
                running=evolve(running, **asdict(leader))
            )
            self._ledger.amended = True
        pid = leader.pid if leader else None
        self._events.send(
            Event(
                "run_started",
                running.started_at,
                spec.id,
                f"run {running.run_id} started ({running.trigger}"
                + (f", pid {pid})" if pid else ")"),
                {"run_id": running.run_id, "trigger": running.trigger, "pid": pid},
            )
        )
        self._when_ended(run.process, partial(self._save, run))

    def _start_hook(self, hook: Hook) -> None:
        launch = Launch(
            key=_hook_key(hook),
            command=hook.command,
            cwd=hook.cwd,
            env={**hook.env, **hook.variables, "BOSS_SCHED_HOME": self._home},
            timeout_seconds=HOOK_TIMEOUT_SECONDS,
            grace_seconds=HOOK_GRACE_SECONDS,
            may_start_at_home=True,
        )
        stderr = Tail(limit=200)
        process = self._runner.start(
            launch,
            lambda chunk: (
                stderr.write(chunk.data) if chunk.stream == "stderr" else None
            ),
        )
        process.ended.addCallback(_with_complaint, stderr)
        self._ledger.snapshot.hooks[hook.run_id] = evolve(hook, leader=process.leader)
        self._ledger.amended = True
        self._watch_hook(hook, process)

    def _save(self, run: LiveRun, outcome: Outcome) -> None:
        def release(record: Record) -> Record:
            del self.runs[record.run_id]
            self.stale_runs.discard(record.run_id)
            self._runner.forget(record.run_id)
            return record

        record = run.record(outcome, self._clock.wall())
        saved = self._ledger.record(partial(decisions.finish, record=record))
        saved.addCallbacks(release, _reported).addBoth(run.answer)

    def _watch_hook(self, hook: Hook, process: IProcess) -> None:
        def save(outcome: Outcome) -> None:
            fact = partial(decisions.finish_hook, run_id=hook.run_id, outcome=outcome)
            saved = self._ledger.record(fact)
            saved.addCallbacks(release, _reported).addErrback(lambda _: None)

        def release(_: None) -> None:
            del self._hooks[hook.run_id]
            self._runner.forget(_hook_key(hook))

        self._hooks[hook.run_id] = process
        self._when_ended(process, save)

    def _when_ended(self, process: IProcess, save: Callable[[Outcome], None]) -> None:
        def ended(outcome: Outcome) -> None:
            self._processes.remove(process)
            save(outcome)

        self._processes.add(process)
        process.ended.addCallback(ended)


def _reported(failure: Failure) -> Failure:
    if not failure.check(WriteError):
        _log.failure("could not record the end of a process", failure)
    return failure


def _with_complaint(outcome: Outcome, stderr: Tail) -> Outcome:
    """A hook has no record, so its last words go into its outcome."""
    lines = stderr.text().strip().splitlines()
    if outcome.status is Status.FAILED and outcome.detail is None and lines:
        return evolve(outcome, detail=lines[-1])
    return outcome


def _run_trace(run: LiveRun) -> Trace:
    return Trace(
        key=run.running.run_id,
        leader=run.running.leader,
        since=run.running.started_at,
        variables={"BOSS_SCHED_RUN_ID": run.running.run_id},
        grace_seconds=run.grace_seconds,
    )


def _hook_key(hook: Hook) -> str:
    return f"{hook.run_id}.on_failure"


def _hook_trace(hook: Hook) -> Trace:
    # What the run itself left behind has the same run id, but no status.
    marks = ("BOSS_SCHED_RUN_ID", "BOSS_SCHED_STATUS")
    return Trace(
        key=_hook_key(hook),
        leader=hook.leader,
        since=hook.owed_at,
        variables={name: hook.variables[name] for name in marks},
        grace_seconds=HOOK_GRACE_SECONDS,
    )
