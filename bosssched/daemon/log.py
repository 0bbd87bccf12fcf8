"""The daemon's log, with one line for each event.

A thread does the writing, and lines are dropped when it falls behind, because a
full disk or a pipe that nobody reads must not hold up the scheduler.
"""

import os
import time
from contextlib import suppress
from queue import Full, Queue

from twisted.logger import ILogObserver, LogEvent, Logger, LogLevel, formatEvent
from zope.interface import implementer

from bosssched.daemon.threads import Thread
from bosssched.scheduler.transaction import Event
from bosssched.text import printable

_MOST_WAITING = 25_000
_LONGEST_MESSAGE = 4000
_log = Logger()


def line(message: str) -> str:
    now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    return f"{now} boss-sched: {printable(message[:_LONGEST_MESSAGE])}\n"


def log_event(event: Event) -> None:
    about = f"job '{event.job_id}'" if event.job_id else "the home"
    _log.info("{about}: {text}", about=about, text=event.message)


@implementer(ILogObserver)
class LogWriter:
    """Writes our own events, and other code's warnings, to *descriptor*."""

    def __init__(self) -> None:
        self.descriptor = 2
        self._lines: Queue[str | None] = Queue(_MOST_WAITING)  # None stops it.
        self._thread = Thread(target=self._drain, name="log")

    def __call__(self, event: LogEvent) -> None:
        ours = event.get("log_namespace", "").startswith("bosssched")
        if not ours and event.get("log_level", LogLevel.info) < LogLevel.warn:
            return
        message = formatEvent(event)
        if failure := event.get("log_failure"):
            message += ": " + failure.getTraceback()[-_LONGEST_MESSAGE // 2 :]
        with suppress(Full):
            self._lines.put_nowait(line(message))

    def write_refusal(self, message: str, log_path: str) -> None:
        """Say now why there will be no daemon, unless that is how the log ends.

        A service manager starts us again and again until the cause is mended.
        """
        data = line(message).encode()
        after_the_time = data[data.index(b" ") :]
        with suppress(OSError):
            if os.path.samestat(os.fstat(self.descriptor), os.stat(log_path)):
                with open(log_path, "rb") as log:
                    log.seek(-len(after_the_time), os.SEEK_END)
                    if log.read() == after_the_time:
                        return
        self._write(data)

    def start(self) -> None:
        """Call this only after twistd has forked, since no thread survives a fork."""
        self._thread.start()

    def stop(self) -> None:
        with suppress(Full):
            self._lines.put_nowait(None)
        self._thread.join(timeout=1)

    def _drain(self) -> None:
        while (text := self._lines.get()) is not None:
            self._write(text.encode())

    def _write(self, data: bytes) -> None:
        with suppress(OSError):
            while data:
                data = data[os.write(self.descriptor, data) :]
