"""When a job is in trouble, and when that ends."""

import pytest
from attrs import evolve

from bosssched.model.codec import decode, encode
from bosssched.model.job import JobState
from bosssched.model.snapshot import Snapshot
from bosssched.scheduler.alerts.bad_records import apply_history

NIGHTLY = "0 1 * * *"


def failing(world, **fields):
    world.add(NIGHTLY, "false", **fields)
    world.advance(hours=2)
    assert world.health().state == "trouble"


def idle_for(world, days):
    for _ in range(round(days * 4)):
        world.sleep(hours=6, seconds=-60)


def test_each_state_is_in_the_reply_and_trouble_is_counted(world):
    world.add(id="ok")
    world.add(NIGHTLY, id="waiting", wait_for=["false"])
    world.add(id="paused")
    world.add(id="disabled", enabled=False)
    world.add("2027-01-04T00:10:00Z", id="done")
    world.add(NIGHTLY, "exit 3", id="trouble")
    world.ask("pause", ids=["paused"])
    world.advance(hours=1)
    jobs = world.ask("list")
    assert [job["health"]["state"] for job in jobs] == list(world.jobs)
    assert jobs[-1]["health"] == {
        "state": "trouble",
        "reason": "its last run failed with exit 3",
        "since": jobs[-1]["state"]["last_finished_at"],
        "fix": "boss-sched logs trouble",
        "kind": "failing",
    }
    assert jobs[0]["state"]["last_success_at"] == jobs[0]["state"]["last_finished_at"]
    assert jobs[3]["state"]["next_run_at"] is None
    assert world.ask("status")["trouble"] == 1


@pytest.mark.parametrize("how", ["stop", "crash"])
def test_a_run_that_the_daemon_cut_short_is_trouble(world, how):
    world.add(NIGHTLY, "sleep")
    world.advance(hours=1)
    world.shut_down() if how == "stop" else world.crash()
    world.boot()
    assert "was interrupted" in world.health().reason


def test_a_users_stop_is_none(world):
    world.add(NIGHTLY, "sleep")
    world.advance(hours=1)
    world.ask("stop", id="job")
    assert world.health().state == "ok"


def test_being_too_late_is_trouble_from_the_second_time(world):
    world.add(NIGHTLY)
    world.sleep(hours=9)
    assert world.health().state == "ok"
    world.sleep(days=1)
    assert world.health().reason == "skipped 2 times in a row: it was over 1h late"


@pytest.mark.parametrize("when", ["0 1 * * mon", "0 1 4 * *"])
def test_one_skip_is_trouble_if_no_slot_follows_before_the_job_is_overdue(world, when):
    world.add(when)
    world.sleep(hours=9)
    assert world.health().reason == "its latest run was skipped: it was over 1h late"
    idle_for(world, 4)
    assert "skipped" in world.health().reason


@pytest.mark.parametrize(
    "fields",
    [
        {"command": "exit 75", "skip_exit_code": 75},
        {"wait_for": ["false"], "max_lateness_seconds": 2**31 - 1},
        {"when": "0 1 4 * *", "command": "exit 75", "skip_exit_code": 75},
    ],
)
def test_three_days_with_no_success_are_overdue_for_any_reason(world, fields):
    world.add(**{"when": NIGHTLY, "max_lateness_seconds": 86400} | fields)
    idle_for(world, 3)
    assert world.health().state != "trouble"
    idle_for(world, 0.25)
    assert world.health().reason.startswith("overdue: it has been due for 3d 5h")
    world.update(overdue_after_seconds=2**31 - 1)
    assert world.health().state != "trouble"


@pytest.mark.parametrize("pauses", [[["job"]], [[]], [["job"], []]])
def test_time_paused_does_not_count_towards_overdue(world, pauses):
    world.add(NIGHTLY, wait_for=["false"], max_lateness_seconds=2**31 - 1)
    idle_for(world, 2)
    for ids in pauses:
        world.ask("pause", ids=ids)
        idle_for(world, 5)
    for ids in pauses:
        assert world.health().state == "paused"
        idle_for(world, 1)
        world.ask("resume", ids=ids)
    idle_for(world, 1)
    assert world.health().state == "waiting"
    idle_for(world, 0.25)
    assert world.health().state == "trouble"


