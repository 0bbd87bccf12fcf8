"""The engine, which makes every change of state in a round, one round at a time.

A round applies the queued changes, decides what is due, commits all of that at once,
and only then acts on it. So no two changes can race, and one timer is enough.

A "change" is a function that edits a transaction. It carries out a client's request, or
stores a fact such as the end of a run. A "time awake" is a reading, in seconds, of a
clock that stops while the machine sleeps. A "stale" run or process is one that an
earlier daemon left behind.
"""

import math
from collections.abc import Callable, Iterator
from itertools import count
from typing import Any, TypeVar

from attrs import define
from twisted.internet.defer import Deferred, succeed
from twisted.internet.interfaces import IDelayedCall
from twisted.logger import Logger
from twisted.python.failure import Failure

from bosssched.errors import SchedulerError, ShuttingDown, StateReplaced, WriteError
from bosssched.model.instant import SECOND, Instant, to_datetime
from bosssched.model.job import Job
from bosssched.model.record import Record
from bosssched.model.snapshot import Snapshot
from bosssched.scheduler.alerts import health, trouble
from bosssched.scheduler.alerts.notifier import Notifier
from bosssched.scheduler.alerts.pending import PendingNotifications
from bosssched.scheduler.broadcast import Broadcast
from bosssched.scheduler.due import (
    clock_changes,
    machine_changes,
    pauses,
    timestamp_repair,
)
from bosssched.scheduler.due.checks import Checks
from bosssched.scheduler.due.waiting import WaitingJobs
from bosssched.scheduler.interfaces import IClock, IRunner, IStore
from bosssched.scheduler.runs import followers
from bosssched.scheduler.runs.live_run import LiveRun
from bosssched.scheduler.runs.long_runs import LongRuns
from bosssched.scheduler.runs.processes import Processes
from bosssched.scheduler.slots import Wait
from bosssched.scheduler.timekeeper import Timekeeper
from bosssched.scheduler.transaction import Event, Transaction
from bosssched.scheduler.waiters import Waiters

T = TypeVar("T")

# The longest time between rounds, so that a change of the clock or zone is noticed.
_LONGEST_WAIT_SECONDS = 30
# How soon a failed round is retried. Nothing signals that a full disk has room again.
_RETRY_SECONDS = 3
# How long a lazy write, such as a run's pid, may wait for another commit to carry it.
# A run that ends sooner than this therefore needs no extra commit.
_LAZY_COMMIT_SECONDS = 0.5
# The most changes that may be queued, which bounds memory use while the disk is slow.
_MAX_QUEUED_CHANGES = 10_000
_log = Logger()


@define
class _QueuedChange:
    """A change of state that waits for a round, and the caller's Deferred for it."""

    make: Callable[[Transaction], Any]  # Makes the change, and returns its result.
    answer: Deferred[Any]  # Fires with that result after the commit.
    # Whether it reports a fact, such as the end of a run. A fact can't be refused as a
    # request can, so it stays queued if the commit fails.
    retry_until_saved: bool
    result: object = None  # What *make* returned, or a Failure if it raised.

    def apply_to(self, transaction: Transaction) -> Transaction:
        """Make the change in a copy of *transaction*, and return the copy.

        If the change raises, keep the error as its result and return *transaction*
        untouched.
        """
        fork = transaction.fork()
        try:
            self.result = self.make(fork)
        except Exception as error:
            self.result = Failure()
            if isinstance(error, SchedulerError) and not transaction.needs_commit:
                # The error depends on no unsaved change, so it holds even if the commit
                # fails, and the caller need not wait.
                self.reply()
            return transaction
        return fork

    def reply(self) -> None:
        """Fire the caller's Deferred with the result, unless it has already fired."""
        if self.answer.called:
            return
        if isinstance(self.result, Failure):
            self.answer.errback(self.result)
        else:
            self.answer.callback(self.result)


