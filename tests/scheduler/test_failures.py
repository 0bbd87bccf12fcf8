"""Counting failures and skips, on_failure, and auto-disabling."""

import pytest

HOOK = {"on_failure": ["true"]}


def reasons(world):
    return [hook["BOSS_SCHED_REASON"] for hook in world.hooks]


def test_the_hook_runs_at_two_failures_and_the_job_is_disabled_at_five(world):
    world.add("* * * * *", "exit 3", **HOOK)
    world.advance(minutes=20)
    disabled = "auto-disabled after 5 consecutive failures (last: failed, exit 3)"
    assert len(world.runs) == 5
    assert reasons(world) == ["2 consecutive failures", disabled]
    assert world.state().disabled_reason == disabled
    assert not world.jobs["job"].spec.enabled


def test_the_hook_is_told_what_happened(world):
    world.add(command="exit 3", env={"A": "1"}, cwd="/work", on_failure_after=1, **HOOK)
    world.run_now()
    launch = world.machine.processes[-1].launch
    assert (launch.cwd, launch.timeout_seconds, launch.grace_seconds) == (
        "/work",
        60,
        5,
    )
    assert launch.env == {
        "A": "1",
        "BOSS_SCHED_JOB_ID": "job",
        "BOSS_SCHED_JOB_NAME": "job",
        "BOSS_SCHED_RUN_ID": world.records()[0].run_id,
        "BOSS_SCHED_STATUS": "failed",
        "BOSS_SCHED_REASON": "1 consecutive failures",
        "BOSS_SCHED_HOME": "/home",
        "BOSS_SCHED_EXIT_CODE": "3",
    }


def test_one_failure_never_runs_the_hook_twice(world):
    world.add("* * * * *", "false", max_consecutive_failures=2, **HOOK)
    world.advance(minutes=5)
    assert [reason[:13] for reason in reasons(world)] == ["auto-disabled"]


def test_a_limit_of_zero_never_disables(world):
    world.add("* * * * *", "false", max_consecutive_failures=0)
    world.advance(minutes=20)
    assert (world.state().consecutive_failures, len(world.runs)) == (20, 20)


@pytest.mark.parametrize(
    ("command", "status", "failures"),
    [
        ("true", "success", 0),
        ("false", "failed", 2),
        ("sleep", "timeout", 2),
        ("missing", "spawn_error", 2),
        ("exit 75", "skipped", 1),
    ],
)
def test_each_status_has_its_effect_on_the_count(world, command, status, failures):
    world.add(command="false", timeout_seconds=5, skip_exit_code=75)
    world.run_now()
    world.update(command=command.split())
    world.run_now()
    world.advance(5)
    assert world.state().last_status == status
    assert world.state().consecutive_failures == failures


def test_a_stopped_run_is_interrupted_and_no_failure(world):
    world.add(command="sleep")
    world.run_now().stop_for_user()
    world.advance()
    assert world.outcomes() == [("manual", "interrupted", 0)]
    assert world.state().consecutive_failures == 0


def test_failing_by_hand_does_not_take_over_the_users_own_disable(world):
    world.add(command="false", enabled=False, max_consecutive_failures=1)
    world.run_now()
    assert world.state().disabled_reason is None


def spend_a_week_of_nights_asleep(world):
    world.advance_to("2027-01-04T01:00:00Z")
    for _ in range(7):
        world.sleep(hours=7)
        world.clock.advance(17 * 3600 - 60)


def test_a_job_that_is_always_too_late_runs_the_hook_once(world):
    world.add("30 2 * * *", **HOOK)
    spend_a_week_of_nights_asleep(world)
    assert world.outcomes() == [("schedule", "skipped", 1)] * 7
    [hook] = world.hooks
    assert hook["BOSS_SCHED_RUN_ID"] == world.records()[1].run_id
    assert hook["BOSS_SCHED_STATUS"] == "skipped"
    assert "max_lateness_seconds" in hook["BOSS_SCHED_REASON"]
    state = world.state()
    assert (state.consecutive_skips, state.consecutive_failures) == (7, 0)
    assert world.jobs["job"].spec.enabled


def test_with_a_day_of_lateness_it_runs_on_each_wake(world):
    world.add("30 2 * * *", max_lateness_seconds=86400)
    spend_a_week_of_nights_asleep(world)
    assert world.outcomes() == [("catch_up", "success", 1)] * 7


def test_a_run_ends_a_streak_of_skips(world):
    world.add("0 * * * *", max_lateness_seconds=0, **HOOK)
    world.down_for(hours=1)
    world.advance(hours=1)
    world.down_for(hours=1)
    assert (world.state().consecutive_skips, world.hooks) == (1, [])


def test_a_skipped_one_shot_runs_the_hook(world):
    world.add("2020-01-01T00:00:00Z", **HOOK)
    assert [hook["BOSS_SCHED_STATUS"] for hook in world.hooks] == ["skipped"]


def test_saying_not_now_is_no_streak_and_no_success(world):
    world.add("* * * * *", "exit 75", skip_exit_code=75, **HOOK)
    world.advance(minutes=3)
    assert world.records()[0].exit_code == 75
    assert (world.state().consecutive_skips, world.hooks) == (0, [])


@pytest.mark.parametrize(
    ("command", "ending", "status"),
    [
        ("false", None, "failed"),
        ("missing", None, "spawn_error"),
        ("exit 75", None, "skipped"),
        ("take 900", None, "timeout"),
        ("sleep", lambda world: world.down_for(0), "interrupted"),
        ("sleep", lambda world: (world.shut_down(), world.boot()), "interrupted"),
        ("sleep", lambda world: world.ask("stop", id="job"), None),
        ("sleep", lambda world: world.remove(), None),
        ("true", None, None),
    ],
)
def test_any_bad_end_of_a_one_shot_runs_the_hook(world, command, ending, status):
    world.add("2027-01-04T00:01:00Z", command, skip_exit_code=75, **HOOK)
    world.advance(31)
    if ending:
        ending(world)
    world.advance(hours=1)
    told = [hook["BOSS_SCHED_STATUS"] for hook in world.hooks]
    assert told == ([status] if status else [])


def test_a_one_shot_that_fails_by_hand_runs_no_hook(world):
    world.add("2027-02-01T00:00:00Z", "false", **HOOK)
    world.run_now()
    assert world.hooks == []


def test_more_exit_codes_can_mean_success(world):
    world.add(command="exit 24", success_exit_codes=[1, 24], on_success=["true"])
    world.run_now()
    assert (world.records()[0].status, world.records()[0].exit_code) == ("success", 24)
    assert [hook["BOSS_SCHED_STATUS"] for hook in world.hooks] == ["success"]
    assert world.state().last_hook.name == "on_success"


@pytest.mark.parametrize(
    ("hook", "status"),
    [("false", "failed"), ("missing", "spawn_error"), ("sleep", "timeout")],
)
def test_a_hook_that_fails_is_told_of_and_remembered(world, hook, status):
    world.add(command="false", on_failure=[hook], on_failure_after=1)
    world.run_now()
    world.advance(60)
    assert world.state().last_hook.outcome.status == status
    assert status in world.events[-1].message
    assert world.disk.snapshot.hooks == {}
