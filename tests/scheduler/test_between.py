"""A job with ``between`` starts only within its hours. A world begins on a Monday."""

import pytest

from bosssched.errors import BadJob
from bosssched.model.instant import format_instant
from bosssched.model.spec import PERSISTENT_LIMITS

OFFICE, NIGHT = "mon-fri 9am-5pm", "01:00-06:00"
ON_TIME = ("schedule", "success", 1)


def add(world, when, between, **fields):
    return world.add(when, between=between, **PERSISTENT_LIMITS | fields)


def next_run(world, job_id="job"):
    return world.ask("get", id=job_id)["state"]["next_run_at"]


def sleep_until(world, moment):
    world.step_to(moment)
    world.advance(60)


def list_starts(world, job_id="job"):
    return [format_instant(record.started_at)[:16] for record in world.records(job_id)]


def test_slots_outside_the_hours_become_one_that_is_on_time(world):
    add(world, "0 */4 * * *", OFFICE, max_lateness_seconds=0)
    forecast = world.ask("show", id="job")["next_runs"]
    world.advance(hours=8)
    assert (world.health().state, world.runs) == ("ok", [])
    world.advance(hours=26)
    starts = ["04T09:00", "04T12:00", "04T16:00", "05T09:00"]
    assert list_starts(world) == [f"2027-01-{start}" for start in starts]
    assert [at[:16] for at in world.slots_run] == list_starts(world)
    assert [at[:16] for at in forecast] == list_starts(world)[:3]
    assert world.outcomes() == [ON_TIME] * 4


def test_the_end_is_not_included(world):
    add(world, "0 17 * * *", OFFICE)
    assert next_run(world) == "2027-01-05T09:00:00Z"


def test_hours_that_span_midnight_belong_to_the_day_they_begin(world):
    add(world, "0 1 * * *", "fri 22:00-02:00")
    assert world.ask("show", id="job")["next_runs"] == [
        "2027-01-08T22:00:00Z",
        "2027-01-09T01:00:00Z",
        "2027-01-15T22:00:00Z",
    ]


def test_the_hours_are_in_the_schedules_zone_or_else_the_machines(world):
    world.clock.zone_name = "Asia/Tokyo"
    add(world, "* * * * *", NIGHT, tz="America/New_York")
    add(world, {"kind": "every", "seconds": 60}, NIGHT, id="interval")
    assert next_run(world) == "2027-01-04T06:00:00Z"
    assert next_run(world, "interval") == "2027-01-04T16:00:00Z"


def test_a_slot_missed_on_friday_waits_for_monday_and_is_no_trouble(world):
    world.step_to("2027-01-08T11:00:00Z")
    add(world, "*/5 9-17 * * 1-5", OFFICE, max_lateness_seconds=3600)
    sleep_until(world, "2027-01-09T23:00:00Z")
    assert (
        world.health().reason == "waiting for its allowed hours (mon-fri 09:00-17:00)"
    )
    assert next_run(world) == "2027-01-11T09:00:00Z"
    world.advance_to("2027-01-11T09:01:00Z")
    [record] = world.records()
    assert (record.missed_slots, record.waited_for) == (72, "hours")
    assert (list_starts(world), world.messages) == (["2027-01-11T09:00"], [])


def test_one_wait_is_no_trouble_however_long_but_missing_the_next_hours_is(world):
    add(world, "0 * * * *", "mon 01:00-06:00")
    sleep_until(world, "2027-01-10T12:00:00Z")
    world.advance(hours=2)
    assert (world.health().state, world.messages) == ("waiting", [])
    sleep_until(world, "2027-01-11T12:00:00Z")
    world.advance(hours=2)
    assert world.messages == [
        "job: overdue: it has been due for 7d 12h with no success; it has had no "
        "chance to start in its allowed hours (mon 01:00-06:00). To fix it: "
        "boss-sched update job --between HOURS"
    ]


def test_a_run_that_went_past_the_end_does_not_hide_the_cause(world):
    add(world, "0 5,6 * * *", NIGHT, command="take 7200")
    world.advance(hours=8)
    world.sleep(days=4)
    assert "no chance to start in its allowed hours" in world.health().reason


def test_a_long_weekend_is_no_trouble(world):
    world.step_to("2027-01-07T16:00:00Z")
    add(world, "*/5 * * * *", OFFICE)
    sleep_until(world, "2027-01-10T19:00:00Z")
    world.advance_to("2027-01-11T12:00:00Z")
    assert world.messages == []


