"""Slots that wait: for a check, for a group, or for the end of a pause."""

import itertools

import pytest

from bosssched.errors import SchedulerError
from bosssched.model.instant import SECOND, parse_instant
from bosssched.scheduler.interfaces import Role
from tests.scheduler.world import job_data

DISK = {"wait_for": ["has", "disk"]}
PATIENT = {"max_lateness_seconds": 10 * 86400}
ONE = "2027-01-04T01:00:00Z"


def checks(world):
    return world.started(Role.CHECK)


def started(world):
    return [run.launch.env["BOSS_SCHED_JOB_ID"] for run in world.runs]


def test_a_job_starts_once_its_check_passes_and_its_slots_merge(world):
    world.add("0 * * * *", **DISK, **PATIENT)
    world.advance(hours=3)
    health = world.health()
    assert (health.state, health.since) == ("waiting", parse_instant(ONE))
    assert health.reason == "waiting for its check (no disk here)"
    world.machine.things.add("disk")
    world.advance(60)
    assert world.outcomes() == [("catch_up", "success", 3)]
    assert world.records()[0].waited_for == "check"


def test_a_check_that_passes_at_once_leaves_the_run_on_time(world):
    world.add("0 * * * *", wait_for=["true"], env={"A": "1"}, cwd="/work")
    world.advance(hours=1)
    assert world.outcomes() == [("schedule", "success", 1)]
    assert world.records()[0].waited_for is None
    launch = checks(world)[0].launch
    assert (launch.cwd, launch.env["A"], launch.timeout_seconds) == ("/work", "1", 30)


@pytest.mark.parametrize("check", [["false"], ["sleep"]])
def test_tries_come_soon_then_each_minute_and_cost_no_commit(world, check):
    world.add("0 1 * * *", wait_for=check)
    commits = world.disk.commits
    world.advance(minutes=80)
    times = [each.started_at / SECOND for each in checks(world)]
    gaps = [round(b - a) for a, b in itertools.pairwise(times)]
    assert gaps[0] <= 10 + 30 * (check == ["sleep"])
    assert max(gaps) == gaps[-1] == 60
    assert (world.disk.commits, world.state().consecutive_failures) == (commits, 0)


def test_past_its_lateness_the_slot_is_skipped_with_the_checks_last_words(world):
    world.add("0 1 * * *", max_lateness_seconds=100, **DISK)
    world.advance(hours=2)
    assert [record.detail for record in world.records()] == [
        "skipped: too late (101s past slot, max_lateness 100s); "
        "it was waiting for its check (no disk here)"
    ]


def test_a_slot_that_is_on_time_gets_its_one_try_however_slow(world):
    world.add("0 1 * * *", max_lateness_seconds=0, wait_for=["take", "20"])
    world.advance(hours=2)
    assert world.outcomes() == [("catch_up", "success", 1)]


def test_a_check_that_cannot_start_is_a_spawn_error(world):
    world.add("0 1 * * *", wait_for=["missing"])
    assert world.warnings[0].startswith("wait_for: the program 'missing'")
    world.advance(hours=2)
    [record] = world.records()
    assert record.status == "spawn_error"
    assert record.detail == "wait_for: cannot start 'missing'"
    assert (world.runs, world.state().consecutive_failures) == ([], 1)


def test_the_wait_outlives_a_crash_and_its_check_does_not(world):
    world.add("0 1 * * *", wait_for=["sleep"])
    world.advance_to("2027-01-04T01:00:10Z")
    world.down_for(5)
    assert [each.alive for each in checks(world)] == [False, True]
    world.exit(0)
    assert world.slots_run == [ONE[:-1]]


@pytest.mark.parametrize(
    "meanwhile",
    [
        lambda world: world.update(env={"DISK": "other"}),
        lambda world: (world.ask("pause"), world.ask("resume")),
        lambda world: world.step(20),
        lambda world: world.step(hours=2),
    ],
)
def test_an_answer_is_void_after_a_change_a_pause_or_a_sleep(world, meanwhile):
    world.add("0 1 * * *", wait_for=["sleep"], **PATIENT)
    world.advance_to("2027-01-04T01:00:01Z")
    [first] = checks(world)
    meanwhile(world)
    if first.alive:
        first.exit(0)
    world.advance(40)
    assert (world.runs, len(checks(world)) > 1) == ([], True)


