"""A reason to wait is written once, and every kind of start and forecast obeys it."""

from bosssched.model.spec import PERSISTENT_LIMITS
from tests.scheduler.world import build_job_data

MORNINGS = "03:30-12:00"


def test_one_planned_wait_can_lead_into_another(world):
    world.add("0 9 * * *", between=MORNINGS, **PERSISTENT_LIMITS)
    world.ask("pause", until="2027-01-06T00:10:00Z")
    assert world.ask("get", id="job")["state"]["next_run_at"] == "2027-01-06T03:30:00Z"


def test_a_slot_that_the_wait_makes_too_late_is_not_forecast(world):
    world.add("0 9 * * *", between=MORNINGS)
    world.sleep(hours=13)
    assert world.ask("get", id="job")["state"]["next_run_at"] == "2027-01-05T09:00:00Z"
    world.advance_to("2027-01-05T04:00:00Z")
    assert (
        world.records()[0].note == "it was waiting for its allowed hours (03:30-12:00)"
    )


def test_a_test_run_leaves_the_slot_waiting(world):
    world.add("0 9 * * *", between=MORNINGS, **PERSISTENT_LIMITS)
    world.sleep(hours=13)
    world.ask("update", id="job", changes={"name": "new"}, test_run=True)
    world.advance_to("2027-01-05T04:00:00Z")
    assert world.outcomes() == [("manual", "success", 0), ("catch_up", "success", 1)]


def test_a_late_one_shot_is_not_said_to_run_at_once_in_a_pause(world):
    world.ask("pause")
    world.ask("add", job=build_job_data("2027-01-04T00:00:00Z"))
    assert world.warnings == [
        "its time has passed, and it is waiting for the end of a pause"
    ]
