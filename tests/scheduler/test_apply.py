"""apply and export."""

import pytest

from bosssched.errors import SchedulerError
from bosssched.scheduler.edits.apply import ApplyResult, export_spec
from tests.scheduler.world import build_job_data


def unnamed(name, *args, **fields):
    data = build_job_data(*args, name=name, **fields)
    del data["id"]
    return data


def export(world):
    return [export_spec(job) for job in world.jobs.values()]


def test_the_report_is_in_the_files_order_and_a_second_apply_changes_nothing(world):
    for name in ("same", "changed", "gone"):
        world.add(id=name)
    wanted = [
        build_job_data(id="z"),
        build_job_data(id="changed", timeout_seconds=5),
        unnamed("A b"),
        build_job_data(id="same"),
    ]
    assert world.apply(*wanted, prune=True) == ApplyResult(
        ["z", "a-b"],
        ["changed"],
        ["same"],
        ["gone"],
        {"changed": {"timeout_seconds": [600, 5]}},
    )
    commits = world.disk.commits
    assert world.apply(*wanted, prune=True) == ApplyResult(
        unchanged=["z", "changed", "a-b", "same"]
    )
    assert world.disk.commits == commits


def test_without_prune_other_jobs_stay(world):
    world.add(id="other")
    assert world.apply(build_job_data()).removed == []
    assert list(world.jobs) == ["other", "job"]


def test_prune_with_no_jobs_is_refused(world):
    world.add()
    with pytest.raises(SchedulerError, match="prune"):
        world.apply(prune=True)


def test_every_bad_job_is_named_and_nothing_is_changed(world):
    with pytest.raises(SchedulerError) as refusal:
        world.apply(
            build_job_data(id="good"),
            build_job_data(id="a", enabled="no"),
            7,
            unnamed("B", cwd="/missing"),
        )
    assert str(refusal.value).splitlines() == [
        "bad job: 'a' (number 2): enabled: must be true or false, not a string",
        "bad job: number 3: must be an object, not a whole number",
        "bad job: 'B' (number 4): cwd '/missing' is not a directory",
    ]
    assert refusal.value.details["faults"] == [
        {
            "number": 2,
            "field": "enabled",
            "cause": "must be true or false, not a string",
        },
        {"number": 3, "field": None, "cause": "must be an object, not a whole number"},
        {"number": 4, "field": "cwd", "cause": "'/missing' is not a directory"},
    ]
    assert not world.jobs


@pytest.mark.parametrize(
    ("stored", "wanted", "cause"),
    [
        (["a", "b"], [unnamed("twin")], "ambiguous"),
        ([], [unnamed("twin"), unnamed("twin")], "ambiguous"),
        ([], [build_job_data(), build_job_data()], "more than once"),
    ],
)
def test_ambiguity_is_refused(world, stored, wanted, cause):
    for job_id in stored:
        world.add(id=job_id, name="twin")
    with pytest.raises(SchedulerError, match=cause):
        world.apply(*wanted)


def test_a_derived_id_never_takes_one_that_the_file_gives_later(world):
    wanted = [unnamed("job"), build_job_data(id="job")]
    assert world.apply(*wanted).added == ["job-2", "job"]
    assert world.apply(*wanted).unchanged == ["job-2", "job"]


@pytest.mark.parametrize("delete", [False, True])
@pytest.mark.parametrize(
    "make", [build_job_data, lambda *a, **k: unnamed("job", *a, **k)]
)
def test_a_finished_one_shot_is_never_armed_again(world, delete, make):
    one_shot = make("2027-01-04T00:01:00Z", delete_after_success=delete)
    world.apply(one_shot)
    world.advance(31)
    assert world.apply(one_shot) == ApplyResult(unchanged=["job"])
    world.advance(60)
    assert len(world.runs) == 1


def test_only_a_new_time_arms_a_removed_one_shot_even_after_a_step_back(world):
    world.apply(build_job_data("2027-01-04T00:01:00Z", delete_after_success=True))
    world.advance(31)
    world.step(-120)
    assert world.apply(build_job_data("2027-01-04T00:01:00Z")).unchanged == ["job"]
    assert world.apply(build_job_data("2027-01-04T00:02:00Z")).added == ["job"]


def test_apply_causes_no_catch_up(world):
    assert world.apply(build_job_data("2027-01-04T00:00:00Z")).added == ["job"]
    assert world.runs == []
    assert "will not run" in world.warnings[0]


