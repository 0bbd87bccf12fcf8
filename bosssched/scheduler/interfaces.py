"""The interfaces for all of the scheduler's I/O: a clock, a store and a runner.

The daemon passes in real implementations and the tests pass in fakes, so the tests can
take the same rules through sleeps, crashes and full disks in a fraction of a second.
"""

from collections.abc import Callable, Collection, Sequence
from enum import Enum, auto

from attrs import frozen
from twisted.internet.defer import Deferred
from twisted.internet.interfaces import IReactorTime
from zope.interface import Attribute, Interface

from bosssched.model.instant import Instant
from bosssched.model.job import SessionLeader
from bosssched.model.record import Outcome, Record
from bosssched.model.snapshot import Snapshot
from bosssched.model.spec import Argv
from bosssched.model.streams import Chunk

# Receives each chunk that a process prints. If it returns a Deferred, the stream is
# not read again until the Deferred has fired.
OnOutput = Callable[[Chunk], Deferred[None] | None]


class IClock(IReactorTime):
    """The machine's wall clock and time zone, and timers that stop during sleep.

    The inherited ``seconds`` and ``callLater`` count only the time for which the
    machine is awake. The scheduler calls a reading of ``seconds`` a "time awake".
    """

    boot: str | None = Attribute("The kernel's id of this boot, if it has one.")
    settle_seconds: int = Attribute("How long due jobs wait after a wake or a boot.")

    def wall() -> Instant:
        """Return the wall-clock time, which may jump forward or back."""

    def zone() -> str | None:
        """Return the name of the machine's current zone, or None if it is unknown."""


class IOutput(Interface):
    """Stores the whole output of one run. Its methods never block or raise."""

    def write(chunk: Chunk) -> Deferred[None] | None:
        """Append output that the run has printed.

        If this returns a Deferred, the caller should write no more until it fires.
        """

    def close() -> None:
        """Finish the output. Call this after the run ends, before its commit."""


class IStore(Interface):
    """The durable storage of the snapshot, and of each job's history and output."""

    def commit(
        snapshot: Snapshot, records: Sequence[Record], removed_ids: Collection[str]
    ) -> Deferred[None]:
        """Save one transaction durably, either all of it or none of it.

        Delete the history of the jobs in *removed_ids*, then add *records*,
        and store *snapshot*. The Deferred fails with WriteError. The caller must wait
        for one commit to finish before it starts the next.
        """

    def read_recent_records(
        job_ids: Collection[str],
    ) -> Deferred[dict[str, list[Record]]]:
        """Return the last 50 records of each job, oldest first.

        The records may lack their output.
        """

    def has_history(job_id: str) -> bool:
        """Return whether any record of the job is kept, without reading the disk."""

    def is_replaced() -> bool:
        """Return whether another program has replaced state.json.

        The next daemon would then load that program's jobs instead of ours.
        """

    def open_output(job_id: str, run_id: str) -> IOutput:
        """Return the place to write the output of a run that is about to start."""

    def find_output_files(job_id: str, run_id: str) -> Deferred[dict[str, str]]:
        """Return a readable path for each stream of a run whose record is committed.

        A stream that has no file, as when nothing was printed, gets ``/dev/null``. The
        Deferred never fails.
        """


class Role(Enum):
    """What a process is started for."""

    RUN = auto()
    # A hook starts even if its cwd is gone, and must not start again after a crash.
    HOOK = auto()
    # Checks and notifiers are not in the snapshot. After a crash, the runner must find
    # and end them by itself.
    CHECK = auto()
    NOTIFIER = auto()


@frozen(kw_only=True)
class Launch:
    """Everything that the runner needs to start a process."""

    key: str  # Identifies the process, even to a later daemon.
    role: Role
    command: Argv
    cwd: str | None
    env: dict[str, str]  # Variables to set on top of the inherited ones.
    timeout_seconds: int
    grace_seconds: int  # The time between SIGTERM and SIGKILL.


@frozen(kw_only=True)
class ProcessTrace:
    """The facts by which to find a process that an earlier daemon may have started."""

    key: str  # The key of its Launch.
    session_leader: SessionLeader | None  # Its session leader, if the pid was saved.
    since: Instant  # The earliest time at which it can have started.
    # Environment variables that only it and its descendants have with these values.
    variables: dict[str, str]
    grace_seconds: int  # The time between SIGTERM and SIGKILL.


@frozen
class Program:
    """A program to look for: a command's first word, and its job's cwd and PATH."""

    name: str
    cwd: str | None = None
    path: str | None = None


class IProcess(Interface):
    """A started command, with all the processes in its session.

    Its Deferreds never fail. An error is reported in the outcome instead.
    """

    started: Deferred[SessionLeader | None] = Attribute(
        "Fires soon, and before *ended*, with the session leader. The result is None "
        "if the spawn failed or is stuck."
    )
    ended: Deferred[Outcome] = Attribute(
        "Fires with the outcome, which is a ``spawn_error`` if it could not start."
    )

    def stop(reason: str, grace_seconds: int) -> None:
        """Send SIGTERM now, and SIGKILL after *grace_seconds*.

        If SIGKILL was already planned for an earlier time, that time stands. The
        outcome is ``interrupted``, with *reason* as its detail, unless the process had
        already ended or timed out.
        """


class IRunner(Interface):
    """Starts and watches processes, and inspects the paths that jobs will use."""

    def count_free_capacity() -> int:
        """Return how many more processes fit under the limit on open files."""

    def list_inherited_variables() -> Collection[str]:
        """Return the names of the environment variables that processes inherit."""

    def expect_slot(slot: Instant, seconds: float) -> None:
        """Get ready to start a run for the next *slot*, which is *seconds* away.

        This is called after every round, so at least twice a minute.
        """

    def start(launch: Launch, on_output: OnOutput) -> IProcess:
        """Start a process, and return without waiting for it to be spawned."""

    def recover(traces: Sequence[ProcessTrace]) -> list[IProcess | None]:
        """Find and terminate the processes that an earlier daemon left running.

        Return one item for each trace, which is None if there is no sign that its
        process ever started.
        """

    def forget(key: str) -> None:
        """Delete what was saved for finding the process *key* after a crash."""

    def find_unusable_directories(
        directories: Collection[str],
    ) -> Deferred[dict[str, str]]:
        """Return those of *directories* that no job could run in, with the reasons."""

    def find_missing_programs(programs: Collection[Program]) -> Deferred[set[Program]]:
        """Return those of *programs* that are known not to exist."""
