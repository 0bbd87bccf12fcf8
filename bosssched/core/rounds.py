"""The scheduler's heartbeat: one timer for all slots, and what each round does."""

from collections.abc import Callable
from itertools import count

from twisted.internet.interfaces import IDelayedCall
from twisted.logger import Logger

from bosssched.core import decisions
from bosssched.core.draft import Draft
from bosssched.core.events import Broadcast, Event
from bosssched.core.instant import SECOND, Instant, to_datetime
from bosssched.core.interfaces import IClock, IRunner, IStore
from bosssched.core.job import Job
from bosssched.core.ledger import Ledger
from bosssched.core.review import review
from bosssched.core.snapshot import Snapshot
from bosssched.core.supervisor import Supervisor
from bosssched.core.wakefulness import Wake, Wakefulness

LONGEST_WAIT_SECONDS = 30  # The wall clock is read at least this often.
RETRY_SECONDS = 3
_SAVE_PID_SECONDS = 0.5  # A quicker run is spared a commit for its pid alone.
_log = Logger()


class Rounds:
    """A round is: open a draft, decide what is due, commit, start processes, rest."""

    def __init__(
        self,
        snapshot: Snapshot,
        clock: IClock,
        store: IStore,
        runner: IRunner,
        home: str,
        getpid: Callable[[], int],
    ) -> None:
        self.events: Broadcast[Event] = Broadcast()
        self.ticks: Broadcast[None] = Broadcast()
        self.ledger = Ledger(snapshot, store, self)
        self.supervisor = Supervisor(self.ledger, runner, clock, self.events, home)
        self.store, self.runner = store, runner
        self._clock, self._getpid = clock, getpid
        self._time = Wakefulness(clock)
        self._run_numbers = count(1)
        self._timer: IDelayedCall | None = None
        self._pid_timer: IDelayedCall | None = None
        self._recovered = False
        # What the clock has done is dealt with only once a draft is committed.
        self._wake_in_draft: Wake | None = None
        self._steps_in_draft = 0
        self._steps_reviewed: int | None = None

    def new_draft(self) -> Draft:
        return Draft(
            now=self._time.now(),
            snapshot=self.ledger.snapshot.copy(),
            room=self.supervisor.room(),
            new_run_id=self._new_run_id,
            stale_runs=self.supervisor.stale_runs,
        )

    async def open_draft(self) -> Draft:
        if not self._recovered:
            self.supervisor.recover()
            self._recovered = True
        while True:
            draft = self.new_draft()
            self._steps_in_draft = self._time.steps_back
            if self._steps_in_draft != self._steps_reviewed:
                await review(draft, self.store)
                draft.now = self._time.now()
            if self._steps_in_draft == self._time.steps_back:
                self._wake_in_draft = self._time.settled_wake
                return draft

    def close_draft(self, draft: Draft) -> None:
        if self.supervisor.stopping:
            return
        for at, job in decisions.coming(draft, by=draft.now):
            if self._time.wait_for(at) <= 0 and (draft.room > 0 or job.state.running):
                _decide(draft, job, self._time.judged_at(at))

    async def act(self, draft: Draft) -> None:
        self._steps_reviewed = self._steps_in_draft
        if self._time.wake is self._wake_in_draft:
            self._time.wake = None
        self.supervisor.accept(draft)
        for event in draft.events:
            self.events.send(event)
        await self.supervisor.start_processes(draft.starts)

    def rest(self) -> None:
        if self.supervisor.stopping or self.ledger.error or not self.ledger.amended:
            _cancel(self._pid_timer)
        elif not (self._pid_timer and self._pid_timer.active()):
            self._pid_timer = self._clock.callLater(
                _SAVE_PID_SECONDS, self.ledger.turn, must_commit=True
            )
        if self.supervisor.stopping:
            _cancel(self._timer)
        else:
            self._tick_within(self._wait())

    def _tick_within(self, seconds: float) -> None:
        # A timer that is cancelled or put off still wakes the reactor at its old time.
        if self._timer is None or not self._timer.active():
            self._timer = self._clock.callLater(seconds, self._tick)
        elif self._clock.seconds() + seconds < self._timer.getTime():
            self._timer.reset(seconds)

    def _tick(self) -> None:
        self.ledger.turn()
        self.ticks.send(None)

    def _wait(self) -> float:
        draft = self.new_draft()
        if self.ledger.error:
            return RETRY_SECONDS
        if self._time.steps_back != self._steps_reviewed:
            return 0
        coming = decisions.coming(draft, by=draft.now + LONGEST_WAIT_SECONDS * SECOND)
        if not coming:
            return LONGEST_WAIT_SECONDS
        wait = min(self._time.wait_for(at) for at, _ in coming)
        # Linux lets a timer run over by a thousandth, so take a long wait in two.
        return wait * 0.99 if wait > 1.5 else max(wait, 1e-6)

    def _new_run_id(self, now: Instant) -> str:
        number = next(self._run_numbers)
        return f"r{to_datetime(now):%Y%m%d%H%M%S}-{self._getpid()}-{number}"


def _decide(draft: Draft, job: Job, judged_at: Instant) -> None:
    try:
        decisions.decide(draft, job, judged_at)
    except Exception as error:
        # Left enabled, it would be due again at once, and for ever.
        _log.failure("could not decide job {id}", id=job.id)
        reason = f"auto-disabled by an internal error: {error!r}"
        draft.put(job.with_spec(enabled=False).with_state(disabled_reason=reason))


def _cancel(timer: IDelayedCall | None) -> None:
    if timer is not None and timer.active():
        timer.cancel()
