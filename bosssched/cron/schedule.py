"""A cron expression in a time zone, and the questions it answers."""

import math
import time
from collections.abc import Iterator
from datetime import datetime, tzinfo
from threading import Event, local
from typing import overload
from weakref import WeakKeyDictionary

from .changes import SAFELY_EARLY, SAFELY_LATE, changes_of
from .cursor import Cursor
from .description import describe
from .errors import CronError, quote
from .moments import to_datetime, to_seconds
from .notes import note
from .readings import Readings
from .slips import find_slips
from .syntax import parse_expression
from .timeline import Timeline
from .zones import load_zone, local_zone


class _Waited(local):
    """The slot that `wait` last gave to this thread, for each live schedule."""

    def __init__(self) -> None:
        self.slots: WeakKeyDictionary[Schedule, int] = WeakKeyDictionary()


_waited = _Waited()


class Schedule:
    """An immutable schedule, as `parse_schedule` gives it.

    A moment is an aware datetime or whole Unix seconds. Answers come in the
    kind given, with datetimes in the schedule's zone.
    """

    __slots__ = ("__weakref__", "_expression", "_text", "_timeline")

    def __init__(self, text: str, tz: tzinfo) -> None:
        self._expression = parse_expression(text)
        self._text = " ".join(text.split())
        readings = Readings(self._expression)
        if not readings:
            raise CronError(
                f"cron expression {quote(self._text)} never fires: no date fits its "
                "day of month, month and day of week fields"
            )
        self._timeline = Timeline(
            readings, changes_of(tz), repeats=self._expression.hour.starred
        )

    @property
    def tz(self) -> tzinfo:
        """The zone whose clocks the schedule follows."""
        return self._timeline.changes.tz

    @overload
    def next(self, start: int | None = None) -> int: ...
    @overload
    def next(self, start: datetime) -> datetime: ...
    def next(self, start: datetime | int | None = None) -> datetime | int:
        """The first slot at or after `start`, which is now if omitted."""
        if start is None:
            start = math.ceil(time.time())
        return self._like(start, self._timeline.next(to_seconds(start, round_up=True)))

    @overload
    def previous(self, start: int | None = None) -> int: ...
    @overload
    def previous(self, start: datetime) -> datetime: ...
    def previous(self, start: datetime | int | None = None) -> datetime | int:
        """The last slot at or before `start`, which is now if omitted."""
        if start is None:
            start = math.floor(time.time())
        slot = self._timeline.previous(to_seconds(start, round_up=False))
        return self._like(start, slot)

    @overload
    def slots(self, start: int | None = None) -> Iterator[int]: ...
    @overload
    def slots(self, start: datetime) -> Iterator[datetime]: ...
    def slots(self, start: datetime | int | None = None) -> Iterator[datetime | int]:
        """Every slot at or after `start`, which is now if omitted."""
        return self._slots_from(self.next(start))

    def matches(self, moment: datetime | int) -> bool:
        """Whether `moment` is a slot."""
        slot = self._timeline.next(to_seconds(moment, round_up=True))
        return slot == to_seconds(moment, round_up=False)

    def count(self, start: datetime | int, end: datetime | int) -> int:
        """The number of slots from `start` up to but not at `end`."""
        return self._timeline.count(
            to_seconds(start, round_up=True), to_seconds(end, round_up=True)
        )

    def wait(self) -> int:
        """Block until the first slot after now, and return it in Unix seconds."""
        cursor = Cursor(self, time.time(), spent=_waited.slots.get(self))
        cursor.block(Event().wait)
        _waited.slots[self] = cursor.due
        return cursor.due

    def describe(self) -> str:
        """Plain English, such as "at 02:30 on weekdays"."""
        return describe(self._expression)

    def warnings(self) -> list[str]:
        """A sentence for each classic slip in the expression."""
        return list(find_slips(self._text, self._expression))

    def note(self, slot: datetime | int) -> str | None:
        """How a clock change moved or repeated `slot`, if one did."""
        if not self.matches(slot):
            return None
        return note(self._timeline, to_seconds(slot, round_up=False))

    def __str__(self) -> str:
        return self._text

    def __repr__(self) -> str:
        return f"<Schedule {self._text!r} in {self.tz}>"

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Schedule):
            return NotImplemented
        return self._meaning() == other._meaning() and self.tz == other.tz

    def __hash__(self) -> int:
        # Not every tzinfo is hashable.
        return hash(self._meaning())

    def __reduce__(self) -> tuple[type["Schedule"], tuple[str, tzinfo]]:
        return Schedule, (self._text, self.tz)

    def _meaning(self) -> tuple[object, ...]:
        """The fields, with a leading `*` counted only where it has an effect."""
        fields = (field._replace(starred=False) for field in self._expression)
        return *fields, self._expression.either_day, self._timeline.repeats

    def _like(self, moment: datetime | int, slot: int) -> datetime | int:
        if isinstance(moment, datetime):
            return to_datetime(slot, self._timeline.changes.tz)
        if not SAFELY_EARLY <= slot <= SAFELY_LATE:
            to_datetime(slot, self.tz)  # Both kinds run out at the same slot.
        return slot

    def _slots_from(self, first: datetime | int) -> Iterator[datetime | int]:
        slot = to_seconds(first, round_up=False)
        while True:
            yield self._like(first, slot)
            slot = self._timeline.next(slot + 1)


def parse_schedule(text: str, tz: str | tzinfo | None = None) -> Schedule:
    """Read a cron expression, or raise `CronError`.

    `tz` is an IANA name or a `tzinfo`; `None` is the machine's zone.
    """
    if not isinstance(text, str):
        raise TypeError(f"a cron expression is a str, not {type(text).__name__}")
    if tz is None:
        tz = local_zone()
    elif isinstance(tz, str):
        tz = load_zone(tz)
    elif not isinstance(tz, tzinfo):
        raise TypeError(f"tz is an IANA name or a tzinfo, not {type(tz).__name__}")
    return Schedule(text, tz)
