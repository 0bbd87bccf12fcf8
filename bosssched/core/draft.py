"""The next commit, while it is being put together.

Nothing in a draft is seen or acted on until the store has taken it, so a failed
write has nothing to undo.
"""

from collections.abc import Callable, Container
from copy import copy

from attrs import define, field

from bosssched.core.events import Event
from bosssched.core.instant import Instant
from bosssched.core.job import Job
from bosssched.core.live import LiveRun
from bosssched.core.record import Record
from bosssched.core.snapshot import Snapshot


@define(kw_only=True)
class Draft:
    now: Instant
    snapshot: Snapshot
    room: int  # For more runs.
    new_run_id: Callable[[Instant], str]
    stale_runs: Container[str]  # Left by an earlier daemon, and being ended.

    changed: bool = False
    records: list[Record] = field(factory=list)
    forgotten: list[str] = field(factory=list)  # Jobs whose history goes.
    starts: list[LiveRun] = field(factory=list)
    events: list[Event] = field(factory=list)

    def fork(self) -> "Draft":
        """A copy for a change that may be refused half way."""
        fork = copy(self)
        fork.snapshot = self.snapshot.copy()
        fork.records, fork.forgotten = self.records.copy(), self.forgotten.copy()
        fork.starts, fork.events = self.starts.copy(), self.events.copy()
        return fork

    def put(self, job: Job) -> Job:
        if self.snapshot.jobs.get(job.id) != job:
            self.snapshot.jobs[job.id] = job
            self.changed = True
        return job

    def tell(self, kind: str, job_id: str, message: str, **details: object) -> None:
        self.events.append(Event(kind, self.now, job_id, message, details))
