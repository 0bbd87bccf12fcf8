"""Keeps a process for every run and hook in the snapshot, and reports their ends."""

from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from attrs import asdict, define, evolve, field
from twisted.internet.defer import Deferred, DeferredList
from twisted.internet.task import deferLater
from twisted.logger import Logger

from bosssched.core import decisions
from bosssched.core.draft import Draft
from bosssched.core.events import Broadcast, Event
from bosssched.core.interfaces import IClock, IProcess, IRunner
from bosssched.core.launches import hook_launch, hook_trace, run_launch, run_trace
from bosssched.core.ledger import Ledger
from bosssched.core.live import LiveRun
from bosssched.core.output import Tail
from bosssched.core.record import Outcome, Record, Status, summarize
from bosssched.core.snapshot import Hook
from bosssched.errors import WriteError

SHUTDOWN_GRACE_SECONDS = 10
_TURN_SECONDS = 0.005  # Of spawning, before clients and timers get a turn.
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
        found = self._runner.recover([*map(run_trace, runs), *map(hook_trace, hooks)])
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
        turn_began = self._clock.seconds()
        while self._unstarted:
            self._start_run(self._unstarted.popleft())
            if self._unstarted and self._clock.seconds() > turn_began + _TURN_SECONDS:
                await deferLater(self._clock, 0)
                turn_began = self._clock.seconds()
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
        try:
            run.process = self._runner.start(run_launch(spec, running), run.write)
        except Exception as error:
            _log.failure("could not start run {id}", id=running.run_id)
            self._save(run, Outcome(Status.FAILED, f"internal error: {error!r}"))
            return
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
        stderr = Tail(limit=200)
        process = self._runner.start(
            hook_launch(hook, self._home),
            lambda chunk: (
                stderr.write(chunk.data) if chunk.stream == "stderr" else None
            ),
        )
        process.ended.addCallback(_with_complaint, stderr)
        self._ledger.snapshot.hooks[hook.run_id] = evolve(hook, leader=process.leader)
        self._ledger.amended = True
        self._watch_hook(hook, process)

    def _save(self, run: LiveRun, outcome: Outcome) -> None:
        record = run.record(outcome, self._clock.wall())
        Deferred.fromCoroutine(self._commit(record)).addBoth(run.answer)

    async def _commit(self, record: Record) -> Record:
        try:
            saved = await self._ledger.record(partial(decisions.finish, record=record))
        except WriteError:
            _log.error(
                "job '{id}': run {run} {ending}, which could not be saved",
                id=record.job_id,
                run=record.run_id,
                ending=summarize(record),
            )
            raise
        except Exception:
            _log.failure("could not act on the end of run {id}", id=record.run_id)
            saved = await self._ledger.record(partial(decisions.land, record=record))
        del self.runs[record.run_id]
        self.stale_runs.discard(record.run_id)
        self._runner.forget(record.run_id)
        return saved

    def _watch_hook(self, hook: Hook, process: IProcess) -> None:
        async def save(outcome: Outcome) -> None:
            fact = partial(decisions.finish_hook, run_id=hook.run_id, outcome=outcome)
            with suppress(WriteError):  # The next daemon will find it.
                await self._ledger.record(fact)
                del self._hooks[hook.run_id]
                self._runner.forget(hook.key)

        self._hooks[hook.run_id] = process
        self._when_ended(process, lambda outcome: Deferred.fromCoroutine(save(outcome)))

    def _when_ended(self, process: IProcess, save: Callable[[Outcome], object]) -> None:
        def ended(outcome: Outcome) -> None:
            self._processes.remove(process)
            save(outcome)

        self._processes.add(process)
        process.ended.addCallback(ended)


def _with_complaint(outcome: Outcome, stderr: Tail) -> Outcome:
    """A hook has no record, so its last words go into its outcome."""
    lines = stderr.text().strip().splitlines()
    if outcome.status is Status.FAILED and outcome.detail is None and lines:
        return evolve(outcome, detail=lines[-1])
    return outcome
