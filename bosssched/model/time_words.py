"""Parses the words for times of day and days of the week, such as ``9am`` and ``fri``.

Options use them, and so does a job's ``between``, which JSON gives in the same words.
"""

import re
from datetime import time as TimeOfDay

from bosssched.cron.syntax import WEEKDAY_NAMES

DAY_NAMES = tuple(name.lower() for name in WEEKDAY_NAMES)  # Sunday is 0, as in cron.
PARTS_OF_A_WEEK = {"weekdays": "mon-fri", "weekends": "sat-sun"}

# The groups are the hour, the minute, the second, its fraction, and am or pm.
_TIME = r"([0-9]{1,2})(?::([0-9]{2})(?::([0-9]{2})(?:[.,]([0-9]+))?)?)? ?(am|pm)?"


def normalize_words(text: str) -> str:
    """Return *text* in lower case, with single spaces, and none around a colon."""
    return re.sub(" ?: ?", ":", " ".join(text.lower().split()))


def parse_weekday(word: str) -> int | None:
    """Return cron's number for a day's name or its first 3 or more letters, or None."""
    found = (number for number, day in enumerate(DAY_NAMES) if day.startswith(word))
    return next(found, None) if len(word) >= 3 else None


def parse_weekdays(text: str) -> list[int] | None:
    """Parse ``weekends``, ``mon-fri`` or ``mon thu`` into cron's numbers for the days.

    Returns None if *text* is not a list of days of the week.
    """
    numbers: set[int] = set()
    # Close the gaps in "mon - fri" and "week days", so that each is one word.
    normalized = re.sub(" ?- ?", "-", normalize_words(text)).replace("week ", "week")
    for word in re.split(" ?, ?| ", normalized):
        plural = word.removesuffix("s") + "s"  # "weekend" means "weekends".
        span = PARTS_OF_A_WEEK.get(plural, word)
        singular = span.replace("days", "day")  # "mondays" means "monday".
        start, dash, end = singular.partition("-")
        first, last = parse_weekday(start), parse_weekday(end if dash else start)
        if first is None or last is None:
            return None
        # A range may wrap around the end of the week, as fri-mon does.
        numbers.update((first + n) % 7 for n in range((last - first) % 7 + 1))
    return sorted(numbers)


def try_parse_time_of_day(normalized: str) -> TimeOfDay | None:
    """Parse ``21:30``, ``9:30 pm`` or ``noon``, or return None for anything else.

    The text must be as ``normalize_words`` returns it.
    """
    parts = re.fullmatch(_TIME, "12:00" if normalized == "noon" else normalized)
    if parts is None:
        return None
    fraction, am_or_pm = parts[4] or "", parts[5]
    if not (parts[2] or am_or_pm):  # An hour alone is ambiguous.
        return None
    hour, minute, second = (int(digits or 0) for digits in parts.group(1, 2, 3))
    if am_or_pm:
        if not 1 <= hour <= 12:
            return None
        hour = hour % 12 + (12 if am_or_pm == "pm" else 0)
    if hour > 23 or minute > 59 or second > 59:
        return None
    return TimeOfDay(hour, minute, second, int(fraction[:6].ljust(6, "0")))


def format_days_or_weeks(days: int) -> str:
    """Format a period as ``day``, ``3 days`` or ``2 weeks``, as --every accepts it."""
    number, unit = (days, "day") if days % 7 else (days // 7, "week")
    return unit if number == 1 else f"{number} {unit}s"
