"""Every N days at a time of day: a daily job's slots, on every Nth date."""

import random
from datetime import date, timedelta
from zoneinfo import ZoneInfo

import pytest

from bosssched.errors import BadJob
from bosssched.model.codec import decode
from bosssched.model.instant import DAY, parse_instant, to_datetime
from bosssched.model.schedule import Schedule
from tests.model.test_schedule import cron, list_slots
from tests.scheduler.world import World, build_job_data


def days(number=14, *times, **fields):
    usual = {"kind": "days", "days": number, "times": [*times] or ["17:00"]}
    return usual | {"tz": "local"} | fields


def first_day(world):
    return world.jobs["job"].spec.schedule.first_day


@pytest.mark.parametrize(
    "zone",
    ["Europe/Berlin", "America/Santiago", "Australia/Lord_Howe", "Asia/Kathmandu"],
)
def test_its_slots_are_a_daily_jobs_on_every_nth_date(zone):
    rng, start = random.Random(zone), parse_instant("2027-01-01T00:00:00Z")
    for reading in ("00:00", "00:30", "02:00", "02:15", "03:00", "12:00"):
        number = rng.choice([1, 2, 3, 7, 14])
        first = date(2027, 1, 3) + timedelta(rng.randrange(20))
        ours = decode(days(number, reading, tz=zone, first_day=str(first)), Schedule)
        daily = decode(cron(f"{reading[3:]} {reading[:2]} * * *", zone), Schedule)
        expected = [
            slot
            for slot in list_slots(daily, start, start + 800 * DAY)
            if (
                since := to_datetime(slot).astimezone(ZoneInfo(zone)).date() - first
            ).days
            >= 0
            and since.days % number == 0
        ]
        assert list_slots(ours, start, start + 800 * DAY) == expected
        assert ours.count(start, start + 800 * DAY, None) == len(expected)
        latest = [ours.find_latest_slot(slot - 1, None) for slot in expected]
        assert latest == [None, *expected[:-1]]


@pytest.mark.parametrize(
    "schedule, day, slot",
    [
        (days(), "2027-01-04", "2027-01-04T17:00:00Z"),
        (days(14, "00:00"), "2027-01-05", "2027-01-05T00:00:00Z"),
        (days(14, "09:00", "00:00"), "2027-01-04", "2027-01-04T09:00:00Z"),
        (days(14, "20:00", tz="America/Lima"), "2027-01-03", "2027-01-04T01:00:00Z"),
        (days(first_day="2026-12-25"), "2026-12-25", "2027-01-08T17:00:00Z"),
        (days(first_day="2027-06-01"), "2027-06-01", "2027-06-01T17:00:00Z"),
    ],
)
def test_it_begins_when_its_time_is_still_to_come_unless_given_a_first_day(
    world, schedule, day, slot
):
    world.add(schedule)
    assert (first_day(world), world.next_run(), world.runs) == (day, slot, [])


def test_no_restart_apply_or_export_moves_it(world):
    world.apply(build_job_data(days()))
    world.sleep(days=3)
    world.reboot(days=1)
    assert world.apply(build_job_data(days())).unchanged == ["job"]
    elsewhere = World("2027-01-10T00:00:00Z")
    elsewhere.apply(*world.ask("export"))
    assert world.next_run() == elsewhere.next_run() == "2027-01-18T17:00:00Z"


def test_a_new_time_or_zone_keeps_the_days_and_a_new_period_does_not(world):
    world.add(days(first_day="2027-01-08"))
    world.update(schedule={"kind": "days", "days": 14, "times": ["09:00"]})
    world.update(schedule={"tz": "Asia/Tokyo"})
    assert world.next_run() == "2027-01-08T00:00:00Z"
    world.update(schedule={"kind": "days", "days": 21, "times": ["17:00"]})
    assert world.next_run() == "2027-01-04T08:00:00Z"


def test_a_move_west_does_not_repeat_the_days_run(world):
    world.add(days(2, "08:00"))
    world.advance(hours=9)
    world.clock.zone_name = "America/New_York"
    world.advance(hours=8)
    assert (len(world.runs), world.next_run()) == (1, "2027-01-06T13:00:00Z")


@pytest.mark.parametrize("day, runs", [("2027-01-04", 1), ("2027-01-05", 0)])
def test_a_move_east_over_its_time_runs_it_on_its_day_alone(world, day, runs):
    world.add(days(2, "08:00", first_day=day))
    world.clock.zone_name = "Asia/Tokyo"
    world.advance(minutes=2)
    assert len(world.runs) == runs


def test_an_unknown_zone_is_refused(world):
    with pytest.raises(BadJob, match="Europe/Berlin"):
        world.add(days(tz="Europe/Berln"))


def test_its_words_name_the_first_day(world):
    job = world.ask("add", job=build_job_data(days(first_day="2027-01-08")))
    assert (job["schedule_text"], job["description"]) == (
        "every 2 weeks at 17:00",
        "every 2 weeks at 17:00, from Friday 2027-01-08 (local time)",
    )


def test_a_time_that_a_gap_brought_forward_has_passed():
    world = World("2027-03-28T03:10:00+02:00")
    world.add(days(14, "02:30", tz="Europe/Berlin"))
    assert world.next_run() == "2027-03-29T00:30:00Z"