def test_time_disabled_does_not_count_either(world):
    world.add(NIGHTLY, "exit 75", skip_exit_code=75, max_lateness_seconds=86400)
    idle_for(world, 2)
    world.disable()
    idle_for(world, 9)
    world.enable()
    idle_for(world, 2)
    assert world.health().state == "ok"


@pytest.mark.parametrize(
    ("change", "state"),
    [
        (lambda world: world.enable(), "ok"),
        (lambda world: world.disable(), "disabled"),
        (lambda world: world.update(env={"TOKEN": "new"}), "ok"),
        (lambda world: world.update(schedule={"expr": "0 2 * * *"}), "ok"),
        (lambda world: world.update(name="renamed", notify=False), "trouble"),
        (lambda world: world.ask("pause"), "trouble"),
        (lambda world: world.crash_and_restart(1), "trouble"),
    ],
)
def test_only_what_could_fix_it_ends_trouble(world, change, state):
    failing(world)
    change(world)
    assert world.health().state == state


def test_a_success_by_hand_ends_trouble(world):
    world.add(NIGHTLY, "has disk")
    world.advance(hours=2)
    world.machine.things.add("disk")
    world.run_now()
    assert world.health().state == "ok"


def test_an_auto_disabled_job_stays_in_trouble_until_it_is_enabled_or_disabled(world):
    failing(world, max_consecutive_failures=1)
    world.update(command=["true"])
    world.run_now()
    assert world.health().reason.startswith("auto-disabled after 1 consecutive")
    assert world.health().fix == "boss-sched enable job"
    world.enable()
    assert world.health().state == "ok"


def as_before_the_upgrade(world):
    """Leave only what version 0.2 stored, and load that as the store would."""
    snapshot, fresh = world.disk.snapshot, JobState()
    snapshot.home = evolve(snapshot.home, boot=None)
    new = (
        "last_bad_record",
        "last_notification",
        "awaiting_success_since",
        "last_success_at",
    )
    for key, job in snapshot.jobs.items():
        old = job.with_state(**{name: getattr(fresh, name) for name in new})
        snapshot.jobs[key] = apply_history(old, world.records(key), world.clock.wall())


def test_trouble_from_before_the_upgrade_shows_and_is_notified_once(world):
    world.machine.absent.add("notify-send")
    world.add(NIGHTLY, id="fine")
    world.add(NIGHTLY, "false", id="off", max_consecutive_failures=1)
    failing(world)
    world.crash()
    as_before_the_upgrade(world)
    world.machine.absent.remove("notify-send")
    world.boot()
    world.advance(hours=22)
    assert [world.health(key).state for key in world.jobs] == [
        "ok",
        "trouble",
        "trouble",
    ]
    assert world.state("fine").last_success_at == world.records("fine")[0].finished_at
    assert world.notifications == [("trouble", "off job")]


def test_trouble_that_was_ended_is_not_found_in_history_again(world):
    failing(world)
    world.crash()
    as_before_the_upgrade(world)
    world.boot()
    world.update(command=["true"])
    world.reboot()
    assert world.health().state == "ok"


def test_the_marks_of_version_0_3_are_read_and_keep_nothing_quiet(world):
    world.machine.absent.add("notify-send")
    failing(world)
    world.crash()
    stored = encode(world.disk.snapshot)
    stored["home"]["tracks_health"] = True
    stored["jobs"]["job"]["state"]["trouble"]["is_old"] = True
    world.disk.snapshot = decode(stored, Snapshot)
    world.machine.absent.remove("notify-send")
    world.boot()
    world.advance(5)
    assert world.notifications == [("trouble", "job")]


def test_overdue_counts_from_the_upgrade(world):
    world.add(NIGHTLY, wait_for=["false"], max_lateness_seconds=2**31 - 1)
    world.crash()
    world.step(days=30)
    as_before_the_upgrade(world)
    world.boot()
    idle_for(world, 2.75)
    assert world.health().state == "waiting"
    idle_for(world, 0.5)
    assert world.health().state == "trouble"
