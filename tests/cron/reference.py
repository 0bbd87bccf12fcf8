"""A brute-force implementation of schedules, which shares no code with the library."""

from calendar import monthrange
from datetime import UTC, date, datetime, timedelta
from functools import cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

MINUTE = timedelta(minutes=1)


class Field(NamedTuple):
    """A field's text, and one predicate per item. A value must pass any one of them."""

    text: str
    tests: list

    def accepts(self, value):
        return any(test(value) for test in self.tests)


def weekday(day):
    return day.isoweekday() % 7


def list_days_of_month(day):
    length = monthrange(day.year, day.month)[1]
    return [date(day.year, day.month, number) for number in range(1, length + 1)]


def workdays(day):
    return [other for other in list_days_of_month(day) if other.weekday() < 5]


def same_weekdays(day):
    return [
        other for other in list_days_of_month(day) if other.weekday() == day.weekday()
    ]


def is_nearest_workday(day, target):
    nearest = min(workdays(day), key=lambda other: abs(other.day - target))
    return target <= len(list_days_of_month(day)) and day == nearest


def random_range(rng, low, high):
    first, last = sorted(rng.choices(range(low, high + 1), k=2))
    step = rng.choice([1, 2, 3, 7, 15, 30, 100])
    return rng.choice(
        [
            ("*", range(low, high + 1)),
            (f"*/{step}", range(low, high + 1, step)),
            (f"{first}", [first]),
            (f"{first}-{last}", range(first, last + 1)),
            (f"{first}/{step}", range(first, high + 1, step)),
            (f"{first}-{last}/{step}", range(first, last + 1, step)),
        ]
    )


def random_number(rng, low, high):
    text, values = random_range(rng, low, high)
    return text, lambda value: value in values


def random_date(rng):
    text, values = random_range(rng, 1, 31)
    target = rng.choice([1, 2, 15, 28, 29, 30, 31])
    return rng.choice(
        [
            *[(text, lambda day: day.day in values)] * 3,
            ("L", lambda day: day == list_days_of_month(day)[-1]),
            ("LW", lambda day: day == workdays(day)[-1]),
            (f"{target}W", lambda day: is_nearest_workday(day, target)),
        ]
    )


def random_weekday(rng):
    text, values = random_range(rng, 0, 7)
    wanted, nth = rng.randint(0, 7), rng.randint(1, 5)

    def is_one_of(days, day):
        return weekday(day) == wanted % 7 and day in same_weekdays(day)[days]

    return rng.choice(
        [
            *[(text, lambda day: weekday(day) in values or day.isoweekday() in values)]
            * 3,
            (f"{wanted}L", lambda day: is_one_of(slice(-1, None), day)),
            (f"{wanted}#{nth}", lambda day: is_one_of(slice(nth - 1, nth), day)),
        ]
    )


def random_field(rng, item, *limits, plain_star=0.0):
    if rng.random() < plain_star:
        return Field("*", [lambda value: True])
    items = [item(rng, *limits) for _ in range(rng.choice([1, 1, 2, 3]))]
    return Field(",".join(text for text, _ in items), [test for _, test in items])


@cache
def list_local_minutes(zone, start, end):
    """Return (instant, local datetime) for each minute from `start` to `end`."""
    return [
        (instant, datetime.fromtimestamp(instant, ZoneInfo(zone)).replace(tzinfo=None))
        for instant in range(start, end, 60)
    ]


class RandomSchedule:
    def __init__(self, rng, *, any_day):
        """`any_day` is the chance that a day or month field is a plain star."""
        self.second = rng.choice(
            [
                Field("0", [lambda second: second == 0]),
                Field("15,59", [lambda second: second in (15, 59)]),
                Field("*/20", [lambda second: second % 20 == 0]),
            ]
        )
        self.minute = random_field(rng, random_number, 0, 59)
        self.hour = random_field(rng, random_number, 0, 23)
        self.day = random_field(rng, random_date, plain_star=any_day)
        self.month = random_field(rng, random_number, 1, 12, plain_star=any_day)
        self.weekday = random_field(rng, random_weekday, plain_star=any_day)
        self.date_text = f"{self.day.text} {self.month.text} {self.weekday.text}"
        self.text = (
            f"{self.second.text} {self.minute.text} {self.hour.text} {self.date_text}"
        )

    def runs_on(self, day):
        if not self.month.accepts(day.month):
            return False
        starred = self.day.text.startswith("*") or self.weekday.text.startswith("*")
        combine = all if starred else any
        return combine(field.accepts(day) for field in (self.day, self.weekday))

    def slots(self, zone, start, end):
        """List the slots from `start` to `end`, by checking the clock every minute."""
        runs_on = cache(self.runs_on)
        seconds = list(filter(self.second.accepts, range(60)))

        def is_selected(local):
            return (
                self.minute.accepts(local.minute)
                and self.hour.accepts(local.hour)
                and runs_on(local.date())
            )

        slots, seen = set(), set()
        local_minutes = list_local_minutes(zone, start, end)
        expected = local_minutes[0][1]
        for instant, local in local_minutes:
            skipped = (
                expected + n * MINUTE for n in range((local - expected) // MINUTE)
            )
            if any(map(is_selected, skipped)):
                slots.add(instant)
            if is_selected(local) and (
                local not in seen or self.hour.text.startswith("*")
            ):
                slots.update(instant + second for second in seconds)
            seen.add(local)
            expected = local + MINUTE
        return sorted(slots)


def unix(text):
    """Parse an RFC 3339 time into Unix seconds."""
    return int(datetime.fromisoformat(text).astimezone(UTC).timestamp())
