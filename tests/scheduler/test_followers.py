"""Each success of a job is a slot of the jobs that follow it."""

import pytest

from bosssched.errors import SchedulerError
from bosssched.model.codec import encode
from tests.scheduler.fakes import Lifetime
from tests.scheduler.world import START_TIME, World, build_job_data

NEVER = {"kind": "never"}


def after(job_id="upstream"):
    return {"kind": "after", "job": job_id}


def pair(world, **fields):
    world.add(NEVER, id="upstream")
    world.add(after(), **fields)


def succeed(world, times=1):
    for _ in range(times):
        world.run_now("upstream")
        world.advance(1)


def test_a_success_is_a_slot_of_each_follower_and_of_theirs(world):
    world.add(id="upstream")
    world.add(after())
    world.add(after(), id="beside")
    world.add(after("job"), id="last")
    world.advance(hours=2)
    for job_id in ("job", "beside", "last"):
        assert world.outcomes(job_id) == [("schedule", "success", 1)] * 2
    ends = [record.finished_at for record in world.records("upstream")]
    assert [record.slot for record in world.records()] == ends


@pytest.mark.parametrize(
    "fields",
    [
        {"command": "false"},
        {"command": "missing"},
        {"command": "sleep", "timeout_seconds": 5},
        {"command": "false", "skip_exit_code": 1},
    ],
)
def test_no_other_ending_is_one(world, fields):
    world.add(id="upstream", **fields)
    world.add(after())
    world.advance(hours=1, minutes=5)
    assert (len(world.records("upstream")), world.records()) == (1, [])


def test_a_test_run_is_none_unless_it_took_a_real_slot(world):
    pair(world)
    world.ask("update", id="upstream", test_run=True)
    world.ask("run_now", id="upstream", test_run=True)
    assert (len(world.records("upstream")), world.records()) == (2, [])
    world.advance(10)
    now = {"kind": "at", "at": "2027-01-04T00:00:39Z"}
    world.ask("update", id="upstream", changes={"schedule": now}, test_run=True)
    assert len(world.records()) == 1


def test_successes_wait_out_a_live_run_and_join(world):
    pair(world, command="sleep")
    succeed(world, 4)
    world.exit()
    world.exit()
    assert world.outcomes() == [("schedule", "success", 1), ("catch_up", "success", 3)]
    last = world.records()[-1]
    assert (last.slot, last.waited_for) == (
        world.records("upstream")[-1].finished_at,
        "run",
    )


@pytest.mark.parametrize("steps", range(12))
def test_a_crash_at_any_step_neither_loses_nor_doubles_the_slot(steps):
    world = World()
    world.add(id="upstream")
    world.add(after())
    world.crash()
    world.advance(3500)
    world.boot(Lifetime(steps))
    world.advance(100)
    world.crash_and_restart(1)
    world.advance(100)
    successes = [r for r in world.records("upstream") if r.status == "success"]
    assert [r.slot for r in world.records()] == [r.finished_at for r in successes]


def test_it_waits_for_its_check_across_a_reboot(world):
    pair(world, wait_for=["has", "disk"])
    succeed(world, 2)
    world.reboot(60)
    world.advance(120)
    assert world.health().state == "waiting"
    world.machine.things.add("disk")
    world.advance(120)
    assert world.outcomes() == [("catch_up", "success", 2)]


def test_it_may_share_a_group_with_its_upstream_job(world):
    world.add(NEVER, id="upstream", group="g")
    world.add(after(), group="g")
    succeed(world)
    assert world.outcomes() == [("schedule", "success", 1)]


def test_a_pause_makes_it_wait_and_lateness_counts_from_the_success(world):
    pair(world)
    world.ask("pause", ids=["job"])
    succeed(world)
    world.advance(hours=2)
    world.ask("resume")
    assert [record.cause for record in world.records()] == ["too_late"]
    assert world.health().state == "ok"  # Like any job's, one skip is no trouble.


def test_a_disabled_follower_gets_no_slot(world):
    pair(world, enabled=False)
    succeed(world)
    world.enable()
    assert (world.records(), world.state().pending_slots) == ([], None)


def test_a_slot_that_came_during_a_success_can_still_be_overdue(world):
    limits = {"max_lateness_seconds": 86_400, "overdue_after_seconds": 600}
    pair(world, command="sleep", **limits)
    succeed(world, 2)
    world.update(wait_for=["false"])
    world.exit()
    world.advance(700)
    assert world.health().kind == "overdue"


def test_it_is_never_overdue_while_its_upstream_job_does_not_succeed(world):
    pair(world, overdue_after_seconds=60)
    world.sleep(days=9)
    assert world.health().state == "ok"


