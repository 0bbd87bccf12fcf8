"""Every process is started here, after the commit that calls for it.

Its end goes back to the engine as a change. The runner is told to forget a run or a
hook only once that end is committed, so that a later daemon can always find it.
"""

from collections.abc import Callable, Container
from functools import partial
from itertools import count
from typing import Any

from attrs import define, evolve, field
from twisted.internet.defer import Deferred, DeferredList
from twisted.logger import Logger

from bosssched.errors import SchedulerError
from bosssched.model.job import Leader
from bosssched.model.record import Outcome, Record, Status, summarize
from bosssched.model.snapshot import Hook, Snapshot
from bosssched.model.spec import Argv, JobSpec
from bosssched.model.streams import STREAMS, Chunk
from bosssched.scheduler.broadcast import Broadcast
from bosssched.scheduler.interfaces import (
    IClock,
    IProcess,
    IRunner,
    IStore,
    Launch,
    OnOutput,
    Role,
    Trace,
)
from bosssched.scheduler.runs import hooks, outcomes, starts
from bosssched.scheduler.runs.live_run import LiveRun
from bosssched.scheduler.transaction import Event, Transaction

SHUTDOWN_GRACE_SECONDS = 10
SHUT_DOWN = "scheduler shut down during the run"
_NO_SIGN = "scheduler restarted as the run was starting; no process was found"
_HOOK_SECONDS, _CHECK_SECONDS = 60, 30
_SHORT_GRACE_SECONDS = 5  # Hooks, checks and notifiers have little to clean up.
_LAST_WORDS_BYTES = 300
_log = Logger()


