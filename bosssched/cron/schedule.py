"""A `Schedule` is a cron expression in a time zone.

It works in whole Unix seconds, which no clock change makes ambiguous, and converts
only what it is given and what it answers.
"""

import math
import time
from collections.abc import Iterator
from datetime import datetime, tzinfo
from typing import overload

from .description import describe
from .errors import CronError, quote
from .local_times import LocalTimes
from .syntax import DAY, parse_expression
from .timeline import (
    EARLIEST,
    EPOCH,
    LATEST,
    SAFELY_EARLY,
    SAFELY_LATE,
    Timeline,
    shared_zone,
)
from .waiting import next_unspent
from .warnings import find_warnings
from .zones import load_zone, local_zone_name

Moment = datetime | float


class Schedule:
    """An immutable schedule; the arguments are those of `parse_schedule`.

    A moment is an aware datetime or Unix seconds, and is now if omitted.
    Answers come in the kind given: a datetime in the schedule's zone, or an int.
    `str()` gives text that parses, in the same zone, to an equal schedule.
    """

    __slots__ = ("__weakref__", "_expression", "_text", "_timeline")

    def __init__(self, text: str, tz: str | tzinfo | None = None) -> None:
        if not isinstance(text, str):
            raise TypeError(f"a cron expression is a str, not {type(text).__name__}")
        if tz is None or isinstance(tz, str):
            tz = load_zone(local_zone_name() if tz is None else tz)
        elif not isinstance(tz, tzinfo):
            raise TypeError(f"tz is an IANA name or a tzinfo, not {type(tz).__name__}")
        self._expression = expression = parse_expression(text)
        self._text = " ".join(text.split())
        times = LocalTimes(expression)
        if not (times.dates.all or times.dates.exist()):
            raise CronError(
                f"cron expression {quote(self._text)} never fires: no date fits its "
                "day of month, month and day of week fields",
                DAY.name,
            )
        self._timeline = Timeline(times, shared_zone(tz), expression.hour.starred)

    @property
    def tz(self) -> tzinfo:
        """The zone whose clocks the schedule follows."""
        return self._timeline.zone.tz

    @property
    def repeats_in_fold(self) -> bool:
        """Whether it fires in both passes of a repeated hour: its hour is starred."""
        return self._timeline.repeats

    @overload
    def after(self, moment: float | None = None) -> int: ...
    @overload
    def after(self, moment: datetime) -> datetime: ...
    def after(self, moment: Moment | None = None) -> datetime | int:
        """The first slot that is later than `moment`."""
        return self._like(
            moment, self._timeline.next(_seconds(moment, round_up=False) + 1)
        )

    @overload
    def before(self, moment: float | None = None) -> int: ...
    @overload
    def before(self, moment: datetime) -> datetime: ...
    def before(self, moment: Moment | None = None) -> datetime | int:
        """The last slot that is earlier than `moment`."""
        return self._like(
            moment, self._timeline.previous(_seconds(moment, round_up=True) - 1)
        )

    @overload
    def next(self, start: float | None = None) -> int: ...
    @overload
    def next(self, start: datetime) -> datetime: ...
    def next(self, start: Moment | None = None) -> datetime | int:
        """The first slot at or after `start`."""
        if type(start) is int and SAFELY_EARLY < start < SAFELY_LATE:
            slot = self._timeline.next(start)  # Whole seconds need no converting.
            return slot if slot < SAFELY_LATE else self._like(start, slot)
        return self._like(start, self._timeline.next(_seconds(start, round_up=True)))

    @overload
    def previous(self, start: float | None = None) -> int: ...
    @overload
    def previous(self, start: datetime) -> datetime: ...
    def previous(self, start: Moment | None = None) -> datetime | int:
        """The last slot at or before `start`."""
        return self._like(
            start, self._timeline.previous(_seconds(start, round_up=False))
        )

    @overload
    def slots(
        self, start: float | None = None, end: Moment | None = None
    ) -> Iterator[int]: ...
    @overload
    def slots(
        self, start: datetime, end: Moment | None = None
    ) -> Iterator[datetime]: ...
    def slots(
        self, start: Moment | None = None, end: Moment | None = None
    ) -> Iterator[datetime | int]:
        """Every slot from `start` on, up to but not at `end` if there is one."""
        limit = math.inf if end is None else _seconds(end, round_up=True)

        def slots_from(instant: int) -> Iterator[datetime | int]:
            while (slot := self._timeline.next(instant)) < limit:
                yield self._like(start, slot)
                instant = slot + 1

        return slots_from(_seconds(start, round_up=True))

    def matches(self, moment: Moment) -> bool:
        """Whether `moment` is a slot."""
        return self._timeline.next(_seconds(moment, round_up=True)) == _seconds(
            moment, round_up=False
        )

    def count(self, start: Moment, end: Moment) -> int:
        """The number of slots from `start` up to but not at `end`."""
        return self._timeline.count(
            _seconds(start, round_up=True), _seconds(end, round_up=True)
        )

    def wait(self) -> int:
        """Block until the first slot after now, and return it in Unix seconds."""
        with next_unspent(self) as cursor:
            while nap := cursor.nap(time.time()):
                time.sleep(nap)
        return cursor.due

    def describe(self) -> str:
        """Plain English, such as "at 02:30 on weekdays"."""
        return describe(self._expression)

    def warnings(self) -> list[str]:
        """A sentence for each classic slip in the expression."""
        return list(find_warnings(self._text, self._expression))

    def note(self, slot: Moment) -> str | None:
        """How a clock change moved or repeated `slot`, if one did."""
        return (
            self._timeline.note(_seconds(slot, round_up=False))
            if self.matches(slot)
            else None
        )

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

    def _like(self, moment: Moment | None, slot: int) -> datetime | int:
        """Give `slot` as the kind of value that `moment` is."""
        if isinstance(moment, datetime):
            return self._timeline.zone.datetime_at(slot)
        if not SAFELY_EARLY <= slot <= SAFELY_LATE:
            self._timeline.zone.datetime_at(slot)  # Raises where a datetime would.
        return slot


def parse_schedule(text: str, tz: str | tzinfo | None = None) -> Schedule:
    """Read a cron expression, or raise `CronError`.

    `tz` is an IANA name or a `tzinfo`. `None` is the machine's zone at this moment:
    that of TZ, else of /etc/localtime, else UTC. A copied zone file or a POSIX rule
    stands for an IANA zone with the same content or rule, and is an error if there
    is none.
    """
    return Schedule(text, tz)


def _seconds(moment: Moment | None, *, round_up: bool) -> int:
    """Whole Unix seconds."""
    if isinstance(moment, datetime):
        # Not timestamp(): far from 1970, a float would lose the microseconds.
        try:
            since = moment - EPOCH
        except TypeError:
            raise CronError(
                f"the datetime {moment} is naive; give it a time zone"
            ) from None
        seconds = since.days * 86400 + since.seconds
        return seconds + 1 if round_up and since.microseconds else seconds
    if moment is None:
        moment = time.time()
    if not isinstance(moment, (int, float)) or isinstance(moment, bool):
        kind = type(moment).__name__
        raise TypeError(f"a moment is an aware datetime or Unix seconds, not {kind}")
    if not EARLIEST <= moment <= LATEST:
        raise CronError("the moment is outside the years 1 to 9999")
    return math.ceil(moment) if round_up else math.floor(moment)
