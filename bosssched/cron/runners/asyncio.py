"""Runs handlers on cron schedules inside an asyncio program."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import tzinfo
from inspect import isawaitable

from ..schedule import Schedule
from ..waiting import Cursor, open_wait_cursor
from .rules import Entry, EntrySpec, log, parse_entries


async def next_slot(schedule: Schedule) -> int:
    """Wait for the first slot after now, and return it in Unix seconds."""
    with open_wait_cursor(schedule) as cursor:
        await _sleep_until_due(cursor)
    return cursor.next_slot


@asynccontextmanager
async def crontab(
    *entries: EntrySpec, tz: str | tzinfo | None = None
) -> AsyncIterator[None]:
    """Call each `(expression, handler)` at its slots, within an `async with`.

    A handler gets its slot in Unix seconds, and may be plain or `async`. Slots
    that pass before it has finished are skipped. Leaving the block waits for
    running handlers; an exception or a cancellation cancels them first. A plain
    handler holds up the event loop until it returns.
    """
    parsed = parse_entries(entries, tz, time.time())
    stopped = asyncio.Event()
    tasks = {
        entry: asyncio.create_task(_run_entry(entry, stopped), name=f"crontab {entry}")
        for entry in parsed
    }
    exited_normally = False
    try:
        yield
        exited_normally = True
    finally:
        stopped.set()
        for entry, task in tasks.items():
            # After a normal exit, a running handler may finish. Cancel the rest.
            if not (exited_normally and entry.is_running):
                task.cancel()
        # If this wait is itself cancelled, it cancels the handlers.
        await asyncio.gather(*tasks.values(), return_exceptions=True)


async def _sleep_until_due(cursor: Cursor) -> None:
    while delay := cursor.compute_sleep_seconds(time.time()):
        await asyncio.sleep(delay)


async def _run_entry(entry: Entry, stopped: asyncio.Event) -> None:
    """Call the entry's handler at each slot, until stopped or cancelled."""
    task = asyncio.current_task()
    assert task is not None
    while not (stopped.is_set() or task.cancelling()):
        await _sleep_until_due(entry.cursor)
        slot = entry.begin_run(time.time())
        try:
            if isawaitable(result := entry.handler(slot)):
                await result
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            # A CancelledError ends this task only if the task itself was cancelled. If
            # the handler awaited something else that was cancelled, that is an ordinary
            # failure.
            if isinstance(error, asyncio.CancelledError) and task.cancelling():
                log.warning("%s: cancelled in slot %d", entry, slot)
                raise
            entry.end_run(slot, time.time(), error)
        else:
            entry.end_run(slot, time.time())
