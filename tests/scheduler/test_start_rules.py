"""A reason to wait is written once, and every kind of start and forecast obeys it."""

import pytest

from bosssched.model.instant import DAY, HOUR, SECOND, format_instant
from bosssched.model.record import WaitReason
from bosssched.model.spec import PERSISTENT_LIMITS
from bosssched.scheduler.due import manual_runs, start_rules
from bosssched.scheduler.slots import Wait
from tests.scheduler.world import build_job_data


@pytest.fixture
def new_rule(monkeypatch):
    """No slot may start before 03:30."""
    find_pause = start_rules.find_planned_wait

    def find_planned_wait(snapshot, job, at):
        dawn = at - at % DAY + 7 * HOUR // 2
        night = (
            Wait(WaitReason.PAUSE, "dawn", until=dawn, is_planned=True)
            if at < dawn
            else None
        )
        return find_pause(snapshot, job, at) or night

    for module in (start_rules, manual_runs):
        monkeypatch.setattr(module, "find_planned_wait", find_planned_wait)


def test_the_slots_wait_and_start_as_forecast(world, new_rule):
    world.add("0 1,2,9 * * *", **PERSISTENT_LIMITS)
    forecast = ["2027-01-04T03:30:00Z", "2027-01-04T09:00:00Z", "2027-01-05T03:30:00Z"]
    shown = world.ask("show", id="job")
    assert (shown["state"]["next_run_at"], shown["next_runs"]) == (
        forecast[0],
        forecast,
    )
    world.advance(hours=2, seconds=7)
    assert world.health().reason == "waiting for dawn"
    assert world.ask("get", id="job")["state"]["next_run_at"] == forecast[0]
    world.advance_to("2027-01-05T04:00:00Z")
    records = [record.started_at for record in world.records()]
    assert [format_instant(at - at % SECOND) for at in records] == forecast


def test_one_planned_wait_can_lead_into_another(world, new_rule):
    world.add("0 1 * * *", **PERSISTENT_LIMITS)
    world.ask("pause", until="2027-01-06T00:10:00Z")
    assert world.ask("get", id="job")["state"]["next_run_at"] == "2027-01-06T03:30:00Z"


def test_a_slot_that_the_wait_makes_too_late_is_not_forecast(world, new_rule):
    world.add("0 1,9 * * *")
    assert world.ask("get", id="job")["state"]["next_run_at"] == "2027-01-04T09:00:00Z"
    world.advance(hours=4)
    assert world.records()[0].note == "it was waiting for dawn"


def test_a_test_run_leaves_the_slot_waiting(world, new_rule):
    world.add("0 1 * * *", **PERSISTENT_LIMITS)
    world.advance(hours=2)
    world.ask("update", id="job", changes={"name": "new"}, test_run=True)
    world.advance(hours=2)
    assert world.outcomes() == [("manual", "success", 0), ("catch_up", "success", 1)]


def test_a_late_one_shot_is_not_said_to_run_at_once_in_a_pause(world):
    world.ask("pause")
    world.ask("add", job=build_job_data("2027-01-04T00:00:00Z"))
    assert world.warnings == [
        "its time has passed, and it waits for the end of a pause"
    ]
