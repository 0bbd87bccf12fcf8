"""A job with ``once_per`` has no slots for the rest of a period that had a success.

A world begins on Monday, 4 January. The command ``has network`` fails until a test
adds "network" to the machine.
"""

import pytest

from bosssched.model.codec import encode
from bosssched.model.instant import format_instant
from bosssched.model.spec import PERSISTENT_LIMITS
from tests.scheduler.world import World, build_job_data

HOURLY = "0 * * * *"
SUCCESS, FAILURE = ("schedule", "success", 1), ("schedule", "failed", 1)
BY_HAND = ("manual", "success", 0)


def add(world, when=HOURLY, once_per="day", **fields):
    return world.add(when, once_per=once_per, **PERSISTENT_LIMITS | fields)


def list_starts(world, job_id="job"):
    return [format_instant(record.started_at)[5:16] for record in world.records(job_id)]


@pytest.mark.parametrize(
    "period, zone, next_runs",
    [
        ("day", "UTC", ["2027-01-05T00", "2027-01-06T00"]),
        ("week", "UTC", ["2027-01-11T00", "2027-01-18T00"]),
        ("month", "UTC", ["2027-02-01T00", "2027-03-01T00"]),
        ("week", "America/New_York", ["2027-01-04T05", "2027-01-11T05"]),
    ],
)
def test_a_success_removes_the_slots_of_its_period(world, period, zone, next_runs):
    add(world, once_per=period, tz=zone)
    forecast = world.ask("show", id="job")["next_runs"]
    assert [at[:13] for at in forecast] == ["2027-01-04T01", *next_runs]
    world.advance(hours=3)
    world.crash_and_restart(60)
    assert (world.outcomes(), world.next_run()) == ([SUCCESS], forecast[1])
    world.fast_forward_to(forecast[2])
    assert world.outcomes() == [SUCCESS] * 3
    assert world.messages == []


def test_a_failed_skipped_or_interrupted_run_is_followed_by_the_next_slot(world):
    add(world, command="sleep", skip_exit_code=75)
    for end in (
        lambda: world.exit(1),
        lambda: world.exit(75),
        world.reboot,
        world.exit,
    ):
        world.advance(hours=1)
        end()
    world.advance(hours=5)
    statuses = [record.status for record in world.records()]
    assert statuses == ["failed", "skipped", "interrupted", "success"]


def test_a_sleep_misses_only_the_slots_of_the_new_period(world):
    add(world)
    world.advance(hours=1)
    world.sleep(hours=25)
    assert world.outcomes() == [SUCCESS, ("catch_up", "success", 3)]


def test_the_slots_during_a_run_are_dropped_only_if_it_fails(world):
    add(world, command="sleep")
    for code in (1, 0):
        world.advance(hours=3)
        world.exit(code)
    assert [record.dropped_slots for record in world.records()] == [2, 0]


def test_a_long_first_run_is_not_stuck_until_it_costs_the_next_period_a_slot(world):
    add(world, command="sleep", timeout_seconds=200_000)
    world.advance(hours=20)
    assert world.trouble() is None
    world.advance(hours=5)
    assert world.trouble().kind == "stuck"


def test_a_success_counts_for_the_period_in_which_it_started(world):
    world.step(hours=22)
    add(world, "0,30 23,0 * * *", command="take 4500")
    world.advance(hours=5)
    assert list_starts(world) == ["01-04T23:00", "01-05T00:30"]
    assert [record.dropped_slots for record in world.records()] == [1, 0]


def test_a_run_by_hand_counts_and_ends_a_waiting_slot(world):
    add(world, wait_for=["has", "disk"])
    world.sleep(hours=30)
    assert world.health().state == "waiting"
    world.run_now()
    world.machine.things.add("disk")
    world.advance(hours=2)
    assert (world.outcomes(), world.health().state) == ([BY_HAND], "ok")
    assert world.next_run() == "2027-01-06T00:00:00Z"
    assert world.state().awaiting_success_since is None


