"""A run whose spawn is stuck, as on a hung network mount."""

from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from twisted.internet.defer import Deferred
from zope.interface import implementer

from bosssched.core.interfaces import IProcess, Launch
from bosssched.core.job import Leader
from bosssched.core.record import Outcome, Status
from bosssched.daemon.spawn import Child

_NEVER_STARTED = "it never started; is its program or directory on a hung mount?"
_OUT_OF_REACH = "its process is stuck starting, and could not be ended"


@implementer(IProcess)
class SlowStart:
    """Stands in for the run until the spawn returns, when *watch* takes over."""

    leader: Leader | None = None

    def __init__(
        self,
        reactor: Any,
        launch: Launch,
        spawning: Future[Child],
        watch: Callable[[], IProcess],
    ) -> None:
        self.ended: Deferred[Outcome] = Deferred()
        self._reactor, self._spawning, self._watch = reactor, spawning, watch
        self._process: IProcess | None = None
        self._stop: tuple[str, int] | None = None
        seconds = launch.timeout_seconds
        self._timer = reactor.callLater(
            seconds, self._call_off, Status.TIMEOUT, f"timed out after {seconds}s"
        )
        spawning.add_done_callback(lambda _: reactor.callFromThread(self._returned))

    def stop(self, reason: str, grace_seconds: int) -> None:
        if self._process is not None:
            self._process.stop(reason, grace_seconds)
        elif not self.ended.called and not self._call_off(Status.INTERRUPTED, reason):
            self._stop = reason, grace_seconds
            outcome = Outcome(Status.INTERRUPTED, f"{reason}; {_OUT_OF_REACH}")
            self._cancel_timer()
            self._timer = self._reactor.callLater(
                grace_seconds, self.ended.callback, outcome
            )

    def _call_off(self, status: Status, reason: str) -> bool:
        """End the run, unless it is too late for the fork to be prevented."""
        if not self._spawning.cancel():
            return False
        self._cancel_timer()
        self.ended.callback(Outcome(status, f"{reason}; {_NEVER_STARTED}"))
        return True

    def _returned(self) -> None:
        if self._spawning.cancelled():
            return
        self._cancel_timer()
        self._process = self._watch()
        if not self.ended.called:
            self._process.ended.chainDeferred(self.ended)
        if self._stop is not None:
            self._process.stop(*self._stop)

    def _cancel_timer(self) -> None:
        if self._timer.active():
            self._timer.cancel()