def test_an_overdue_job_names_its_check_even_outside_its_hours(world):
    add(world, "0 * * * *", NIGHT, wait_for=["has", "disk"])
    world.sleep(days=3, hours=12)
    assert (
        "its --wait-for check, or the machine being asleep, kept it from starting"
        in world.health().reason
    )
    assert world.health().fix == "has disk"


def test_a_moved_slot_outlasts_disabling_and_a_new_schedule(world):
    add(world, "0 3 * * mon", OFFICE)
    world.advance(hours=5)
    world.disable()
    world.enable()
    world.update(schedule={"expr": "0 4 * * mon"})
    assert next_run(world) == "2027-01-04T09:00:00Z"


def test_a_job_is_not_overdue_before_its_hours_first_begin(world):
    add(world, "0 * * * *", "sun 01:00-06:00")
    sleep_until(world, "2027-01-09T12:00:00Z")
    assert world.health().state == "ok"


def test_a_live_run_goes_on_and_a_run_by_hand_ignores_the_hours(world):
    add(world, "0 5 * * *", NIGHT, command="take 7200")
    world.advance(hours=8)
    world.run_now()
    world.advance(hours=3)
    assert world.outcomes() == [ON_TIME, ("manual", "success", 0)]


def test_a_check_that_passes_after_the_hours_starts_nothing(world):
    add(world, "50 59 5 * * *", NIGHT, wait_for=["take", "20"])
    world.advance(hours=24)
    assert world.runs == []
    world.advance(hours=2)
    assert list_starts(world) == ["2027-01-05T01:00"]


def test_successes_of_an_upstream_job_move_to_one_slot(world):
    world.add("0 10,12,14 * * *", id="first")
    add(world, {"kind": "after", "job": "first"}, NIGHT, max_lateness_seconds=60)
    world.advance(hours=15)
    assert next_run(world) == "2027-01-05T01:00:00Z"
    world.crash_and_restart(60)
    world.advance(hours=11)
    assert world.outcomes() == [ON_TIME]
    assert world.slots_run[-1] == "2027-01-05T01:00:00"


def test_a_boot_and_a_slot_that_move_to_one_opening_are_one_slot(world):
    add(world, "0 0 * * *", NIGHT, at_boot=True, max_lateness_seconds=60)
    world.reboot(hours=12)
    world.advance(hours=14)
    assert world.outcomes() == [("boot", "success", 1)]


def test_new_hours_bring_back_no_slot_that_ran_or_came_before_the_job(world):
    add(world, "30 2 * * *", None)
    world.advance(hours=3)
    world.update(between=OFFICE)
    add(world, "30 2 * * *", OFFICE, id="new")
    world.crash_and_restart(60)
    assert next_run(world) == next_run(world, "new") == "2027-01-05T09:00:00Z"


def test_clearing_the_hours_loses_no_slot_that_they_had_moved(world):
    add(world, "30 2 * * *", OFFICE)
    world.advance(hours=3)
    world.update(between=None)
    assert world.outcomes() == [("catch_up", "success", 1)]


@pytest.mark.parametrize(
    "zone, start",
    [("Asia/Tokyo", "2027-01-04T16:00"), ("Etc/GMT+5", "2027-01-04T10:00")],
)
def test_travel_neither_loses_nor_repeats_a_moved_slot(world, zone, start):
    weekly = {"kind": "every", "seconds": 604_800, "anchor": "2026-12-28T08:00:00Z"}
    add(world, weekly, NIGHT)
    world.advance_to("2027-01-04T10:00:00Z")
    world.clock.zone_name = zone
    world.advance(hours=20)
    world.clock.zone_name = "UTC"
    world.advance(hours=30)
    assert list_starts(world) == [start]


def test_a_moved_slot_does_not_run_again_after_the_clock_goes_back(world):
    add(world, "0 3 * * *", OFFICE)
    world.advance(hours=10)
    world.step(hours=-9)
    world.advance(hours=12)
    assert world.slots_run == ["2027-01-04T09:00:00"]


@pytest.mark.parametrize("field", [{"between": NIGHT}, {"once_per": "day"}])
def test_a_one_shot_can_have_neither_setting(world, field):
    one_shot = {"kind": "at", "at": "2027-02-01T00:00:00Z"}
    with pytest.raises(BadJob, match="runs only once"):
        world.add(one_shot, **field)
    world.add(**field)
    with pytest.raises(BadJob, match="runs only once"):
        world.update(schedule=one_shot)


def test_hours_need_a_zone(world):
    world.clock.zone_name = None
    world.crash_and_restart()
    with pytest.raises(BadJob, match="can't tell this machine's time zone"):
        add(world, {"kind": "every", "seconds": 60}, NIGHT)