def test_a_test_run_starts_followers_only_in_place_of_the_periods_run(world):
    add(world)
    world.add({"kind": "after", "job": "job"}, id="follower")
    for name in ("first test", "second test"):
        world.ask("update", id="job", changes={"name": name}, test_run=True)
        world.advance(60)
    assert (world.outcomes(), world.outcomes("follower")) == ([BY_HAND] * 2, [SUCCESS])
    assert "not due until the next day" in world.ask("show", id="job")["last_slot"]


def test_a_failed_run_by_hand_leaves_the_slot_waiting(world):
    add(world, command="false", wait_for=["has", "disk"])
    world.advance(hours=1)
    world.run_now()
    assert world.engine.get_wait(world.jobs["job"]).reason == "check"


def test_a_follower_runs_after_the_first_success_of_each_period(world):
    world.add("0 12 * * *", id="first")
    add(world, {"kind": "after", "job": "first"}, "week")
    world.fast_forward_to("2027-01-13T00:00:00Z", "first")
    assert list_starts(world) == ["01-04T12:00", "01-11T12:00"]
    assert (world.outcomes(), world.health().state) == ([SUCCESS] * 2, "ok")


def test_a_boot_is_no_slot_once_the_period_is_done(world):
    add(world, {"kind": "never"}, at_boot=True)
    for _ in range(3):
        world.reboot(hours=10)
        world.advance(60)
    assert list_starts(world) == ["01-04T10:01", "01-05T06:03"]


def test_a_slot_that_the_hours_move_belongs_to_the_period_that_it_moves_to(world):
    add(world, "0 18 * * *", between="09:00-17:00")
    world.advance(hours=60)
    assert list_starts(world) == ["01-05T09:00", "01-06T09:00"]


@pytest.mark.parametrize("seconds", [1, 900, 3 * 3600])
def test_a_failure_that_the_next_slot_makes_good_is_not_notified(world, seconds):
    add(world, command="sleep")
    world.advance(hours=1)
    world.exit(1)
    world.advance(hours=1, seconds=seconds)
    world.exit(0)
    world.advance(hours=2)
    assert world.messages == []


def test_nor_is_that_of_a_follower(world):
    world.add("*/30 * * * *", id="first")
    add(world, {"kind": "after", "job": "first"}, command="has network")
    world.advance(minutes=40)
    world.machine.things.add("network")
    world.advance(hours=2)
    assert (world.outcomes(), world.messages) == ([FAILURE, SUCCESS], [])


def test_a_second_failure_is_notified(world):
    add(world, command="sleep")
    for _ in range(2):
        world.advance(hours=1)
        world.exit(1)
    world.advance(5)
    assert world.notifications == [("trouble", "job")]


@pytest.mark.parametrize("period", ["day", "month"])
@pytest.mark.parametrize("days_ahead", [0.5, 1, 10, 400])
def test_a_success_under_a_clock_that_was_ahead_silences_nothing(
    world, period, days_ahead
):
    add(world, once_per=period)
    world.sleep(days=days_ahead)
    world.step(days=-days_ahead)
    world.advance(hours=1)
    assert list_starts(world)[1:] == ["01-04T01:00"]
    world.advance(hours=20)
    assert len(world.records()) == 2


def test_nor_does_it_silence_the_next_boot(world):
    add(world, {"kind": "never"}, "month", at_boot=True)
    for days in (10, -10):
        world.reboot(days=days)
        world.advance(minutes=30)
    assert world.outcomes() == [("boot", "success", 1)] * 2


def test_nor_does_it_silence_its_own_date_when_that_comes(world):
    add(world, "0 12 * * tue")
    world.step(hours=25)
    world.run_now()
    world.step(hours=-25)
    world.advance(hours=1)
    world.sleep(hours=23)
    world.crash_and_restart(60)
    assert world.next_run() == "2027-01-05T12:00:00Z"


@pytest.mark.parametrize("hours", [0.5, 2])
def test_a_small_step_back_brings_no_second_run(world, hours):
    add(world, "*/10 * * * *")
    world.advance(minutes=20)
    world.step(hours=-hours)
    world.advance(hours=6)
    assert world.outcomes() == [SUCCESS]


def test_nor_does_a_clock_that_is_wrong_for_a_moment_after_a_boot(world):
    add(world)
    world.advance(hours=1)
    world.reboot(days=-1000)
    world.advance(60)
    world.sleep(days=1000, hours=2)
    world.advance(hours=3)
    assert len(world.runs) == 1


