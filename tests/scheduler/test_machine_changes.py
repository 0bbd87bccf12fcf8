"""Boots, and a machine that travels."""

import random
from collections import Counter
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from attrs import evolve

from bosssched.errors import SchedulerError
from bosssched.model.instant import SECOND
from tests.scheduler.world import World

NEVER = {"kind": "never"}
BERLIN, NEW_YORK = "Europe/Berlin", "America/New_York"
LONG_LATENESS = {"max_lateness_seconds": 10 * 86400}


def test_at_boot_runs_once_after_each_boot_and_at_no_other_time(world):
    world.add(NEVER, at_boot=True)
    world.crash_and_restart(60)
    world.advance(60)
    assert world.runs == []
    for _ in range(2):
        world.reboot(hours=1)
        world.advance(60)
        world.crash_and_restart(1)
    assert world.outcomes() == [("boot", "success", 1)] * 2


def test_a_home_that_knows_of_no_boot_notes_it_and_runs_nothing(world):
    world.add(NEVER, at_boot=True)
    world.disk.snapshot.home = evolve(world.disk.snapshot.home, boot=None)
    world.reboot()
    world.advance(60)
    assert (world.runs, world.disk.snapshot.home.boot) == ([], world.clock.boot)


def test_after_a_boot_overdue_jobs_settle_and_a_catch_up_is_the_same_run(world):
    world.add("0 * * * *", at_boot=True)
    world.add("0 * * * *", id="plain")
    world.reboot(hours=2, minutes=10)
    world.advance(29)
    assert (world.runs, world.health("plain").state) == ([], "waiting")
    world.advance(1)
    assert world.outcomes() == [("boot", "success", 3)]
    assert world.outcomes("plain") == [("catch_up", "success", 2)]


def test_the_start_after_a_boot_waits_and_is_skipped_like_any_slot(world):
    world.add(NEVER, at_boot=True, wait_for=["false"], max_lateness_seconds=100)
    world.reboot()
    world.crash_and_restart(10)
    world.advance(200)
    assert world.outcomes() == [("boot", "skipped", 1)]


def test_a_boot_waits_for_the_record_of_the_run_that_the_power_cut(world):
    world.add(NEVER, "sleep", at_boot=True)
    world.run_now()
    world.reboot()
    world.advance(30)
    assert world.state().running.trigger == "boot"


@pytest.mark.parametrize("between_wakes", [7, 59, 3600])
def test_a_mac_starts_nothing_in_a_maintenance_wake(world, between_wakes):
    world.clock.settle_seconds = 75
    world.add("30 2 * * *", **LONG_LATENESS)
    world.step(hours=3)
    for _ in range(8):
        world.step(between_wakes)
        world.run_round()
        world.advance(45)
    assert world.runs == []
    world.advance(30)
    assert len(world.runs) == 1


def local_job(zone, expr="0 8 * * *", **fields):
    world = World()
    world.clock.zone_name = zone
    world.add(expr, tz="local", **fields)
    return world


def fly(world, zone, how):
    if how == "off":
        world.crash()
    world.clock.zone_name = zone
    world.boot() if how == "off" else world.advance(30)


@pytest.mark.parametrize("how", ["awake", "off"])
def test_a_slot_that_ran_does_not_run_again_in_the_west(faults, how):
    world = local_job(BERLIN)
    world.advance(hours=10)
    fly(world, NEW_YORK, how)
    world.crash_and_restart(1)
    world.advance(hours=30)
    assert world.slots_run == ["2027-01-04T07:00:00", "2027-01-05T13:00:00"]


def test_a_slot_that_was_slept_through_runs_on_time_in_the_west(faults):
    world = local_job(BERLIN)
    world.step(hours=10)
    fly(world, NEW_YORK, "awake")
    world.advance(hours=5)
    assert (world.slots_run, len(world.records())) == (["2027-01-04T13:00:00"], 1)


