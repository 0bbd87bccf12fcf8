"""Sleep, and a wall clock that steps either way."""

from datetime import UTC

import pytest

from bosssched.daemon.control.report import SlotCounter
from bosssched.model.codec import decode
from bosssched.model.instant import DAY, SECOND, parse_instant
from bosssched.model.schedule import Schedule
from bosssched.model.schedule.zoned import Cron
from bosssched.model.snapshot import HomeState
from bosssched.model.spec import PERSISTENT_LIMITS
from tests.scheduler.world import START_TIME, World


def test_a_week_asleep_is_one_catch_up(world):
    world.add("0 * * * *", tz="Europe/Berlin")
    world.sleep(days=7)
    assert world.outcomes() == [("catch_up", "success", 168)]


def test_ten_years_of_missed_minutes_are_counted_exactly(world):
    world.add("* * * * *")
    world.step(days=3650)
    world.run_round()
    world.advance(30)
    assert world.outcomes() == [("catch_up", "success", 3650 * 1440 + 1)]


def test_sleep_before_a_slot_does_not_delay_it(world):
    world.add("0 2 * * *")
    world.sleep(minutes=90)
    world.advance_to("2027-01-04T02:00:00Z")
    assert world.outcomes() == [("schedule", "success", 1)]


def test_an_overdue_job_waits_for_30_seconds_of_wake(world):
    world.add("0 1 * * *")
    world.step(hours=1)
    world.run_round()
    world.advance(29.9)
    assert world.runs == []
    world.advance(0.1)
    assert len(world.runs) == 1


def test_the_wait_after_a_wake_is_not_lateness(world):
    world.add("0 1 * * *", max_lateness_seconds=30)
    world.step(hours=1)
    world.run_round()
    world.advance(30)
    assert world.outcomes() == [("catch_up", "success", 1)]


def test_another_sleep_starts_the_wait_and_the_judgement_anew(world):
    world.add("0 1 * * *")
    world.step(hours=1)
    world.run_round()
    world.advance(20)
    world.step(hours=1)
    world.run_round()
    world.advance(29)
    assert world.records() == []
    world.advance(1)
    assert world.records()[0].detail.startswith("skipped: too late (3650s")


def test_a_job_that_comes_due_after_the_wake_does_not_wait(world):
    world.add("1 1 * * *")
    world.step(3610)
    world.run_round()
    world.advance(20)
    assert world.outcomes() == [("schedule", "success", 1)]


def test_a_step_of_under_a_minute_is_no_sleep(world):
    world.add("* * * * *")
    world.step(59)
    world.run_round()
    assert world.outcomes() == [("catch_up", "success", 1)]


def test_sleep_neither_kills_a_run_nor_extends_it(world):
    world.add("0 0 1 1 *", "sleep")
    world.run_now()
    world.advance(10)
    world.step(hours=8)
    world.advance(589)
    assert world.records() == []
    world.advance(1)
    assert world.records()[0].status == "timeout"


@pytest.mark.parametrize("seconds", [5, 600, 3 * 3600 - 120])
def test_after_a_step_back_no_slot_runs_twice(world, seconds):
    world.add("* * * * *")
    world.advance(31)
    world.step(-seconds)
    world.advance_to("2027-01-04T00:02:00Z")
    assert world.slots_run == ["2027-01-04T00:01:00", "2027-01-04T00:02:00"]


def test_no_edit_after_a_step_back_brings_a_slot_round_again(world):
    world.add("* * * * *")
    world.advance(31)
    world.step(-10)
    world.disable()
    world.enable()
    world.update(schedule={"expr": "*/1 * * * *"})
    world.advance(70)
    assert world.slots_run == ["2027-01-04T00:01:00", "2027-01-04T00:02:00"]


@pytest.mark.parametrize("restart", [False, True])
def test_a_clock_that_was_far_ahead_does_not_silence_a_job(world, restart):
    world.add("0 * * * *")
    world.sleep(days=26_000)
    world.step(days=-26_000)
    world.crash_and_restart(0) if restart else world.advance(30)
    assert world.next_run() == "2027-01-04T01:00:00Z"
    assert "the clock was set back" in world.events[-1].message


