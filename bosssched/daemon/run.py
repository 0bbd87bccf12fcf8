"""Watches one child and its group: exit or timeout, then SIGTERM, then SIGKILL."""

from signal import SIGKILL

from twisted.internet.defer import Deferred, TimeoutError
from twisted.internet.interfaces import IReactorTime
from twisted.internet.protocol import ProcessProtocol
from twisted.logger import Logger
from twisted.python.failure import Failure
from zope.interface import implementer

from bosssched.core.interfaces import IProcess, Order
from bosssched.core.job import Leader
from bosssched.core.output import STREAMS, Chunk
from bosssched.core.record import Outcome, Status
from bosssched.daemon.group import Group, survivors_note
from bosssched.daemon.transport import ChildTransport

# A leader's last child may be just about to exit, or to call setsid.
_LINGER_SECONDS = 0.25
_LEFTOVERS = "leader exited; leftover processes in its group were terminated"
_log = Logger()


@implementer(IProcess)
class Run(ProcessProtocol):
    leader: Leader | None
    ended: Deferred[Outcome]
    _child: ChildTransport
    _group: Group

    def __init__(
        self, clock: IReactorTime, order: Order, leader: Leader, started: float
    ) -> None:
        self._clock, self._started, self.leader = clock, started, leader
        self._launch, self._on_output = order.launch, order.on_output
        # Fires when the leader has exited, or is being stopped.
        self._over: Deferred[None] = Deferred()
        self._exit: tuple[int | None, int | None] | None = None  # Code and signal.
        self._verdict: Outcome | None = None  # Ours, over whatever the exit says.

    def connectionMade(self) -> None:
        assert isinstance(self.transport, ChildTransport)
        self._child = self.transport
        self._group = Group(self._child.pid, self._clock)
        self.ended = Deferred.fromCoroutine(self._watch())

    def childDataReceived(self, childFD: int, data: bytes) -> None:
        try:
            self._on_output(Chunk(STREAMS[childFD - 1], data))
        except Exception:
            self._fault(Failure())

    def processExited(self, reason: Failure) -> None:
        self._exit = reason.value.exitCode, reason.value.signal  # type: ignore[union-attr]
        self._wake()

    def stop(self, reason: str, grace_seconds: int) -> None:
        if not self.ended.called:
            detail = f"{reason}; process group terminated"
            self._stop(Outcome(Status.INTERRUPTED, detail), grace_seconds)

    def _stop(self, verdict: Outcome, grace_seconds: int) -> None:
        self._child.reap()  # Its SIGCHLD may be on the way.
        if self._exit is None and self._verdict is None:
            self._verdict = verdict
        self._group.terminate(grace_seconds)
        self._wake()

    def _fault(self, failure: Failure) -> None:
        _log.failure("fault while watching {key}", failure, key=self._launch.key)
        detail = f"internal error, process group killed: {failure.value!r}"
        self._verdict = Outcome(Status.FAILED, detail)
        self._group.signal(SIGKILL)
        self._wake()

    def _wake(self) -> None:
        if not self._over.called:
            self._over.callback(None)

    async def _watch(self) -> Outcome:
        notes: list[str | None] = []
        try:
            await self._exit_or_timeout()
        except Exception:
            self._fault(Failure())
        try:
            notes = await self._empty_the_group()
        except Exception:
            self._fault(Failure())
        with _log.failuresHandled("could not close the pipes"):
            self._child.loseConnection()
        return self._outcome(notes)

    async def _exit_or_timeout(self) -> None:
        seconds = self._launch.timeout_seconds
        left = max(0, self._started + seconds - self._clock.seconds())
        try:
            await self._over.addTimeout(left, self._clock)
        except TimeoutError:
            detail = f"timed out after {seconds}s; process group killed"
            self._stop(Outcome(Status.TIMEOUT, detail), self._launch.grace_seconds)

    async def _empty_the_group(self) -> list[str | None]:
        leftovers = None
        if self._verdict is None and not await self._group.empties_in(_LINGER_SECONDS):
            leftovers = _LEFTOVERS
            self._group.terminate(self._launch.grace_seconds)
        survivors = await self._group.finish_off()
        self._child.reap()
        return [leftovers, survivors_note(survivors)]

    def _outcome(self, notes: list[str | None]) -> Outcome:
        exit_code, signal = self._exit or (None, None)
        verdict = self._verdict or Outcome(
            Status.SUCCESS if exit_code == 0 else Status.FAILED
        )
        cpu = self._child.cpu_seconds
        return Outcome(
            verdict.status,
            "; ".join(filter(None, [verdict.detail, *notes])) or None,
            exit_code,
            signal,
            duration_seconds=round(self._clock.seconds() - self._started, 3),
            cpu_seconds=None if cpu is None else round(cpu, 3),
        )