def test_disabling_a_waiting_job_ends_its_check_and_records_its_slot(world):
    world.add("0 1 * * *", wait_for=["sleep"])
    world.advance_to("2027-01-04T01:00:01Z")
    world.disable()
    assert (world.machine.alive, world.outcomes()) == ([], [("schedule", "skipped", 1)])


def test_run_now_does_not_wait_and_a_check_can_be_tried_alone(world):
    world.add(**DISK)
    world.run_now()
    assert (len(world.runs), checks(world)) == (1, [])
    assert world.ask("check", id="job")["detail"] == "no disk here"


def test_a_group_runs_one_at_a_time_by_oldest_slot_after_a_wake(world):
    for name, expr in [
        ("late", "0 5 * * *"),
        ("often", "0 * * * *"),
        ("mid", "0 3 * * *"),
    ]:
        world.add(expr, "take 100", id=name, group="repo", **PATIENT)
    world.sleep(hours=6, minutes=10)
    assert (
        world.health("late").reason == "waiting for group 'repo', which job 'often' has"
    )
    assert len(world.machine.alive) == 1
    world.advance(400)
    assert started(world) == ["often", "mid", "late"]


def test_waiting_for_a_group_counts_as_lateness(world):
    world.add("0 1 * * *", "take 500", id="long", group="g")
    world.add("1 1 * * *", group="g", max_lateness_seconds=60)
    world.advance(hours=2)
    assert world.records()[0].detail.endswith("group 'g', which job 'long' has")


def test_a_job_that_is_ready_does_not_wait_for_an_older_ones_check(world):
    world.add("0 1 * * *", id="first", group="g", wait_for=["take", "3"], **PATIENT)
    world.add("0 2 * * *", id="second", group="g", **PATIENT)
    world.sleep(hours=3)
    world.advance(10)
    assert started(world) == ["second", "first"]


def test_an_answer_that_comes_while_the_group_is_busy_is_void(world):
    world.machine.things.add("disk")
    world.add("0 1 * * *", id="first", group="g", **DISK)
    world.add("0 1 * * *", "take 3", group="g")
    world.advance_to("2027-01-04T01:00:01Z")
    assert [check.exit_code for check in checks(world)] == [0]
    world.machine.things.remove("disk")
    world.advance(60)
    assert started(world) == ["job"]
    world.machine.things.add("disk")
    world.advance(60)
    assert started(world) == ["job", "first"]


@pytest.mark.parametrize("check", [["has", "disk"], ["sleep"]])
def test_a_failing_check_holds_up_nobody(world, check):
    world.add("0 1 * * *", id="first", group="g", wait_for=check, **PATIENT)
    world.add("*/10 2 * * *", "take 100", group="g")
    world.advance(hours=3)
    assert world.outcomes() == [("schedule", "success", 1)] * 6


def test_a_check_is_tried_again_as_soon_as_the_group_is_free(world):
    world.add("0 1 * * *", id="first", group="g", **DISK, **PATIENT)
    world.add("0 2 * * *", "sleep", group="g")
    world.advance_to("2027-01-04T02:01:00Z")
    tries = len(checks(world))
    world.machine.things.add("disk")
    world.advance(300)
    assert len(checks(world)) == tries
    world.exit()
    assert started(world) == ["job", "first"]


@pytest.mark.parametrize(
    "change", [lambda w: None, lambda w: w.update(group="other"), lambda w: w.remove()]
)
def test_run_now_on_a_busy_group_names_the_job_that_has_it(world, change):
    world.add(command="stubborn", group="g")
    world.add(id="second", group="g")
    world.run_now()
    change(world)
    with pytest.raises(SchedulerError, match="group 'g' is busy: job 'job'") as refusal:
        world.run_now("second")
    assert refusal.value.code == "group_busy"


def test_a_job_that_is_added_again_waits_for_its_old_run(world):
    world.add(command="stubborn")
    world.run_now()
    world.remove()
    world.add("* * * * * *", "sleep")
    world.advance(9)
    assert len(world.runs) == 1
    world.advance(1)
    assert [run.alive for run in world.runs] == [False, True]


def test_run_now_of_a_job_that_is_added_again_is_refused_until_its_old_run_ends(world):
    world.add(command="stubborn")
    world.run_now()
    world.remove()
    world.add()
    with pytest.raises(SchedulerError, match="job is already running"):
        world.run_now()
    world.advance(10)
    world.run_now()
    assert world.outcomes() == [("manual", "success", 0)]


