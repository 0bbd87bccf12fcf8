"""Threads for calls that are nearly always quick, but that a hung mount can hold."""

from collections.abc import Callable
from queue import SimpleQueue
from threading import Lock, Thread


class Workers:
    """One thread, and more only when told that it is stuck.

    None ever ends, because a child may ask to die with the thread that started it.
    Unlike a pool's, they can't hold up our exit.
    """

    def __init__(self) -> None:
        self._calls: SimpleQueue[Callable[[], object]] = SimpleQueue()
        self._lock = Lock()
        self._threads = self._unfinished = 0

    def submit(self, call: Callable[[], object]) -> None:
        """*call* must not raise."""
        if not self._threads:
            self.widen()
        with self._lock:
            self._unfinished += 1
        self._calls.put(call)

    def widen(self) -> None:
        """Have a thread for each unfinished call, and one to spare."""
        while self._threads <= self._unfinished:
            Thread(target=self._work, daemon=True).start()
            self._threads += 1

    def _work(self) -> None:
        while True:
            self._calls.get()()
            with self._lock:
                self._unfinished -= 1
