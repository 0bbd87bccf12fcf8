"""A run while it is live: its process, its output and those who wait for it."""

from attrs import asdict, define, evolve, field
from twisted.internet.defer import Deferred
from twisted.python.failure import Failure

from bosssched.core.events import Broadcast
from bosssched.core.instant import Instant
from bosssched.core.interfaces import IProcess
from bosssched.core.job import JobSpec, Running
from bosssched.core.output import STREAMS, Chunk, Tail
from bosssched.core.record import Outcome, Record, Status


@define(eq=False)
class LiveRun:
    """A run, from the commit that starts it to the commit of its record."""

    job_id: str
    running: Running
    grace_seconds: int
    spec: JobSpec | None = None  # As it began; None for a stale run.
    process: IProcess | None = None
    tails: dict[str, Tail] = field(factory=lambda: {name: Tail() for name in STREAMS})
    output: Broadcast[Chunk] = field(factory=Broadcast)
    _stops: list[tuple[str, int]] = field(init=False, factory=list)
    _result: Record | Failure | None = field(init=False, default=None)
    _waiters: list[Deferred[Record]] = field(init=False, factory=list)

    def when_recorded(self) -> Deferred[Record]:
        """Cancelling it leaves the run alone."""
        waiter: Deferred[Record] = Deferred(self._waiters.remove)
        self._waiters.append(waiter)
        if self._result is not None:
            self.answer(self._result)
        return waiter

    def stop(self, reason: str, grace_seconds: int | None = None) -> None:
        grace = self.grace_seconds if grace_seconds is None else grace_seconds
        if self.process is None:
            self._stops.append((reason, grace))
        else:
            self.process.stop(reason, grace)

    @property
    def cancelled(self) -> str | None:
        """Why, if it was stopped before it had a process."""
        return self._stops[0][0] if self._stops else None

    def attach(self, process: IProcess) -> None:
        self.process = process
        for reason, grace in self._stops:
            process.stop(reason, grace)

    def write(self, chunk: Chunk) -> None:
        self.tails[chunk.stream].write(chunk.data)
        self.output.send(chunk)

    def record(self, outcome: Outcome, now: Instant) -> Record:
        exited = outcome.status is Status.FAILED and outcome.exit_code is not None
        if exited and self.spec and outcome.exit_code == self.spec.skip_exit_code:
            detail = f"skipped: the job said not now (exit {outcome.exit_code})"
            outcome = evolve(outcome, status=Status.SKIPPED, detail=detail)
        return Record(
            run_id=self.running.run_id,
            job_id=self.job_id,
            trigger=self.running.trigger,
            slot=self.running.slot,
            missed_slots=self.running.missed_slots,
            started_at=self.running.started_at,
            finished_at=now,
            stdout=self.tails["stdout"].text(),
            stderr=self.tails["stderr"].text(),
            **asdict(outcome),
        )

    def answer(self, result: Record | Failure) -> None:
        """Tell those who wait."""
        self._result = result
        while self._waiters:
            waiter = self._waiters.pop(0)
            if isinstance(result, Failure):
                waiter.errback(result)
            else:
                waiter.callback(result)
