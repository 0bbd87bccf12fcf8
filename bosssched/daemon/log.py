"""The daemon's log: one line per event, from a thread that may block or fail."""

import os
import threading
import time
from contextlib import suppress
from queue import Full, Queue

from twisted.logger import ILogObserver, LogEvent, Logger, LogLevel, formatEvent
from zope.interface import implementer

from bosssched.core.events import Event
from bosssched.text import printable

_MOST_WAITING = 25_000
_LONGEST_MESSAGE = 4000
_log = Logger()


def line(message: str) -> str:
    now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    return f"{now} boss-sched: {printable(message[:_LONGEST_MESSAGE])}\n"


def log_event(event: Event) -> None:
    _log.info("job '{id}': {text}", id=event.job_id, text=event.message)


@implementer(ILogObserver)
class LogWriter:
    """Drops lines sooner than hold up the scheduler."""

    def __init__(self) -> None:
        self.descriptor = 2
        self._lines: Queue[str | None] = Queue(_MOST_WAITING)
        self._thread = threading.Thread(target=self._write, name="log", daemon=True)

    def __call__(self, event: LogEvent) -> None:
        ours = event.get("log_namespace", "").startswith("bosssched")
        if not ours and event.get("log_level", LogLevel.info) < LogLevel.warn:
            return
        message = formatEvent(event)
        if failure := event.get("log_failure"):
            message += ": " + failure.getTraceback()[-_LONGEST_MESSAGE // 2 :]
        with suppress(Full):
            self._lines.put_nowait(line(message))

    def start(self) -> None:
        """Not before twistd has forked."""
        self._thread.start()

    def stop(self) -> None:
        with suppress(Full):
            self._lines.put_nowait(None)
        self._thread.join(timeout=1)

    def _write(self) -> None:
        while (text := self._lines.get()) is not None:
            data = text.encode()
            with suppress(OSError):
                while data:
                    data = data[os.write(self.descriptor, data) :]
