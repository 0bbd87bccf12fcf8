"""Counts the slots of several schedules together, counting a shared instant once.

A schedule's slots in one UTC day are a bitmap: an integer with one bit per second. The
slots of several schedules are the OR of their bitmaps. Two days are of the same kind if
the same schedules fire and the zones have the same offsets. There are few kinds, and
the bitmap of each is computed only once.
"""

from collections import Counter
from collections.abc import Sequence
from functools import cache, lru_cache, reduce
from operator import or_

from .local_times import DAY_SECONDS, LocalTimes
from .schedule import Schedule
from .timeline import ClockChange, Timeline, Zone


def count_slots(schedules: Sequence[Schedule], start: int, end: int) -> int:
    """Count the distinct slots from `start` up to but not including `end`.

    Both are Unix seconds.
    """
    timelines = [schedule._timeline for schedule in dict.fromkeys(schedules)]
    if len(timelines) < 2 or end <= start:
        return sum(timeline.count(start, end) for timeline in timelines)
    days = range(start // DAY_SECONDS, end // DAY_SECONDS + 1)
    zones = {timeline.zone for timeline in timelines}
    offsets = {zone: _list_daily_offsets(zone, days) for zone in zones}
    # A UTC day may overlap the local day before it, or the one after.
    flags = [
        timeline.times.dates.get_flags(days[0] - 1, days[-1] + 2)
        for timeline in timelines
    ]

    @cache
    def combine_bitmaps(index: int) -> int:
        """Return the bitmap of all the schedules' slots on `days[index]`."""
        bitmaps = (
            _build_day_bitmap(
                timeline, offsets[timeline.zone][index], day_flags[index : index + 3]
            )
            for timeline, day_flags in zip(timelines, flags, strict=True)
        )
        return reduce(or_, filter(None, bitmaps), 0)

    # A day's kind is all that its bitmap depends on: each zone's offsets, and each
    # schedule's flags for the three local days around it.
    columns = [day_flags[shift:] for day_flags in set(flags) for shift in range(3)]
    first_index_by_kind: dict[object, int] = {}
    kinds = zip(*offsets.values(), *columns, strict=False)
    # Count the days of each kind, under the index of the first such day.
    days_by_first_index = Counter(
        first_index_by_kind.setdefault(kind, i) for i, kind in enumerate(kinds)
    )
    # Count whole days, then take off the slots before `start` and from `end` on.
    return (
        sum(
            combine_bitmaps(index).bit_count() * day_count
            for index, day_count in days_by_first_index.items()
        )
        - (combine_bitmaps(0) & _mask_below(start % DAY_SECONDS)).bit_count()
        - (combine_bitmaps(len(days) - 1) >> end % DAY_SECONDS).bit_count()
    )


def _list_daily_offsets(zone: Zone, days: range) -> list[ClockChange]:
    """Return one clock change for each UTC day, timed in seconds from its midnight.

    A day with no change gets an entry with two equal offsets.
    """
    start = days[0] * DAY_SECONDS
    change_at, old_offset, new_offset = zone.find_change_near(start)
    offset = old_offset if start < change_at else new_offset
    daily = [(0, offset, offset)] * len(days)
    for change_at, old_offset, new_offset in zone.iter_changes(
        start, days.stop * DAY_SECONDS
    ):
        index, time = divmod(change_at - start, DAY_SECONDS)
        # A repeated hour may reach into the next day, so that day gets the change too,
        # with a negative time. All later days have the new offset.
        from_change_on = [
            (time, old_offset, new_offset),
            (time - DAY_SECONDS, old_offset, new_offset),
        ]
        from_change_on += [(0, new_offset, new_offset)] * (len(days) - index)
        # The index is negative for a change shortly before the first day.
        daily[max(index, 0) :] = from_change_on[max(-index, 0) : len(days) - index]
    return daily


# Cached, because a job with hours counts each day's slots in a call of its own.
@lru_cache(maxsize=256)
def _build_day_bitmap(
    timeline: Timeline[LocalTimes], change: ClockChange, day_flags: str
) -> int:
    """Return an integer whose bit N is set if second N of a UTC day is a slot.

    `change` is that day's entry from `_list_daily_offsets`. `day_flags` has a "1" or a
    "0" for whether the schedule fires on the local day before, of and after that date.
    """
    change_at, old_offset, new_offset = change
    times = timeline.times.build_time_bitmap()
    # Three local days in a row, so bit DAY_SECONDS is the middle day's midnight.
    local_bits = sum(times << n * DAY_SECONDS for n in range(3) if day_flags[n] == "1")
    # After clocks go back, skip the second pass unless the schedule repeats in it.
    new_offset_from = (
        change_at
        if timeline.repeats_in_fold
        else max(change_at, change_at + old_offset - new_offset)
    )
    # Shift local times to UTC: by the old offset before the change, by the new after.
    bits = (local_bits >> (DAY_SECONDS + old_offset)) & _mask_below(change_at)
    bits |= (local_bits >> (DAY_SECONDS + new_offset)) & ~_mask_below(new_offset_from)
    gap_start, gap_size = DAY_SECONDS + change_at + old_offset, new_offset - old_offset
    if change_at >= 0 and (local_bits >> gap_start) & _mask_below(gap_size):
        bits |= 1 << change_at  # Times that a gap skips fire once, at the change.
    return bits & _mask_below(DAY_SECONDS)


def _mask_below(position: int) -> int:
    """Return an integer with all the bits below `position` set."""
    return (1 << max(position, 0)) - 1
