"""Threads and thread pools that cope with the limit on processes.

The daemon's threads count towards the same limit as its jobs' processes, so a job that
forks without end leaves no room for a new thread. Each pool therefore starts one thread
with the daemon, and makes do with the threads that it has when it can't start more.
"""

import threading
from typing import Any

from twisted.python import threadpool

from bosssched.errors import SchedulerError

PROCESS_LIMIT_MESSAGE = (
    "the limit on processes has been reached (TasksMax under systemd, or ulimit -u)"
)


class CannotStartThread(SchedulerError):
    def __init__(self) -> None:
        super().__init__(f"cannot start a thread: {PROCESS_LIMIT_MESSAGE}")


class Thread(threading.Thread):
    """A thread that does not delay the exit, and may raise CannotStartThread."""

    def start(self) -> None:
        self.daemon = True
        try:
            super().start()
        except RuntimeError:
            raise CannotStartThread from None


class ThreadPool(threadpool.ThreadPool):
    """A pool that queues a call when it can't start another thread for it.

    Twisted's own pool fails such a call, and its threads delay the exit. This class
    uses attributes that Twisted does not document.
    """

    threadFactory = Thread

    def callInThreadWithCallback(self, *args: Any, **options: Any) -> None:
        try:
            super().callInThreadWithCallback(*args, **options)
        except CannotStartThread:
            self.threads.pop()  # It never started, so a stop could not join it.
            max_threads, self.max = self.max, 0  # A full pool queues the call.
            super().callInThreadWithCallback(*args, **options)
            self.max = max_threads
