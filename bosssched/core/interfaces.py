"""All that the scheduler knows of the world: a clock, a store and a runner."""

from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from attrs import frozen
from twisted.internet.defer import Deferred
from twisted.internet.interfaces import IReactorTime
from zope.interface import Attribute, Interface

from bosssched.core.instant import Instant
from bosssched.core.job import Leader
from bosssched.core.output import Chunk
from bosssched.core.record import Outcome, Record
from bosssched.core.snapshot import Snapshot


class IClock(IReactorTime):
    """Timers that count awake time, and beside them the time of day."""

    def wall() -> Instant:
        """The wall clock, which may jump either way."""


class IStore(Interface):
    def commit(
        snapshot: Snapshot, records: Sequence[Record], forgotten: Collection[str]
    ) -> Deferred[None]:
        """Durably, and all or nothing: drop the history of the *forgotten* jobs,
        add *records*, and keep *snapshot*. One commit at a time.

        It fails with WriteError.
        """

    def history(job_id: str | None, limit: int, failed: bool) -> Deferred[list[Record]]:
        """The last records of a job or of all, oldest first; if *failed*, only
        the failures.
        """

    def has_history(job_id: str) -> bool:
        """Whether any record of this job is kept."""

    def has_run(job_id: str, slot: Instant) -> bool:
        """Whether a kept record of this job is a run of *slot*. It may block."""


@frozen(kw_only=True)
class Launch:
    """A process to start."""

    key: str  # Names it across restarts.
    command: tuple[str, ...]
    cwd: str | None
    env: dict[str, str]
    timeout_seconds: int
    grace_seconds: int
    # A hook starts even if cwd is gone, and its spawn must leave a sign at once.
    is_hook: bool = False


class Order(NamedTuple):
    launch: Launch
    on_output: Callable[[Chunk], None]


@frozen(kw_only=True)
class Trace:
    """What is known of a process that an earlier daemon may have started."""

    key: str
    leader: Leader | None
    since: Instant
    variables: dict[str, str]  # In its environment, and in no other's.
    grace_seconds: int


class IProcess(Interface):
    """A process group that is watched until it has ended."""

    leader: Leader | None = Attribute("None if it could not start.")
    ended: Deferred[Outcome] = Attribute("Fires once, and never fails.")

    def stop(reason: str, grace_seconds: int) -> None:
        """SIGTERM now, SIGKILL after the grace or at an earlier deadline.

        Unless it had ended or timed out, it is ``interrupted`` for *reason*.
        """


class IRunner(Interface):
    def room() -> int:
        """How many more processes can be watched."""

    def start(orders: Sequence[Order]) -> Deferred[list[IProcess]]:
        """Start a process for each. One that can't start ends as ``spawn_error``."""

    def recover(traces: Sequence[Trace]) -> list[IProcess | None]:
        """End what is left of each; None for one with no sign that it started."""

    def forget(key: str) -> None:
        """The process's end is on disk, so no later daemon needs to find it."""

    def is_directory(cwd: str) -> bool:
        """Whether a job could run there."""

    def finds(program: str, cwd: str | None, path: str | None) -> bool:
        """Whether a job with this ``cwd``, and ``PATH`` in ``env``, would find it."""
