"""The daemon's threads, which count towards the same limit as its jobs' processes.

A job that forks without end leaves room for no new thread. So each pool gets one
as the daemon starts, and makes do with those that it has when it can't have more.
"""

import threading
from typing import Any

from twisted.python import threadpool

from bosssched.errors import SchedulerError

PROCESS_LIMIT = (
    "the limit on processes has been reached (TasksMax under systemd, or ulimit -u)"
)


class NoThread(SchedulerError):
    def __init__(self) -> None:
        super().__init__(f"cannot start a thread: {PROCESS_LIMIT}")


class Thread(threading.Thread):
    """It does not hold up the exit."""

    def start(self) -> None:
        self.daemon = True
        try:
            super().start()
        except RuntimeError:
            raise NoThread from None


class ThreadPool(threadpool.ThreadPool):
    """Twisted's own holds up the exit, and fails a call if no thread can be started.

    This one queues such a call, through attributes that Twisted does not document.
    """

    threadFactory = Thread

    def callInThreadWithCallback(self, *args: Any, **options: Any) -> None:
        try:
            super().callInThreadWithCallback(*args, **options)
        except NoThread:
            self.threads.pop()  # It never started, so a stop could not join it.
            most, self.max = self.max, 0  # A pool that is full queues the call.
            super().callInThreadWithCallback(*args, **options)
            self.max = most
