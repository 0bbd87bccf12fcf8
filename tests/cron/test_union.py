import random
from itertools import takewhile

import pytest

from bosssched.cron import parse_schedule
from bosssched.cron.union import count_slots

from .reference import RandomSchedule, unix
from .test_properties import CHANGES, DAY, parse_if_it_fires


@pytest.mark.parametrize(("zone", "when"), CHANGES)
def test_the_count_is_that_of_the_distinct_slots(zone, when):
    rng = random.Random(zone + when)
    for _ in range(15):
        start, end = sorted(unix(when) + rng.randint(-3 * DAY, 3 * DAY) for _ in "ab")
        start = rng.choice([start, start, unix(when), unix(when) + 1])
        zones = rng.choices([zone, zone, "UTC", "Asia/Kathmandu", "Europe/London"], k=3)
        texts = (RandomSchedule(rng, any_day=0.7).text for _ in zones)
        schedules = list(filter(None, map(parse_if_it_fires, texts, zones)))
        slots = {
            s
            for schedule in schedules
            for s in takewhile(end.__gt__, schedule.slots(start))
        }
        assert count_slots(schedules, start, end) == len(slots), (schedules, start, end)


def test_ten_years_are_counted_exactly():
    start, end = unix("2030-01-01T00:00:01Z"), unix("2040-01-01T00:00:01Z")
    minutes = parse_schedule("* * * * *", "Europe/Berlin")
    thirds = parse_schedule("*/20 * * * * *", "Australia/Lord_Howe")
    halves = parse_schedule("*/30 * * * * *", "America/Havana")
    assert count_slots([minutes, thirds, halves], start, end) == (end - start) // 15
    assert count_slots([minutes, minutes], start, end) == (end - start) // 60
    assert count_slots([], start, end) == count_slots([thirds, halves], end, start) == 0
