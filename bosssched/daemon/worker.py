"""Calls that are nearly always quick, but that a hung mount can hold for ever."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from queue import SimpleQueue
from typing import Any, TypeVar

T = TypeVar("T")
_Calls = SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None]


class Worker:
    """A thread that is waited for, but only so long. One that is stuck is replaced.

    It is not a thread for each call, because a child may ask to die with the thread
    that started it. Unlike a pool's, it can't hold up our exit.
    """

    def __init__(self) -> None:
        self._calls: _Calls | None = None

    def attempt(self, call: Callable[[], T], seconds: float) -> Future[T]:
        """The call's future, which is done unless that took over *seconds*."""
        if self._calls is None:
            self._calls = SimpleQueue()
            threading.Thread(target=_work, args=[self._calls], daemon=True).start()
        future: Future[T] = Future()
        self._calls.put((call, future))
        with suppress(TimeoutError):
            future.exception(seconds)
        if not future.done():
            self._calls.put(None)
            self._calls = None
        return future


def _work(calls: _Calls) -> None:
    for call, future in iter(calls.get, None):
        try:
            future.set_result(call())
        except Exception as error:
            future.set_exception(error)
