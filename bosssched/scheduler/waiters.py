"""A list of Deferreds that all wait for the same event."""

from collections.abc import Iterator
from typing import Generic, TypeVar

from twisted.internet.defer import Deferred
from twisted.python.failure import Failure

T = TypeVar("T")


class Waiters(Generic[T]):
    """Gives each caller its own Deferred, and fires them all in the order they came.

    One shared Deferred would not do: each callback would replace the result for the
    next, and one caller's cancellation would cancel everybody.

    No result is remembered. A caller that starts to wait during or after ``fire``
    waits for the next ``fire``. An instance is true while anybody is waiting.
    """

    def __init__(self) -> None:
        self._waiting: list[Deferred[T]] = []

    def __len__(self) -> int:
        return len(self._waiting)

    def wait(self) -> Deferred[T]:
        """Return a new Deferred. Cancelling it leaves the other waiters alone."""
        waiter: Deferred[T] = Deferred(canceller=self._discard)
        self._waiting.append(waiter)
        return waiter

    def fire(self, result: T) -> None:
        """Call back every current waiter with *result*."""
        for waiter in self._take_all():
            waiter.callback(result)

    def fail(self, error: Failure | BaseException) -> None:
        """Fail every current waiter with *error*."""
        for waiter in self._take_all():
            waiter.errback(error)

    def _take_all(self) -> Iterator[Deferred[T]]:
        """Empty the list, and yield each waiter that has not been cancelled.

        The check is lazy, because one waiter's callback may cancel a later waiter.
        """
        waiting, self._waiting = self._waiting, []
        return (waiter for waiter in waiting if not waiter.called)

    def _discard(self, waiter: Deferred[T]) -> None:
        if waiter in self._waiting:
            self._waiting.remove(waiter)
