"""Count the slots of several schedules together, each instant once.

A schedule's slots in one UTC day are an integer with a bit for each second, so
those of several are an OR. Most days are like an earlier one, in which
schedules match and in each zone's offset, so each kind of day is worked out once.
"""

from collections import Counter
from collections.abc import Sequence
from functools import cache, reduce
from operator import or_

from .local_times import DAY_SECONDS, LocalTimes
from .schedule import Schedule
from .timeline import Change, Timeline, Zone


def count_slots(schedules: Sequence[Schedule], start: int, end: int) -> int:
    """The instants from `start` up to but not at `end` that are anyone's slot."""
    timelines = [schedule._timeline for schedule in dict.fromkeys(schedules)]
    if len(timelines) < 2 or end <= start:
        return sum(timeline.count(start, end) for timeline in timelines)
    days = range(start // DAY_SECONDS, end // DAY_SECONDS + 1)
    zones = {each.zone for each in timelines}
    offsets = {zone: _daily_offsets(zone, days) for zone in zones}
    # A UTC day may overlap the local day before it, or the one after.
    flags = [each.times.dates.flags(days[0] - 1, days[-1] + 2) for each in timelines]
    day_bits = cache(_day_bits)

    def bits(index: int) -> int:
        members = (
            day_bits(each, offsets[each.zone][index], matching[index : index + 3])
            for each, matching in zip(timelines, flags, strict=True)
        )
        return reduce(or_, filter(None, members), 0)

    columns = [matching[shift:] for matching in set(flags) for shift in range(3)]
    first_of_kind: dict[object, int] = {}
    kinds = zip(*offsets.values(), *columns, strict=False)
    alike = Counter(first_of_kind.setdefault(kind, i) for i, kind in enumerate(kinds))
    return (
        sum(bits(index).bit_count() * number for index, number in alike.items())
        - (bits(0) & _below(start % DAY_SECONDS)).bit_count()
        - (bits(len(days) - 1) >> end % DAY_SECONDS).bit_count()
    )


def _daily_offsets(zone: Zone, days: range) -> list[Change]:
    """Each day's clock change, timed from its midnight; most change nothing."""
    start = days[0] * DAY_SECONDS
    at, before, after = zone.change_near(start)
    offset = before if start < at else after
    daily = [(0, offset, offset)] * len(days)
    for at, before, after in zone.changes(start, days.stop * DAY_SECONDS):
        index, time = divmod(at - start, DAY_SECONDS)
        # A repeated hour may reach into the next day.
        ahead = [(time, before, after), (time - DAY_SECONDS, before, after)]
        ahead += [(0, after, after)] * (len(days) - index)
        daily[max(index, 0) :] = ahead[max(-index, 0) : len(days) - index]
    return daily


def _day_bits(timeline: Timeline[LocalTimes], change: Change, matching: str) -> int:
    """A UTC day's slots, given which of the three local days around it match."""
    at, before, after = change
    times = timeline.times.time_bits()
    local = sum(times << n * DAY_SECONDS for n in range(3) if matching[n] == "1")
    resumes = at if timeline.repeats else max(at, at + before - after)
    bits = local >> DAY_SECONDS + before & _below(at)
    bits |= local >> DAY_SECONDS + after & ~_below(resumes)
    if at >= 0 and local >> DAY_SECONDS + at + before & _below(after - before):
        bits |= 1 << at  # The skipped times run here.
    return bits & _below(DAY_SECONDS)


def _below(position: int) -> int:
    return (1 << max(position, 0)) - 1