def test_a_slot_that_ran_under_a_wrong_clock_is_not_run_again(world):
    world.add("0 * * * *")
    world.sleep(hours=6)
    world.step(hours=-6)
    world.advance(hours=7)
    assert [int(slot[11:13]) for slot in world.slots_run] == [6, 1, 2, 3, 4, 5, 7]


def test_a_restart_past_a_slot_that_ran_does_not_forget_it(world):
    world.add("0 0 * * *", max_lateness_seconds=86400)
    world.sleep(days=3)
    world.step(days=-3)
    world.advance(30)
    world.update(command=["sleep"])
    world.run_now()
    world.crash()
    world.step(days=3, seconds=-60)
    world.boot()
    assert world.slots_run.count("2027-01-07T00:00:00") == 1


def test_waking_at_a_slot_that_ran_runs_nothing_and_counts_the_others(world):
    world.add("0 * * * *", max_lateness_seconds=86400)
    world.sleep(hours=6)
    world.step(hours=-6)
    world.advance(30)
    world.crash_and_restart(hours=6)
    assert world.outcomes()[1:] == [("schedule", "skipped", 5)]


@pytest.mark.parametrize("days_of_history", [0, 60])
def test_a_clock_that_was_briefly_far_behind_runs_no_old_slot(world, days_of_history):
    world.add("0 12 * * *", max_lateness_seconds=2**31 - 1, on_failure=["true"])
    for _ in range(days_of_history):
        world.sleep(days=1)
    before = world.next_run()
    for _ in range(2):
        world.crash()
        world.step(days=-3650)
        world.boot()
        world.sleep(days=3650)
    assert (len(world.runs), world.hooks) == (days_of_history, [])
    assert world.next_run() == before


@pytest.mark.parametrize("edit", ["enable", "update"])
def test_an_edit_waits_out_a_step_back_that_is_longer_than_the_history(world, edit):
    world.add("* * * * *")
    world.advance(hours=2)
    world.step(hours=-2)
    if edit == "enable":
        world.disable()
        world.enable()
    else:
        world.update(schedule={"expr": "*/1 * * * *"})
    assert world.next_run() == "2027-01-04T02:01:00Z"


@pytest.mark.parametrize(("ahead", "times_run"), [(30, 1), (1, 0)])
def test_a_one_shot_is_armed_again_only_if_the_wrong_clock_skipped_it(
    world, ahead, times_run
):
    world.add("2027-01-05T00:00:00Z")
    world.sleep(days=ahead)
    before = len(world.runs)
    world.step(days=-ahead)
    world.advance(days=1)
    assert len(world.runs) - before == times_run


def test_a_one_shot_skipped_by_a_right_clock_stays_skipped(world):
    world.add("2020-01-01T00:00:00Z")
    world.crash_and_restart(60)
    assert len(world.records()) == 1


def stored_as(world, **state):
    world.crash()
    world.disk.snapshot.jobs["job"] = world.jobs["job"].with_state(**state)


def test_a_stored_time_that_is_no_longer_a_slot_is_worked_out_afresh(world):
    world.add("0 9 * * *")
    stored_as(world, next_run_at=parse_instant("2027-01-04T08:00:00Z"))
    world.boot()
    assert world.next_run() == "2027-01-04T09:00:00Z"


@pytest.mark.parametrize(("hour", "runs"), [(8, 1), (10, 0)])
def test_the_slot_that_new_zone_rules_moved_is_neither_lost_nor_doubled(
    world, hour, runs
):
    world.add(f"0 {hour} * * *", max_lateness_seconds=2 * 86400)
    stored_as(world, next_run_at=parse_instant("2027-01-04T09:00:00Z"))
    world.step(hours=9, minutes=10)
    world.boot()
    assert len(world.runs) == runs


def test_slots_missed_since_such_a_time_are_still_due(world):
    world.add("* * * * *")
    stored_as(world, next_run_at=world.clock.wall() - 200 * SECOND)
    world.boot()
    assert world.outcomes() == [("catch_up", "success", 3)]


