"""Starts and tracks every child process: runs, hooks, checks and the notifier.

A run or a hook starts only after the commit that calls for it, and its end goes back to
the engine as a change to commit. The runner is asked to forget the process only after
that second commit, so that a later daemon can always find it.
"""

from collections.abc import Callable, Container
from functools import partial
from itertools import count
from typing import Any

from attrs import define, evolve, field
from twisted.internet.defer import Deferred, DeferredList
from twisted.logger import Logger

from bosssched.errors import SchedulerError
from bosssched.model.job import SessionLeader
from bosssched.model.record import Outcome, Record, Status, summarize_ending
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
    ProcessTrace,
    Role,
)
from bosssched.scheduler.runs import hooks, outcomes, starts
from bosssched.scheduler.runs.live_run import LiveRun
from bosssched.scheduler.transaction import Event, Transaction

SHUTDOWN_GRACE_SECONDS = 10  # The time from SIGTERM to SIGKILL at a shutdown.
SHUTDOWN_DETAIL = "scheduler shut down during the run"
_NO_PROCESS_DETAIL = "scheduler restarted as the run was starting; no process was found"
_HOOK_TIMEOUT_SECONDS = 60
_CHECK_TIMEOUT_SECONDS = 30
_SHORT_GRACE_SECONDS = 5  # Hooks, checks and notifiers have little to clean up.
_KEPT_OUTPUT_BYTES = 300  # Of each stream of a hook, a check or the notifier.
_log = Logger()


