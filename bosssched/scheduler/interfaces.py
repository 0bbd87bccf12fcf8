"""The scheduler knows the world only through a clock, a store and a runner.

The daemon has real ones and the tests have fakes, so the same rules can be taken
through sleeps, crashes and full disks in a fraction of a second.
"""

from collections.abc import Callable, Collection, Sequence
from enum import Enum, auto

from attrs import frozen
from twisted.internet.defer import Deferred
from twisted.internet.interfaces import IReactorTime
from zope.interface import Attribute, Interface

from bosssched.model.instant import Instant
from bosssched.model.job import Leader
from bosssched.model.record import Outcome, Record
from bosssched.model.snapshot import Snapshot
from bosssched.model.spec import Argv
from bosssched.model.streams import Chunk

# If this callback returns a Deferred, the stream is not read until that has fired.
OnOutput = Callable[[Chunk], Deferred[None] | None]


class IClock(IReactorTime):
    """Timers that count awake time, and beside them the machine's time of day."""

    boot: str | None = Attribute("The kernel's id of this boot, if it has one.")
    settle_seconds: int = Attribute("How long overdue jobs wait after a wake.")

    def wall() -> Instant:
        """The wall clock, which may jump either way."""

    def zone() -> str | None:
        """The name of the machine's zone as it is now, if that can be told."""


class IOutput(Interface):
    """Keeps a run's whole output. It never blocks and never raises."""

    def write(chunk: Chunk) -> Deferred[None] | None:
        """Add what the run has printed. A Deferred asks for no more until it fires."""

    def close() -> None:
        """The run has ended. Its record is committed next."""


class IStore(Interface):
    def commit(
        snapshot: Snapshot, records: Sequence[Record], forgotten: Collection[str]
    ) -> Deferred[None]:
        """Durably, and all or nothing: drop the history of the *forgotten* jobs,
        add *records*, and keep *snapshot*. One commit at a time.

        It fails with WriteError.
        """

    def recent(job_ids: Collection[str]) -> Deferred[dict[str, list[Record]]]:
        """The last 50 records of each, oldest first. Their output may be left out."""

    def has_history(job_id: str) -> bool:
        """Whether any record of this job is kept. It is answered from memory."""

    def is_replaced() -> bool:
        """Whether another program has put other jobs there, for the next start."""

    def open_output(job_id: str, run_id: str) -> IOutput:
        """For a run that is about to start."""


class Role(Enum):
    """Why a process is started."""

    RUN = auto()
    # A hook starts even if its cwd is gone, and must not start again after a crash.
    HOOK = auto()
    # The store knows nothing of these two, so the runner ends them after a crash.
    CHECK = auto()
    NOTIFIER = auto()


@frozen(kw_only=True)
class Launch:
    """A process to start."""

    key: str  # The process's name, which holds across restarts.
    role: Role
    command: Argv
    cwd: str | None
    env: dict[str, str]
    timeout_seconds: int
    grace_seconds: int


@frozen(kw_only=True)
class Trace:
    """What is stored of a process that an earlier daemon may have started."""

    key: str
    leader: Leader | None
    since: Instant
    variables: dict[str, str]  # No other process has these in its environment.
    grace_seconds: int


@frozen
class Program:
    """A program as a job names it, with the job's ``cwd`` and its own ``PATH``."""

    name: str
    cwd: str | None = None
    path: str | None = None


class IProcess(Interface):
    """A session of processes, watched until it has ended. No Deferred here fails."""

    started: Deferred[Leader | None] = Attribute(
        "Fires soon, and before *ended*: with None if the spawn failed or is stuck."
    )
    ended: Deferred[Outcome] = Attribute("A ``spawn_error`` if it could not start.")

    def stop(reason: str, grace_seconds: int) -> None:
        """SIGTERM now, SIGKILL after the grace or at an earlier deadline.

        Unless it had ended or timed out, it is ``interrupted`` for *reason*.
        """


class IRunner(Interface):
    def room() -> int:
        """How many more processes can be watched."""

    def inherited() -> Collection[str]:
        """The names of the variables that a process gets besides its own."""

    def start(launch: Launch, on_output: OnOutput) -> IProcess:
        """Start a process, without waiting for the spawn."""

    def recover(traces: Sequence[Trace]) -> list[IProcess | None]:
        """End what an earlier daemon left; None for a trace that never started."""

    def forget(key: str) -> None:
        """No later daemon needs to find this process."""

    def unusable(directories: Collection[str]) -> Deferred[dict[str, str]]:
        """The directories that no job could run in, each with the reason."""

    def missing(programs: Collection[Program]) -> Deferred[set[Program]]:
        """The programs that are known not to be there."""
