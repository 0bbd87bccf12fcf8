"""Every change of state is made in a round, and there is one round at a time.

A round takes in what is queued, decides what is due, commits all that at once, and
only then acts on it. So no two changes can race, and one timer is enough.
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

_LONGEST_WAIT_SECONDS = 30  # The wall clock and the zone are read at least this often.
_RETRY_SECONDS = 3  # Nothing tells us when a full disk has room again.
_SAVE_PID_SECONDS = 0.5  # A quicker run is spared a commit for its pid alone.
_MOST_QUEUED = 10_000  # This bounds the memory that waits for a slow disk.
_log = Logger()


@define
class _Change:
    make: Callable[[Transaction], Any]
    answer: Deferred[Any]
    has_happened: bool  # Such a change can't be refused, so it waits for the store.
    result: object = None

    def applied_to(self, transaction: Transaction) -> Transaction:
        """Give the transaction with the whole change, or else with none of it."""
        fork = transaction.fork()
        try:
            self.result = self.make(fork)
        except Exception as error:
            self.result = Failure()
            if isinstance(error, SchedulerError) and not transaction.changed:
                self.reply()  # The refusal rests on nothing that may fail to be saved.
            return transaction
        return fork

    def reply(self) -> None:
        if self.answer.called:
            return
        if isinstance(self.result, Failure):
            self.answer.errback(self.result)
        else:
            self.answer.callback(self.result)


class Engine:
    """Holds the committed state, and runs the rounds that change it.

    *snapshot* is the state as of the last commit, and *store_error* says why the
    last round failed, if it did. *events* tells what has been committed. *ticks*
    lets other periodic work share the timer, and so cost no wakeup of its own.
    *lulls* tells when the last round that was asked for has ended.
    """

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
        """*cli* is how to call boss-sched on this home, for advice."""
        self.snapshot = snapshot
        self.store_error: str | None = None
        self._is_store_replaced = False  # As of the last round.
        self.events: Broadcast[Event] = Broadcast()
        self.ticks: Broadcast[None] = Broadcast()
        self.lulls: Broadcast[None] = Broadcast()
        self.clock, self.store, self.runner, self.cli = clock, store, runner, cli
        self.zone: str | None = None  # The machine's zone, as last committed.
        self.started_at = clock.wall()

        self._time = time = Timekeeper(clock)
        self.processes = Processes(runner, store, clock, self.events, home, self.note)
        self._long_runs = LongRuns(self.processes.runs, store, clock)
        self._news = PendingNotifications(
            time, cli, self._long_runs.explain_stuck, self._long_runs.is_usual_length
        )
        self.notifier = Notifier(
            self._news,
            self.processes.start_notifier,
            runner,
            clock,
            time,
            self.note,
            self._ask_for_round,
        )
        self._checks = Checks(self.processes, time, self._ask_for_round)
        self._waiting = WaitingJobs(time, self._checks)
        self._getpid, self._run_numbers = getpid, count(1)

        self._queue: list[_Change] = []
        self._timer: IDelayedCall | None = None
        self._is_in_round = False
        self._idle_waiters: Waiters[None] = Waiters()
        self._wants_round = self._is_stopping = self._has_recovered = False
        # How many of the clock's steps back the committed jobs are in line with.
        self._steps_seen: int | None = None
        # How many there had been when the clock was last steady, and so believed.
        self._steps_believed: int | None = None
        self._decided_at: Instant = 0  # The time of the last round that succeeded.
        self._save_at: float | None = None  # When unhurried changes are committed.

    def start(self) -> None:
        self.started_at = self._time.read()
        if self.snapshot.home.boot not in (None, self.clock.boot):
            self._time.note_wake()
        self._ask_for_round()

    @property
    def is_at_rest(self) -> bool:
        """Whether a stop now would cut nothing short. A check is simply made again."""
        is_busy = self.snapshot.live_runs() or self.notifier.is_calling
        return not (self._is_in_round or is_busy)

    def start_no_more(self) -> None:
        """Leave all that comes due from now on to the next daemon."""
        self._is_stopping = self.notifier.is_stopping = True
        if self._timer and self._timer.active():
            self._timer.cancel()

    async def stop(self) -> None:
        """End every process, and save what can be saved."""
        self.start_no_more()
        self.processes.stop_all()
        await self._when_idle()
        await self.processes.stop_all()  # The first round may have found some more.
        self._ask_for_round()
        await self._when_idle()
        self.processes.log_unsaved()

    def change(self, make: Callable[[Transaction], T]) -> Deferred[T]:
        """Ask for a change. The result fires once it is on disk, or fails."""
        self.refuse_if_stopping()
        if self.store.is_replaced():  # The change would be lost at the next start.
            raise StateReplaced(self.cli)
        if len(self._queue) >= _MOST_QUEUED:
            raise SchedulerError("too many changes wait for the disk", "over_limit")
        return self._enqueue(_Change(make, Deferred(), has_happened=False))

    def note(self, make: Callable[[Transaction], T]) -> Deferred[T]:
        """Save something that has happened, however many rounds that takes."""
        return self._enqueue(_Change(make, Deferred(), has_happened=True))

    def rehearse(self, make: Callable[[Transaction], T]) -> T:
        """Give the result that a change would have, and change nothing."""
        self._time.read()
        return make(self._begin())

    def save(self) -> None:
        """Commit, although nothing has changed."""
        self._save_at = 0
        self._ask_for_round()

    def refuse_if_stopping(self) -> None:
        if self._is_stopping:
            raise ShuttingDown

    async def live_run(self, run_id: str) -> LiveRun:
        """Find a run that the snapshot shows as running."""
        if run_id not in self.processes.runs:  # The first round has yet to find it.
            await self._when_idle()
        if run_id not in self.processes.runs:
            raise SchedulerError(f"job is not running: {run_id} is over", "not_running")
        return self.processes.runs[run_id]

    async def when_recovered(self) -> None:
        """After ``start``: wait for the first round, and for stale runs' records."""
        await self._when_idle()
        for run in [self.processes.runs[key] for key in self.processes.stale_runs]:
            await run.when_recorded()

    def wait_of(self, job: Job) -> Wait | None:
        return self._waiting.waits.get(job.id)

    def health_of(self, job: Job) -> health.Health:
        wait, stuck_cause = self.wait_of(job), self._long_runs.explain_stuck(job)
        now = self.clock.wall()
        return health.compute_health(
            self.snapshot, job, now, self.cli, wait, stuck_cause
        )

    async def _round(self) -> None:
        changes, self._queue = self._queue, []
        try:
            # Look at the machine, and bring the jobs in line with it.
            await self._long_runs.read_history()
            histories = await self._read_clock_and_history()
            transaction, steps_back = self._begin(), self._time.steps_back
            if histories is not None:
                clock_changes.realign(transaction, histories)
                boot, started = self.clock.boot, self.started_at
                machine_changes.note_boot(transaction, histories, boot, started)
            timestamp_repair.note_return(transaction)
            if not (is_steady := self._time.is_steady):
                timestamp_repair.redate_boot(transaction, self.started_at)
            elif steps_back != self._steps_believed:
                timestamp_repair.forget_the_future(transaction)
            if transaction.zone and transaction.zone != self.zone:
                machine_changes.follow_zone(transaction, transaction.zone)
            pauses.end_expired(transaction)
            self._notice_replaced_store(transaction)

            # Take in requests and the ends of processes, and decide what is due.
            for change in changes:
                transaction = change.applied_to(transaction)
            if not self._is_stopping:
                self._waiting.decide_due_jobs(transaction, self._is_store_replaced)
            self._long_runs.clear_trouble_of_servers(transaction)
            followers.check_leaders(transaction)
            trouble.forget_ended_trouble(transaction, self._long_runs.explain_stuck)
            self._news.save_delays(transaction)

            await self._commit(transaction)
        except Exception as error:
            self._fail(changes, error)
        else:
            # Only now is any of it seen, or acted on.
            self.snapshot, self.zone = transaction.snapshot, transaction.zone
            self._steps_seen, self._decided_at = steps_back, transaction.now
            if is_steady:
                self._steps_believed = steps_back
            with _log.failuresHandled("could not act on a commit"):
                for event in transaction.events:
                    self.events.send(event)
                self.processes.act_on(transaction, self._is_stopping)
                if not self._is_stopping:
                    self._checks.start_new()
            for change in changes:
                change.reply()

        # Tell the owner what is owed, and sleep until something more is due.
        if not self._is_stopping:
            self._time.read()
            waits = self._waiting.waits
            problem = (
                StateReplaced.cause if self._is_store_replaced else self.store_error
            )
            news_at = self.notifier.send_pending(self.snapshot, waits, problem)
            self._set_timer(min(self._deadlines(news_at)) - self._time.awake)

    async def _read_clock_and_history(self) -> dict[str, list[Record]] | None:
        """History is needed only at the start, and after the clock has stepped back."""
        now = self._time.read()
        while (steps := self._time.steps_back) != self._steps_seen:
            jobs = self.snapshot.jobs
            histories = await self.store.recent(
                [k for k in jobs if clock_changes.needs_history(jobs[k], now)]
            )
            if not self._has_recovered:
                self._has_recovered = True
                recorded = {r.run_id for each in histories.values() for r in each}
                self.processes.recover(self.snapshot, recorded)
            now = self._time.read()
            if steps == self._time.steps_back:
                return histories
        return None

    def _notice_replaced_store(self, transaction: Transaction) -> None:
        """When state.json is first seen to be replaced, log that and save our jobs."""
        was_replaced = self._is_store_replaced
        self._is_store_replaced = self.store.is_replaced()
        if self._is_store_replaced and not was_replaced:
            _log.warn("{text}", text=str(StateReplaced(self.cli)))
            transaction.changed |= bool(transaction.jobs)

    def _begin(self) -> Transaction:
        return Transaction(
            now=self._time.wall,
            zone=self.clock.zone() or self.zone,
            snapshot=self.snapshot.copy(),
            room=self.processes.room(self.snapshot),
            new_run_id=self._new_run_id,
            stale_runs=self.processes.stale_runs,
        )

    async def _commit(self, transaction: Transaction) -> None:
        is_time = self._save_at is not None and self._save_at <= self._time.awake
        if transaction.changed or self.store_error or is_time:
            self._save_at = None
            await self.store.commit(
                transaction.snapshot, transaction.records, transaction.forgotten
            )
        elif transaction.amended and self._save_at is None:
            self._save_at = self._time.awake + _SAVE_PID_SECONDS
        if self.store_error:
            _log.info("the store works again")
        self.store_error = None

    def _fail(self, changes: list[_Change], error: Exception) -> None:
        """Requests are refused, and what has happened waits for the next round."""
        if not isinstance(error, WriteError):
            _log.failure("could not commit")
            error = WriteError(
                f"internal error: {type(error).__name__}", outcome_unknown=True
            )
        if error.cause != self.store_error:
            _log.error(
                "{cause}; nothing starts until that is mended", cause=error.cause
            )
        self.store_error = error.cause
        self._waiting.wait_for_store(self.snapshot)
        unanswered = [each for each in changes if not each.answer.called]
        self._queue[:0] = [each for each in unanswered if each.has_happened]
        for change in unanswered:
            if not change.has_happened:
                change.answer.errback(error)
        self.processes.report_unsaved(error.cause)

    def _enqueue(self, change: _Change) -> Deferred[Any]:
        self._queue.append(change)
        self._ask_for_round()
        return change.answer

    def _ask_for_round(self) -> None:
        """Have a round now, or after the one that is under way."""
        self._wants_round = True
        if not self._is_in_round:
            self._is_in_round = True
            Deferred.fromCoroutine(self._work())

    async def _work(self) -> None:
        while self._wants_round:
            self._wants_round = False
            try:
                await self._round()
            except Exception:
                _log.failure("could not finish a round")
                self._set_timer(_RETRY_SECONDS)
        self._is_in_round = False
        self._idle_waiters.fire(None)
        self.lulls.send(None)

    def _when_idle(self) -> Deferred[None]:
        return self._idle_waiters.wait() if self._is_in_round else succeed(None)

    def _deadlines(self, news_at: float) -> Iterator[float]:
        """The times awake at which something will need a round."""
        now, awake, snapshot = self._time.wall, self._time.awake, self.snapshot
        yield news_at
        if self.store_error:
            yield awake + _RETRY_SECONDS
            return
        if self._time.steps_back != self._steps_seen:
            yield awake
        yield from self._waiting.deadlines
        yield math.inf if self._save_at is None else self._save_at
        instants = [pause.until] if (pause := snapshot.home.paused) else []
        for job in snapshot.jobs.values():
            instants.append(
                trouble.compute_overdue_time(job, pause := snapshot.pause_of(job))
            )
            if job.spec.enabled:
                instants += [job.state.next_run_at, pause.until if pause else None]
        for at in instants:
            if at is not None and at > self._decided_at:
                yield awake + (at - now) / SECOND

    def _set_timer(self, seconds: float) -> None:
        # Linux lets a timer run over by a thousandth, so take a long wait in two.
        seconds = seconds * 0.99 if seconds > 1.5 else max(seconds, 1e-6)
        seconds = min(seconds, _LONGEST_WAIT_SECONDS)
        # A timer that is cancelled or put off still wakes the reactor at its old time.
        if self._timer is None or not self._timer.active():
            self._timer = self.clock.callLater(seconds, self._tick)
        elif self.clock.seconds() + seconds < self._timer.getTime():
            self._timer.reset(seconds)

    def _tick(self) -> None:
        self._ask_for_round()
        self.ticks.send(None)

    def _new_run_id(self, now: Instant) -> str:
        number = next(self._run_numbers)
        return f"r{to_datetime(now):%Y%m%d%H%M%S}-{self._getpid()}-{number}"
