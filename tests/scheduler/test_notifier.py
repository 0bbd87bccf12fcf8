"""The user is notified of trouble reliably, once, and with only a few reminders."""

import pytest

from bosssched.errors import SchedulerError
from bosssched.model.instant import DAY, SECOND
from bosssched.scheduler.interfaces import Role

NIGHTLY = "0 1 * * *"
TROUBLE_NOTIFICATION = [("trouble", "job")]
NEVER_LATE_OR_DISABLED = {
    "max_lateness_seconds": 2**31 - 1,
    "max_consecutive_failures": 0,
}


def calls(world):
    return world.started(Role.NOTIFIER)


def test_a_nightly_job_that_is_skipped_twice(world):
    world.add(NIGHTLY)
    world.sleep(hours=9)
    assert world.notifications == []
    world.sleep(days=1)
    world.advance(5)
    assert world.notifications == TROUBLE_NOTIFICATION


def test_a_five_minute_job_that_is_disabled_while_offline(world):
    world.add("*/5 * * * *", "has network")
    world.advance(minutes=24)
    assert world.notifications == []
    world.advance(minutes=1)
    assert world.notifications == TROUBLE_NOTIFICATION
    assert calls(world)[0].launch.command == (
        *("notify-send", "-t", "0", "--", "boss-sched"),
        "job: auto-disabled after 5 consecutive failures; 'boss-sched logs job' shows "
        "why. To enable it again: boss-sched enable job",
    )


def test_a_weekly_backup_that_a_shutdown_cuts(world):
    world.add("0 1 * * mon", "sleep")
    world.advance(hours=1)
    world.shut_down()
    world.reboot(hours=8)
    world.advance(29)
    assert calls(world) == []
    world.advance(2)
    assert world.notifications == TROUBLE_NOTIFICATION


def test_a_one_shot_that_fails_is_notified_and_gets_one_reminder(world):
    world.add("2027-01-04T00:01:00Z", "false")
    for _ in range(20):
        world.sleep(days=1) if world.runs else world.advance(60)
    assert world.notifications == [*TROUBLE_NOTIFICATION, ("reminder", "job")]


def test_reminders_come_daily_for_three_days_and_then_weekly(world):
    world.add(NIGHTLY, "false", **NEVER_LATE_OR_DISABLED)
    for _ in range(20 * 24):
        world.sleep(hours=1, seconds=-60)
    first = calls(world)[0].started_at
    assert [round((c.started_at - first) / DAY) for c in calls(world)] == [
        0,
        1,
        2,
        3,
        10,
        17,
    ]
    assert [event for event, _ in world.notifications] == ["trouble"] + ["reminder"] * 5


def test_a_success_is_notified_only_after_trouble_that_was_notified(world):
    world.add(NIGHTLY, "has disk")
    world.add("*/20 * * * *", "has network", id="often")
    world.advance(minutes=30)
    world.machine.things.add("network")
    world.advance(hours=1)
    world.machine.things.add("disk")
    world.advance(hours=50)
    assert world.notifications == [("trouble", "job"), ("recovered", "job")]


def test_trouble_that_its_user_ended_needs_no_notification(world):
    world.add(NIGHTLY, "false")
    world.advance(hours=2)
    world.update(command=["true"])
    world.advance(hours=30)
    assert world.notifications == TROUBLE_NOTIFICATION


def test_a_frequent_job_gets_an_hour_awake_to_recover(world):
    world.add("*/10 * * * *", "false", **NEVER_LATE_OR_DISABLED)
    world.advance(minutes=40)
    world.sleep(hours=10)
    world.advance(minutes=27)
    assert world.notifications == []
    world.advance(minutes=3)
    assert world.notifications == TROUBLE_NOTIFICATION


@pytest.mark.parametrize("check", [None, ["take", "20"]])
def test_nothing_is_said_of_catch_ups_after_a_holiday(world, check):
    for name in "ab":
        world.add(
            NIGHTLY,
            "take 5000",
            id=name,
            group="g",
            wait_for=check,
            timeout_seconds=86400,
            **NEVER_LATE_OR_DISABLED,
        )
    world.advance(hours=5)
    world.step(days=14, hours=4)
    assert world.health("b").state == "trouble"
    world.advance(hours=4)
    assert (calls(world), world.health("b").state) == ([], "ok")


