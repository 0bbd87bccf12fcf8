"""Runs handlers on cron schedules in threads, for a program with no event loop."""

import time
from collections.abc import Callable
from datetime import tzinfo
from inspect import iscoroutine, iscoroutinefunction
from threading import Event, Thread, current_thread

from .rules import Entry, EntrySpec, parse_entries

# How long `stop` waits for all the threads together.
_STOP_WAIT_SECONDS = 0.05


def crontab(*entries: EntrySpec, tz: str | tzinfo | None = None) -> Callable[[], None]:
    """Call each `(expression, handler)` at its slots, and return a stop function.

    Each entry has a daemon thread, and its handler gets the slot in Unix seconds. Slots
    that pass while the handler runs are skipped. The stop function does not interrupt a
    running handler or wait for it to end. It may be called twice, or by a handler.
    """
    parsed = parse_entries(entries, tz, time.time())
    for entry in parsed:
        if iscoroutinefunction(entry.handler):
            raise _make_async_handler_error(entry)
    stopped = Event()
    threads = [
        Thread(
            target=_run_entry,
            args=(entry, stopped),
            name=f"crontab {entry}",
            daemon=True,
        )
        for entry in parsed
    ]

    def stop() -> None:
        stopped.set()
        # Wait briefly, so that a thread that has just found `stopped` unset enters its
        # handler before this returns, not after. Idle threads end at once.
        deadline = time.monotonic() + _STOP_WAIT_SECONDS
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


def _run_entry(entry: Entry, stopped: Event) -> None:
    """Call the entry's handler at each slot, until `stopped` is set."""
    while not stopped.is_set():
        if delay := entry.cursor.compute_sleep_seconds(time.time()):
            stopped.wait(delay)
            continue
        slot = entry.begin_run(time.time())
        if stopped.is_set():  # `begin_run` logs, which can take any length of time.
            return
        try:
            if iscoroutine(result := entry.handler(slot)):
                result.close()
                raise _make_async_handler_error(entry)
        # Not just Exception: sys.exit() in a handler would silently end the thread.
        except BaseException as error:
            entry.end_run(slot, time.time(), error)
        else:
            entry.end_run(slot, time.time())


def _make_async_handler_error(entry: Entry) -> TypeError:
    return TypeError(
        f"{entry} is async, and a thread can't await it; use "
        "bosssched.cron.aio.crontab with asyncio, or CrontabService with Twisted"
    )
