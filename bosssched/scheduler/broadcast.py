"""A sender does not know who listens, and no listener can make it fail.

This is how the log and the clients that watch hear of what has been committed.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Generic, TypeVar

from twisted.logger import Logger

T = TypeVar("T")
_log = Logger()


class Broadcast(Generic[T]):
    def __init__(self) -> None:
        self.listeners: list[Callable[[T], None]] = []

    @contextmanager
    def listening(self, listener: Callable[[T], None]) -> Iterator[None]:
        self.listeners.append(listener)
        try:
            yield
        finally:
            self.listeners.remove(listener)

    def send(self, message: T) -> None:
        for listener in self.listeners.copy():
            with _log.failuresHandled("a listener failed"):
                listener(message)
