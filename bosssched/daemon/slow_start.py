"""A child that is stuck on its way to its program, as on a hung network mount."""

import os
from contextlib import suppress
from signal import SIGKILL

from twisted.internet.defer import Deferred
from twisted.internet.interfaces import IReactorTime
from zope.interface import implementer

from bosssched.core.interfaces import IProcess, Launch
from bosssched.core.job import Leader
from bosssched.core.record import Outcome, Status
from bosssched.daemon.identity import still_has_its_pid

_STUCK = "it never got started; is its program or directory on a hung mount?"


@implementer(IProcess)
class SlowStart:
    """Stands in for the run until the spawn returns, and can time out meanwhile."""

    def __init__(
        self, clock: IReactorTime, launch: Launch, leader: Leader | None
    ) -> None:
        self.leader = leader
        self.ended: Deferred[Outcome] = Deferred()
        self._process: IProcess | None = None
        seconds = launch.timeout_seconds
        self._timeout = clock.callLater(
            seconds, self._give_up, Status.TIMEOUT, f"timed out after {seconds}s"
        )

    def started(self, process: IProcess) -> None:
        if self.ended.called:
            process.stop(_STUCK, 0)
        else:
            self._timeout.cancel()
            self._process = process
            process.ended.chainDeferred(self.ended)

    def stop(self, reason: str, grace_seconds: int) -> None:
        if self._process is not None:
            self._process.stop(reason, grace_seconds)
        elif not self.ended.called:
            self._timeout.cancel()
            self._give_up(Status.INTERRUPTED, reason)

    def _give_up(self, status: Status, reason: str) -> None:
        # It may have no group yet, and it has done nothing that needs a grace.
        if self.leader is not None and still_has_its_pid(self.leader):
            with suppress(OSError):
                os.kill(self.leader.pid, SIGKILL)
        self.ended.callback(Outcome(status, f"{reason}; {_STUCK}"))
