"""The rules for running and skipping slots, and the log, that all runners share.

A runner waits until an entry's cursor is due, and then calls `Entry.begin_run`, the
handler and `Entry.end_run`.
"""

import logging
from collections.abc import Callable, Iterable
from datetime import tzinfo

from ..schedule import Schedule
from ..waiting import Cursor

# A handler is called with its slot, in Unix seconds.
Handler = Callable[[int], object]
EntrySpec = tuple[str | Schedule, Handler]

log = logging.getLogger("crontab")


class Entry:
    """One entry of a crontab: a handler, and a cursor that tracks its next slot."""

    def __init__(self, schedule: Schedule, handler: Handler, now: float) -> None:
        if not callable(handler):
            raise TypeError(
                f"the handler for '{schedule}' is not callable: {handler!r}"
            )
        self.handler = handler
        self.cursor = Cursor(schedule, now)
        self.is_running = False
        self._name = f"{getattr(handler, '__qualname__', handler)} ({schedule})"

    def __str__(self) -> str:
        return self._name

    def begin_run(self, now: float) -> int:
        """Mark the entry as running, and return the slot to call the handler with.

        That is the latest slot that is due. Earlier ones are logged as skipped.
        """
        self.is_running = True
        slot, due_count = self.cursor.consume_due_slots(now)
        if due_count > 1:
            self._log_skipped(
                due_count - 1, "their times passed before the handler could start"
            )
        log.info("%s: starting slot %d", self, slot)
        return slot

    def end_run(
        self, slot: int, now: float, error: BaseException | None = None
    ) -> None:
        """Log how the handler ended, and skip the slots that passed while it ran."""
        self.is_running = False
        if error is None:
            log.info("%s: finished slot %d", self, slot)
        else:
            log.error("%s: failed in slot %d", self, slot, exc_info=error)
        if now >= self.cursor.next_slot:
            _, due_count = self.cursor.consume_due_slots(now)
            self._log_skipped(due_count, "the handler was still running")

    def _log_skipped(self, count: int, reason: str) -> None:
        log.warning("%s: skipped %d slot(s): %s", self, count, reason)


def parse_entries(
    specs: Iterable[EntrySpec], tz: str | tzinfo | None, now: float
) -> list[Entry]:
    """Build an `Entry` from each (expression or `Schedule`, handler) pair.

    `tz` is the zone of the expressions. A `Schedule` keeps its own.
    """
    entries = []
    for spec in specs:
        match spec:
            case [Schedule() as schedule, handler]:
                entries.append(Entry(schedule, handler, now))
            case [str() as text, handler]:
                entries.append(Entry(Schedule(text, tz), handler, now))
            case _:
                raise TypeError(
                    "each argument must be an (expression, handler) pair, as in "
                    f'crontab(("@daily", backup), ("@hourly", sync)), not {spec!r}'
                )
    return entries