@define(eq=False)
class Processes:
    _runner: IRunner
    _store: IStore
    _clock: IClock
    _events: Broadcast[Event]
    _home: str
    _note: Callable[[Callable[[Transaction], Any]], Deferred[Any]]  # Engine.note

    runs: dict[str, LiveRun] = field(init=False, factory=dict)  # By run id.
    stale_runs: set[str] = field(init=False, factory=set)
    _hooks: set[str] = field(init=False, factory=set)  # Started hooks, by run id.
    _live: set[IProcess] = field(init=False, factory=set)
    _numbers: "count[int]" = field(init=False, factory=count)

    def room(self, snapshot: Snapshot) -> int:
        """How many runs may start, once the hooks that wait have had their places."""
        return self._runner.room() - len(snapshot.hooks.keys() - self._hooks)

    def recover(self, snapshot: Snapshot, recorded: Container[str]) -> None:
        """End and record what an earlier daemon left, but not runs with a record."""
        runs = [
            LiveRun(job.id, job.state.running, job.spec.kill_grace_seconds)
            for job in snapshot.jobs.values()
            if job.state.running and job.state.running.run_id not in recorded
        ] + [
            LiveRun(each.job_id, each.running, each.kill_grace_seconds)
            for each in snapshot.removed_runs.values()
        ]
        owed = list(snapshot.hooks.values())
        traces = [*(run.trace() for run in runs), *map(_trace_of, owed)]
        found = self._runner.recover(traces)
        for run, process in zip(runs, found, strict=False):
            self.runs[run.id], run.process = run, process
            self.stale_runs.add(run.id)
            if process:
                self._watch(process).addCallback(self._end_run, run)
            else:
                self._end_run(Outcome(Status.INTERRUPTED, _NO_SIGN), run)
        for hook, process in zip(owed, found[len(runs) :], strict=True):
            if process:
                self._hooks.add(hook.run_id)
                self._watch(process).addCallback(self._end_hook, hook)

    def act_on(self, transaction: Transaction, is_stopping: bool) -> None:
        """Start the runs and hooks of a commit, and stop the runs that it removed."""
        snapshot = transaction.snapshot
        for run in map(LiveRun.of, transaction.starts):
            self.runs[run.id] = run
            run.began_awake = self._clock.seconds()
            run.is_awaited = run.id in transaction.awaited
            run.is_test = run.id in transaction.tests
            if is_stopping or run.id in snapshot.removed_runs:
                why = SHUT_DOWN if is_stopping else "the job was removed"
                outcome = Outcome(Status.INTERRUPTED, f"{why}; it never started")
                self._end_run(outcome, run)
            else:
                self._start_run(run)
        for run_id in snapshot.removed_runs if transaction.forgotten else ():
            self.runs[run_id].stop("the job was removed during the run")
        # At a stop, hooks that are only owed wait for the next daemon.
        for hook in () if is_stopping else snapshot.hooks.values():
            if hook.run_id not in self._hooks and self._runner.room() > 0:
                self._start_hook(hook)

    def start_check(self, spec: JobSpec, on_output: OnOutput | None = None) -> IProcess:
        assert spec.wait_for
        env = {**spec.env, "BOSS_SCHED_JOB_ID": spec.id}
        return self._start_unstored(
            Role.CHECK, spec.wait_for, spec.cwd, env, _CHECK_SECONDS, on_output
        )

    def start_notifier(
        self, command: Argv, env: dict[str, str], seconds: int
    ) -> IProcess:
        return self._start_unstored(Role.NOTIFIER, command, None, env, seconds)

    def start_trial(self, command: Argv) -> IProcess:
        """Start a check that belongs to no job."""
        return self._start_unstored(Role.CHECK, command, None, {}, _CHECK_SECONDS)

    def stop_all(self) -> Deferred[Any]:
        """Fire when the end of every process has been handed to the engine."""
        live = list(self._live)
        for process in live:
            process.stop(SHUT_DOWN, SHUTDOWN_GRACE_SECONDS)
        return DeferredList([process.ended for process in live])

    def report_unsaved(self, cause: str) -> None:
        """Nobody is left waiting for a record that the store can't take."""
        for run in list(self.runs.values()):
            if run.unsaved:
                ending = f"run {run.id} has ended ({summarize(run.unsaved)})"
                message = f"{cause}; {ending}, but its record is not saved yet"
                run.fail_waiters(SchedulerError(message, "not_recorded"))

    def log_unsaved(self) -> None:
        for run in self.runs.values():
            if run.unsaved:
                _log.error(
                    "job '{id}': run {run} {ending}, which could not be saved",
                    id=run.job_id,
                    run=run.id,
                    ending=summarize(run.unsaved),
                )

    def _start_run(self, run: LiveRun) -> None:
        output = run.output = self._store.open_output(run.job_id, run.id)

        def ended(outcome: Outcome) -> None:
            output.close()
            self._end_run(outcome, run)

        try:
            run.process = self._start(run.launch(), run.write)
        except Exception as error:
            _log.failure("could not start run {id}", id=run.id)
            ended(Outcome(Status.FAILED, f"internal error: {error!r}"))
        else:
            run.process.started.addCallback(self._announce, run)
            self._watch(run.process).addCallback(ended)

    def _announce(self, leader: Leader | None, run: LiveRun) -> None:
        running, pid = run.running, leader.pid if leader else None
        how = f"{running.trigger}, pid {pid}" if pid else running.trigger
        words = f"run {run.id} started ({how})"
        details = {"run_id": run.id, "trigger": running.trigger, "pid": pid}
        self._events.send(
            Event("run_started", running.started_at, run.job_id, words, details)
        )
        if leader:
            self._note(partial(starts.note_leader, run=run, leader=leader))

    def _end_run(self, outcome: Outcome, run: LiveRun) -> None:
        run.unsaved = run.make_record(outcome, self._clock.wall())
        Deferred.fromCoroutine(self._save(run, run.unsaved))

    async def _save(self, run: LiveRun, record: Record) -> None:
        finish = partial(
            outcomes.finish, record=record, was_seen=run.is_seen(), is_test=run.is_test
        )
        try:
            record = await self._note(finish)
        except Exception:
            _log.failure("could not act on the end of run {id}", id=run.id)
            record = await self._note(partial(outcomes.store_record, record=record))
        del self.runs[run.id]
        self.stale_runs.discard(run.id)
        self._runner.forget(run.id)
        run.note_saved(record)

    def _start_hook(self, hook: Hook) -> None:
        async def attend(process: IProcess) -> None:
            if leader := await process.started:
                note = partial(hooks.note_leader, hook=hook, leader=leader)
                self._note(note)
            process.ended.addCallback(ended, leader)

        def ended(outcome: Outcome, leader: Leader | None) -> None:
            if leader or outcome.status is not Status.INTERRUPTED:
                self._end_hook(outcome, hook)
            else:  # Our stop came before the spawn, so the hook is still owed.
                self._runner.forget(hook.key)

        env = {**hook.env, **hook.variables}
        self._hooks.add(hook.run_id)
        launch = _short(hook.key, Role.HOOK, hook.command, hook.cwd, env, _HOOK_SECONDS)
        Deferred.fromCoroutine(attend(self._start_short(launch)))

    def _end_hook(self, outcome: Outcome, hook: Hook) -> None:
        def saved(_: object) -> None:
            self._hooks.remove(hook.run_id)
            self._runner.forget(hook.key)

        finish = partial(hooks.finish, run_id=hook.run_id, outcome=outcome)
        self._note(finish).addCallback(saved)

    def _start_unstored(
        self,
        role: Role,
        command: Argv,
        cwd: str | None,
        env: dict[str, str],
        seconds: int,
        on_output: OnOutput | None = None,
    ) -> IProcess:
        key = f"{role.name.lower()}-{self._clock.wall()}-{next(self._numbers)}"

        def forget(outcome: Outcome) -> Outcome:
            self._runner.forget(key)
            return outcome

        launch = _short(key, role, command, cwd, env, seconds)
        process = self._start_short(launch, on_output)
        process.ended.addCallback(forget)
        return process

    def _start_short(
        self, launch: Launch, on_output: OnOutput | None = None
    ) -> IProcess:
        """Start a hook, a check or the notifier.

        These have no record, so the last line that a failing one prints is kept as
        the detail of its outcome.
        """
        said = {stream: bytearray() for stream in STREAMS}

        def hear(chunk: Chunk) -> None:
            said[chunk.stream] = (said[chunk.stream] + chunk.data)[-_LAST_WORDS_BYTES:]
            if on_output:
                on_output(chunk)

        def with_last_words(outcome: Outcome) -> Outcome:
            words = said["stderr"].strip() or said["stdout"].strip()
            if outcome.status is not Status.FAILED or not words:
                return outcome
            last_line = words.splitlines()[-1].decode(errors="replace")
            return evolve(outcome, detail=last_line.strip())

        process = self._start(launch, hear)
        self._watch(process).addCallback(with_last_words)
        return process

    def _start(self, launch: Launch, on_output: OnOutput) -> IProcess:
        env = {"BOSS_SCHED_HOME": self._home, **launch.env}
        return self._runner.start(evolve(launch, env=env), on_output)

    def _watch(self, process: IProcess) -> Deferred[Outcome]:
        def ended(outcome: Outcome) -> Outcome:
            self._live.remove(process)
            return outcome

        self._live.add(process)
        return process.ended.addCallback(ended)


def _short(
    key: str,
    role: Role,
    command: Argv,
    cwd: str | None,
    env: dict[str, str],
    seconds: int,
) -> Launch:
    return Launch(
        key=key,
        role=role,
        command=command,
        cwd=cwd,
        env=env,
        timeout_seconds=seconds,
        grace_seconds=_SHORT_GRACE_SECONDS,
    )


def _trace_of(hook: Hook) -> Trace:
    # What the run itself left behind has the same run id, but no status.
    marks = ("BOSS_SCHED_RUN_ID", "BOSS_SCHED_STATUS")
    return Trace(
        key=hook.key,
        leader=hook.leader,
        since=hook.queued_at,
        variables={name: hook.variables.get(name, "") for name in marks},
        grace_seconds=_SHORT_GRACE_SECONDS,
    )
