"""Calls that are nearly always quick, but that a hung mount can hold for ever."""

from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from queue import SimpleQueue
from threading import Thread, current_thread
from typing import Any, TypeVar

T = TypeVar("T")


class Worker:
    """One thread that makes calls in order, and can be replaced if it is stuck.

    It is not a thread for each call, because a child may ask to die with the thread
    that started it. Unlike a pool's, it can't hold up our exit.
    """

    def __init__(self) -> None:
        self._calls: SimpleQueue[tuple[Callable[[], Any], Future[Any]]] = SimpleQueue()
        self._thread: Thread | None = None

    def submit(self, call: Callable[[], T]) -> Future[T]:
        if self._thread is None:
            self.replace()
        future: Future[T] = Future()
        self._calls.put((call, future))
        return future

    def attempt(self, call: Callable[[], T], seconds: float) -> T | None:
        """Block for the result. None if there is none within *seconds*."""
        with suppress(TimeoutError):
            return self.submit(call).result(seconds)
        self.replace()
        return None

    def replace(self) -> None:
        """Give the calls that wait to a new thread. The old one ends when it can."""
        self._thread = Thread(target=self._work, daemon=True)
        self._thread.start()

    def _work(self) -> None:
        while self._thread is current_thread():
            call, future = self._calls.get()
            try:
                future.set_result(call())
            except Exception as error:
                future.set_exception(error)