def test_a_job_whose_zone_is_gone_is_kept_and_delays_no_other(faults):
    world = World()
    world.add("* * * * *", id="other")
    job = world.add("* * * * *")
    world.crash()
    lost = Cron(expr="* * * * *", tz="Atlantis/Central")
    world.disk.snapshot.jobs["job"] = job.with_spec(schedule=lost)
    world.boot()
    world.advance(60)
    assert "Atlantis/Central" in world.state().schedule_error
    assert (len(world.records("other")), len(world.records())) == (1, 0)
    world.update(schedule={"tz": "UTC"})
    assert world.state().schedule_error is None
    assert world.next_run() == "2027-01-04T00:02:00Z"


def edit_on_disk(world, schedule):
    world.crash()
    job = world.disk.snapshot.jobs["job"]
    world.disk.snapshot.jobs["job"] = job.with_spec(schedule=decode(schedule, Schedule))
    world.boot()


@pytest.mark.parametrize("old", ["0 * * * *", "0 0 * * *", "2027-01-04T00:01:00Z"])
@pytest.mark.parametrize(
    "new",
    [
        {"kind": "cron", "expr": "* * * * *", "tz": "UTC"},
        {"kind": "cron", "expr": "* * * * *", "tz": "local"},
        {"kind": "every", "seconds": 30},
        {"kind": "at", "at": "2027-01-04T01:11:00Z"},
    ],
)
def test_a_schedule_that_was_edited_on_disk_is_followed(world, old, new):
    world.add(old)
    world.advance(minutes=70)
    edit_on_disk(world, new)
    assert world.next_run() == "2027-01-04T01:11:00Z"


@pytest.mark.parametrize("when", ["0 * * * *", "2027-01-04T03:00:00Z"])
@pytest.mark.parametrize("saved_at", ["00:10:00", "03:00:05"])
def test_an_older_state_runs_nothing_that_history_shows_as_run(world, when, saved_at):
    world.add(when, "take 20")
    world.advance_to(f"2027-01-04T{saved_at}Z")
    older = world.disk.snapshot.copy()
    world.advance_to("2027-01-04T03:10:00Z")
    runs, records = len(world.runs), world.records()
    world.crash()
    world.disk.snapshot = older
    world.boot()
    world.advance(60)
    assert (len(world.runs), world.records()) == (runs, records)
    assert world.state().running is None
    assert world.state().last_success_at == records[-1].finished_at


@pytest.mark.parametrize("when", ["0 3 * * *", "2027-01-04T03:00:00Z"])
@pytest.mark.parametrize("is_the_backup", [False, True])
def test_an_older_state_hides_no_trouble(world, when, is_the_backup):
    world.add(when, "false")
    older = world.disk.snapshot.copy()
    world.advance(hours=4)
    state, health = world.state(), world.health()
    if is_the_backup:
        older.home = HomeState()
        older.jobs["job"] = older.jobs["job"].with_state(next_run_at=None)
    world.crash()
    world.disk.snapshot = older
    world.boot()
    world.advance(60)
    assert health.state == "trouble"
    assert world.health() == health
    assert world.state().last_status == state.last_status
    assert world.state().consecutive_failures == 1


def start_briefly_behind(world, hours_off=0, seconds=2, is_a_boot=True):
    world.crash()
    world.step(hours=hours_off)
    world.step(days=-30)
    world.reboot() if is_a_boot else world.boot()
    world.advance(seconds)
    world.step(days=30)
    world.run_round()


