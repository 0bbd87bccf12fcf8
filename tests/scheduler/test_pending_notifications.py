"""Which trouble is notified, when, and how prominently on the desktop."""

import pytest
from twisted.internet.defer import CancelledError

from bosssched.model.instant import DAY
from bosssched.model.spec import PERSISTENT_LIMITS
from bosssched.scheduler.interfaces import Role
from bosssched.text import UNLIMITED
from tests.scheduler.world import build_job_data

NIGHTLY = "0 1 * * *"
BY_HAND = {"kind": "never"}
TROUBLE_NOTIFICATION = [("trouble", "job")]


def calls(world):
    return world.started(Role.NOTIFIER)


def days_pass(world, count):
    for _ in range(count):
        world.sleep(days=1, seconds=-60)


# Runs by hand.


@pytest.mark.parametrize("enabled", [True, False])
@pytest.mark.parametrize("command", ["false", "missing", "sleep"])
def test_a_failure_that_nobody_waited_for_is_notified(world, command, enabled):
    world.add(BY_HAND, command, enabled=enabled)
    world.ask("run_now", id="job")
    world.advance(minutes=11)
    assert (world.health().state, world.notifications) == (
        "trouble",
        TROUBLE_NOTIFICATION,
    )
    world.disable()
    assert world.health().state == "disabled"


@pytest.mark.parametrize("how", ["wait", "test run"])
def test_a_failure_that_a_client_waited_for_shows_and_sends_nothing(world, how):
    world.ask("add", job=build_job_data(BY_HAND, "false"), test_run=how == "test run")
    if how == "wait":
        world.ask("run_now", id="job", wait=True)
    world.crash_and_restart(5)
    days_pass(world, 9)
    assert (world.health().state, world.messages) == ("trouble", [])


def test_a_client_that_leaves_has_not_seen_the_failure(world):
    world.add(BY_HAND, "sleep")
    waiting = world.send("run_now", id="job", wait=True)
    world.advance(1)
    waiting.addErrback(lambda failure: failure.trap(CancelledError)).cancel()
    world.exit(1)
    world.advance(5)
    assert world.notifications == TROUBLE_NOTIFICATION


@pytest.mark.parametrize(("check", "days"), [(None, 1), (["has", "disk"], 4)])
def test_a_failure_that_was_seen_hides_no_later_trouble(world, check, days):
    job = build_job_data(NIGHTLY, "false", wait_for=check, **PERSISTENT_LIMITS)
    world.machine.things.add("disk")
    world.ask("add", job=job, test_run=True)
    world.machine.things.remove("disk")
    assert world.outcomes() == [("manual", "failed", 0)]
    days_pass(world, days)
    world.advance(minutes=62)
    assert world.notifications == TROUBLE_NOTIFICATION


def test_a_run_that_fails_after_its_job_was_disabled_is_no_trouble(world):
    world.add(NIGHTLY, "sleep")
    world.advance(hours=1)
    world.disable()
    world.exit(1)
    assert world.health().state == "disabled"


# Once a day.


def test_being_auto_disabled_is_notified_at_once_whatever_came_before(world):
    world.add("0 */2 * * *", "false")
    world.advance(hours=9)
    assert world.notifications == TROUBLE_NOTIFICATION
    world.advance(hours=1)
    assert world.notifications == TROUBLE_NOTIFICATION * 2
    assert "auto-disabled" in world.messages[-1]
    world.ask("run_now", id="job")
    world.crash_and_restart(5)
    world.advance(hours=2)
    assert world.notifications == TROUBLE_NOTIFICATION * 2


def test_being_auto_disabled_while_the_notifier_runs_is_notified_next(world):
    world.ask("notify", notify=["take", "30"])
    world.add(NIGHTLY, "false", max_consecutive_failures=2)
    world.advance_to("2027-01-04T01:00:10Z")
    world.run_now()
    world.advance(70)
    assert world.notifications == TROUBLE_NOTIFICATION * 2


