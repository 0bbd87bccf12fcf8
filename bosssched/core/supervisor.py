"""Keeps a process for every run and hook in the snapshot, and reports their ends."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from attrs import asdict, define, evolve, field
from twisted.internet.defer import Deferred, DeferredList
from twisted.logger import Logger

from bosssched.core import decisions
from bosssched.core.draft import Draft
from bosssched.core.events import Broadcast, Event
from bosssched.core.interfaces import IClock, IProcess, IRunner, Order
from bosssched.core.job import Leader
from bosssched.core.launches import hook_launch, hook_trace, run_launch, run_trace
from bosssched.core.ledger import Ledger
from bosssched.core.live import LiveRun
from bosssched.core.output import Chunk, Tail
from bosssched.core.record import Outcome, Record, Status, summarize
from bosssched.core.snapshot import Hook
from bosssched.errors import WriteError

SHUTDOWN_GRACE_SECONDS = 10
_BATCH = 256  # A stop is heeded between batches of spawns.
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
        if draft.forgotten:
            for run_id in draft.snapshot.removed_runs:
                self.runs[run_id].stop("the job was removed during the run")

    async def start_processes(self, runs: list[LiveRun]) -> None:
        """Start these runs, and the hooks that are owed.

        Only between commits, since it writes pids into the snapshot.
        """
        for first in range(0, len(runs), _BATCH):
            await self._start_runs(runs[first : first + _BATCH])
        hooks = self._ledger.snapshot.hooks.values()
        owed = [hook for hook in hooks if hook.run_id not in self._hooks]
        if owed and not self.stopping:
            await self._start_hooks(owed[: max(0, self._runner.room())])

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

    async def _start_runs(self, batch: list[LiveRun]) -> None:
        runs = []
        for run in batch:
            if reason := run.cancelled or (_SHUT_DOWN if self.stopping else None):
                detail = f"{reason}; it never started"
                self._save(run, Outcome(Status.INTERRUPTED, detail))
            else:
                runs.append(run)
        try:
            orders = [Order(run_launch(run), run.write) for run in runs]
            processes = await self._runner.start(orders) if orders else []
        except Exception as error:
            _log.failure("could not start runs")
            for run in runs:
                self._save(run, Outcome(Status.FAILED, f"internal error: {error!r}"))
            return
        for run, process in zip(runs, processes, strict=True):
            self._announce(run, process.leader)
            self._when_ended(process, partial(self._save, run))
            run.attach(process)

    def _announce(self, run: LiveRun, leader: Leader | None) -> None:
        running = run.running
        words = f"run {running.run_id} started ({running.trigger}"
        if leader is not None:
            # The runner has noted the pid where a crash leaves it, so this can wait.
            jobs = self._ledger.snapshot.jobs
            noted = evolve(running, **asdict(leader))
            jobs[run.job_id] = jobs[run.job_id].with_state(running=noted)
            self._ledger.amended = True
            words += f", pid {leader.pid}"
        pid = leader.pid if leader else None
        details = {"run_id": running.run_id, "trigger": running.trigger, "pid": pid}
        self._events.send(
            Event("run_started", running.started_at, run.job_id, words + ")", details)
        )

    async def _start_hooks(self, hooks: list[Hook]) -> None:
        tails = [Tail(limit=200) for _ in hooks]
        processes = await self._runner.start(
            [
                Order(hook_launch(hook, self._home), partial(_keep_stderr, tail))
                for hook, tail in zip(hooks, tails, strict=True)
            ]
        )
        for hook, tail, process in zip(hooks, tails, processes, strict=True):
            process.ended.addCallback(_with_complaint, tail)
            started = evolve(hook, leader=process.leader)
            self._ledger.snapshot.hooks[hook.run_id] = started
            self._ledger.amended = True
            self._watch_hook(hook, process)
            if self.stopping:
                process.stop(_SHUT_DOWN, SHUTDOWN_GRACE_SECONDS)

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


def _keep_stderr(tail: Tail, chunk: Chunk) -> None:
    if chunk.stream == "stderr":
        tail.write(chunk.data)


def _with_complaint(outcome: Outcome, stderr: Tail) -> Outcome:
    """A hook has no record, so its last words go into its outcome."""
    lines = stderr.text().strip().splitlines()
    if outcome.status is Status.FAILED and outcome.detail is None and lines:
        return evolve(outcome, detail=lines[-1])
    return outcome
