"""Parsing a job's hours, and finding and counting its slots within them."""

import random

import pytest

from bosssched.model.codec import decode
from bosssched.model.hours import Hours
from bosssched.model.instant import DAY, SECOND, format_instant, parse_instant
from bosssched.model.job import Job
from tests.scheduler.calendar_oracle import is_within
from tests.scheduler.world import build_job_data

STEP = 900 * SECOND  # Every slot, opening and clock change here is a multiple of this.


@pytest.mark.parametrize(
    "text, stored",
    [
        ("01:00-06:00", "01:00-06:00"),
        ("mon-fri 9am-5pm", "mon-fri 09:00-17:00"),
        (" Weekdays,  9:30 AM - 5 PM ", "mon-fri 09:30-17:00"),
        ("Mon\N{EN DASH}Fri 9am\N{EN DASH}5pm", "mon-fri 09:00-17:00"),
        ("weekends noon to 6pm", "sat-sun 12:00-18:00"),
        ("midnight-6am", "00:00-06:00"),
        ("noon-1pm", "12:00-13:00"),
        ("8am-noon", "08:00-12:00"),
        ("thu mon tuesday 22:00-6:00", "mon-tue,thu 22:00-06:00"),
        ("fri-mon 10pm-12am", "mon,fri-sun 22:00-24:00"),
        ("sun 00:00-24:00", "sun 00:00-24:00"),
        ("mon-sun 09:00:30-09:01", "09:00:30-09:01"),
        ("09:00-05:00", "09:00-05:00"),
    ],
)
def test_hours_are_stored_in_one_spelling(text, stored):
    assert str(Hours.parse(text)) == stored
    assert Hours.parse(stored) == Hours.parse(text)


@pytest.mark.parametrize(
    "text, cause",
    [
        ("", "not a range of hours"),
        ("9am", "not a range of hours"),
        ("9am-5pm-6pm", "not a range of hours"),
        ("9-5", "'9', which is not a clear time"),
        ("9am-25:00", "'25:00', which is not a clear time"),
        ("24:00-06:00", "'24:00', which is not a clear time"),
        ("9am-5pm mon-fri", "not a range of hours"),
        ("9am-9am", "starts and ends at the same time"),
        ("9:00-5:00", "end it with 5:00pm or 5:00am"),
        ("weekends", "in one pair of quotes, as in 'weekends 9am-5pm'"),
        ("workdays 9am-5pm", "must name its days"),
        ("9am-" * 10_000, "over the limit"),
    ],
)
def test_bad_hours_are_refused_with_the_cause(text, cause):
    with pytest.raises(ValueError, match=cause):
        Hours.parse(text)


def build_random_job(rng, zone):
    def cron(expr):
        return {"kind": "cron", "expr": expr, "tz": zone}

    start, end = rng.sample(["00:00", "01:30", "02:15", "02:45", "09:00", "23:30"], 2)
    schedule = rng.choice(
        [
            cron("*/15 * * * *"),
            cron("30 2 * * *"),
            cron("0 18 * * fri"),
            {"kind": "any", "of": [cron("0 */2 * * *"), cron("15 2,12 * * *")]},
            {"kind": "every", "seconds": 18_900, "anchor": "2011-01-01T00:00:00Z"},
        ]
    )
    days = rng.choice(["", "", "sun", "sat", "mon-fri"])
    spec = build_job_data(schedule, between=f"{days} {start}-{end}")
    return decode({"spec": spec, "state": {"zone": {"name": zone}}}, Job)


@pytest.mark.parametrize(
    "zone, clock_change",
    [
        ("Europe/Berlin", "2027-03-28"),
        ("Europe/Berlin", "2027-10-31"),
        ("America/Havana", "2027-03-14"),  # Midnight is skipped.
        ("America/Santiago", "2027-04-04"),  # The clocks go back to the day before.
        ("Australia/Lord_Howe", "2027-10-03"),  # By half an hour.
        ("Pacific/Apia", "2011-12-30"),  # A whole day is skipped.
    ],
)
def test_slots_move_to_the_first_time_that_the_clocks_show_the_hours(
    zone, clock_change
):
    rng, middle = random.Random(zone), parse_instant(f"{clock_change}T00:00:00Z")
    times = range(middle - 18 * DAY, middle + 18 * DAY, STEP)
    for _ in range(12):
        job = build_random_job(rng, zone)
        expected, is_slot_waiting = [], False
        for at in times:
            is_slot_waiting |= job.find_latest_slot(at) == at
            if is_slot_waiting and is_within(job.spec.between, at, zone):
                expected.append(at)
                is_slot_waiting = False
        for _ in range(10):
            first = middle + rng.randrange(-300, 300) * STEP + rng.choice([0, 1])
            last = first + rng.choice([0, 1, 50, 700]) * STEP
            within = [at for at in expected if first <= at <= last]
            case = f"{job.spec.schedule} {job.spec.between} {format_instant(first)}"
            assert job.count_slots(first, last) == len(within), case
            slot = job.find_slot_after(job.find_last_open_time(first - 1))
            following = next(at for at in expected if at >= first)
            assert job.move_into_hours(slot) == following, case
