"""The next commit, while it is put together. This is the one way to change state.

Nothing in a transaction is seen or acted on until the store has taken it, so a
failed write has nothing to undo.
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
    kind: str
    at: Instant
    job_id: str | None
    message: str
    details: Mapping[str, object] = field(factory=dict)


@define(kw_only=True)
class Transaction:
    now: Instant
    zone: str | None  # The machine's zone.
    snapshot: Snapshot
    room: int  # How many more processes may be started.
    new_run_id: Callable[[Instant], str]
    stale_runs: Container[str]  # The ids of runs that an earlier daemon left.

    changed: bool = False  # Whether there is anything that must be written.
    amended: bool = False  # Whether there is anything that may be written later.
    records: list[Record] = field(factory=list)
    forgotten: list[str] = field(factory=list)  # Jobs whose history goes.
    starts: list[Job] = field(factory=list)  # The jobs, as their runs begin.
    awaited: frozenset[str] = frozenset()  # The ids of runs that a client waits for.
    tests: frozenset[str] = frozenset()  # The ids of test runs.
    events: list[Event] = field(factory=list)

    @property
    def jobs(self) -> dict[str, Job]:
        return self.snapshot.jobs

    def fork(self) -> "Transaction":
        """Make a copy, for a change that may be refused half way."""
        fork = copy(self)
        fork.snapshot = self.snapshot.copy()
        fork.records, fork.forgotten = self.records.copy(), self.forgotten.copy()
        fork.starts, fork.events = self.starts.copy(), self.events.copy()
        return fork

    def put(self, job: Job) -> Job:
        stored = self.jobs.get(job.id)
        if stored is not job and stored != job:
            self.jobs[job.id] = job
            self.changed = True
        return job

    def put_hook(self, hook: Hook) -> None:
        self.snapshot.hooks[hook.run_id] = hook
        self.changed = True

    def drop_hook(self, run_id: str) -> Hook:
        self.changed = True
        return self.snapshot.hooks.pop(run_id)

    def drop_job(self, job: Job, why: str) -> None:
        """Remove a job. A live run of it goes on, as a removed run."""
        del self.jobs[job.id]
        if running := job.state.running:
            removed = RemovedRun(job.id, running, job.spec.kill_grace_seconds)
            self.snapshot.removed_runs[running.run_id] = removed
        self.changed = True
        self.announce("job_removed", job.id, why)

    def drop_removed_run(self, run_id: str) -> None:
        del self.snapshot.removed_runs[run_id]
        self.changed = True

    def drop_history(self, job_id: str) -> None:
        self.records = [each for each in self.records if each.job_id != job_id]
        self.forgotten.append(job_id)
        self.changed = True

    @contextmanager
    def unhurried(self) -> Iterator[None]:
        """What is changed in here is not worth a commit of its own at once."""
        changed = self.changed
        yield
        self.changed, self.amended = changed, True

    def put_home(self, **changes: Any) -> None:
        home = evolve(self.snapshot.home, **changes)
        self.changed |= home != self.snapshot.home
        self.snapshot.home = home

    def announce(
        self, kind: str, job_id: str | None, message: str, **details: object
    ) -> None:
        self.events.append(Event(kind, self.now, job_id, message, details))
