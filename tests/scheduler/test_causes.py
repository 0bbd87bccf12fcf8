"""A record's fields give its cause, and the text for users is built from them."""

import pytest

from bosssched.model.record import summarize_ending
from bosssched.scheduler.interfaces import Role

NIGHTLY = "0 1 * * *"


def last_slot(world):
    return world.ask("show", id="job")["last_slot"]


@pytest.mark.parametrize(
    ("fields", "meanwhile", "cause"),
    [
        ({"wait_for": ["false"]}, lambda w: w.advance(hours=2), "too_late"),
        ({"wait_for": ["false"]}, lambda w: w.disable(), "disabled"),
        (
            {"wait_for": ["false"]},
            lambda w: w.update(schedule={"kind": "never"}),
            "rescheduled",
        ),
        ({"skip_exit_code": 75}, lambda w: w.exit(75), "not_now"),
        ({}, lambda w: w.ask("stop", id="job"), "stopped"),
        ({}, lambda w: w.shut_down(), None),
    ],
)
def test_a_record_names_its_cause(world, fields, meanwhile, cause):
    world.add(NIGHTLY, "sleep", **fields)
    world.advance(hours=1)
    meanwhile(world)
    assert [record.cause for record in world.records()] == [cause]


def test_a_timeout_keeps_the_limit_that_its_run_began_with(world):
    world.add(NIGHTLY, "sleep")
    world.advance(hours=1)
    world.update(timeout_seconds=7200)
    world.advance(hours=1)
    assert world.records()[0].detail == "timed out after 600s; process group killed"
    assert world.health().reason == "its last run timed out after 10m"
    assert world.events[-1].message.endswith("after 10m; process group killed")
    assert last_slot(world).endswith("01:00 started on time and failed.")


def test_only_our_own_numbers_are_put_in_readable_units(world):
    world.add(NIGHTLY, wait_for=["sleep"], max_lateness_seconds=90)
    world.advance_to("2027-01-04T01:00:01Z")
    while not world.records():
        if (check := world.started(Role.CHECK)[-1]).alive:
            check.write("stderr", b"ssh timed out after 90s\n")
            check.exit(255)
        world.advance(1)
    note = (
        "it was waiting for its --wait-for check to pass (last try: ssh timed out "
        "after 90s)"
    )
    assert summarize_ending(world.records()[0]) == (
        f"skipped: too late (1m 31s after it was due, and the limit is 1m30s); {note}"
    )
    assert last_slot(world).endswith(
        f"was skipped, because it was 1m 31s late; {note}."
    )


def test_the_notifier_is_not_given_the_words_of_a_disabling_failure(world):
    world.add(NIGHTLY, "missing", max_consecutive_failures=1)
    world.advance(hours=2)
    assert world.health().reason == world.state().disabled_reason
    [call] = world.started(Role.NOTIFIER)
    assert call.launch.env["BOSS_SCHED_MESSAGE"].startswith(
        "job: auto-disabled after 1 consecutive failures; 'boss-sched"
    )