def test_a_one_shot_that_is_followed_does_not_remove_itself(world):
    world.add("2027-01-04T00:01:00Z", id="upstream", delete_after_success=True)
    world.add(after())
    world.advance(60)
    assert ([*world.jobs], len(world.records())) == (["upstream", "job"], 1)


@pytest.mark.parametrize(
    "change, cause",
    [
        (
            lambda w: w.add(after("upstrem"), id="new"),
            "no such job 'upstrem'; did you mean",
        ),
        (
            lambda w: w.add(after("new"), id="new"),
            "wait for each other.*'new after new'",
        ),
        (lambda w: w.add(after(), id="new", at_boot=True), "at_boot can't be set"),
        (lambda w: w.update(schedule=after("gone")), "no such job 'gone'"),
        (
            lambda w: w.update("upstream", schedule=after("job")),
            "wait for each other.*'upstream after job after upstream'",
        ),
        (
            lambda w: w.remove("upstream"),
            "'upstream' can't be removed, because job 'job' runs after it",
        ),
        (lambda w: w.apply(remove=["upstream"]), "can't be removed"),
        (lambda w: w.apply(build_job_data(after()), prune=True), "can't be removed"),
        (
            lambda w: w.apply(build_job_data(after("x"), id="y")),
            r"'y' \(number 1\).*no such",
        ),
        (
            lambda w: w.apply(
                build_job_data(after("x"), id="y"), build_job_data(after("y"), id="x")
            ),
            "wait for each other",
        ),
    ],
)
def test_no_change_leaves_a_follower_that_can_never_start(world, change, cause):
    pair(world)
    before = encode(world.disk.snapshot)
    with pytest.raises(SchedulerError, match=cause):
        change(world)
    assert encode(world.disk.snapshot) == before


def test_one_apply_may_add_swap_or_remove_both(world):
    assert world.apply(
        build_job_data(after()), build_job_data(id="upstream")
    ).added == [
        "job",
        "upstream",
    ]
    swapped = world.apply(build_job_data(after("job"), id="upstream"), build_job_data())
    assert swapped.updated == ["upstream", "job"]
    assert world.apply(build_job_data(id="other"), prune=True).removed == [
        "job",
        "upstream",
    ]


def test_an_upstream_job_that_was_edited_out_of_the_state_is_trouble(world):
    pair(world)
    del world.disk.snapshot.jobs["upstream"]
    world.crash_and_restart(1)
    world.disable()
    world.enable()
    assert (
        "it runs after job 'upstream', which no longer exists" in world.health().reason
    )
    world.add(NEVER, id="upstream")
    assert world.health().state == "ok"


def test_a_slot_from_a_clock_that_was_ahead_can_still_be_too_late(world):
    pair(world, wait_for=["has", "disk"])
    world.sleep(days=365)
    succeed(world)
    world.step(days=-365)
    world.advance(hours=2)
    assert [record.cause for record in world.records()] == ["too_late"]


@pytest.mark.parametrize(
    "upstream, why",
    [
        ({"enabled": False}, "is disabled"),
        ({"when": START_TIME}, "is not scheduled to run again"),
    ],
)
def test_an_upstream_job_that_will_not_run_is_pointed_out(world, upstream, why):
    world.add(id="upstream", **upstream)
    world.add(after())
    assert world.warnings == [f"it runs after job 'upstream', which {why}"]


@pytest.mark.parametrize(
    ("cmd", "fields", "state", "undo"),
    [
        ("disable", {"id": "upstream"}, "disabled", "enable"),
        ("pause", {"ids": ["upstream"]}, "paused", "resume"),
    ],
)
def test_followers_name_the_job_that_keeps_them_from_running(
    world, cmd, fields, state, undo
):
    pair(world)
    world.add(after("job"), id="last")
    world.ask(cmd, **fields)
    world.sleep(days=90)
    for job_id in ("job", "last"):
        health = world.health(job_id)
        assert (health.state, health.reason, health.fix) == (
            "waiting",
            f"waiting for job 'upstream', which is {state}",
            f"boss-sched {undo} upstream",
        )
    world.ask(undo, **fields)
    assert world.health().state == "ok"
    assert all(job_ids == "upstream" for _, job_ids in world.notifications)


def test_disable_mentions_the_followers_that_are_enabled(world):
    pair(world)
    world.add(after(), id="off", enabled=False)
    world.disable("upstream")
    assert world.warnings == [
        (
            "job 'job' runs after 'upstream', so it will not be scheduled while "
            "'upstream' is disabled"
        )
    ]