class Engine:
    """Holds the committed state, and runs the rounds that change it."""

    def __init__(
        self,
        snapshot: Snapshot,
        clock: IClock,
        store: IStore,
        runner: IRunner,
        *,
        home: str,
        cli: str,
        getpid: Callable[[], int],
    ) -> None:
        """Set up the engine, which does nothing until ``start`` is called.

        *home* is the home's path. *cli* is the command that runs boss-sched on this
        home, for use in messages that tell the user what to type.
        """
        self.snapshot = snapshot  # The state as of the last successful round.
        self.store_error: str | None = None  # Why the last round failed, if it did.
        # Whether another program had replaced state.json, as of the last round.
        self._is_store_replaced = False
        self.events: Broadcast[Event] = Broadcast()  # Each event, after its commit.
        # Sent whenever the timer fires, so that other periodic work needs no timer.
        self.ticks: Broadcast[None] = Broadcast()
        # Sent whenever a round ends and no further round has been requested.
        self.became_idle: Broadcast[None] = Broadcast()
        self.clock, self.store, self.runner, self.cli = clock, store, runner, cli
        self.zone: str | None = None  # The machine's zone, as last committed.
        self.started_at = clock.wall()

        self._time = time = Timekeeper(clock)
        self.processes = Processes(
            runner, store, clock, self.events, home, self.commit_until_saved
        )
        self._long_runs = LongRuns(self.processes.runs, store, clock)
        self._pending_notifications = PendingNotifications(
            time, cli, self._long_runs.explain_stuck, self._long_runs.is_usual_length
        )
        self.notifier = Notifier(
            self._pending_notifications,
            self.processes.start_notifier,
            runner,
            clock,
            time,
            self.commit_until_saved,
            self._request_round,
        )
        self._checks = Checks(self.processes, time, self._request_round)
        self._waiting = WaitingJobs(time, self._checks)
        self._getpid, self._run_numbers = getpid, count(1)

        self._queue: list[_QueuedChange] = []  # The changes for the next round.
        self._timer: IDelayedCall | None = None
        self._is_in_round = False
        self._idle_waiters: Waiters[None] = Waiters()
        self._is_round_requested = False
        self._is_stopping = False
        self._has_recovered = False  # Whether stale processes have been looked for.
        # The timekeeper's count of steps back when the jobs' slots were last realigned,
        # and when timestamps in the future were last reset. None until the first time.
        self._steps_at_realign: int | None = None
        self._steps_at_reset: int | None = None
        self._last_round_at: Instant = 0  # The time of the last round that succeeded.
        # The time awake at which to commit, even if that round changes nothing.
        self._save_at: float | None = None

    def start(self) -> None:
        """Begin the first round. After a reboot, due jobs wait as after a wake."""
        self.started_at = self._time.read_clocks()
        has_rebooted = self.snapshot.home.boot not in (None, self.clock.boot)
        if has_rebooted:
            self._time.begin_settling()
        self._request_round()

    @property
    def is_safe_to_stop(self) -> bool:
        """Whether stopping now would interrupt no round, run, hook or notifier.

        A live check does not count, because the next daemon simply runs it again.
        """
        is_busy = self.snapshot.find_live_runs() or self.notifier.is_calling
        return not (self._is_in_round or is_busy)

    def stop_scheduling(self) -> None:
        """Stop starting jobs and accepting requests, but let live processes go on.

        Slots that come due from now on are left for the next daemon.
        """
        self._is_stopping = self.notifier.is_stopping = True
        if self._timer and self._timer.active():
            self._timer.cancel()

    async def stop(self) -> None:
        """Terminate every process, commit the records, and log any left unsaved."""
        self.stop_scheduling()
        self.processes.stop_all()
        await self._when_idle()
        # If the first round was still under way, it may have found stale processes.
        await self.processes.stop_all()
        self._request_round()
        await self._when_idle()
        self.processes.log_unsaved_runs()

    def commit_change(self, make: Callable[[Transaction], T]) -> Deferred[T]:
        """Queue a requested change, which *make* makes in the next transaction.

        The Deferred fires with the result of *make* once the change is on disk. It
        fails if *make* raises or the commit fails, and the change is not retried. Raise
        SchedulerError if no change can be accepted now.
        """
        self.refuse_if_stopping()
        if self.store.is_replaced():  # The change would be lost at the next start.
            raise StateReplaced(self.cli)
        if len(self._queue) >= _MAX_QUEUED_CHANGES:
            raise SchedulerError(
                "too many changes are waiting to be saved to disk; try again later",
                "over_limit",
            )
        return self._enqueue(_QueuedChange(make, Deferred(), retry_until_saved=False))

    def commit_until_saved(self, make: Callable[[Transaction], T]) -> Deferred[T]:
        """Queue a change that stores a fact, such as the end of a run.

        Unlike a request, it is never refused. If the commit fails, *make* is called
        again in each later round until a commit succeeds.
        """
        return self._enqueue(_QueuedChange(make, Deferred(), retry_until_saved=True))

    def preview_change(self, make: Callable[[Transaction], T]) -> T:
        """Call *make* on a transaction that is discarded, and return its result."""
        self._time.read_clocks()
        return make(self._begin_transaction())

    def force_commit(self) -> None:
        """Have the next round commit the snapshot, even if nothing has changed."""
        self._save_at = 0
        self._request_round()

    def refuse_if_stopping(self) -> None:
        if self._is_stopping:
            raise ShuttingDown

    async def find_live_run(self, run_id: str) -> LiveRun:
        """Return the live run with this id, or raise SchedulerError if it is over."""
        if run_id not in self.processes.runs:
            # It may be a stale run, which the first round has yet to find.
            await self._when_idle()
        if run_id not in self.processes.runs:
            raise SchedulerError(
                f"job is not running: run {run_id} has already ended", "not_running"
            )
        return self.processes.runs[run_id]

    async def when_recovered(self) -> None:
        """Wait for the first round, and for the record of every stale run.

        Call ``start`` first, or there is no round to wait for.
        """
        await self._when_idle()
        runs = [self.processes.runs[run_id] for run_id in self.processes.stale_runs]
        for run in runs:
            await run.when_recorded()

    def get_wait(self, job: Job) -> Wait | None:
        """Return what the job's due slots wait for, or None if none is waiting."""
        return self._waiting.waits.get(job.id)

    def compute_health(self, job: Job) -> health.Health:
        """Compute the job's health, allowing for its wait and for a stuck run."""
        wait, stuck_cause = self.get_wait(job), self._long_runs.explain_stuck(job)
        now = self.clock.wall()
        return health.compute_health(
            self.snapshot, job, now, self.cli, wait, stuck_cause
        )

    async def _round(self) -> None:
        """Build one transaction, commit it, act on it, and set the timer."""
        changes, self._queue = self._queue, []
        try:
            # Adjust the jobs to any change of the clock, the boot or the zone.
            await self._long_runs.read_history()
            histories = await self._read_clock_and_history()
            transaction = self._begin_transaction()
            steps_back, is_steady = self._time.step_back_count, self._time.is_steady
            if histories is not None:  # The first round, or the clock stepped back.
                clock_changes.realign(transaction, histories)
                boot, started = self.clock.boot, self.started_at
                machine_changes.queue_boot_slots(transaction, histories, boot, started)
            timestamp_repair.undo_mistaken_rewinds(transaction)
            if not is_steady:
                timestamp_repair.move_boot_slots_to_now(transaction, self.started_at)
            elif steps_back != self._steps_at_reset:
                timestamp_repair.reset_future_timestamps(transaction)
            if transaction.zone and transaction.zone != self.zone:
                machine_changes.follow_zone(transaction, transaction.zone)
            pauses.end_expired_pauses(transaction)
            self._detect_replaced_store(transaction)

            # Apply requests and the ends of processes, then start or skip due jobs.
            for change in changes:
                transaction = change.apply_to(transaction)
            if not self._is_stopping:
                self._waiting.decide_due_jobs(transaction, self._is_store_replaced)
            self._long_runs.clear_trouble_of_servers(transaction)
            followers.flag_missing_upstream_jobs(transaction)
            trouble.forget_ended_trouble(transaction, self._long_runs.explain_stuck)
            self._pending_notifications.save_delays(transaction)

            await self._commit_if_needed(transaction)
        except Exception as error:
            self._handle_failed_round(changes, error)
        else:
            # The commit succeeded, so publish it, start processes and answer callers.
            self.snapshot, self.zone = transaction.snapshot, transaction.zone
            self._steps_at_realign, self._last_round_at = steps_back, transaction.now
            if is_steady:
                self._steps_at_reset = steps_back
            with _log.failuresHandled("internal error after saving the state"):
                for event in transaction.events:
                    self.events.send(event)
                self.processes.act_on_commit(transaction, self._is_stopping)
                if not self._is_stopping:
                    self._checks.start_new_attempts()
            for change in changes:
                change.reply()

        # Send pending notifications, and set the timer for the next round.
        if not self._is_stopping:
            self._time.read_clocks()
            waits = self._waiting.waits
            problem = (
                StateReplaced.cause if self._is_store_replaced else self.store_error
            )
            notify_at = self.notifier.send_pending(self.snapshot, waits, problem)
            next_slot = self._find_next_slot()
            deadline = min(self._find_deadlines(notify_at, next_slot))
            self._set_timer(deadline - self._time.awake)
            if next_slot is not None:
                seconds = max(0, next_slot - self._time.wall) / SECOND
                self.runner.expect_slot(next_slot, seconds)

    async def _read_clock_and_history(self) -> dict[str, list[Record]] | None:
        """Read the clock, and return the history needed to realign the jobs' slots.

        History is needed only in the first round and after the clock has stepped back.
        Otherwise return None. The first call also starts the recovery of stale runs.
        That is done here because only history shows which of them have a record.
        """
        now = self._time.read_clocks()
        while (steps := self._time.step_back_count) != self._steps_at_realign:
            jobs = self.snapshot.jobs.values()
            histories = await self.store.read_recent_records(
                [job.id for job in jobs if clock_changes.needs_history(job, now)]
            )
            if not self._has_recovered:
                self._has_recovered = True
                recorded = {
                    record.run_id
                    for history in histories.values()
                    for record in history
                }
                self.processes.recover(self.snapshot, recorded)
            now = self._time.read_clocks()
            # If the clock stepped back again during the read, read once more.
            if steps == self._time.step_back_count:
                return histories
        return None

    def _detect_replaced_store(self, transaction: Transaction) -> None:
        """Check whether another program has replaced state.json.

        When that is first seen, log a warning and force a commit. The store writes it
        to a spare file, so that the daemon's own jobs are still on disk.
        """
        was_replaced = self._is_store_replaced
        self._is_store_replaced = self.store.is_replaced()
        if self._is_store_replaced and not was_replaced:
            _log.warn("{text}", text=str(StateReplaced(self.cli)))
            transaction.needs_commit |= bool(transaction.jobs)

    def _begin_transaction(self) -> Transaction:
        """Return a new transaction on a copy of the committed snapshot."""
        return Transaction(
            now=self._time.wall,
            zone=self.clock.zone() or self.zone,
            snapshot=self.snapshot.copy(),
            free_capacity=self.processes.count_startable_runs(self.snapshot),
            new_run_id=self._make_run_id,
            stale_runs=self.processes.stale_runs,
        )

    async def _commit_if_needed(self, transaction: Transaction) -> None:
        """Commit the transaction if it has changes, or if a write is outstanding.

        A write is outstanding after a failed round, or once ``_save_at`` has come. If
        there are only lazy changes, set ``_save_at`` instead.
        """
        is_save_due = self._save_at is not None and self._save_at <= self._time.awake
        if transaction.needs_commit or self.store_error or is_save_due:
            self._save_at = None
            await self.store.commit(
                transaction.snapshot,
                transaction.records,
                transaction.dropped_history_ids,
            )
        elif transaction.needs_lazy_commit and self._save_at is None:
            self._save_at = self._time.awake + _LAZY_COMMIT_SECONDS
        if self.store_error:
            _log.info("the state can be saved again, so jobs can start")
        self.store_error = None

    def _handle_failed_round(
        self, changes: list[_QueuedChange], error: Exception
    ) -> None:
        """Fail the round's requests, and queue its other changes for the next round.

        Due jobs wait until a commit succeeds again.
        """
        if not isinstance(error, WriteError):
            _log.failure("internal error while updating the state")
            error = WriteError(
                f"internal error: {type(error).__name__}", outcome_unknown=True
            )
        if error.cause != self.store_error:
            _log.error(
                "{cause}; no job can start until that is fixed", cause=error.cause
            )
        self.store_error = error.cause
        self._waiting.wait_for_store(self.snapshot)
        unanswered = [change for change in changes if not change.answer.called]
        self._queue[:0] = [change for change in unanswered if change.retry_until_saved]
        for change in unanswered:
            if not change.retry_until_saved:
                change.answer.errback(error)
        self.processes.fail_waiters_of_unsaved_runs(error.cause)

    def _enqueue(self, change: _QueuedChange) -> Deferred[Any]:
        self._queue.append(change)
        self._request_round()
        return change.answer

    def _request_round(self) -> None:
        """Start a round now, or as soon as the current round has ended."""
        self._is_round_requested = True
        if not self._is_in_round:
            self._is_in_round = True
            Deferred.fromCoroutine(self._run_rounds())

    async def _run_rounds(self) -> None:
        """Run rounds until no more is requested, then announce that all is idle."""
        while self._is_round_requested:
            self._is_round_requested = False
            try:
                await self._round()
            except Exception:
                _log.failure("internal error while scheduling jobs")
                self._set_timer(_RETRY_SECONDS)
        self._is_in_round = False
        self._idle_waiters.fire(None)
        self.became_idle.send(None)

    def _when_idle(self) -> Deferred[None]:
        """Return a Deferred that fires once no round is under way or requested."""
        return self._idle_waiters.wait() if self._is_in_round else succeed(None)

    def _find_next_slot(self) -> Instant | None:
        """Return when the first slot after the last round comes due, if any does."""
        jobs = self.snapshot.jobs.values()
        slots = (job.next_due_at for job in jobs if job.spec.enabled)
        return min(
            (at for at in slots if at is not None and at > self._last_round_at),
            default=None,
        )

    def _find_deadlines(
        self, notify_at: float, next_slot: Instant | None
    ) -> Iterator[float]:
        """Yield each time awake at which something will need a round.

        *notify_at* is the notifier's deadline. The others are for retries, waiting
        jobs, lazy writes, slots, the ends of pauses, and jobs that become overdue.
        """
        now, awake, snapshot = self._time.wall, self._time.awake, self.snapshot
        yield notify_at
        if self.store_error:
            yield awake + _RETRY_SECONDS
            return
        if self._time.step_back_count != self._steps_at_realign:
            yield awake  # The clock has stepped back since the round began.
        yield from self._waiting.deadlines
        yield math.inf if self._save_at is None else self._save_at
        pause = snapshot.home.paused
        instants = [next_slot, pause.until if pause else None]
        for job in snapshot.jobs.values():
            pause = snapshot.find_pause(job)
            instants.append(trouble.compute_overdue_time(job, pause))
            if job.spec.enabled and pause:
                instants.append(pause.until)
        for at in instants:
            # The last round dealt with any earlier time, or made its job wait. Yielding
            # such a time would start one round after another.
            if at is not None and at > self._last_round_at:
                yield awake + (at - now) / SECOND

    def _set_timer(self, seconds: float) -> None:
        """Make sure that the timer starts a round within *seconds*."""
        # Linux may fire a timer late by a thousandth of its delay. So end a long wait a
        # little early, and let the next round wait for the short remainder.
        seconds = seconds * 0.99 if seconds > 1.5 else max(seconds, 1e-6)
        seconds = min(seconds, _LONGEST_WAIT_SECONDS)
        # A cancelled or postponed timer still wakes the reactor at its old time, so an
        # active timer is only ever moved earlier.
        if self._timer is None or not self._timer.active():
            self._timer = self.clock.callLater(seconds, self._on_timer)
        elif self.clock.seconds() + seconds < self._timer.getTime():
            self._timer.reset(seconds)

    def _on_timer(self) -> None:
        self._request_round()
        self.ticks.send(None)

    def _make_run_id(self, now: Instant) -> str:
        """Return a unique run id, made of the time, the daemon's pid and a counter."""
        number = next(self._run_numbers)
        return f"r{to_datetime(now):%Y%m%d%H%M%S}-{self._getpid()}-{number}"