def test_a_job_that_fails_every_other_run_is_trouble_once_a_day(world):
    world.add("0 */2 * * *", "has luck", **PERSISTENT_LIMITS)
    for _ in range(36):
        world.advance(hours=2)
        world.machine.things ^= {"luck"}
        world.crash_and_restart(0)
    times = [c.started_at for c in calls(world) if "failed" in c.launch.command[-1]]
    assert [(at - times[0]) // DAY for at in times] == [0, 1, 2]
    assert len(world.notifications) == 6


def test_trouble_that_remains_after_the_day_is_notified_then(world):
    world.add("0 */2 * * *", "has luck", **PERSISTENT_LIMITS)
    world.advance(hours=3)
    world.machine.things.add("luck")
    world.advance(hours=2)
    world.machine.things.remove("luck")
    world.advance_to("2027-01-05T01:59:00Z")
    assert world.notifications == [*TROUBLE_NOTIFICATION, ("recovered", "job")]
    world.advance(minutes=2)
    assert world.notifications[2:] == TROUBLE_NOTIFICATION


# Overdue.


def waits_for_a_disk(world, **fields):
    world.add(NIGHTLY, wait_for=["has", "disk"], **PERSISTENT_LIMITS, **fields)


@pytest.mark.parametrize("away", ["sleep", "reboot"])
@pytest.mark.parametrize("seconds", [43, 3400])
def test_an_overdue_job_first_gets_its_hour_awake(world, away, seconds):
    waits_for_a_disk(world)
    world.step(days=4, hours=9) if away == "sleep" else world.reboot(days=4, hours=9)
    world.advance(seconds)
    world.machine.things.add("disk")
    world.advance(hours=2)
    assert (len(world.runs), world.messages) == (1, [])


@pytest.mark.parametrize(("limit", "minutes"), [(3 * 86400, 60), (600, 10)])
def test_then_it_is_notified_with_what_it_waits_for(world, limit, minutes):
    waits_for_a_disk(world, overdue_after_seconds=limit)
    world.step(days=4, hours=9)
    world.advance(minutes=minutes)
    assert world.messages == []
    world.advance(minutes=2)
    assert world.messages == [
        f"job: overdue: it has been due for 4d {8 + minutes // 60}h with no success; "
        "it is waiting for its --wait-for check. To see why: boss-sched show job"
    ]


def test_short_times_awake_add_up_to_the_hour(world):
    waits_for_a_disk(world)
    for _ in range(4):
        world.sleep(days=4)
        assert world.messages == []
        world.advance(minutes=16)
    assert world.notifications == TROUBLE_NOTIFICATION


def test_maintenance_wakes_use_none_of_the_hour(world):
    world.clock.settle_seconds = 75
    waits_for_a_disk(world)
    for _ in range(14 * 24):
        world.step(hours=1)
        world.run_round()
        world.advance(45)
    world.advance(minutes=5)
    world.machine.things.add("disk")
    world.advance(hours=2)
    assert (len(world.runs), world.messages) == (1, [])


def test_a_catch_up_that_outlasts_the_usual_keeps_nothing_quiet(world):
    world.add(NIGHTLY, "sleep", **PERSISTENT_LIMITS)
    world.advance(minutes=80)
    world.exit(0)
    world.step(days=4, hours=9)
    world.advance(minutes=63)
    assert "overdue" in world.messages[0]


@pytest.mark.parametrize("why", ["run", "wake"])
def test_no_reminder_comes_just_before_the_success(world, why):
    if why == "run":
        world.add(NIGHTLY, "sleep", **PERSISTENT_LIMITS)
        world.advance_to("2027-01-04T01:00:01Z")
        world.exit(1)
        world.advance_to("2027-01-05T01:10:00Z")
        world.exit(0)
    else:
        waits_for_a_disk(world)
        world.sleep(days=4)
        world.advance(hours=2)
        world.sleep(days=2)
        world.machine.things.add("disk")
    world.advance(minutes=5)
    assert world.notifications == [*TROUBLE_NOTIFICATION, ("recovered", "job")]


# Pauses.


@pytest.mark.parametrize(
    ("ids", "text"),
    [
        ([], "Every job has been paused for 7d. To resume: boss-sched resume"),
        (["job"], "job has been paused for 7d. To resume: boss-sched resume job"),
    ],
)
def test_a_pause_with_no_end_gets_an_ordinary_reminder_each_week(world, ids, text):
    world.add(NIGHTLY, **PERSISTENT_LIMITS)
    world.ask("pause", ids=ids)
    for _ in range(58):
        world.sleep(days=1)
        world.crash_and_restart(0)
    assert world.notifications == [("reminder", " ".join(ids))] * 8
    assert calls(world)[0].launch.command == ("notify-send", "--", "boss-sched", text)


@pytest.mark.parametrize(
    ("fields", "until"),
    [
        ({}, "2027-06-01T00:00:00Z"),
        ({"notify": False}, None),
        ({"enabled": False}, None),
    ],
)
def test_other_pauses_get_none(world, fields, until):
    world.add(NIGHTLY, **fields)
    world.ask("pause", ids=["job"], until=until)
    days_pass(world, 20)
    assert world.messages == []


# The desktop.


def test_on_linux_trouble_stays_and_a_reminder_is_critical(world):
    world.add(NIGHTLY, "has disk", **PERSISTENT_LIMITS)
    world.advance(hours=26)
    world.machine.things.add("disk")
    world.run_now()
    world.advance(5)
    assert [" ".join(call.launch.command[1:-3]) for call in calls(world)] == [
        "-t 0",
        "-u critical -t 0",
        "",
    ]


def add_unlucky_job(world):
    world.add(NIGHTLY, "has luck", **PERSISTENT_LIMITS)


def test_on_a_mac_each_reminder_is_one_dialog_that_delays_no_notification(world, mac):
    add_unlucky_job(world)
    world.add("0 2 5 * *", "false", id="other")
    world.advance(hours=47)
    assert [call.is_dialog for call in calls(world)] == [False, True, False]
    assert calls(world)[1].alive
    assert world.notifications[-1] == ("trouble", "other")
    world.shut_down()
    assert not world.machine.alive


def test_a_dialog_that_cannot_be_shown_is_tried_again(world, mac):
    add_unlucky_job(world)
    world.advance(hours=2)
    world.machine.things.remove("desktop")
    world.advance(hours=24)
    assert world.state().last_notification.reminders == 0
    world.machine.things.add("desktop")
    world.advance(hours=2)
    assert world.state().last_notification.reminders == 1


def test_a_later_notification_about_its_jobs_closes_a_dialog(world, mac):
    add_unlucky_job(world)
    world.advance(hours=50)
    assert [call.alive for call in calls(world)] == [False, False, True]
    world.machine.things.add("luck")
    world.run_now()
    world.advance(5)
    assert not world.machine.alive


def test_unanswered_dialogs_do_not_pile_up_without_end(world, mac):
    for hour in range(1, 13):
        world.add(f"2027-01-04T{hour:02}:00:00Z", "false", id=f"job{hour}")
    world.advance(hours=48)
    assert (len(calls(world)), len(world.machine.alive)) == (24, 8)


def test_dialogs_that_were_answered_do_not_count_as_a_pile(world, mac):
    for hour in range(1, 13):
        world.add(f"2027-01-04T{hour:02}:00:00Z", "false", id=f"job{hour}")
    world.advance(hours=25, minutes=30)
    [unanswered] = world.machine.alive
    for _ in range(11):
        world.advance(hours=1)
        world.machine.alive[-1].exit(0)
    assert world.machine.alive == [unanswered]


def test_a_job_that_catches_up_after_a_long_sleep_shows_no_trouble(world):
    world.add(NIGHTLY, "take 60", wait_for=["take", "5"], **PERSISTENT_LIMITS)
    world.step(days=5, hours=9)
    world.run_round()
    seen = []
    for _ in range(100):
        seen.append(world.health().state)
        world.advance(2)
    assert set(seen) == {"waiting", "ok"}


@pytest.mark.parametrize(
    ("when", "command", "fields", "day"),
    [
        (NIGHTLY, "true", {"wait_for": ["has", "disk"]}, 5),
        ("*/15 * * * *", "false", {}, 1),
        ("*/15 * * * *", "sleep", {}, 2),
    ],
)
def test_the_hour_adds_up_on_a_machine_that_is_never_up_for_one(
    world, when, command, fields, day
):
    world.add(when, command, **PERSISTENT_LIMITS, **fields)
    start = world.clock.wall()
    for _ in range(9):
        world.advance(minutes=40)
        world.shut_down()
        world.reboot(minutes=1400)
    assert world.notifications[:2] == [*TROUBLE_NOTIFICATION, ("reminder", "job")]
    assert (calls(world)[0].started_at - start) // DAY == day


def test_a_disabled_job_that_goes_on_failing_goes_on_being_reminded_of(world):
    world.add(NIGHTLY, "false", enabled=False)
    for _ in range(5):
        world.run_now()
        world.advance(5)
        world.sleep(days=1)
    assert world.notifications == TROUBLE_NOTIFICATION + [("reminder", "job")] * 3


# Jobs that are never overdue, such as a shutdown.


@pytest.mark.parametrize("when", [NIGHTLY, "2027-01-04T01:00:00Z"])
def test_a_job_that_is_never_overdue_is_not_in_trouble_for_skips(world, when):
    world.add(when, overdue_after_seconds=UNLIMITED)
    world.sleep(hours=9)
    days_pass(world, 9)
    assert {record.status for record in world.records()} == {"skipped"}
    assert (world.health().state != "trouble", world.notifications) == (True, [])


def test_its_failure_is_notified_and_outlasts_later_skips(world):
    world.add(NIGHTLY, "false", overdue_after_seconds=UNLIMITED)
    world.advance(hours=2)
    assert world.notifications == TROUBLE_NOTIFICATION
    world.sleep(hours=7)
    days_pass(world, 3)
    assert "a run failed with exit 1" in world.health().reason


def test_making_a_job_never_overdue_ends_the_trouble_of_its_skips(world):
    world.add(NIGHTLY)
    world.sleep(hours=9)
    days_pass(world, 1)
    assert world.health().state == "trouble"
    world.update(overdue_after_seconds=UNLIMITED)
    assert world.health().state == "ok"


def test_nobody_is_advised_to_run_an_interrupted_shutdown_now(world):
    world.add(NIGHTLY, "sleep", overdue_after_seconds=UNLIMITED)
    world.advance(hours=1)
    world.reboot(hours=8)
    assert world.health().fix == "boss-sched logs job"


# One-shots that remove themselves.


def overdue_one_shot(world, **fields):
    check = {"wait_for": ["has", "disk"], "delete_after_success": True}
    world.add("2027-01-04T01:00:00Z", "take 5", **check, **PERSISTENT_LIMITS, **fields)
    world.sleep(days=4)
    world.advance(hours=2)


@pytest.mark.parametrize("is_interrupted", [False, True])
def test_a_one_shot_that_removes_itself_reports_its_recovery(world, is_interrupted):
    overdue_one_shot(world)
    assert world.notifications == TROUBLE_NOTIFICATION
    world.machine.things.add("disk")
    if is_interrupted:
        world.machine.things.remove("desktop")
        world.advance(minutes=2)
        world.machine.things.add("desktop")
        world.crash_and_restart(5)
    world.advance(hours=2)
    assert (world.jobs, world.notifications) == (
        {},
        [*TROUBLE_NOTIFICATION, ("recovered", "job")],
    )
    assert world.messages[-1] == "job works again."


@pytest.mark.parametrize("silenced_by", ["the job", "the home"])
def test_its_recovery_is_not_kept_for_later_if_nobody_can_hear_of_it(
    world, silenced_by
):
    overdue_one_shot(world)
    if silenced_by == "the job":
        world.update(notify=False)
    else:
        world.ask("notify", notify="off")
    world.machine.things.add("disk")
    world.advance(minutes=2)
    world.ask("notify", notify="desktop")
    world.advance(minutes=2)
    assert (world.jobs, world.notifications) == ({}, TROUBLE_NOTIFICATION)


def test_its_recovery_is_not_said_of_a_new_job_with_its_id(world):
    overdue_one_shot(world)
    world.machine.things = {"disk"}
    world.advance(minutes=2)
    world.add(NIGHTLY)
    world.machine.things.add("desktop")
    world.advance(hours=2)
    assert world.notifications == TROUBLE_NOTIFICATION


# Other one-shots that are overdue.


def test_a_one_shot_whose_late_run_hangs_is_reported(world):
    world.add("2027-01-04T01:00:00Z", "sleep", **PERSISTENT_LIMITS)
    world.sleep(days=4)
    world.advance(hours=2)
    assert (world.health().kind, world.notifications) == (
        "overdue",
        TROUBLE_NOTIFICATION,
    )


@pytest.mark.parametrize(("days_late", "state"), [(1, "done"), (4, "trouble")])
def test_stopping_a_one_shot_neither_ends_its_trouble_nor_starts_any(
    world, days_late, state
):
    world.add("2027-01-04T01:00:00Z", "sleep", **PERSISTENT_LIMITS)
    world.sleep(days=days_late)
    world.ask("stop", id="job")
    world.sleep(days=9)
    assert world.health().state == state


def test_a_skipped_one_shot_that_also_runs_at_boot_becomes_overdue(world):
    world.add("2027-01-04T01:00:00Z", at_boot=True)
    world.sleep(days=4)
    world.advance(hours=2)
    assert (world.health().kind, world.notifications) == (
        "overdue",
        TROUBLE_NOTIFICATION,
    )
