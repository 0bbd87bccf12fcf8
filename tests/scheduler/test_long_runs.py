"""A run that hangs causes a notification, and a server that stays up does not."""

import pytest

from bosssched.model.spec import PERSISTENT_LIMITS
from bosssched.text import UNLIMITED

NIGHTLY = "0 1 * * *"
OFTEN = {"kind": "every", "seconds": 900}
TROUBLE_NOTIFICATION = [("trouble", "job")]


def hang_after_a_success(world, seconds, when=NIGHTLY):
    world.add(when, "sleep", **PERSISTENT_LIMITS)
    world.run_now()
    world.advance(seconds)
    world.exit(0)
    while not world.machine.alive:
        world.advance(10)


def add_server(world, **fields):
    limits = PERSISTENT_LIMITS | {"timeout_seconds": UNLIMITED}
    world.add({"kind": "never"}, "sleep", at_boot=True, **limits | fields)
    world.reboot()
    world.advance(60)


@pytest.mark.parametrize(
    ("took", "minutes", "words"),
    [
        (0.12, 60, "it has lasted 1h, and its longest recent success took 120ms"),
        (600, 100, "it has lasted 1h 40m, and its longest recent success took 10m"),
    ],
)
def test_a_run_is_stuck_after_an_hour_and_ten_times_the_longest_success(
    world, took, minutes, words
):
    hang_after_a_success(world, took)
    world.advance(minutes=minutes - 1)
    assert (world.health().state, world.notifications) == ("ok", [])
    world.advance(minutes=2)
    assert world.messages == [
        f"job: its run may be stuck: {words}. To see why: boss-sched logs job -f"
    ]
    assert world.health().fix == "boss-sched logs job -f"


@pytest.mark.parametrize(("when", "minutes"), [(OFTEN, 75), ("0 */3 * * *", 360)])
def test_with_no_success_it_must_also_have_cost_a_slot(world, when, minutes):
    world.add(when, "sleep", **PERSISTENT_LIMITS)
    world.advance(minutes=minutes - 2)
    assert world.health().state == "ok"
    world.advance(minutes=3)
    assert world.notifications == TROUBLE_NOTIFICATION
    assert "has kept a later run from starting" in world.messages[0]


def test_time_asleep_does_not_make_a_run_stuck_or_its_job_overdue(world):
    hang_after_a_success(world, 1)
    world.advance(minutes=20)
    world.sleep(days=4)
    world.advance(minutes=30)
    world.exit(0)
    world.advance(hours=2)
    assert (world.health().state, world.messages) == ("ok", [])


@pytest.mark.parametrize(
    ("end", "state", "notifications"),
    [
        (lambda world: world.exit(0), "ok", [("recovered", "job")]),
        (lambda world: world.exit(1), "trouble", []),
        (lambda world: world.ask("stop", id="job"), "ok", []),
        (lambda world: world.disable(), "disabled", []),
        (lambda world: world.update(env={"A": "b"}), "trouble", []),
    ],
)
def test_what_follows_a_stuck_run(world, end, state, notifications):
    hang_after_a_success(world, 1)
    world.advance(hours=2)
    end(world)
    world.advance(hours=2)
    assert (world.health().state, world.notifications) == (
        state,
        TROUBLE_NOTIFICATION + notifications,
    )


def test_a_run_by_hand_can_be_stuck_too(world):
    world.add({"kind": "never"}, "sleep", **PERSISTENT_LIMITS)
    world.run_now()
    world.exit(0)
    world.run_now()
    world.advance(minutes=61)
    assert world.notifications == TROUBLE_NOTIFICATION


@pytest.mark.parametrize("timeout", [600, 3000, 86400])
def test_no_run_keeps_earlier_trouble_quiet_beyond_an_hour(world, timeout):
    world.add(
        "* * * * * *", "sleep", **PERSISTENT_LIMITS | {"timeout_seconds": timeout}
    )
    world.advance(2)
    world.exit(1)
    world.advance(minutes=59)
    assert world.notifications == []
    world.advance(minutes=2)
    assert world.notifications == TROUBLE_NOTIFICATION


@pytest.mark.parametrize("how", ["shutdown", "power cut"])
@pytest.mark.parametrize("hours_up", [0.1, 80])
def test_a_server_that_starts_at_boot_is_in_no_trouble(world, how, hours_up):
    add_server(world)
    for _ in range(2):
        world.advance(hours=hours_up)
        assert world.health().state == "ok"
        if how == "shutdown":
            world.shut_down()
        world.reboot(days=4)
        assert world.health().state == "waiting"
        world.advance(60)
    assert (len(world.runs), world.messages) == (3, [])


def test_a_server_that_a_restart_of_the_daemon_ended_is_in_trouble(world):
    add_server(world)
    world.shut_down()
    world.boot()
    world.advance(5)
    assert world.notifications == TROUBLE_NOTIFICATION
    assert world.health().fix == "boss-sched run-now job"
    world.run_now()
    assert world.health().state == "ok"


def test_a_server_that_once_failed_is_well_when_it_has_stayed_up(world):
    add_server(world)
    world.exit(1)
    world.advance(5)
    world.reboot(days=2)
    world.advance(hours=2)
    assert (world.health().state, world.notifications) == ("ok", TROUBLE_NOTIFICATION)


def test_a_server_that_failed_at_a_shutdown_is_not_notified_once_it_runs_again(world):
    world.machine.things.add("disk")
    add_server(world, wait_for=["has", "disk"])
    world.exit(143)
    world.machine.things.remove("disk")
    world.reboot(hours=9)
    world.advance(100)
    world.machine.things.add("disk")
    world.advance(hours=2)
    assert (world.health().state, world.messages) == ("ok", [])


@pytest.mark.parametrize("minutes", [10, 70])
def test_a_server_that_its_user_stops_is_not_overdue(world, minutes):
    add_server(world)
    world.advance(minutes=minutes)
    world.ask("stop", id="job")
    world.sleep(days=4)
    assert world.health().state == "ok"


def test_stopping_a_stuck_run_does_not_hide_the_failure_before_it(world):
    hang_after_a_success(world, 1, OFTEN)
    world.exit(1)
    world.advance(hours=2)
    assert world.health().kind == "stuck"
    world.ask("stop", id="job")
    health = world.health()
    assert health.reason == "a run failed with exit 1, and none has succeeded since"
    assert health.fix == f"boss-sched logs job --run {world.records()[1].run_id}"
    world.advance(minutes=15)
    world.exit(0)
    world.advance(5)
    assert world.notifications == [*TROUBLE_NOTIFICATION, ("recovered", "job")]


def test_a_stuck_run_costs_no_commits(world):
    hang_after_a_success(world, 1)
    world.advance(minutes=62)
    commits = world.disk.commits
    world.advance(hours=5)
    assert (world.health().kind, world.disk.commits) == ("stuck", commits)


def test_an_auto_disabled_server_that_is_run_by_hand_costs_no_commits(world):
    add_server(world, max_consecutive_failures=1)
    world.exit(1)
    world.advance(5)
    world.run_now()
    world.advance(5)
    commits = world.disk.commits
    world.advance(hours=3)
    assert (world.health().kind, world.disk.commits) == ("auto_disabled", commits)
    assert world.notifications == TROUBLE_NOTIFICATION
