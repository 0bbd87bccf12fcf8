"""The Hours class, which holds a job's ``between``: the hours in which it may start.

A "window" is one unbroken stretch of those hours. It lasts from its "opening" up to,
but not including, its "closing". Windows follow what the zone's clocks show, so a
change for daylight saving can shorten one, lengthen it, or split it in two.
"""

import re
from bisect import bisect_right
from functools import lru_cache
from itertools import groupby, pairwise

from attrs import frozen

from bosssched.cron.local_times import DAY_SECONDS
from bosssched.cron.timeline import get_shared_zone
from bosssched.cron.zones import load_zone
from bosssched.model import time_words
from bosssched.model.instant import DAY, SECOND, Instant
from bosssched.text import quote_text

_EVERY_DAY = frozenset(range(7))
_THURSDAY = 4  # The weekday of 1970-01-01.
_MAX_TEXT_LENGTH = 200
# Such as "mon-fri 9am-5pm". The groups are the days, the start and the end.
_DAYS_AND_TIMES = r"(?:([a-z].*?),? )??(noon|[0-9][^-]*?) ?(?:-| to ) ?([^-]+)"
_EXAMPLES = "01:00-06:00 or 'mon-fri 9am-5pm'"
# Windows are computed for this many days at a time, and for a margin on either side.
# Each week has a window, unless the clocks jump over it, so a margin always has one.
_BLOCK_DAYS, _MARGIN_DAYS = 64, 21


@frozen(cache_hash=True)
class Hours:
    """A range of times on some days of the week. ``str`` gives text that parses to it.

    The methods that take an instant also take the IANA name of the *zone*.
    """

    days: frozenset[int]  # The days on which the range begins. Sunday is 0, as in cron.
    start_seconds: int  # Since midnight.
    end_seconds: int  # Since the same midnight, so over a day if it spans the next.

    @classmethod
    def parse(cls, text: str) -> "Hours":
        """Parse ``[DAYS] START-END``, or raise ValueError."""
        try:
            return _parse_hours(text)
        except ValueError as error:
            raise ValueError(f"{quote_text(text)} {error}") from None

    def __str__(self) -> str:
        end = self.end_seconds
        end = end - DAY_SECONDS if end > DAY_SECONDS else end
        times = f"{_format_time(self.start_seconds)}-{_format_time(end)}"
        if self.days == _EVERY_DAY:
            return times
        return f"{_format_days(self.days)} {times}"

    def find_window(self, instant: Instant, zone: str) -> tuple[Instant, Instant]:
        """Return the opening and closing of the window at *instant*, or of the next."""
        edges = _list_edges(self, zone, instant // DAY // _BLOCK_DAYS)
        index = bisect_right(edges, instant) // 2 * 2
        return edges[index], edges[index + 1]

    def find_last_open_time(self, instant: Instant, zone: str) -> Instant:
        """Return the last instant within the hours that is at or before *instant*."""
        edges = _list_edges(self, zone, instant // DAY // _BLOCK_DAYS)
        index = bisect_right(edges, instant)
        return instant if index % 2 else edges[index - 1] - 1


@lru_cache(maxsize=256)
def _list_edges(hours: Hours, zone_name: str, block: int) -> list[Instant]:
    """Return the openings and closings in and around a block of days, in turn."""
    zone = get_shared_zone(load_zone(zone_name))
    start = (block * _BLOCK_DAYS - _MARGIN_DAYS) * DAY_SECONDS
    end = start + (_BLOCK_DAYS + 2 * _MARGIN_DAYS) * DAY_SECONDS
    changes = [at for at, _, _ in zone.iter_changes(start, end) if at > start]
    edges: list[int] = []
    # Between two clock changes, local time is a fixed offset from UTC.
    for first, stop in pairwise([start, *changes, end]):
        change_at, old_offset, new_offset = zone.find_change_near(first)
        offset = old_offset if first < change_at else new_offset
        for day in range(first // DAY_SECONDS - 2, stop // DAY_SECONDS + 2):
            midnight = day * DAY_SECONDS - offset
            opening = max(first, midnight + hours.start_seconds)
            closing = min(stop, midnight + hours.end_seconds)
            if opening >= closing or (day + _THURSDAY) % 7 not in hours.days:
                continue
            if edges and edges[-1] == opening:
                edges[-1] = closing  # It continues the window before it.
            else:
                edges += opening, closing
    return [edge * SECOND for edge in edges]


def _parse_hours(text: str) -> Hours:
    """Parse hours, or raise a ValueError whose message is to follow the text."""
    if len(text) > _MAX_TEXT_LENGTH:
        raise ValueError(f"is over the limit of {_MAX_TEXT_LENGTH} characters")
    words = time_words.normalize_words(text.replace("\N{EN DASH}", "-"))
    words = words.replace("midnight", "00:00")
    if time_words.parse_weekdays(words):
        raise ValueError(
            f"has no times; give days and times in one pair of quotes, as in '{words} "
            "9am-5pm'. A whole day is 00:00-24:00"
        )
    if not (parts := re.fullmatch(_DAYS_AND_TIMES, words)):
        raise ValueError(f"is not a range of hours such as {_EXAMPLES}")
    day_words, start_words, end_words = parts.groups()
    days = time_words.parse_weekdays(day_words) if day_words else _EVERY_DAY
    if not days:
        raise ValueError("must name its days as in mon-fri, weekends or 'mon thu'")
    start = _parse_time(start_words)
    end = DAY_SECONDS if end_words == "24:00" else _parse_time(end_words)
    if start == end:
        raise ValueError(
            "starts and ends at the same time; for whole days, write 00:00-24:00"
        )
    if end < start < 13 * 3600 and re.fullmatch(r"[1-9]:[0-9:]+", end_words):
        # "9:00-5:00" is more likely a working day than twenty hours.
        raise ValueError(f"is ambiguous; end it with {end_words}pm or {end_words}am")
    return Hours(frozenset(days), start, end if start < end else end + DAY_SECONDS)


def _parse_time(words: str) -> int:
    """Parse one end of a range of hours into seconds since midnight."""
    time = time_words.try_parse_time_of_day(words)
    if time is None or time.microsecond:
        raise ValueError(
            f"has {quote_text(words)}, which is not a clear time of day; "
            "write 9am, 5:30pm, noon, or from 00:00 to 23:59"
        )
    return 3600 * time.hour + 60 * time.minute + time.second


def _format_time(seconds: int) -> str:
    """Format seconds since midnight as ``09:30``, or as ``09:30:15`` if need be."""
    text = f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
    return text.removesuffix(":00")


def _format_days(days: frozenset[int]) -> str:
    """Format days of the week from Monday on, as in ``mon-wed,fri``."""
    spans = []
    for is_included, numbers in groupby([1, 2, 3, 4, 5, 6, 0], days.__contains__):
        first, *rest = (time_words.DAY_NAMES[number][:3] for number in numbers)
        if is_included:
            spans.append(f"{first}-{rest[-1]}" if rest else first)
    return ",".join(spans)
