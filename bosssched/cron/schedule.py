"""The public `Schedule` class: a cron expression in a time zone.

All computing is done in whole Unix seconds, which no clock change makes ambiguous.
Datetimes are converted only in arguments and results.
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
    EPOCH,
    MAX_INSTANT,
    MAX_SAFE_INSTANT,
    MIN_INSTANT,
    MIN_SAFE_INSTANT,
    Timeline,
    get_shared_zone,
)
from .waiting import open_wait_cursor
from .warnings import find_warnings
from .zones import find_local_zone_name, load_zone

Moment = datetime | float


class Schedule:
    """An immutable cron schedule. The arguments are those of `parse_schedule`.

    A slot is a time at which the schedule fires. Methods take a moment, which is an
    aware datetime or Unix seconds. A starting moment that is left out means now. Slots
    are returned in the moment's type: a datetime in the schedule's zone, or an int.

    `str()` returns text that parses, in the same zone, to an equal schedule.
    """

    __slots__ = ("__weakref__", "_expression", "_text", "_timeline")

    def __init__(self, text: str, tz: str | tzinfo | None = None) -> None:
        if not isinstance(text, str):
            raise TypeError(
                f"a cron expression must be a str, not {type(text).__name__}"
            )
        if tz is None or isinstance(tz, str):
            tz = load_zone(find_local_zone_name() if tz is None else tz)
        elif not isinstance(tz, tzinfo):
            raise TypeError(
                f"tz must be an IANA name or a tzinfo, not {type(tz).__name__}"
            )
        self._expression = expression = parse_expression(text)
        self._text = " ".join(text.split())
        times = LocalTimes(expression)
        if not (times.dates.is_every_day or times.dates.has_any_date()):
            raise CronError(
                f"cron expression {quote(self._text)} never fires: no date fits its "
                "day of month, month and day of week fields",
                DAY.name,
            )
        self._timeline = Timeline(
            times, get_shared_zone(tz), expression.hour.starts_with_star
        )

    @property
    def tz(self) -> tzinfo:
        """The zone whose clocks the schedule follows."""
        return self._timeline.zone.tz

    @property
    def repeats_in_fold(self) -> bool:
        """Whether the schedule fires in both passes of an hour that the clocks repeat.

        That is so if its hour field starts with `*`.
        """
        return self._timeline.repeats_in_fold

    @overload
    def after(self, moment: float | None = None) -> int: ...
    @overload
    def after(self, moment: datetime) -> datetime: ...
    def after(self, moment: Moment | None = None) -> datetime | int:
        """Return the first slot that is later than `moment`."""
        return self._convert_slot(
            moment, self._timeline.next(_to_seconds(moment, round_up=False) + 1)
        )

    @overload
    def before(self, moment: float | None = None) -> int: ...
    @overload
    def before(self, moment: datetime) -> datetime: ...
    def before(self, moment: Moment | None = None) -> datetime | int:
        """Return the last slot that is earlier than `moment`."""
        return self._convert_slot(
            moment, self._timeline.previous(_to_seconds(moment, round_up=True) - 1)
        )

    @overload
    def next(self, start: float | None = None) -> int: ...
    @overload
    def next(self, start: datetime) -> datetime: ...
    def next(self, start: Moment | None = None) -> datetime | int:
        """Return the first slot at or after `start`."""
        if type(start) is int and MIN_SAFE_INSTANT < start < MAX_SAFE_INSTANT:
            # Fast path: an int needs no conversion.
            slot = self._timeline.next(start)
            return slot if slot < MAX_SAFE_INSTANT else self._convert_slot(start, slot)
        return self._convert_slot(
            start, self._timeline.next(_to_seconds(start, round_up=True))
        )

    @overload
    def previous(self, start: float | None = None) -> int: ...
    @overload
    def previous(self, start: datetime) -> datetime: ...
    def previous(self, start: Moment | None = None) -> datetime | int:
        """Return the last slot at or before `start`."""
        return self._convert_slot(
            start, self._timeline.previous(_to_seconds(start, round_up=False))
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
        """Iterate over the slots from `start`, stopping before `end` if it is given."""
        limit = math.inf if end is None else _to_seconds(end, round_up=True)

        def slots_from(instant: int) -> Iterator[datetime | int]:
            while (slot := self._timeline.next(instant)) < limit:
                yield self._convert_slot(start, slot)
                instant = slot + 1

        return slots_from(_to_seconds(start, round_up=True))

    def matches(self, moment: Moment) -> bool:
        """Return whether `moment` is exactly a slot."""
        # A moment with a fraction of a second rounds two ways, so it never matches.
        return self._timeline.next(_to_seconds(moment, round_up=True)) == _to_seconds(
            moment, round_up=False
        )

    def count(self, start: Moment, end: Moment) -> int:
        """Count the slots from `start` up to but not including `end`."""
        return self._timeline.count(
            _to_seconds(start, round_up=True), _to_seconds(end, round_up=True)
        )

    def wait(self) -> int:
        """Block until the first slot after now, and return it in Unix seconds."""
        with open_wait_cursor(self) as cursor:
            while delay := cursor.compute_sleep_seconds(time.time()):
                time.sleep(delay)
        return cursor.next_slot

    def describe(self) -> str:
        """Describe the schedule in plain English, such as "at 02:30 on weekdays"."""
        return describe(self._expression)

    def warnings(self) -> list[str]:
        """Return a sentence for each common mistake that the expression contains."""
        return list(find_warnings(self._text, self._expression))

    def note(self, slot: Moment) -> str | None:
        """Return a sentence on how a clock change moved or repeated `slot`, or None."""
        return (
            self._timeline.describe_clock_change(_to_seconds(slot, round_up=False))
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
        return self._comparison_key() == other._comparison_key() and self.tz == other.tz

    def __hash__(self) -> int:
        # The zone is left out, because not every tzinfo is hashable.
        return hash(self._comparison_key())

    def __reduce__(self) -> tuple[type["Schedule"], tuple[str, tzinfo]]:
        return Schedule, (self._text, self.tz)

    def _comparison_key(self) -> tuple[object, ...]:
        """Return what two schedules in one zone must share to be equal.

        A field's leading `*` counts only where it has an effect: on how the two day
        fields combine, and on repeated hours.
        """
        fields = (field._replace(starts_with_star=False) for field in self._expression)
        return (
            *fields,
            self._expression.matches_either_day,
            self._timeline.repeats_in_fold,
        )

    def _convert_slot(self, moment: Moment | None, slot: int) -> datetime | int:
        """Return `slot` as a datetime if `moment` is one, or else as Unix seconds.

        Either way, raise `CronError` if the slot is outside the years 1 to 9999.
        """
        if isinstance(moment, datetime):
            return self._timeline.zone.to_datetime(slot)
        if not MIN_SAFE_INSTANT <= slot <= MAX_SAFE_INSTANT:
            # Called only for its range check.
            self._timeline.zone.to_datetime(slot)
        return slot


def parse_schedule(text: str, tz: str | tzinfo | None = None) -> Schedule:
    """Parse a cron expression into a `Schedule`, or raise `CronError`.

    `tz` is an IANA name or a `tzinfo`. `None` means the machine's zone as it is set at
    this moment: by TZ, else by /etc/localtime, else UTC. If that setting is a copy of a
    zone file or a POSIX rule, the IANA zone with the same content or rule is used, and
    it is an error if there is none.
    """
    return Schedule(text, tz)


def _to_seconds(moment: Moment | None, *, round_up: bool) -> int:
    """Convert `moment` to whole Unix seconds, rounding up or down. None means now."""
    if isinstance(moment, datetime):
        # Not timestamp(): far from 1970, a float would lose the microseconds.
        try:
            since_epoch = moment - EPOCH
        except TypeError:
            raise CronError(
                f"the datetime {moment} is naive; give it a time zone"
            ) from None
        seconds = since_epoch.days * 86400 + since_epoch.seconds
        return seconds + 1 if round_up and since_epoch.microseconds else seconds
    if moment is None:
        moment = time.time()
    if not isinstance(moment, (int, float)) or isinstance(moment, bool):
        kind = type(moment).__name__
        raise TypeError(
            f"a moment must be an aware datetime or Unix seconds, not {kind}"
        )
    if not MIN_INSTANT <= moment <= MAX_INSTANT:
        raise CronError("the moment is outside the years 1 to 9999")
    return math.ceil(moment) if round_up else math.floor(moment)
