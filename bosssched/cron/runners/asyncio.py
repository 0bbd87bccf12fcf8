"""Run handlers on schedules inside an asyncio program."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import tzinfo
from inspect import isawaitable

from ..schedule import Schedule
from ..waiting import Cursor, next_unspent
from .rules import Entry, EntrySpec, log, parse_entries


async def next_slot(schedule: Schedule) -> int:
    """Wait for the first slot after now, and return it in Unix seconds."""
    with next_unspent(schedule) as cursor:
        await _until_due(cursor)
    return cursor.due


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
        entry: asyncio.create_task(_run(entry, stopped), name=f"crontab {entry}")
        for entry in parsed
    }
    orderly = False
    try:
        yield
        orderly = True
    finally:
        stopped.set()
        for entry, task in tasks.items():
            if not (orderly and entry.running):
                task.cancel()
        # If this wait is itself cancelled, it cancels the handlers.
        await asyncio.gather(*tasks.values(), return_exceptions=True)


async def _until_due(cursor: Cursor) -> None:
    while nap := cursor.nap(time.time()):
        await asyncio.sleep(nap)


async def _run(entry: Entry, stopped: asyncio.Event) -> None:
    task = asyncio.current_task()
    assert task is not None
    while not (stopped.is_set() or task.cancelling()):
        await _until_due(entry.cursor)
        slot = entry.begin(time.time())
        try:
            if isawaitable(result := entry.handler(slot)):
                await result
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            # A handler that only awaited something cancelled has just failed.
            if isinstance(error, asyncio.CancelledError) and task.cancelling():
                log.warning("%s: cancelled in slot %d", entry, slot)
                raise
            entry.end(slot, time.time(), error)
        else:
            entry.end(slot, time.time())
