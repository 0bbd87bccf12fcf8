"""A bounded pool of threads for calls that a hung mount can block.

A stuck call can't be interrupted, and keeps its thread. So calls with the same function
and arguments share one thread, and a job on a hung mount costs a single thread however
often it is due.
"""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from attrs import define, field
from twisted.internet.defer import Deferred, TimeoutError, fail
from twisted.internet.threads import deferToThreadPool

from bosssched.daemon.threads import ThreadPool
from bosssched.scheduler.waiters import Waiters

T = TypeVar("T")

STUCK_AFTER_SECONDS = 1  # A call that has taken longer counts as stuck.
_MAX_THREADS = 32  # There are many, as each job on a hung mount can block one.


@define
class _SharedCall:
    """A call that is under way in a thread, and the callers that wait for it."""

    stuck_at: float  # The reactor's time from which the call counts as stuck.
    waiters: Waiters[Any] = field(factory=Waiters)


class BlockingCallPool:
    """Runs blocking calls in threads, which start when needed and never stop.

    Stopping is unsafe, because a thread may be stuck on a mount, and because on Linux a
    child can ask to be killed when the thread that started it exits.
    """

    def __init__(self, reactor: Any, name: str) -> None:
        self._reactor = reactor
        self._threads = ThreadPool(0, _MAX_THREADS, name)
        self._threads.start()
        self._calls: dict[Hashable, _SharedCall] = {}

    def reserve_thread(self) -> None:
        """Start a thread now, in case the limit on processes forbids it later."""
        self._threads.startAWorker()

    def run(self, function: Callable[..., T], *args: object) -> Deferred[T]:
        """Call *function* in a thread."""
        return deferToThreadPool(self._reactor, self._threads, function, *args)

    def run_shared(self, function: Callable[..., T], *args: Hashable) -> Deferred[T]:
        """Call *function* in a thread, or wait for an equal call that is under way.

        If that call is stuck and all its callers have given up, fail at once with
        TimeoutError.
        """
        key, now = (function, *args), self._reactor.seconds()
        if (call := self._calls.get(key)) is None:
            running = self.run(function, *args)
            call = self._calls[key] = _SharedCall(now + STUCK_AFTER_SECONDS)
            running.addCallbacks(
                lambda result: self._calls.pop(key).waiters.fire(result),
                lambda failure: self._calls.pop(key).waiters.fail(failure),
            )
        elif not call.waiters and now >= call.stuck_at:
            return fail(TimeoutError())
        return call.waiters.wait()
