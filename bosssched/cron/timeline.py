"""Place local times on real time: the daylight-saving rules.

An instant is Unix seconds. A local time fires at the first instant when the
clock shows it or anything later. So when 02:00 jumps to 03:00, 02:30 fires at
03:00; and when 03:00 goes back to 02:00, 02:30 fires the first time round. A
timeline that `repeats` fires the second time round too.
"""

from bisect import bisect_right
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta, tzinfo
from itertools import pairwise
from typing import Generic, Protocol, TypeVar

from .errors import CronError
from .local_times import DAY_SECONDS

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
ONE_SECOND = timedelta(seconds=1)
EARLIEST = (datetime.min.replace(tzinfo=UTC) - EPOCH) // ONE_SECOND
LATEST = (datetime.max.replace(tzinfo=UTC) - EPOCH) // ONE_SECOND

_SAMPLE_INTERVAL = 3 * DAY_SECONDS
_PERIOD = 120 * _SAMPLE_INTERVAL
_MOST_SHARED_ZONES = 1024

# Any zone's local time is a valid datetime between these.
SAFELY_EARLY = EARLIEST + _SAMPLE_INTERVAL
SAFELY_LATE = LATEST - _SAMPLE_INTERVAL

# The instant of a clock change, and the UTC offsets before and after it.
Change = tuple[int, int, int]


class Times(Protocol):
    """What a timeline needs of `LocalTimes`."""

    def next(self, local: int) -> int: ...
    def previous(self, local: int) -> int: ...
    def count(self, start: int, end: int) -> int: ...


T = TypeVar("T", bound=Times, covariant=True)


class Timeline(Generic[T]):
    """The slots of a schedule as instants, without end in either direction."""

    __slots__ = ("repeats", "times", "zone")

    def __init__(self, times: T, zone: "Zone", repeats: bool) -> None:
        self.times = times
        self.zone = zone
        self.repeats = repeats

    def next(self, instant: int) -> int:
        at, before, after = self.zone.change_near(instant)
        if abs(instant - at) > 2 * DAY_SECONDS:
            # The usual case, made quick: the offset holds for a day at least.
            offset = before if instant < at else after
            local = self.times.next(instant + offset)
            if local - offset < instant + DAY_SECONDS:
                return local - offset
            return self._first_showing(local)
        slot = self._first_showing(self.times.next(self._latest_shown(instant - 1) + 1))
        if self.repeats and after < before and at <= slot:
            again = self.times.next(max(instant, at) + after)
            if again < at + before:
                return again - after
        return slot

    def previous(self, instant: int) -> int:
        slot = self._first_showing(self.times.previous(self._latest_shown(instant)))
        if self.repeats:
            at, before, after = self.zone.change_near(slot)
            if after < before and slot < at <= instant:
                again = self.times.previous(min(instant + after, at + before - 1))
                if again >= at + after:
                    return again - after
        return slot

    def count(self, start: int, end: int) -> int:
        if end <= start:
            return 0
        count = self.times.count
        total = count(
            self._latest_shown(start - 1) + 1, self._latest_shown(end - 1) + 1
        )
        for at, before, after in self.zone.changes(start, end):
            if before < after and start <= at:
                # The skipped times, and the one that follows, are a single slot.
                total -= max(count(at + before, at + after + 1) - 1, 0)
            elif after < before and self.repeats:
                total += count(max(start, at) + after, min(end + after, at + before))
        return total

    def note(self, slot: int) -> str | None:
        """What a clock change did to `slot`, if anything."""
        at, before, after = self.zone.change_near(slot)

        def show(local: int) -> str:
            clock = EPOCH + ONE_SECOND * local
            time = f"{clock:%H:%M:%S}".removesuffix(":00")
            dated = abs(after - before) > DAY_SECONDS / 2
            return f"{clock.date()} {time}" if dated else time

        old, new = at + before, at + after
        if at <= slot < at + before - after:
            return f"repeated: clocks go back from {show(old)} to {show(new)}"
        if slot == at and (moved := self.times.count(old, new)):
            what = (
                f"moved from {show(self.times.next(old))}"
                if moved == 1
                else f"{moved} slots moved here and run once"
            )
            return f"{what}: clocks jump from {show(old)} to {show(new)}"
        return None

    def _latest_shown(self, instant: int) -> int:
        """The latest local time that the clock has shown by `instant`."""
        at, before, after = self.zone.change_near(instant)
        if instant < at:
            return instant + before
        return max(instant + after, at - 1 + before)

    def _first_showing(self, local: int) -> int:
        """The first instant when the clock shows `local` or anything later."""
        at, before, after = self.zone.change_near(local)
        if local < at + before:
            return local - before
        return local - after if local - after > at else at