def test_a_run_that_never_ends_is_notified_all_the_same(world):
    world.add(NIGHTLY, "sleep", timeout_seconds=2**31 - 1, overdue_after_seconds=600)
    world.advance(minutes=81)
    assert world.notifications == TROUBLE_NOTIFICATION


def test_a_wait_that_never_ends_is_notified_once_it_is_overdue(world):
    world.add("* * * * *", wait_for=["has", "SECRET"], overdue_after_seconds=600)
    world.advance(minutes=11)
    assert world.notifications == TROUBLE_NOTIFICATION
    assert "SECRET" not in str(calls(world)[0].launch)


def test_one_call_covers_all_and_contains_nothing_private(world):
    private = {"name": "SECRET", "env": {"SECRET": "SECRET"}}
    world.add(NIGHTLY, "missing-SECRET", id="a", max_consecutive_failures=1, **private)
    world.add(NIGHTLY, "has SECRET", id="b", **private)
    world.add(NIGHTLY, "false", id="quiet", notify=False)
    world.advance(hours=2)
    assert world.notifications == [("trouble", "a b")]
    assert "SECRET" not in str(calls(world)[0].launch)
    assert calls(world)[0].launch.env["BOSS_SCHED_HOME"] == "/home"


def test_a_notification_is_pending_until_the_notifier_succeeds(world):
    world.machine.things.remove("desktop")
    world.add(NIGHTLY, "false")
    world.advance(hours=8)
    times = [call.started_at // SECOND for call in calls(world)]
    assert (times[1] - times[0] <= 30, times[-1] - times[-2]) == (True, 3600)
    assert "no desktop here" in world.ask("notify")["error"]
    world.crash_and_restart(5)
    world.advance(hours=3)
    world.machine.things.add("desktop")
    world.sleep(minutes=5)
    world.advance(5)
    assert world.notifications == TROUBLE_NOTIFICATION
    world.crash_and_restart(5)
    world.advance(hours=1)
    assert world.notifications == TROUBLE_NOTIFICATION


def test_only_the_present_state_is_notified(world):
    world.machine.things.remove("desktop")
    world.add(NIGHTLY, "has disk")
    world.advance(hours=2)
    world.machine.things.add("disk")
    world.run_now()
    world.machine.things.add("desktop")
    world.advance(hours=2)
    assert world.notifications == []


def test_a_success_while_the_notifier_runs_is_notified_next(world):
    world.ask("notify", notify=["take", "10"])
    world.add(NIGHTLY, "has disk")
    world.advance_to("2027-01-04T01:00:05Z")
    world.machine.things.add("disk")
    world.run_now()
    world.advance(60)
    assert world.notifications == [("trouble", "job"), ("recovered", "job")]


def test_a_store_that_cannot_be_written_is_notified_once(world):
    world.add("*/5 * * * * *")
    for _ in range(10):
        world.disk.fault = "refuse"
        world.advance(61)
        world.disk.fault = None
        world.advance(10)
    world.advance(minutes=11)
    assert world.notifications == [("trouble", ""), ("recovered", "")]
    assert "the disk is full" in calls(world)[0].launch.env["BOSS_SCHED_MESSAGE"]


@pytest.mark.parametrize("setting", ["off", "desktop"])
def test_with_no_notifier_nothing_is_tried_until_there_is_one(world, setting):
    world.machine.absent.add("notify-send")
    assert world.ask("notify", notify=setting, test=True) == {
        "notify": setting,
        "program": None,
        "error": None,
        "test": None,
    }
    world.add(NIGHTLY, "false")
    world.advance(hours=5)
    assert calls(world) == []
    world.ask("notify", notify=["true"])
    world.crash_and_restart(0)
    world.advance(5)
    assert world.notifications == TROUBLE_NOTIFICATION


def test_the_text_is_an_argument_and_no_script_or_markup(world, request):
    world.engine.notifier._pending._cli = "boss-sched --home '/<b>\\n&\"'"
    world.add(NIGHTLY, "false")
    world.advance(hours=2)
    assert '/&lt;b&gt;\\\\n&amp;"' in calls(world)[0].launch.command[-1]
    request.getfixturevalue("mac")
    world.advance(hours=25)
    program, *script, text = calls(world)[1].launch.command
    assert (program, "job" in " ".join(script)) == ("osascript", False)
    assert text == calls(world)[1].launch.env["BOSS_SCHED_MESSAGE"]


def test_a_test_says_how_the_notifier_did(world):
    assert world.ask("notify", test=True)["test"]["status"] == "success"
    assert world.notifications == [("test", "")]


@pytest.mark.parametrize("value", [[], [""], "mail", True, ["a\0"]])
def test_a_bad_notifier_is_refused(world, value):
    with pytest.raises(SchedulerError, match=r"^bad request: notify"):
        world.ask("notify", notify=value)


def test_a_new_notification_does_not_inherit_the_delay_of_an_old_one(world):
    world.machine.things.remove("desktop")
    world.add(NIGHTLY, "has disk")
    world.advance(hours=8)
    world.enable()
    world.advance_to("2027-01-05T01:00:05Z")
    world.machine.things.add("desktop")
    world.advance(25)
    assert world.notifications == TROUBLE_NOTIFICATION


def test_pausing_a_failing_job_does_not_bring_its_notification_forward(world):
    world.add("*/5 * * * *", "false", **NEVER_LATE_OR_DISABLED)
    world.advance(minutes=6)
    world.ask("pause", ids=["job"])
    world.advance(minutes=30)
    assert world.notifications == []


def test_a_store_that_stays_full_gets_reminders(world):
    world.add("* * * * *")
    world.disk.fault = "refuse"
    for _ in range(3):
        world.sleep(days=1)
    assert [event for event, _ in world.notifications] == [
        "trouble",
        "reminder",
        "reminder",
    ]


def test_a_recovery_that_nobody_listened_to_is_not_notified_later(world):
    world.add(NIGHTLY, "has disk")
    world.advance(hours=2)
    world.ask("notify", notify="off")
    world.machine.things.add("disk")
    world.run_now()
    world.ask("notify", notify="desktop")
    world.advance(60)
    assert world.notifications == TROUBLE_NOTIFICATION


def test_one_notifiers_failure_does_not_apply_to_the_next(world):
    assert world.ask("notify", notify=["false"], test=True)["error"] == "failed, exit 1"
    assert world.ask("notify", notify="desktop")["error"] is None


def test_a_notifier_that_refuses_a_recovery_still_gets_trouble(world):
    world.add(NIGHTLY, "has disk")
    world.add("0 2 * * *", "false", id="other")
    world.advance(minutes=70)
    world.machine.things = {"disk"}  # And no desktop.
    world.run_now()
    world.advance(hours=3)
    assert calls(world)[-1].launch.env["BOSS_SCHED_JOB_IDS"] == "other"


@pytest.mark.parametrize(
    "schedule", [{"kind": "never"}, {"kind": "cron", "expr": "0 1 * * sat"}]
)
def test_a_job_is_not_overdue_for_a_schedule_that_it_no_longer_has(world, schedule):
    world.add("0 1 * * mon")
    world.sleep(hours=9)
    world.update(schedule=schedule)
    world.sleep(days=4)
    assert (world.health().state, world.notifications) == ("ok", [])


def test_a_job_is_not_overdue_for_a_boot_that_it_no_longer_runs_at(world):
    world.add({"kind": "never"}, "false", at_boot=True, skip_exit_code=1)
    world.reboot()
    world.advance(60)
    world.update(at_boot=False)
    world.sleep(days=4)
    assert (len(world.runs), world.health().state) == (1, "ok")


def test_a_timeout_is_notified_with_the_limit_that_the_run_had(world):
    world.add(NIGHTLY, "sleep", timeout_seconds=120)
    world.advance(minutes=60)
    world.update(timeout_seconds=3600)
    world.advance(minutes=5)
    assert "timed out after 2m." in calls(world)[0].launch.env["BOSS_SCHED_MESSAGE"]