@pytest.mark.parametrize("how", ["awake", "off"])
def test_a_slot_that_a_flight_east_jumps_over_runs_at_once(faults, how):
    world = local_job(NEW_YORK)
    world.advance(hours=11)
    fly(world, BERLIN, how)
    assert world.outcomes() == [("schedule", "success", 1)]
    assert world.next_run() == "2027-01-05T07:00:00Z"


def test_a_job_for_every_hour_goes_on_through_the_repeated_ones(faults):
    world = local_job(BERLIN, "0 * * * *")
    fly(world, NEW_YORK, "awake")
    world.advance(hours=8)
    assert len(world.runs) == 8


def test_each_member_of_a_schedule_follows_its_own_rule(faults):
    members = [("0 8 * * *", "local"), ("30 */6 * * *", "local"), ("0 13 * * *", "UTC")]
    schedule = [{"kind": "cron", "expr": expr, "tz": tz} for expr, tz in members]
    world = local_job(BERLIN, {"kind": "any", "of": schedule})
    world.advance(hours=8)
    fly(world, "America/Chicago", "awake")
    world.advance(hours=8)
    times = [slot[11:16] for slot in world.slots_run]
    assert times == ["05:30", "07:00", "12:30", "13:00"]


def test_if_the_zone_cannot_be_read_the_last_one_stays(faults):
    world = local_job(BERLIN)
    fly(world, None, "off")
    world.advance(hours=8)
    assert world.slots_run == ["2027-01-04T07:00:00"]
    with pytest.raises(SchedulerError, match="can't tell this machine's time zone"):
        world.add(id="new", tz="local")


@pytest.mark.parametrize("seed", range(20))
def test_however_it_travels_a_daily_job_is_decided_once_for_each_date(faults, seed):
    rng = random.Random(seed)
    zones = [BERLIN, NEW_YORK, "Asia/Kolkata", "America/Los_Angeles", "Asia/Tokyo"]
    world = local_job(BERLIN, **LONG_LATENESS)
    latest = datetime.min

    def on_the_wall():
        zone = ZoneInfo(world.clock.zone_name)
        return datetime.fromtimestamp(world.clock.wall() / SECOND, zone)

    for _ in range(30):
        world.sleep(hours=rng.uniform(0.1, 12))
        latest = max(latest, on_the_wall().replace(tzinfo=None))
        if rng.random() < 0.5:
            fly(world, rng.choice(zones), rng.choice(["awake", "off"]))
        world.advance(60)
        latest = max(latest, on_the_wall().replace(tzinfo=None))
        mornings = (latest - datetime(2027, 1, 3, 8)).days
        assert sum(record.missed_slots for record in world.records()) == mornings
    assert max(Counter(world.slots_run).values()) == 1


def test_a_slot_that_a_flight_jumps_over_waits_for_the_machine_to_settle(faults):
    world = local_job(NEW_YORK)
    world.crash()
    world.step(hours=11)
    world.clock.zone_name, world.clock.boot = BERLIN, "next"
    wall = world.clock.wall
    world.clock.wall = lambda: (world.step(1e-6), wall())[1]  # As a real one moves on.
    world.boot()
    world.advance(29)
    assert world.runs == []
    world.advance(2)
    assert len(world.runs) == 1


def test_a_time_that_is_set_after_a_flight_west_comes_that_day(faults):
    world = local_job(BERLIN)
    world.advance(hours=15)
    fly(world, NEW_YORK, "awake")
    world.update(schedule={"expr": "0 14 * * *"})
    assert world.next_run() == "2027-01-04T19:00:00Z"


def test_an_older_state_does_not_make_the_same_boot_count_again(world):
    world.add(NEVER, at_boot=True)
    older = world.disk.snapshot.copy()
    world.reboot()
    world.advance(60)
    world.crash()
    world.disk.snapshot = older
    world.boot()
    world.advance(60)
    assert len(world.runs) == 1
