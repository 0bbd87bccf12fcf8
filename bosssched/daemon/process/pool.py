"""A bounded pool of threads for the calls that a hung mount can hold.

A stuck call can't be interrupted, and keeps its thread. So equal calls share one,
and a job on a hung mount costs a single thread however often it is due.
"""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from attrs import define, field
from twisted.internet.defer import Deferred, TimeoutError, fail
from twisted.internet.threads import deferToThreadPool

from bosssched.daemon.threads import ThreadPool
from bosssched.scheduler.waiters import Waiters

T = TypeVar("T")

PATIENCE_SECONDS = 1  # A call that has taken longer counts as stuck.
_THREADS = 32  # A hung mount can hold one for each of its jobs, so there are many.


@define
class _SharedCall:
    stuck_at: float
    waiters: Waiters[Any] = field(factory=Waiters)


class Pool:
    """Threads are made as they are first needed, and never stopped.

    One may be stuck on a mount, and a child can ask to die with the thread that
    started it.
    """

    def __init__(self, reactor: Any, name: str) -> None:
        self._reactor = reactor
        self._threads = ThreadPool(0, _THREADS, name)
        self._threads.start()
        self._calls: dict[Hashable, _SharedCall] = {}

    def reserve_thread(self) -> None:
        self._threads.startAWorker()

    def run(self, function: Callable[..., T], *args: object) -> Deferred[T]:
        return deferToThreadPool(self._reactor, self._threads, function, *args)

    def share(self, function: Callable[..., T], *args: Hashable) -> Deferred[T]:
        """Like ``run``, but wait for an equal call if one is under way.

        If that call is stuck and all its callers have given up, this fails at once
        with TimeoutError.
        """
        key, now = (function, *args), self._reactor.seconds()
        if (call := self._calls.get(key)) is None:
            running = self.run(function, *args)
            call = self._calls[key] = _SharedCall(now + PATIENCE_SECONDS)
            running.addCallbacks(
                lambda result: self._calls.pop(key).waiters.fire(result),
                lambda failure: self._calls.pop(key).waiters.fail(failure),
            )
        elif not call.waiters and now >= call.stuck_at:
            return fail(TimeoutError())
        return call.waiters.wait()