@pytest.mark.parametrize("is_a_boot", [False, True])
@pytest.mark.parametrize("hours_off", [0, 12])
@pytest.mark.parametrize("when", ["0 12 * * *", {"kind": "every", "seconds": 86400}])
def test_a_start_with_the_clock_behind_makes_no_job_overdue(
    world, when, hours_off, is_a_boot
):
    world.add(when, **PERSISTENT_LIMITS)
    world.add({"kind": "never"}, id="boot", at_boot=True)
    world.add(id="clock")
    world.advance(days=3, hours=6)
    start_briefly_behind(world, hours_off, is_a_boot=is_a_boot)
    for _ in range(4):
        assert not any(map(world.trouble, world.jobs))
        world.advance(20)
    now = world.clock.wall()
    tally = SlotCounter(now - 7 * DAY, now, UTC, world.jobs["job"])
    for record in world.records():
        tally.add(record)
    runs = 4 if hours_off and isinstance(when, str) else 3
    assert (tally.summarize()["slots"], tally.summarize()["success"]) == (runs, runs)
    assert "and succeeded" in world.ask("show", id="job")["last_slot"]
    assert (world.state().last_status, world.messages) == ("success", [])
    assert [record.status for record in world.records("boot")] == [
        "success"
    ] * is_a_boot


@pytest.mark.parametrize("when", ["0 12 * * *", "2027-01-04T12:00:00Z"])
def test_it_neither_hastens_nor_puts_off_a_true_alarm(world, when):
    world.add(when, wait_for=["has", "disk"], **PERSISTENT_LIMITS)
    world.reboot(days=2)
    start_briefly_behind(world)
    world.sleep(days=1)
    assert world.health().state == "waiting"
    world.sleep(days=1)
    assert "due for 3d 12h" in world.health().reason


def test_nor_does_a_clock_that_was_behind_for_hours_make_a_job_overdue(world):
    world.add("0 * * * *", "exit 75", skip_exit_code=75, **PERSISTENT_LIMITS)
    world.advance(hours=2)
    start_briefly_behind(world, seconds=7200)
    world.advance(hours=2)
    assert (world.health().state, world.messages) == ("ok", [])


def test_a_clock_that_was_ahead_puts_off_no_alarm_for_long(world):
    world.step(days=300)
    world.add("0 12 * * *", "false", **PERSISTENT_LIMITS)
    world.add("0 12 * * *", id="paused")
    world.ask("pause", ids=["paused"])
    world.advance(hours=13)
    world.step(days=-300)
    world.advance(hours=2)
    world.sleep(days=8)
    world.advance(minutes=1)
    assert sorted(world.notifications) == [
        ("reminder", "job"),
        ("reminder", "paused"),
        ("trouble", "job"),
    ]


@pytest.mark.parametrize(("days_ahead", "minute"), [(30, 25), (0, 15)])
def test_an_update_restarts_only_a_grid_that_has_not_begun(world, days_ahead, minute):
    every = {"kind": "every", "seconds": 900}
    world.step(days=days_ahead)
    world.add(every)
    world.step(days=-days_ahead)
    world.advance(minutes=10)
    world.update(schedule=every)
    assert world.next_run() == f"2027-01-04T00:{minute}:30Z"


@pytest.mark.parametrize("when", ["0 4 * * sun", "2027-01-20T00:00:00Z"])
@pytest.mark.parametrize("seconds", [2, 120])
def test_a_boot_with_the_clock_ahead_leaves_no_trouble(world, when, seconds):
    world.add(when, notify=False)
    world.reboot(days=30)
    world.advance(seconds)
    world.step(days=-30)
    world.advance(minutes=11)
    world.sleep(days=4)
    assert world.health().state == "ok"


def test_two_steps_back_in_a_row_are_undone_together(world):
    world.add("30 2 * * *", **PERSISTENT_LIMITS)
    world.advance(days=2)
    for days in (-30, -2):
        world.reboot(days=days)
        world.advance(60)
    world.step(days=32)
    world.advance(hours=2)
    assert (world.health().state, world.messages, len(world.runs)) == ("ok", [], 2)


def test_a_boots_slot_is_not_late_for_a_clock_that_is_set_after_it(world):
    world.add({"kind": "never"}, at_boot=True)
    start_briefly_behind(world)
    world.advance(60)
    assert world.outcomes() == [("boot", "success", 1)]


def test_a_clock_that_was_behind_makes_no_pause_longer(world):
    world.add()
    world.ask("pause")
    world.advance(days=1)
    start_briefly_behind(world, seconds=7200)
    world.advance(60)
    assert "for 30d" not in str(world.messages)
    assert world.health().since // SECOND == parse_instant(START_TIME) // SECOND
