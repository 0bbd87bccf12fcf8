"""What is known of a live run but never stored: its process, output and waiters.

Those who wait for a run are answered only once its record is committed, so that a
client never has a record that history may lack.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from attrs import asdict, define, evolve, field
from twisted.internet.defer import Deferred, succeed

from bosssched.errors import SchedulerError
from bosssched.model.instant import Instant, format_instant
from bosssched.model.job import Job, Running
from bosssched.model.record import Cause, Outcome, Record, Status
from bosssched.model.spec import JobSpec
from bosssched.model.streams import STREAMS, Chunk, Tail
from bosssched.scheduler.interfaces import IOutput, IProcess, Launch, Role, Trace
from bosssched.scheduler.waiters import Waiters


@define(eq=False)
class LiveRun:
    """A run, from the commit that starts it to the commit of its record."""

    job_id: str
    running: Running
    grace_seconds: int
    spec: JobSpec | None = None  # The job as the run began. A stale run has none.
    process: IProcess | None = None
    unsaved: Record | None = None  # The record, as soon as the run has ended.
    tails: dict[str, Tail] = field(factory=lambda: {name: Tail() for name in STREAMS})
    output: IOutput | None = None
    began_awake: float | None = None  # The time awake at which it was started.
    is_awaited: bool = False  # Whether the client that started it means to wait.
    is_test: bool = False
    _has_starter_left: Callable[[], bool] | None = field(init=False, default=None)
    _is_stopped_by_user: bool = field(init=False, default=False)
    _saved: Record | None = field(init=False, default=None)
    _waiters: Waiters[Record] = field(init=False, factory=Waiters)

    @classmethod
    def of(cls, job: Job) -> "LiveRun":
        """Make one for the run that *job* has just been given."""
        assert job.state.running
        return cls(job.id, job.state.running, job.spec.kill_grace_seconds, job.spec)

    @property
    def id(self) -> str:
        return self.running.run_id

    def launch(self) -> Launch:
        spec, slot = self.spec, self.running.slot
        assert spec, "a stale run is never started"
        variables = {
            "BOSS_SCHED_JOB_ID": spec.id,
            "BOSS_SCHED_RUN_ID": self.id,
            "BOSS_SCHED_SLOT": "" if slot is None else format_instant(slot, "+00:00"),
        }
        return Launch(
            key=self.id,
            role=Role.RUN,
            command=spec.command,
            cwd=spec.cwd,
            env=spec.env | variables,
            timeout_seconds=spec.timeout_seconds,
            grace_seconds=self.grace_seconds,
        )

    def trace(self) -> Trace:
        return Trace(
            key=self.id,
            leader=self.running.leader,
            since=self.running.started_at,
            variables={"BOSS_SCHED_RUN_ID": self.id},
            grace_seconds=self.grace_seconds,
        )

    def when_recorded(self) -> Deferred[Record]:
        """Fire with the record, or fail if that can't be saved.

        Cancelling the Deferred leaves the run alone.
        """
        return succeed(self._saved) if self._saved else self._waiters.wait()

    @contextmanager
    def attended_by(self, has_left: Callable[[], bool]) -> Iterator[None]:
        """Mark the time for which a client waits for the end of the run.

        Only the first such client matters to ``is_seen``, since that is the one which
        started the run. Others may come and go.
        """
        is_first = self._has_starter_left is None
        if is_first:
            self._has_starter_left = has_left
        try:
            yield
        except Exception:
            if is_first:
                self.is_awaited = False
            raise

    def is_seen(self) -> bool:
        """Whether the client that started the run is still there to see its end."""
        has_left = self._has_starter_left
        return self.is_awaited and not (has_left and has_left())

    def stop(self, reason: str) -> None:
        if self.process:
            self.process.stop(reason, self.grace_seconds)

    def stop_for_user(self) -> None:
        """The record will say that its user asked, so that no trouble follows."""
        # A stale run was cut short before anybody asked.
        self._is_stopped_by_user = self.spec is not None
        self.stop("stopped on request")

    def write(self, chunk: Chunk) -> Deferred[None] | None:
        self.tails[chunk.stream].write(chunk.data)
        return self.output.write(chunk) if self.output else None

    def make_record(self, outcome: Outcome, now: Instant) -> Record:
        code, cause = outcome.exit_code, None
        if outcome.status is Status.INTERRUPTED and self._is_stopped_by_user:
            cause = Cause.STOPPED
        if self.spec and outcome.status is Status.FAILED and code is not None:
            if code in self.spec.success_exit_codes:
                outcome = evolve(outcome, status=Status.SUCCESS)
            elif code == self.spec.skip_exit_code:
                detail = f"skipped: the job said not now (exit {code})"
                outcome = evolve(outcome, status=Status.SKIPPED, detail=detail)
                cause = Cause.NOT_NOW
        return Record(
            run_id=self.id,
            job_id=self.job_id,
            trigger=self.running.trigger,
            slot=self.running.slot,
            missed_slots=self.running.missed_slots,
            first_slot=self.running.first_slot,
            waited_for=self.running.waited_for,
            started_at=self.running.started_at,
            finished_at=now,
            stdout=self.tails["stdout"].text(),
            stderr=self.tails["stderr"].text(),
            cause=cause,
            **asdict(outcome),
        )

    def note_saved(self, record: Record) -> None:
        self._saved = record
        self._waiters.fire(record)

    def fail_waiters(self, error: SchedulerError) -> None:
        self._waiters.fail(error)
