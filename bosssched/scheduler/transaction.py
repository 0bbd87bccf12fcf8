"""The transaction, through which every change to the scheduler's state is made.

Nothing in a transaction is shown to clients or acted on until the store has committed
it, so nothing needs to be undone after a failed write.
"""

from collections.abc import Callable, Container, Iterator, Mapping
from contextlib import contextmanager
from copy import copy
from typing import Any

from attrs import define, evolve, field, frozen

from bosssched.model.instant import Instant
from bosssched.model.job import Job
from bosssched.model.record import Record
from bosssched.model.snapshot import Hook, RemovedRun, Snapshot


@frozen
class Event:
    """Something that has happened, for the log and for watching clients."""

    kind: str  # Such as "job_added" or "run_finished".
    at: Instant
    job_id: str | None  # None if the event is about the whole home.
    message: str
    details: Mapping[str, object] = field(factory=dict)


@define(kw_only=True)
class Transaction:
    """The next snapshot, with the records, starts and events that go with it.

    The methods change only this object. The engine commits it at the end of the round.
    """

    now: Instant  # The one time that all rules use for this transaction.
    zone: str | None  # The name of the machine's zone, if it is known.
    snapshot: Snapshot  # A copy of the committed snapshot, with the changes so far.
    free_capacity: int  # How many more processes may be started.
    new_run_id: Callable[[Instant], str]  # Makes a unique id from a run's start time.
    stale_runs: Container[str]  # The ids of runs that an earlier daemon left running.

    needs_commit: bool = False  # Whether any change must be written in this round.
    needs_lazy_commit: bool = False  # Whether any change can be written a little later.
    records: list[Record] = field(factory=list)  # The records to add to history.
    # The ids of the jobs whose history is to be deleted.
    dropped_history_ids: list[str] = field(factory=list)
    jobs_to_start: list[Job] = field(factory=list)  # To spawn after the commit.
    awaited_run_ids: frozenset[str] = frozenset()  # The runs that a client waits for.
    test_run_ids: frozenset[str] = frozenset()  # The ids of test runs.
    events: list[Event] = field(factory=list)  # The events to send after the commit.

    @property
    def jobs(self) -> dict[str, Job]:
        return self.snapshot.jobs

    def fork(self) -> "Transaction":
        """Return a copy, which can be discarded if a change fails half way."""
        fork = copy(self)
        fork.snapshot = self.snapshot.copy()
        fork.records, fork.dropped_history_ids = (
            self.records.copy(),
            self.dropped_history_ids.copy(),
        )
        fork.jobs_to_start, fork.events = self.jobs_to_start.copy(), self.events.copy()
        return fork

    def put(self, job: Job) -> Job:
        """Add *job*, or replace the job that has its id, and return *job*.

        Putting an unchanged job causes no commit.
        """
        stored = self.jobs.get(job.id)
        if stored is not job and stored != job:
            self.jobs[job.id] = job
            self.needs_commit = True
        return job

    def put_hook(self, hook: Hook) -> None:
        self.snapshot.hooks[hook.run_id] = hook
        self.needs_commit = True

    def drop_hook(self, run_id: str) -> Hook:
        """Remove and return the hook that the run *run_id* set off."""
        self.needs_commit = True
        return self.snapshot.hooks.pop(run_id)

    def drop_job(self, job: Job, reason: str) -> None:
        """Remove a job, but not its history.

        A live run of the job moves to ``removed_runs``, so that it is tracked until it
        ends.
        """
        del self.jobs[job.id]
        if running := job.state.running:
            removed = RemovedRun(job.id, running, job.spec.kill_grace_seconds)
            self.snapshot.removed_runs[running.run_id] = removed
        self.needs_commit = True
        self.queue_event("job_removed", job.id, reason)

    def drop_removed_run(self, run_id: str) -> None:
        """Stop tracking a removed job's run, because the run has ended."""
        del self.snapshot.removed_runs[run_id]
        self.needs_commit = True

    def drop_history(self, job_id: str) -> None:
        """Delete a job's history, including its records in this transaction."""
        self.records = [record for record in self.records if record.job_id != job_id]
        self.dropped_history_ids.append(job_id)
        self.needs_commit = True

    @contextmanager
    def write_lazily(self) -> Iterator[None]:
        """Mark the changes in a ``with`` block as needing no immediate commit.

        They are written with the next commit, or after a short delay if none comes.
        """
        needed_commit = self.needs_commit
        yield
        self.needs_commit, self.needs_lazy_commit = needed_commit, True

    def put_home(self, **changes: Any) -> None:
        """Set the given fields of the state that applies to the whole home."""
        home = evolve(self.snapshot.home, **changes)
        self.needs_commit |= home != self.snapshot.home
        self.snapshot.home = home

    def queue_event(
        self, kind: str, job_id: str | None, message: str, **details: object
    ) -> None:
        """Queue an event, to be sent once the transaction has been committed."""
        self.events.append(Event(kind, self.now, job_id, message, details))