def test_a_file_that_says_nothing_of_enabled_leaves_it(world):
    world.add(command="false", max_consecutive_failures=1)
    world.run_now()
    file = build_job_data(command="false", max_consecutive_failures=1)
    assert world.apply(file).unchanged == ["job"]
    assert world.jobs["job"].is_auto_disabled
    assert world.apply(file | {"enabled": True}).updated == ["job"]
    assert world.jobs["job"].spec.enabled


def test_export_is_the_same_however_the_runs_went(world):
    world.add("* * * * *", "false")
    world.add(id="off", enabled=False)
    before = export(world)
    world.advance(minutes=10)
    assert world.jobs["job"].is_auto_disabled
    assert export(world) == before
    assert [job.get("enabled") for job in before] == [None, False]
    assert world.apply(*before, prune=True).unchanged == ["job", "off"]


def test_a_rehearsal_reports_and_changes_nothing(world):
    world.add(id="old")
    report = world.apply(build_job_data(), prune=True, dry_run=True)
    assert (report.added, report.removed) == (["job"], ["old"])
    assert list(world.jobs) == ["old"]


def test_jobs_a_removal_and_the_notifier_change_in_one_commit(world):
    world.add(id="old")
    commits = world.disk.commits
    applied = world.apply(build_job_data(), remove=["old"], notify=["true"])
    assert (applied.added, applied.removed) == (["job"], ["old"])
    assert (world.disk.commits, world.disk.snapshot.home.notify) == (
        commits + 1,
        ("true",),
    )


@pytest.mark.parametrize(
    "meanwhile",
    [
        lambda world: world.update(timeout_seconds=1),
        lambda world: world.remove(),
        lambda world: world.add(id="new"),
        lambda world: world.ask("notify", notify="off"),
    ],
)
def test_a_change_since_the_client_looked_is_a_conflict(world, meanwhile):
    world.add()
    seen = {
        "expect": {"job": export(world)[0], "new": None},
        "expect_notify": "desktop",
    }
    world.apply(build_job_data(), **seen)
    meanwhile(world)
    with pytest.raises(
        SchedulerError, match="changed by something else in the meantime"
    ) as refusal:
        world.apply(build_job_data(id="more"), **seen)
    assert (refusal.value.code, "more" in world.jobs) == ("conflict", False)


def test_a_mistyped_field_is_refused_and_nothing_is_pruned(world):
    world.add(id="kept")
    with pytest.raises(SchedulerError, match="'dryrun'; did you mean 'dry_run'"):
        world.apply(build_job_data(), prune=True, dryrun=True)
    assert list(world.jobs) == ["kept"]


def test_old_reminders_are_read_once_however_many_jobs_are_named(world, monkeypatch):
    for number in range(30):
        job = unnamed("提醒", "2027-01-04T00:00:30Z", delete_after_success=True)
        world.ask("add", job=job | {"name": "提醒" * (number + 1)})
    asked, recent = [], world.store.read_recent_records
    monkeypatch.setattr(
        world.store,
        "read_recent_records",
        lambda ids: (asked.extend(ids), recent(ids))[1],
    )
    new = [unnamed("会" * (n + 1), "2027-02-01T00:00:00Z") for n in range(20)]
    assert world.apply(*new).added == [f"job-{n}" for n in range(31, 51)]
    assert len(asked) == 30


EVERY_HOUR = {"kind": "every", "seconds": 3600}
FORTNIGHTLY = {"kind": "days", "days": 14, "times": ["17:00"], "tz": "UTC"}


@pytest.mark.parametrize("when", ["0 * * * *", EVERY_HOUR, FORTNIGHTLY])
def test_a_renamed_job_is_pointed_out_as_a_twin_once(world, when):
    world.apply(build_job_data(when, id="old"))
    world.sleep(days=2)
    world.apply(build_job_data(when, id="new"), prune=True, dry_run=True)
    assert world.warnings == []
    world.apply(build_job_data(when, id="new"))
    [warning] = world.warnings
    assert warning.startswith("new: job 'old' has the same schedule and command")
    world.apply(build_job_data(when, id="new"))
    assert world.warnings == []
    world.add(when, id="third")
    assert world.warnings == [warning.removeprefix("new: ")]


@pytest.mark.parametrize(
    "other",
    [
        {"command": "true again"},
        {"cwd": "/"},
        {"env": {"REPO": "b"}},
        {"enabled": False},
        {"when": FORTNIGHTLY | {"tz": "Asia/Tokyo"}},
        {"when": FORTNIGHTLY | {"first_day": "2027-01-07"}},
    ],
)
def test_other_work_or_other_times_make_no_twin(world, other):
    world.apply(
        build_job_data(FORTNIGHTLY),
        build_job_data(id="b", **{"when": FORTNIGHTLY} | other),
    )
    assert world.warnings == []
