"""Converts a schedule's local times to Unix seconds, by the daylight-saving rules.

An "instant" is Unix seconds. A "local time" is what a wall clock shows (see
`local_times`), and equals the instant plus the zone's UTC offset.

A local time fires at the first instant when the clock shows that time or a later one.
That covers both kinds of clock change:

* In a gap, when 02:00 jumps to 03:00, 02:30 fires at 03:00.
* In a fold, when 03:00 goes back to 02:00, 02:30 fires in the first pass. With
  `repeats_in_fold`, it fires in the second pass too.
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
# The range of a datetime in UTC: the years 1 to 9999.
MIN_INSTANT = (datetime.min.replace(tzinfo=UTC) - EPOCH) // ONE_SECOND
MAX_INSTANT = (datetime.max.replace(tzinfo=UTC) - EPOCH) // ONE_SECOND

# A zone's offset is sampled this often, for one period (about a year) at a time.
_SAMPLE_SECONDS = 3 * DAY_SECONDS
_PERIOD_SECONDS = 120 * _SAMPLE_SECONDS
_MAX_SHARED_ZONES = 1024

# Between these instants, the local time in every zone is a valid datetime.
MIN_SAFE_INSTANT = MIN_INSTANT + _SAMPLE_SECONDS
MAX_SAFE_INSTANT = MAX_INSTANT - _SAMPLE_SECONDS

# The instant of a clock change, and the UTC offsets in seconds before and after it.
ClockChange = tuple[int, int, int]


class Times(Protocol):
    """A set of local times, with the methods of `LocalTimes` that a timeline uses."""

    def next(self, local: int) -> int: ...
    def previous(self, local: int) -> int: ...
    def count(self, start: int, end: int) -> int: ...


T = TypeVar("T", bound=Times, covariant=True)


class Timeline(Generic[T]):
    """The slots of a schedule as instants, unbounded in both directions."""

    __slots__ = ("repeats_in_fold", "times", "zone")

    def __init__(self, times: T, zone: "Zone", repeats_in_fold: bool) -> None:
        self.times = times
        self.zone = zone
        self.repeats_in_fold = repeats_in_fold

    def next(self, instant: int) -> int:
        """Return the first slot at or after `instant`."""
        change_at, old_offset, new_offset = self.zone.find_change_near(instant)
        if abs(instant - change_at) > 2 * DAY_SECONDS:
            # Fast path: with no clock change near, the offset holds for at least a day.
            offset = old_offset if instant < change_at else new_offset
            local = self.times.next(instant + offset)
            if local - offset < instant + DAY_SECONDS:
                return local - offset
            return self._to_instant(local)
        slot = self._to_instant(
            self.times.next(self._find_latest_local_time(instant - 1) + 1)
        )
        # If clocks go back before that slot, the second pass may have an earlier one.
        if self.repeats_in_fold and new_offset < old_offset and change_at <= slot:
            second_pass = self.times.next(max(instant, change_at) + new_offset)
            if second_pass < change_at + old_offset:
                return second_pass - new_offset
        return slot

    def previous(self, instant: int) -> int:
        """Return the last slot at or before `instant`."""
        slot = self._to_instant(
            self.times.previous(self._find_latest_local_time(instant))
        )
        if self.repeats_in_fold:
            change_at, old_offset, new_offset = self.zone.find_change_near(slot)
            # If clocks went back since that slot, the second pass may have a later one.
            if new_offset < old_offset and slot < change_at <= instant:
                second_pass = self.times.previous(
                    min(instant + new_offset, change_at + old_offset - 1)
                )
                if second_pass >= change_at + new_offset:
                    return second_pass - new_offset
        return slot

    def count(self, start: int, end: int) -> int:
        """Count the slots from `start` up to but not including `end`.

        It counts the local times in that range, and corrects for each clock change.
        """
        if end <= start:
            return 0
        count = self.times.count
        total = count(
            self._find_latest_local_time(start - 1) + 1,
            self._find_latest_local_time(end - 1) + 1,
        )
        for change_at, old_offset, new_offset in self.zone.iter_changes(start, end):
            if old_offset < new_offset and start <= change_at:
                # A gap: the skipped times and the time at its end are one slot.
                total -= max(
                    count(change_at + old_offset, change_at + new_offset + 1) - 1, 0
                )
            elif new_offset < old_offset and self.repeats_in_fold:
                # A fold: the times of the second pass are slots too.
                total += count(
                    max(start, change_at) + new_offset,
                    min(end + new_offset, change_at + old_offset),
                )
        return total

    def describe_clock_change(self, slot: int) -> str | None:
        """Return a sentence on how a clock change moved or repeated `slot`, or None."""
        change_at, old_offset, new_offset = self.zone.find_change_near(slot)

        def format_local(local: int) -> str:
            clock = EPOCH + ONE_SECOND * local
            time = f"{clock:%H:%M:%S}".removesuffix(":00")
            # A zone that crosses the date line jumps by about a whole day.
            needs_date = abs(new_offset - old_offset) > DAY_SECONDS / 2
            return f"{clock.date()} {time}" if needs_date else time

        old_local, new_local = change_at + old_offset, change_at + new_offset

        def format_change() -> str:
            return f"from {format_local(old_local)} to {format_local(new_local)}"

        # The slot is in the second pass of a fold.
        if change_at <= slot < change_at + old_offset - new_offset:
            return f"repeated: clocks go back {format_change()}"
        if slot == change_at and (
            moved_count := self.times.count(old_local, new_local)
        ):
            what = (
                f"moved from {format_local(self.times.next(old_local))}"
                if moved_count == 1
                else f"{moved_count} slots moved here and run once"
            )
            return f"{what}: clocks jump {format_change()}"
        return None

    def _find_latest_local_time(self, instant: int) -> int:
        """Return the latest local time that the clock has shown up to `instant`.

        That is the local time at `instant`, except in the second pass of a fold, when
        it is the last second of the first pass.
        """
        change_at, old_offset, new_offset = self.zone.find_change_near(instant)
        if instant < change_at:
            return instant + old_offset
        return max(instant + new_offset, change_at - 1 + old_offset)

    def _to_instant(self, local: int) -> int:
        """Return the first instant when the clock shows `local` or a later time."""
        change_at, old_offset, new_offset = self.zone.find_change_near(local)
        if local < change_at + old_offset:
            return local - old_offset
        # A time in a gap would come out before the change, so it fires at the change.
        return local - new_offset if local - new_offset > change_at else change_at


class Zone:
    """A `tzinfo`, with a cache of its clock changes.

    A `tzinfo` does not list its changes, so they are found by sampling its UTC offset,
    one period of about a year at a time. That relies on changes being over three days
    apart, as they are throughout the IANA database.
    """

    def __init__(self, tz: tzinfo) -> None:
        self.tz = tz
        self._epoch = EPOCH.replace(tzinfo=tz)
        # The results of `_scan_period`, by period number.
        self._periods: dict[int, tuple[list[ClockChange], list[int]]] = {}

    def to_datetime(self, instant: int) -> datetime:
        """Return `instant` as a datetime in this zone.

        Raise `CronError` if it is outside the years 1 to 9999.
        """
        # Not fromtimestamp(), which fails on Windows before 1970.
        try:
            return self.tz.fromutc(self._epoch + ONE_SECOND * instant)
        except OverflowError:
            raise CronError("no slot is left within the years 1 to 9999") from None

    def find_change_near(self, instant: int) -> ClockChange:
        """Return the clock change nearest to `instant`, among those of its period.

        The change's two offsets give the right offset for any time within a day of
        `instant`. If the period has no change, the result has two equal offsets.
        """
        period = instant // _PERIOD_SECONDS
        changes, midpoints = self._periods.get(period) or self._scan_period(period)
        return changes[bisect_right(midpoints, instant)]

    def iter_changes(self, start: int, end: int) -> Iterator[ClockChange]:
        """Yield each clock change from three days before `start` until before `end`.

        The extra days include a fold that began earlier and still lasts at `start`.
        """
        start -= _SAMPLE_SECONDS
        for period in range(start // _PERIOD_SECONDS, end // _PERIOD_SECONDS + 1):
            changes, _ = self._periods.get(period) or self._scan_period(period)
            for change_at, old_offset, new_offset in changes:
                # A period also lists changes just outside it, or a placeholder.
                if (
                    start <= change_at < end
                    and change_at // _PERIOD_SECONDS == period
                    and old_offset != new_offset
                ):
                    yield change_at, old_offset, new_offset

    def _scan_period(self, period: int) -> tuple[list[ClockChange], list[int]]:
        """Find, cache and return the clock changes in and just outside one period.

        The period starts `period` times `_PERIOD_SECONDS` after the epoch. The second
        list holds the instants halfway between the changes, for finding the nearest by
        bisection. A period with no change gets a placeholder with two equal offsets.
        """
        start, step = period * _PERIOD_SECONDS, _SAMPLE_SECONDS
        # Sample one step past either end too, to find the changes just outside.
        first, last = start - step, start + _PERIOD_SECONDS + step
        instants = range(first, last + step, step)
        offsets = [self._read_offset(instant) for instant in instants]
        changes = [
            (
                self._find_end_of_offset(old_offset, instants[index]),
                old_offset,
                new_offset,
            )
            for index, (old_offset, new_offset) in enumerate(pairwise(offsets))
            if old_offset != new_offset
        ]
        if not changes:
            changes = [(start, offsets[0], offsets[0])]
        midpoints = [(a[0] + b[0]) // 2 for a, b in pairwise(changes)]
        return self._periods.setdefault(period, (changes, midpoints))

    def _find_end_of_offset(self, offset: int, start: int) -> int:
        """Return the first instant after `start` whose UTC offset is not `offset`.

        The change must lie within one sampling interval of `start`.
        """
        instants = range(start, start + _SAMPLE_SECONDS)
        # The key is False before the change and True from then on.
        return start + bisect_right(
            instants, False, key=lambda instant: self._read_offset(instant) != offset
        )

    def _read_offset(self, instant: int) -> int:
        """Return the zone's UTC offset at `instant`, in seconds."""
        if not MIN_SAFE_INSTANT <= instant <= MAX_SAFE_INSTANT:
            instant = MIN_SAFE_INSTANT if instant < 0 else MAX_SAFE_INSTANT
        # Derive the offset from the local time. That is right even for a tzinfo whose
        # utcoffset() ignores `fold`.
        clock = self.to_datetime(instant)
        time = clock.hour * 3600 + clock.minute * 60 + clock.second
        return (clock.toordinal() - EPOCH.toordinal()) * DAY_SECONDS + time - instant


# Keyed by id(), since dateutil's zones can't be hashed. A Zone keeps its tzinfo alive,
# so no other object can take the same id.
_zones_by_id: dict[int, Zone] = {}


def get_shared_zone(tz: tzinfo) -> Zone:
    """Return the cached `Zone` for `tz`, so that its changes are found only once."""
    if len(_zones_by_id) > _MAX_SHARED_ZONES:
        _zones_by_id.clear()
    return _zones_by_id.get(id(tz)) or _zones_by_id.setdefault(id(tz), Zone(tz))
