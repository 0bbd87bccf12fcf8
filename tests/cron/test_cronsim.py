"""Compares slots with cronsim's, except near clock changes, where the rules differ."""

import random
from datetime import datetime, timedelta
from itertools import islice
from zoneinfo import ZoneInfo

import pytest
from cronsim import CronSim, CronSimError

from .reference import random_range
from .test_properties import parse_if_it_fires

DAY = timedelta(days=1)


def random_expression(rng):
    """Return an expression in the syntax that both support: cronsim lacks 15W and ?."""

    def field(low, high, star, *forms):
        if rng.random() < star:
            return "*"
        items = (
            rng.choice(
                [random_range(rng, low, high)[0]] * 2 * len(forms or "-") + [*forms]
            )
            for _ in range(rng.choice([1, 1, 2, 3]))
        )
        return ",".join(items)

    weekday = rng.randint(0, 7)
    nth = f"{weekday}#{rng.randint(1, 5)}"
    fields = [
        field(0, 59, 0.1),
        field(0, 59, 0.1),
        field(0, 23, 0.2),
        field(1, 31, 0.4, "L", "LW"),
        field(1, 12, 0.5, "feb", "MAR-oct/2"),
        field(0, 7, 0.4, f"{weekday}L", nth, "mon-fri", "SUN"),
    ]
    return " ".join(fields[rng.randint(0, 1) :])


def is_near_clock_change(moment):
    return (moment - DAY).utcoffset() != (moment + DAY).utcoffset()


@pytest.mark.parametrize("zone", ["UTC", "Asia/Kathmandu", "America/New_York"])
def test_the_slots_either_side_of_a_moment(zone):
    rng = random.Random(zone)
    compared = 0
    for _ in range(300):
        text = random_expression(rng)
        start = datetime.fromtimestamp(rng.randrange(10**9, 4 * 10**9), ZoneInfo(zone))
        schedule = parse_if_it_fires(text, zone)
        if schedule is None:
            with pytest.raises((CronSimError, StopIteration)):
                next(CronSim(text, start))
            continue
        for step, reverse in ((schedule.after, False), (schedule.before, True)):
            moment = start
            for theirs in islice(CronSim(text, start, reverse), 4):
                ours = step(moment)
                if any(map(is_near_clock_change, (moment, ours, theirs))):
                    break
                assert ours == theirs, (text, moment, reverse)
                moment = ours
                compared += 1
    assert compared > 2000
