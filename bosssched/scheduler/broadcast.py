"""Sends messages to any number of listeners.

The engine uses this to pass committed events to the log and to watching clients.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Generic, TypeVar

from twisted.logger import Logger

T = TypeVar("T")
_log = Logger()


class Broadcast(Generic[T]):
    """A list of callbacks that each get every message."""

    def __init__(self) -> None:
        self.listeners: list[Callable[[T], None]] = []

    @contextmanager
    def listening(self, listener: Callable[[T], None]) -> Iterator[None]:
        """Send messages to *listener* for the duration of a ``with`` block."""
        self.listeners.append(listener)
        try:
            yield
        finally:
            self.listeners.remove(listener)

    def send(self, message: T) -> None:
        """Call every listener. An exception from one is logged, and not raised."""
        for listener in self.listeners.copy():
            with _log.failuresHandled("internal error while reporting an event"):
                listener(message)