class Zone:
    """A `tzinfo` and its clock changes.

    A `tzinfo` does not list its changes, so they are found by sampling its
    offset, about a year at a time. That relies on changes being over three
    days apart, as they are throughout the IANA database.
    """

    def __init__(self, tz: tzinfo) -> None:
        self.tz = tz
        self._epoch = EPOCH.replace(tzinfo=tz)
        self._periods: dict[int, tuple[list[Change], list[int]]] = {}

    def datetime_at(self, instant: int) -> datetime:
        # fromtimestamp() fails on Windows before 1970.
        try:
            return self.tz.fromutc(self._epoch + ONE_SECOND * instant)
        except OverflowError:
            raise CronError("no slot is left within the years 1 to 9999") from None

    def change_near(self, instant: int) -> Change:
        """The change that decides the offset within a day of `instant`.

        Where clocks don't change, its two offsets are the same.
        """
        period = instant // _PERIOD
        changes, midpoints = self._periods.get(period) or self._survey(period)
        return changes[bisect_right(midpoints, instant)]

    def changes(self, start: int, end: int) -> Iterator[Change]:
        """Each change from a few days before `start` up to but not at `end`."""
        start -= _SAMPLE_INTERVAL
        for period in range(start // _PERIOD, end // _PERIOD + 1):
            for at, before, after in (
                self._periods.get(period) or self._survey(period)
            )[0]:
                if start <= at < end and at // _PERIOD == period and before != after:
                    yield at, before, after

    def _survey(self, period: int) -> tuple[list[Change], list[int]]:
        """The changes in and beside a period, and the instants halfway between."""
        start, step = period * _PERIOD, _SAMPLE_INTERVAL
        instants = range(start - step, start + _PERIOD + 2 * step, step)
        offsets = [self._offset(instant) for instant in instants]
        changes = [
            (self._end_of_offset(before, instants[index]), before, after)
            for index, (before, after) in enumerate(pairwise(offsets))
            if before != after
        ] or [(start, offsets[0], offsets[0])]
        midpoints = [(a[0] + b[0]) // 2 for a, b in pairwise(changes)]
        return self._periods.setdefault(period, (changes, midpoints))

    def _end_of_offset(self, offset: int, start: int) -> int:
        instants = range(start, start + _SAMPLE_INTERVAL)
        return start + bisect_right(
            instants, False, key=lambda instant: self._offset(instant) != offset
        )

    def _offset(self, instant: int) -> int:
        if not SAFELY_EARLY <= instant <= SAFELY_LATE:
            instant = SAFELY_EARLY if instant < 0 else SAFELY_LATE
        # Read the clock, which is right even where utcoffset() ignores `fold`.
        clock = self.datetime_at(instant)
        time = clock.hour * 3600 + clock.minute * 60 + clock.second
        return (clock.toordinal() - EPOCH.toordinal()) * DAY_SECONDS + time - instant


# By identity, since dateutil's zones can't be hashed. A Zone keeps its tzinfo
# alive, so no other object can take the same id.
_zones: dict[int, Zone] = {}


def shared_zone(tz: tzinfo) -> Zone:
    """The one `Zone` for `tz`, so that its changes are found only once."""
    if len(_zones) > _MOST_SHARED_ZONES:
        _zones.clear()
    return _zones.get(id(tz)) or _zones.setdefault(id(tz), Zone(tz))