def test_a_pause_of_the_home_holds_later_jobs_too_and_outlives_a_restart(world):
    world.ask("pause")
    world.add("0 * * * *")
    world.add("0 1 * * *", id="early")
    world.add(id="off", enabled=False)
    world.advance(hours=2)
    world.down_for(hours=1, minutes=10)
    assert (world.runs, world.health().state) == ([], "paused")
    assert world.ask("get", id="job")["state"]["next_run_at"] is None
    world.ask("resume")
    assert world.outcomes() == [("catch_up", "success", 3)]
    assert world.outcomes("early") == [("schedule", "skipped", 1)]
    assert not world.jobs["off"].spec.enabled


def test_a_pause_ends_by_itself_on_time(world):
    world.add("0 * * * *")
    world.add("0 * * * *", id="other")
    world.ask("pause", ids=["job"], until="2027-01-04T02:10:07Z")
    world.advance_to("2027-01-04T02:10:06Z")
    assert started(world) == ["other", "other"]
    world.advance(1)
    assert world.outcomes() == [("catch_up", "success", 2)]


def test_a_pause_lets_a_run_finish_and_allows_run_now(world):
    world.add(command="sleep")
    world.run_now()
    world.ask("pause", ids=["job"])
    world.exit()
    world.run_now()
    assert len(world.runs) == 2


def test_resuming_the_home_leaves_a_jobs_own_pause_until_it_is_asked_again(world):
    world.add()
    world.ask("pause", ids=["job"])
    world.ask("pause")
    assert list(world.ask("resume")["jobs"]) == ["job"]
    assert world.ask("resume") == {"home": None, "jobs": {}}


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"ids": ["job", "jbo"]}, "no such job"),
        ({"until": "2020-01-01T00:00:00Z"}, "passed"),
    ],
)
def test_a_bad_pause_pauses_nothing(world, fields, cause):
    world.add()
    with pytest.raises(SchedulerError, match=cause):
        world.ask("pause", **fields)
    assert world.health().state == "ok"


@pytest.mark.parametrize(
    ("until", "next_runs"),
    [
        ("05T01:30:00", ["05T01:30:00", "06T01:00:00"]),
        ("05T09:00:00", ["06T01:00:00", "07T01:00:00"]),
        ("04T00:30:00", ["04T01:00:00", "05T01:00:00"]),
    ],
)
def test_the_next_run_of_a_paused_job_is_its_real_one(world, until, next_runs):
    world.add("0 1 * * *")
    world.ask("pause", until=f"2027-01-{until}Z")
    shown = world.ask("show", id="job")
    assert [at[8:-1] for at in shown["next_runs"][:2]] == next_runs
    assert shown["state"]["next_run_at"] == shown["next_runs"][0]
    world.advance_to(shown["next_runs"][0])
    assert len(world.runs) == 1


@pytest.mark.parametrize(
    ("when", "schedule", "slots_run"),
    [
        (ONE, {"at": "2027-01-04T09:00:00Z"}, ["2027-01-04T09:00:00"]),
        ("0 1 * * *", {"kind": "never"}, []),
    ],
)
def test_a_waiting_slot_that_is_no_longer_wanted_is_skipped(
    world, when, schedule, slots_run
):
    world.add(when, **DISK, **PATIENT)
    world.advance(hours=2)
    world.update(schedule=schedule)
    world.machine.things.add("disk")
    world.advance(hours=8)
    assert (world.slots_run, world.records()[0].status) == (slots_run, "skipped")


@pytest.mark.parametrize("when", ["0 1 * * *", "2027-01-04T01:00:00Z"])
def test_a_test_run_does_not_spend_a_slot_that_waits(world, when):
    world.add(when, "has disk", **DISK, **PATIENT)
    world.advance(hours=2)
    world.ask("update", id="job", changes={"name": "new"}, test_run=True)
    world.machine.things.add("disk")
    world.advance(60)
    assert world.outcomes() == [("catch_up", "success", 1)]


@pytest.mark.parametrize(
    "command, outcomes",
    [
        ("true", [("catch_up", "success", 1)]),
        ("has disk", [("manual", "failed", 0), ("catch_up", "success", 1)]),
    ],
)
def test_a_one_shot_that_is_paused_is_spent_only_by_a_test_that_succeeds(
    world, command, outcomes
):
    world.ask("pause")
    job = job_data("2027-01-04T00:00:00Z", command, delete_after_success=True)
    world.ask("add", job=job, test_run=True)
    world.machine.things.add("disk")
    world.ask("resume")
    world.advance(60)
    assert (world.outcomes(), world.jobs) == (outcomes, {})


