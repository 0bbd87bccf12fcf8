"""How the log and whoever is watching hear of what has been committed."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Generic, TypeVar

from twisted.logger import Logger

T = TypeVar("T")
_log = Logger()


class Broadcast(Generic[T]):
    """Calls every listener. A faulty one harms neither the others nor the sender."""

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