@pytest.mark.parametrize("schedule", [HOURLY, {"kind": "every", "seconds": 3600}])
@pytest.mark.parametrize(
    "zone, next_start",
    [("America/New_York", "01-05T05:00"), ("Asia/Tokyo", "01-04T15:00")],
)
def test_after_travel_the_next_day_begins_by_the_new_zones_clocks(
    world, schedule, zone, next_start
):
    add(world, schedule, tz="local")
    world.advance(hours=2)
    world.clock.zone_name = zone  # In New York it is yesterday again.
    world.advance(hours=30)
    assert list_starts(world) == ["01-04T01:00", next_start]


def test_a_flight_east_into_the_next_day_brings_its_run(world):
    add(world, "0 0,1 * * *", tz="local")
    world.advance(hours=20)
    world.clock.zone_name = "Asia/Tokyo"
    world.advance(hours=1)
    assert list_starts(world) == ["01-04T01:00", "01-04T20:00"]


@pytest.mark.parametrize("how", ["update", "apply"])
@pytest.mark.parametrize(
    "hours, next_run", [(5, "2027-01-05T00:00:00Z"), (23.5, "2027-01-05T01:00:00Z")]
)
def test_a_job_that_gets_the_setting_counts_its_last_success(
    world, how, hours, next_run
):
    world.step(hours=hours)
    world.add(command="take 3000", timeout_seconds=9000)
    world.run_now()
    world.advance(3000)
    if how == "update":
        world.update(once_per="day")
    else:
        world.apply(encode(world.jobs["job"].spec) | {"once_per": "day"})
    assert world.next_run() == next_run


def test_changing_or_clearing_the_period_takes_effect_from_now(world):
    add(world, once_per="month")
    world.advance(hours=1)
    world.sleep(days=2)
    world.update(once_per="week")
    assert world.next_run() == "2027-01-11T00:00:00Z"
    world.update(once_per="day")
    assert world.next_run() == "2027-01-06T02:00:00Z"
    world.update(once_per="month")
    world.update(once_per=None)
    assert world.next_run() == "2027-01-06T02:00:00Z"
    assert world.outcomes() == [SUCCESS]
    assert "period_success" not in encode(world.state())


def test_a_new_schedule_or_enabling_brings_no_second_run(world):
    add(world)
    world.advance(hours=1)
    world.update(schedule={"kind": "every", "seconds": 60})
    world.disable()
    world.enable()
    world.advance(hours=2)
    assert world.outcomes() == [SUCCESS]


@pytest.mark.parametrize("by_hand", [False, True])
def test_an_older_state_file_brings_no_second_run(world, by_hand):
    add(world)
    older = world.disk.snapshot
    world.run_now() if by_hand else world.advance(hours=1)
    world.crash()
    world.disk.snapshot = older
    world.boot()
    world.advance(hours=3)
    assert len(world.runs) == 1


@pytest.mark.parametrize(
    "when, fields, is_warned",
    [
        ("30 2 * * *", {"once_per": "day"}, True),
        ("30 2 * * *", {"once_per": "week"}, False),
        ("0 9 * * mon", {"once_per": "week"}, True),
        ("0 9 1,15 * *", {"once_per": "week"}, True),
        ("0 9 1,15 * *", {"once_per": "month"}, False),
        (HOURLY, {"once_per": "day", "between": "09:00-09:30"}, True),
        ({"kind": "never"}, {"once_per": "day"}, True),
        ({"kind": "never"}, {"once_per": "day", "at_boot": True}, False),
    ],
)
def test_a_schedule_with_no_second_chance_draws_a_warning(when, fields, is_warned):
    world = World()
    world.ask("add", job=build_job_data(when, **fields))
    assert ["scheduled at most once" in text for text in world.warnings] == [
        True
    ] * is_warned


def test_a_job_with_neither_setting_stores_nothing_of_them(world):
    world.add({"kind": "every", "seconds": 60})
    world.advance(100)
    stored = encode(world.jobs["job"])
    assert not {"once_per", "between"} & stored["spec"].keys()
    assert not {"period_success", "zone"} & stored["state"].keys()
