"""Writes the daemon's log, with one line for each event.

A thread does the writing, and lines are dropped when it falls behind, because a full
disk or a pipe that nobody reads must not block the scheduler.
"""

import os
import time
from contextlib import suppress
from queue import Full, Queue

from twisted.logger import ILogObserver, LogEvent, Logger, LogLevel, formatEvent
from zope.interface import implementer

from bosssched.daemon.threads import Thread
from bosssched.scheduler.transaction import Event
from bosssched.text import escape_controls

_MAX_QUEUED_LINES = 25_000
_MAX_MESSAGE_LENGTH = 4000
_log = Logger()


def format_line(message: str) -> str:
    """Return *message* as one printable line of the log, with the time in UTC."""
    now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    return f"{now} boss-sched: {escape_controls(message[:_MAX_MESSAGE_LENGTH])}\n"


def log_event(event: Event) -> None:
    """Log one of the engine's events, naming the job that it is about."""
    about = f"job '{event.job_id}'" if event.job_id else "all jobs"
    _log.info("{about}: {text}", about=about, text=event.message)


@implementer(ILogObserver)
class LogWriter:
    """A log observer that writes to ``descriptor``, which is stderr by default.

    It writes all of our own events, but only the warnings and errors of other code.
    """

    def __init__(self) -> None:
        self.descriptor = 2
        # None in the queue stops the thread.
        self._lines: Queue[str | None] = Queue(_MAX_QUEUED_LINES)
        self._thread = Thread(target=self._write_queued_lines, name="log")

    def __call__(self, event: LogEvent) -> None:
        is_ours = event.get("log_namespace", "").startswith("bosssched")
        if not is_ours and event.get("log_level", LogLevel.info) < LogLevel.warn:
            return
        message = formatEvent(event)
        if failure := event.get("log_failure"):
            message += ": " + failure.getTraceback()[-_MAX_MESSAGE_LENGTH // 2 :]
        with suppress(Full):
            self._lines.put_nowait(format_line(message))

    def write_start_failure(self, message: str, log_path: str) -> None:
        """Write at once why the daemon can't start, unless the log's last line says it.

        A service manager starts the daemon again and again until the cause is fixed,
        and the same line must not fill the file at *log_path*.
        """
        data = format_line(message).encode()
        without_timestamp = data[data.index(b" ") :]
        with suppress(OSError):
            if os.path.samestat(os.fstat(self.descriptor), os.stat(log_path)):
                with open(log_path, "rb") as log:
                    log.seek(-len(without_timestamp), os.SEEK_END)
                    if log.read() == without_timestamp:
                        return
        self._write(data)

    def start(self) -> None:
        """Start the thread. Call this after twistd's fork, which no thread survives."""
        self._thread.start()

    def stop(self) -> None:
        """Give the thread a second to write the queued lines and end.

        If the queue is full or the output is blocked, the thread is abandoned, since a
        log must not keep the daemon from exiting.
        """
        with suppress(Full):
            self._lines.put_nowait(None)
        self._thread.join(timeout=1)

    def _write_queued_lines(self) -> None:
        while (text := self._lines.get()) is not None:
            self._write(text.encode())

    def _write(self, data: bytes) -> None:
        with suppress(OSError):
            while data:
                data = data[os.write(self.descriptor, data) :]
