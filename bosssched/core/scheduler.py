"""The scheduler, as the daemon and the tests see it."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

from twisted.internet.defer import Deferred

from bosssched.core.decisions import start_manually
from bosssched.core.draft import Draft
from bosssched.core.edits import Editor
from bosssched.core.live import LiveRun
from bosssched.core.rounds import Rounds
from bosssched.core.snapshot import Snapshot
from bosssched.errors import SchedulerError

T = TypeVar("T")

SHUTTING_DOWN = "scheduler is shutting down"


class Scheduler:
    def __init__(self, rounds: Rounds) -> None:
        self._rounds = rounds
        self._ledger, self._supervisor = rounds.ledger, rounds.supervisor
        self.events = rounds.events
        # Other periodic work listens here, so that it costs no wakeup of its own.
        self.ticks = rounds.ticks

    @property
    def snapshot(self) -> Snapshot:
        """The jobs as of the last commit."""
        return self._ledger.snapshot

    @property
    def store_error(self) -> str | None:
        return self._ledger.error

    def start(self) -> None:
        self._ledger.turn()

    def save(self) -> None:
        """Commit, although nothing has changed."""
        self._ledger.turn(must_commit=True)

    async def stop(self) -> None:
        """End every process, and save what can be saved."""
        self._supervisor.stop_all()
        await self._ledger.when_idle()
        await self._supervisor.when_all_ended()
        self._ledger.turn()
        await self._ledger.when_idle()
        self._ledger.abandon()

    def edit(self, change: Callable[[Editor], T]) -> Deferred[T]:
        """Change jobs. The result fires once the change is on disk."""
        return self._request(lambda draft: change(self._editor(draft)))

    def rehearse(self, change: Callable[[Editor], T]) -> T:
        """What edit would give, with nothing changed."""
        return change(self._editor(self._rounds.new_draft()))

    def run_now(self, job_id: str) -> Deferred[LiveRun]:
        return self._request(partial(start_manually, job_id=job_id))

    def live_run(self, job_id: str) -> LiveRun | None:
        job = self.snapshot.jobs.get(job_id)
        running = job.state.running if job else None
        return self._supervisor.runs.get(running.run_id) if running else None

    def _request(self, change: Callable[[Draft], T]) -> Deferred[T]:
        if self._supervisor.stopping:
            raise SchedulerError(SHUTTING_DOWN)
        return self._ledger.request(change)

    def _editor(self, draft: Draft) -> Editor:
        return Editor(draft, self._rounds.store, self._rounds.runner)
