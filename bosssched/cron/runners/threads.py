"""Run handlers on schedules inside a plain Python program."""

import time
from collections.abc import Callable
from datetime import tzinfo
from inspect import iscoroutine, iscoroutinefunction
from threading import Event, Thread, current_thread

from .rules import Entry, EntrySpec, parse_entries

_STOP_GRACE = 0.05


def crontab(*entries: EntrySpec, tz: str | tzinfo | None = None) -> Callable[[], None]:
    """Call each `(expression, handler)` at its slots; return a function to stop.

    Each entry has a daemon thread, and gets its slot in Unix seconds. Slots
    that pass while its handler runs are skipped. Stopping does not interrupt a
    running handler or wait for it to end, and may be done twice or by a handler.
    """
    parsed = parse_entries(entries, tz, time.time())
    for entry in parsed:
        if iscoroutinefunction(entry.handler):
            raise _cannot_await(entry)
    stopped = Event()
    threads = [
        Thread(target=_run, args=(entry, stopped), name=f"crontab {entry}", daemon=True)
        for entry in parsed
    ]

    def stop() -> None:
        stopped.set()
        # A thread that had just passed its last check must enter its handler
        # before we return, not after. Idle threads end at once.
        deadline = time.monotonic() + _STOP_GRACE
        for thread in threads:
            if thread is not current_thread() and thread.is_alive():
                thread.join(deadline - time.monotonic())

    try:
        for thread in threads:
            thread.start()
    except BaseException:
        stop()
        raise
    return stop


def _run(entry: Entry, stopped: Event) -> None:
    while not stopped.is_set():
        if nap := entry.cursor.nap(time.time()):
            stopped.wait(nap)
            continue
        slot = entry.begin(time.time())
        if stopped.is_set():  # Logging the start may have taken any time.
            return
        try:
            if iscoroutine(result := entry.handler(slot)):
                result.close()
                raise _cannot_await(entry)
        except BaseException as error:  # sys.exit() would silently end the entry.
            entry.end(slot, time.time(), error)
        else:
            entry.end(slot, time.time())


def _cannot_await(entry: Entry) -> TypeError:
    return TypeError(
        f"{entry} is async, and a thread can't await it; use "
        "bosssched.cron.aio.crontab with asyncio, or CrontabService with Twisted"
    )