@define(eq=False)
class Processes:
    """Starts child processes through the runner, and commits how they end."""

    _runner: IRunner
    _store: IStore
    _clock: IClock
    _events: Broadcast[Event]
    _home: str  # The path of the home, which children get as BOSS_SCHED_HOME.
    # Has the engine commit a change, and retry until the store accepts it.
    _commit_until_saved: Callable[[Callable[[Transaction], Any]], Deferred[Any]]

    runs: dict[str, LiveRun] = field(init=False, factory=dict)  # By run id.
    # The ids of the runs in *runs* that an earlier daemon left behind.
    stale_runs: set[str] = field(init=False, factory=set)
    _started_hooks: set[str] = field(init=False, factory=set)  # Their run ids.
    # The run ids of the hooks that start once the store has found their run's output.
    _starting_hooks: set[str] = field(init=False, factory=set)
    _live_processes: set[IProcess] = field(init=False, factory=set)
    # Makes the runner's key for each check and notifier unique.
    _key_numbers: "count[int]" = field(init=False, factory=count)

    def count_startable_runs(self, snapshot: Snapshot) -> int:
        """Return how many more runs may start, keeping a process per queued hook."""
        return self._runner.count_free_capacity() - len(
            snapshot.hooks.keys() - self._started_hooks
        )

    def recover(self, snapshot: Snapshot, recorded_run_ids: Container[str]) -> None:
        """End and record the runs and hooks that an earlier daemon left behind.

        Runs in *recorded_run_ids* already have a record, and are left out. A hook that
        never started stays queued.
        """
        runs = [
            LiveRun(job.id, job.state.running, job.spec.kill_grace_seconds)
            for job in snapshot.jobs.values()
            if job.state.running and job.state.running.run_id not in recorded_run_ids
        ] + [
            LiveRun(removed.job_id, removed.running, removed.kill_grace_seconds)
            for removed in snapshot.removed_runs.values()
        ]
        stored_hooks = list(snapshot.hooks.values())
        traces = [
            *(run.build_trace() for run in runs),
            *map(_build_hook_trace, stored_hooks),
        ]
        found = self._runner.recover(traces)  # The runs' processes, then the hooks'.
        for run, process in zip(runs, found, strict=False):
            self.runs[run.id], run.process = run, process
            self.stale_runs.add(run.id)
            if process:
                self._track_until_ended(process).addCallback(self._on_run_ended, run)
            else:
                self._on_run_ended(Outcome(Status.INTERRUPTED, _NO_PROCESS_DETAIL), run)
        for hook, process in zip(stored_hooks, found[len(runs) :], strict=True):
            if process:
                self._started_hooks.add(hook.run_id)
                self._track_until_ended(process).addCallback(self._on_hook_ended, hook)

    def act_on_commit(self, transaction: Transaction, is_stopping: bool) -> None:
        """Start a committed transaction's runs and hooks, and stop removed jobs' runs.

        If *is_stopping*, new runs are recorded as interrupted instead of being started.
        """
        snapshot = transaction.snapshot
        for run in map(LiveRun.from_job, transaction.jobs_to_start):
            self.runs[run.id] = run
            run.started_awake_seconds = self._clock.seconds()
            run.is_awaited = run.id in transaction.awaited_run_ids
            run.is_test = run.id in transaction.test_run_ids
            if is_stopping or run.id in snapshot.removed_runs:
                why = SHUTDOWN_DETAIL if is_stopping else "the job was removed"
                outcome = Outcome(Status.INTERRUPTED, f"{why}; it never started")
                self._on_run_ended(outcome, run)
            else:
                self._start_run(run)
        # Only a commit that deletes a history can have removed a running job.
        for run_id in snapshot.removed_runs if transaction.dropped_history_ids else ():
            self.runs[run_id].stop("the job was removed during the run")
        # During a shutdown, hooks that have not started are left for the next daemon.
        for hook in () if is_stopping else snapshot.hooks.values():
            if (
                hook.run_id not in self._started_hooks
                and hook.run_id not in self._starting_hooks
                and self._runner.count_free_capacity() > len(self._starting_hooks)
            ):
                self._start_hook(hook)

    def start_check(self, spec: JobSpec, on_output: OnOutput | None = None) -> IProcess:
        """Start the job's ``wait_for`` command."""
        assert spec.wait_for
        env = {**spec.env, "BOSS_SCHED_JOB_ID": spec.id}
        return self._start_unstored_command(
            Role.CHECK, spec.wait_for, spec.cwd, env, _CHECK_TIMEOUT_SECONDS, on_output
        )

    def start_notifier(
        self, command: Argv, env: dict[str, str], timeout_seconds: int
    ) -> IProcess:
        return self._start_unstored_command(
            Role.NOTIFIER, command, None, env, timeout_seconds
        )

    def start_standalone_check(self, command: Argv) -> IProcess:
        """Start a command that belongs to no job, with the timeout of a check."""
        return self._start_unstored_command(
            Role.CHECK, command, None, {}, _CHECK_TIMEOUT_SECONDS
        )

    def stop_all(self) -> Deferred[Any]:
        """Stop every process for a shutdown.

        The Deferred fires when the end of each has been handed to the engine.
        """
        self._starting_hooks.clear()  # They stay queued, for the next daemon.
        live = list(self._live_processes)
        for process in live:
            process.stop(SHUTDOWN_DETAIL, SHUTDOWN_GRACE_SECONDS)
        return DeferredList([process.ended for process in live])

    def fail_waiters_of_unsaved_runs(self, cause: str) -> None:
        """Send an error to the clients that wait for a record which can't be saved."""
        for run in list(self.runs.values()):
            if run.finished_record:
                ending = (
                    f"run {run.id} has ended ({summarize_ending(run.finished_record)})"
                )
                message = f"{cause}; {ending}, but its record is not saved yet"
                run.fail_waiters(SchedulerError(message, "not_recorded"))

    def log_unsaved_runs(self) -> None:
        """Log each run that has ended but whose record was never saved."""
        for run in self.runs.values():
            if run.finished_record:
                _log.error(
                    "job '{id}': run {run} ended ({ending}), but its record could not "
                    "be saved",
                    id=run.job_id,
                    run=run.id,
                    ending=summarize_ending(run.finished_record),
                )

    def _start_run(self, run: LiveRun) -> None:
        """Spawn a run's process, and arrange for its end to be recorded."""
        output = run.output = self._store.open_output(run.job_id, run.id)

        def on_ended(outcome: Outcome) -> None:
            output.close()
            self._on_run_ended(outcome, run)

        try:
            run.process = self._start_process(run.build_launch(), run.write)
        except Exception as error:
            _log.failure("could not start run {id}", id=run.id)
            on_ended(Outcome(Status.FAILED, f"internal error: {error!r}"))
        else:
            run.process.started.addCallback(self._on_run_started, run)
            self._track_until_ended(run.process).addCallback(on_ended)

    def _on_run_started(self, leader: SessionLeader | None, run: LiveRun) -> None:
        """Send the ``run_started`` event, and store the pid if there is one.

        *leader* is None if the spawn failed or is stuck. The event is sent even then,
        and the run's record will say what went wrong.
        """
        running, pid = run.running, leader.pid if leader else None
        how = f"{running.trigger}, pid {pid}" if pid else running.trigger
        message = f"run {run.id} started ({how})"
        details = {"run_id": run.id, "trigger": running.trigger, "pid": pid}
        self._events.send(
            Event("run_started", running.started_at, run.job_id, message, details)
        )
        if leader:
            self._commit_until_saved(
                partial(starts.save_session_leader, run=run, leader=leader)
            )

    def _on_run_ended(self, outcome: Outcome, run: LiveRun) -> None:
        """Build the run's record, and begin to commit it."""
        run.finished_record = run.build_record(outcome, self._clock.wall())
        Deferred.fromCoroutine(self._commit_record(run, run.finished_record))

    async def _commit_record(self, run: LiveRun, record: Record) -> None:
        """Commit a run's record, stop tracking the run, and answer its waiters.

        If applying the record's consequences raises an error, the record is stored
        without them, so that the job does not stay running forever.
        """
        finish = partial(
            outcomes.finish_run,
            record=record,
            was_seen=run.is_starter_waiting(),
            is_test=run.is_test,
        )
        try:
            record = await self._commit_until_saved(finish)
        except Exception:
            _log.failure(
                "internal error while recording the end of run {id}", id=run.id
            )
            record = await self._commit_until_saved(
                partial(outcomes.store_record, record=record)
            )
        del self.runs[run.id]
        self.stale_runs.discard(run.id)
        self._runner.forget(run.id)
        run.mark_saved(record)

    def _start_hook(self, hook: Hook) -> None:
        """Find the output files of a queued hook's run, and then spawn the hook."""

        def on_found(output_files: dict[str, str]) -> None:
            if hook.run_id in self._starting_hooks:  # A shutdown may have removed it.
                self._starting_hooks.remove(hook.run_id)
                self._spawn_hook(hook, output_files)

        self._starting_hooks.add(hook.run_id)
        self._store.find_output_files(hook.job_id, hook.run_id).addCallback(on_found)

    def _spawn_hook(self, hook: Hook, output_files: dict[str, str]) -> None:
        """Spawn a hook, and arrange for its pid and its end to be stored."""

        async def watch_hook(process: IProcess) -> None:
            if leader := await process.started:
                self._commit_until_saved(
                    partial(hooks.save_session_leader, hook=hook, leader=leader)
                )
            process.ended.addCallback(on_ended, leader)

        def on_ended(outcome: Outcome, leader: SessionLeader | None) -> None:
            if leader or outcome.status is not Status.INTERRUPTED:
                self._on_hook_ended(outcome, hook)
            else:  # A shutdown came before the spawn, so the hook stays queued.
                self._runner.forget(hook.key)

        env = {
            **hook.env,
            **hook.variables,
            "BOSS_SCHED_STDOUT_FILE": output_files["stdout"],
            "BOSS_SCHED_STDERR_FILE": output_files["stderr"],
        }
        self._started_hooks.add(hook.run_id)
        launch = _build_short_launch(
            hook.key, Role.HOOK, hook.command, hook.cwd, env, _HOOK_TIMEOUT_SECONDS
        )
        Deferred.fromCoroutine(watch_hook(self._start_short_command(launch)))

    def _on_hook_ended(self, outcome: Outcome, hook: Hook) -> None:
        """Commit a hook's outcome, and then stop tracking the hook."""

        def on_saved(_: object) -> None:
            self._started_hooks.remove(hook.run_id)
            self._runner.forget(hook.key)

        finish = partial(hooks.finish_hook, run_id=hook.run_id, outcome=outcome)
        self._commit_until_saved(finish).addCallback(on_saved)

    def _start_unstored_command(
        self,
        role: Role,
        command: Argv,
        cwd: str | None,
        env: dict[str, str],
        timeout_seconds: int,
        on_output: OnOutput | None = None,
    ) -> IProcess:
        """Start a check or the notifier.

        Their ends are not committed, so the runner forgets them as soon as they end.
        """
        key = f"{role.name.lower()}-{self._clock.wall()}-{next(self._key_numbers)}"

        def forget(outcome: Outcome) -> Outcome:
            self._runner.forget(key)
            return outcome

        launch = _build_short_launch(key, role, command, cwd, env, timeout_seconds)
        process = self._start_short_command(launch, on_output)
        process.ended.addCallback(forget)
        return process

    def _start_short_command(
        self, launch: Launch, on_output: OnOutput | None = None
    ) -> IProcess:
        """Start a hook, a check or the notifier.

        These have no record, so if one fails, the last line that it printed becomes the
        detail of its outcome.
        """
        tails = {stream: bytearray() for stream in STREAMS}

        def collect_output(chunk: Chunk) -> None:
            data = tails[chunk.stream] + chunk.data
            tails[chunk.stream] = data[-_KEPT_OUTPUT_BYTES:]
            if on_output:
                on_output(chunk)

        def add_last_line(outcome: Outcome) -> Outcome:
            output = tails["stderr"].strip() or tails["stdout"].strip()
            if outcome.status is not Status.FAILED or not output:
                return outcome
            last_line = output.splitlines()[-1].decode(errors="replace")
            return evolve(outcome, detail=last_line.strip())

        process = self._start_process(launch, collect_output)
        self._track_until_ended(process).addCallback(add_last_line)
        return process

    def _start_process(self, launch: Launch, on_output: OnOutput) -> IProcess:
        env = {"BOSS_SCHED_HOME": self._home, **launch.env}
        return self._runner.start(evolve(launch, env=env), on_output)

    def _track_until_ended(self, process: IProcess) -> Deferred[Outcome]:
        """Keep *process* where ``stop_all`` finds it, and return its ``ended``."""

        def ended(outcome: Outcome) -> Outcome:
            self._live_processes.remove(process)
            return outcome

        self._live_processes.add(process)
        return process.ended.addCallback(ended)


def _build_short_launch(
    key: str,
    role: Role,
    command: Argv,
    cwd: str | None,
    env: dict[str, str],
    timeout_seconds: int,
) -> Launch:
    """Describe the process to start for a hook, a check or the notifier."""
    return Launch(
        key=key,
        role=role,
        command=command,
        cwd=cwd,
        env=env,
        timeout_seconds=timeout_seconds,
        grace_seconds=_SHORT_GRACE_SECONDS,
    )


def _build_hook_trace(hook: Hook) -> ProcessTrace:
    """Describe how the runner can find a hook that an earlier daemon started."""
    # Processes left by the run itself have the same run id, but no status variable.
    identifying_names = ("BOSS_SCHED_RUN_ID", "BOSS_SCHED_STATUS")
    return ProcessTrace(
        key=hook.key,
        session_leader=hook.session_leader,
        since=hook.queued_at,
        variables={name: hook.variables.get(name, "") for name in identifying_names},
        grace_seconds=_SHORT_GRACE_SECONDS,
    )
