"""The LiveRun class: a run's in-memory state, such as its process, output and waiters.

Clients that wait for a run are answered only once its record is committed, so that a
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
from bosssched.scheduler.interfaces import IOutput, IProcess, Launch, ProcessTrace, Role
from bosssched.scheduler.waiters import Waiters


@define(eq=False)
class LiveRun:
    """A run, from the commit that starts it to the commit of its record.

    A *stale* run is one that an earlier daemon left behind. It is only ended and
    recorded.
    """

    job_id: str
    running: Running  # The run's stored details, as of when this object was made.
    grace_seconds: int  # The time from SIGTERM to SIGKILL.
    spec: JobSpec | None = None  # The settings when the run began. None if stale.
    process: IProcess | None = None
    finished_record: Record | None = None  # Set when the run ends, before the commit.
    # The last 16 KiB of each stream, for the record.
    tails: dict[str, Tail] = field(factory=lambda: {name: Tail() for name in STREAMS})
    output: IOutput | None = None  # Stores the whole output.
    # When the run started, by the clock that counts only time awake.
    started_awake_seconds: float | None = None
    is_awaited: bool = False  # Whether the client that started it asked to wait.
    is_test: bool = False  # Whether it was started as a test run.
    # Returns whether the first client that waited for the run has gone.
    _has_starter_disconnected: Callable[[], bool] | None = field(
        init=False, default=None
    )
    _is_stopped_by_user: bool = field(init=False, default=False)
    # The record, once it is committed.
    _saved_record: Record | None = field(init=False, default=None)
    _waiters: Waiters[Record] = field(init=False, factory=Waiters)

    @classmethod
    def from_job(cls, job: Job) -> "LiveRun":
        """Create the LiveRun for the run in ``job.state.running``."""
        assert job.state.running
        return cls(job.id, job.state.running, job.spec.kill_grace_seconds, job.spec)

    @property
    def id(self) -> str:
        return self.running.run_id

    def build_launch(self) -> Launch:
        """Describe the process that the runner must start for this run."""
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

    def build_trace(self) -> ProcessTrace:
        """Describe how the runner can find the processes of this stale run."""
        return ProcessTrace(
            key=self.id,
            session_leader=self.running.session_leader,
            since=self.running.started_at,
            variables={"BOSS_SCHED_RUN_ID": self.id},
            grace_seconds=self.grace_seconds,
        )

    def when_recorded(self) -> Deferred[Record]:
        """Return a Deferred that fires with the record once that is committed.

        It fails if the record can't be saved. Cancelling it does not stop the run.
        """
        return (
            succeed(self._saved_record) if self._saved_record else self._waiters.wait()
        )

    @contextmanager
    def track_waiting_client(
        self, has_disconnected: Callable[[], bool]
    ) -> Iterator[None]:
        """Register a client as waiting for the run's end, during a ``with`` block.

        Only the first client is tracked, since that is the one that started the run. If
        its wait ends in an error, ``is_starter_waiting`` becomes false.
        """
        is_first = self._has_starter_disconnected is None
        if is_first:
            self._has_starter_disconnected = has_disconnected
        try:
            yield
        except Exception:
            if is_first:
                self.is_awaited = False
            raise

    def is_starter_waiting(self) -> bool:
        """Return whether the client that started the run is still waiting for it.

        Such a user sees a failure directly, and needs no notification.
        """
        has_disconnected = self._has_starter_disconnected
        return self.is_awaited and not (has_disconnected and has_disconnected())

    def stop(self, reason: str) -> None:
        if self.process:
            self.process.stop(reason, self.grace_seconds)

    def stop_for_user(self) -> None:
        """Stop the run at its user's request, so that it does not count as trouble."""
        # A stale run, which has no spec, was interrupted before the user asked.
        self._is_stopped_by_user = self.spec is not None
        self.stop("stopped on request")

    def write(self, chunk: Chunk) -> Deferred[None] | None:
        """Keep a chunk of output. A returned Deferred fires when more may be sent."""
        self.tails[chunk.stream].write(chunk.data)
        return self.output.write(chunk) if self.output else None

    def build_record(self, outcome: Outcome, now: Instant) -> Record:
        """Build the run's record from the *outcome* of its process.

        The job's ``success_exit_codes`` or ``skip_exit_code`` may turn a failure into a
        success or a skip.
        """
        code, cause = outcome.exit_code, None
        if outcome.status is Status.INTERRUPTED and self._is_stopped_by_user:
            cause = Cause.STOPPED
        if self.spec and outcome.status is Status.FAILED and code is not None:
            if code in self.spec.success_exit_codes:
                outcome = evolve(outcome, status=Status.SUCCESS)
            elif code == self.spec.skip_exit_code:
                detail = (
                    f"skipped: the job said not now (exit {code}, its --skip-exit-code)"
                )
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

    def mark_saved(self, record: Record) -> None:
        """Give the committed *record* to all current and future waiters."""
        self._saved_record = record
        self._waiters.fire(record)

    def fail_waiters(self, error: SchedulerError) -> None:
        self._waiters.fail(error)