def test_a_test_run_does_not_spend_a_time_that_was_given_meanwhile(world):
    world.ask("pause")
    world.ask("add", job=job_data("2027-01-04T00:00:00Z", "take 20"), test_run=True)
    world.update(schedule={"kind": "at", "at": "2027-01-04T00:00:40Z"})
    world.ask("resume")
    world.advance(60)
    assert [r.trigger for r in world.records() if r.ran] == ["manual", "catch_up"]


def test_a_short_pause_is_named_in_the_record(world):
    world.add("*/5 * * * * *")
    world.ask("pause")
    world.advance(11)
    world.ask("resume")
    [record] = world.records()
    assert record.waited_for == "pause"
    assert record.slot - record.first_slot == 5 * SECOND


def test_a_slow_check_gets_its_turn_between_the_runs_of_a_frequent_job(world):
    world.add("2027-01-04T00:01:00Z", group="g", wait_for=["take", "10"], **PATIENT)
    world.add("*/3 * * * * *", "take 0.5", id="frequent", group="g")
    world.advance(60)
    assert world.outcomes() == [("catch_up", "success", 1)]


def test_a_job_with_a_check_is_told_of_if_its_group_is_never_free(world):
    world.add("2027-01-04T00:01:00Z", group="g", wait_for=["true"])
    for name in "ab":
        world.add("* * * * *", "take 100", id=name, group="g")
    world.advance(minutes=70)
    assert [(r.cause, r.waited_for) for r in world.records()] == [("too_late", "group")]
    assert world.news == [("trouble", "job")]


def test_checks_that_fill_the_room_are_left_to_finish(world):
    world.machine.most_processes = 3
    for number in range(8):
        world.add("0 1 * * *", id=f"job{number}", wait_for=["take", "2"])
    world.advance(hours=1)
    assert len(world.runs) == len(checks(world)) == 8


def test_a_skip_after_a_sleep_still_has_the_checks_last_words(world):
    world.add("0 1 * * *", **DISK)
    world.advance(minutes=90)
    world.sleep(hours=3)
    assert world.records()[0].detail.endswith("its check (no disk here)")


def test_a_check_that_passes_at_once_is_not_blamed_for_a_sleep(world):
    world.add("0 1 * * *", wait_for=["true"], **PATIENT)
    world.sleep(hours=3)
    assert world.records()[0].waited_for == "wake"


def test_a_check_that_hangs_does_not_hold_a_busy_group_again_and_again(world):
    world.add("0 1 * * *", id="first", group="g", wait_for=["sleep"], **PATIENT)
    world.add("* 2 * * *", "take 45", group="g", max_lateness_seconds=10)
    world.advance_to("2027-01-04T02:20:00Z")
    assert {record.status for record in world.records()} == {"success"}


def test_a_slot_that_the_disk_holds_up_says_so(world):
    world.add("0 1 * * *", max_lateness_seconds=60)
    world.disk.fault = "refuse"
    world.advance(minutes=70)
    assert world.health().reason == "waiting for the home's disk to take writes"
    world.disk.fault = None
    world.advance(3)
    assert world.records()[0].waited_for == "store"


def test_a_pause_with_an_end_that_never_comes_is_refused(world):
    with pytest.raises(SchedulerError, match="over ten years away"):
        world.ask("pause", until="9999-12-31T23:59:59Z")


@pytest.mark.parametrize("how", ["add", "apply"])
def test_with_a_check_a_missing_directory_is_one_more_reason_to_wait(world, how):
    job = job_data(cwd="/mnt/usb", wait_for=["true"], max_lateness_seconds=86400)
    world.ask("add", job=job) if how == "add" else world.apply(job)
    assert "its slots wait for it" in world.warnings[0]
    world.advance(minutes=90)
    assert "cannot enter directory '/mnt/usb'" in world.health().reason
    world.machine.things.add("usb")
    world.advance(60)
    assert world.outcomes() == [("catch_up", "success", 1)]


def test_resume_says_which_jobs_catch_up(world):
    world.add(id="due")
    world.add(id="late", max_lateness_seconds=60)
    world.add("0 23 * * *", id="ahead")
    world.add(id="checked", wait_for=["false"])
    world.ask("pause")
    world.advance(minutes=70)
    assert world.ask("resume")["catching_up"] == ["due", "checked"]
