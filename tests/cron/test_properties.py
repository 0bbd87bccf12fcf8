"""The engine agrees with brute force on seeded random schedules."""

import random
from bisect import bisect_left, bisect_right
from datetime import date, datetime, timedelta
from itertools import takewhile

import pytest

from bosssched.cron import CronError, parse_schedule

from .reference import RandomSchedule, unix

DAY = 86400
CHANGES = [
    ("Europe/Berlin", "2027-03-28T01:00Z"),
    ("Europe/Berlin", "2027-10-31T01:00Z"),
    ("Australia/Lord_Howe", "2023-04-01T15:00Z"),
    ("Australia/Lord_Howe", "2023-09-30T15:30Z"),
    ("Antarctica/Troll", "2023-03-26T01:00Z"),
    ("Antarctica/Troll", "2023-10-29T01:00Z"),
    ("America/Santiago", "2023-04-02T03:00Z"),
    ("America/Santiago", "2023-09-03T04:00Z"),
    ("America/Havana", "2023-03-12T05:00Z"),
    ("America/Havana", "2023-11-05T05:00Z"),
    ("America/St_Johns", "2006-10-29T02:31Z"),  # Back from 00:01 into yesterday.
    ("Pacific/Apia", "2011-12-30T10:00Z"),  # A day skipped.
    ("Pacific/Kwajalein", "1969-09-30T13:00Z"),  # 23 hours repeated.
]


def parse_if_it_fires(text, zone):
    """Parse `text`, or return None if it is an expression that never fires."""
    try:
        return parse_schedule(text, zone)
    except CronError as error:
        assert "never fires" in str(error)
        return None


@pytest.mark.parametrize(("zone", "when"), CHANGES)
def test_slots_around_a_clock_change(zone, when):
    rng = random.Random(zone + when)
    change = unix(when)
    tz = parse_schedule("@daily", zone).tz
    offsets = {datetime.fromtimestamp(change + n, tz).utcoffset() for n in (-1, 0)}
    assert len(offsets) == 2
    start, end = change - 3 * DAY, change + 3 * DAY

    for _ in range(25):
        reference = RandomSchedule(rng, any_day=0.8)
        expected = reference.slots(zone, start, end)
        schedule = parse_if_it_fires(reference.text, zone)
        if schedule is None:
            assert not expected
            continue
        assert parse_schedule(str(schedule), zone) == schedule
        assert list(takewhile(end.__gt__, schedule.slots(start))) == expected, schedule

        moments = [change + n * 1800 + e for n in range(-4, 5) for e in (-1, 0, 1)]
        moments += [rng.randrange(start, end) for _ in range(20)]
        moments += [change + rng.randint(-7200, 7200) for _ in range(20)]
        for moment in moments:
            case = schedule, moment
            before, through = (
                bisect_left(expected, moment),
                bisect_right(expected, moment),
            )
            aware = datetime.fromtimestamp(moment, tz)
            assert schedule.matches(moment) == (before < through), case
            if before < len(expected):
                assert schedule.next(moment) == expected[before], case
                assert schedule.next(aware).timestamp() == expected[before], case
            if through:
                assert schedule.previous(moment) == expected[through - 1], case
            other = rng.choice(moments)
            between = max(bisect_left(expected, other) - before, 0)
            assert schedule.count(moment, other) == between, (case, other)


@pytest.mark.parametrize("year", [1, 1899, 1969, 2023, 2099, 2369, 2399, 9996])
def test_dates_through_three_years(year):
    rng = random.Random(year)
    days = [date(year, 1, 1) + timedelta(n) for n in range(3 * 365)]
    noons = [unix(f"{day}T12:00Z") for day in days]

    for _ in range(15):
        reference = RandomSchedule(rng, any_day=0.3)
        expected = [n for d, n in zip(days, noons, strict=True) if reference.runs_on(d)]
        schedule = parse_if_it_fires(f"0 12 {reference.date_text}", "UTC")
        if schedule is None:
            assert not expected
            continue
        assert list(filter(schedule.matches, noons)) == expected, schedule
        assert schedule.count(noons[0], noons[-1] + 1) == len(expected), schedule
        assert [schedule.next(n + 1) for n in expected[:-1]] == expected[1:]
        assert [schedule.previous(n - 1) for n in expected[1:]] == expected[:-1]


def test_any_text_is_a_working_schedule_or_a_short_cron_error():
    rng = random.Random(0)
    pieces = [
        *"*****,,--//#?LlWw@0112357 \t\n\0²٣\ud800\ufeff_+.",
        *("31", "60", "sun", "FRI", "feb", "daily", "9" * 30, "9" * 4000, "9" * 5000),
    ]

    def field():
        if rng.random() < 0.7:
            return rng.choice(["*", "*", "1", "2", "*/7", "1-5"])
        return "".join(rng.choices(pieces, k=rng.randint(1, 4)))

    accepted = 0
    for _ in range(5000):
        text = " ".join(field() for _ in range(rng.choice([1, 4, 5, 5, 5, 6, 6, 7])))
        try:
            schedule = parse_schedule(text, "America/Havana")
        except CronError as error:
            assert str(error).isprintable()
            assert len(str(error)) < 1500
            continue
        accepted += 1
        assert schedule.matches(schedule.next(1_800_000_000))
        assert parse_schedule(str(schedule), schedule.tz) == schedule
        assert all(map(str.isprintable, [schedule.describe(), *schedule.warnings()]))
    assert 500 < accepted < 4500
