"""Adding, updating, enabling, disabling and removing."""

import pytest

from bosssched.errors import SchedulerError
from bosssched.model.spec import JobSpec
from bosssched.scheduler.edits import editor
from tests.scheduler.world import build_job_data, get_result


def add_named(world, name, when="0 * * * *", **fields):
    data = build_job_data(when, name=name, **fields)
    del data["id"]
    return world.ask("add", job=data)["spec"]["id"]


def test_a_derived_id_avoids_jobs_and_kept_histories(world):
    add_named(world, "Ping", "2027-01-04T00:00:30Z", delete_after_success=True)
    assert not world.jobs
    assert [add_named(world, "Ping"), add_named(world, "ping")] == ["ping-2", "ping-3"]


def test_an_id_that_exists_is_refused(world):
    world.add()
    with pytest.raises(SchedulerError, match=r"^job 'job' already exists"):
        world.add()


@pytest.mark.parametrize(
    ("cwd", "cause"), [("/missing", "is not a directory"), ("here", "must be absolute")]
)
def test_a_bad_cwd_is_refused(world, cwd, cause):
    with pytest.raises(SchedulerError, match=f"^bad job: cwd '{cwd}' {cause}"):
        world.add(cwd=cwd)
    assert not world.jobs


def test_a_whole_command_in_one_word_gets_a_hint(world):
    world.ask("add", job=build_job_data() | {"command": ["missing backup Documents"]})
    assert world.warnings[0].endswith(
        "give the program and each argument separately, or use sh -c"
    )


def test_a_missing_program_is_only_a_warning(world):
    world.add(command="missing", on_failure=["/missing"])
    assert [text.split(":")[0] for text in world.warnings] == ["command", "on_failure"]


def test_the_job_past_the_limit_is_refused(world, monkeypatch):
    monkeypatch.setattr(editor, "MAX_JOBS", 1)
    world.add()
    with pytest.raises(SchedulerError, match="limit of 1 jobs"):
        world.add(id="second")
    assert list(world.jobs) == ["job"]


def test_an_unknown_id_gets_the_nearest_one(world):
    world.add(id="backup")
    with pytest.raises(
        SchedulerError, match=r"^no such job 'bakup'; did you mean 'backup'"
    ):
        world.enable("bakup")


def test_a_disabled_job_resumes_at_its_next_future_slot(world):
    world.add("0 * * * *")
    world.disable()
    world.advance(hours=3)
    world.enable()
    assert (world.next_run(), world.records()) == ("2027-01-04T04:00:00Z", [])


def test_enable_clears_the_count_and_the_reason(world):
    world.add(command="false", max_consecutive_failures=1)
    world.run_now()
    state = world.enable().state
    assert (state.consecutive_failures, state.disabled_reason) == (0, None)


def test_enabling_an_enabled_job_does_not_lose_a_due_slot(world):
    world.add("0 * * * *")
    world.step(hours=1)
    world.enable()
    world.advance(30)
    assert world.slots_run == ["2027-01-04T01:00:00"]


@pytest.mark.parametrize("disabled_first", [True, False])
def test_enable_never_arms_a_one_shot_again(world, disabled_first):
    world.add("2027-01-04T00:01:00Z", enabled=not disabled_first)
    world.advance(60)
    world.disable()
    runs = len(world.runs)
    world.enable()
    assert (world.next_run(), len(world.runs)) == (None, runs)
    assert "will not run" in world.warnings[0]


def test_disable_lets_a_live_run_finish(world):
    world.add(command="sleep")
    world.run_now()
    world.disable()
    world.exit()
    assert world.outcomes() == [("manual", "success", 0)]


def test_slots_that_were_waiting_when_it_was_disabled_get_a_record(world):
    world.add("0 * * * *")
    world.step(hours=3)
    world.disable()
    assert world.outcomes() == [("schedule", "skipped", 3)]
    assert "disabled" in world.records()[0].detail


def test_remove_stops_the_run_and_its_record_never_lands_on_a_new_job(world):
    world.add(command="stubborn", kill_grace_seconds=7)
    recorded = world.run_now().when_recorded()
    world.remove()
    world.add(command="true")
    world.advance(6)
    assert len(world.machine.alive) == 1
    world.advance(1)
    assert get_result(recorded).status == "interrupted"
    assert (world.records(), world.state().last_status) == ([], None)
    assert world.disk.snapshot.removed_runs == {}


def test_update_keeps_history_and_position(world):
    world.add("0 * * * *")
    world.run_now()
    world.step(hours=1)
    world.update(timeout_seconds=5)
    assert (world.next_run(), len(world.records())) == ("2027-01-04T01:00:00Z", 1)


def test_a_new_expression_keeps_the_zone_and_causes_no_catch_up(world):
    world.add("0 9 * * *", tz="Asia/Tokyo")
    world.update(schedule={"expr": "0 * * * *"})
    assert world.jobs["job"].spec.schedule.tz == "Asia/Tokyo"
    assert (world.next_run(), world.runs) == ("2027-01-04T01:00:00Z", [])


def test_a_zone_alone_does_not_make_a_one_shot_a_cron_job(world):
    world.add("2027-02-01T00:00:00Z")
    with pytest.raises(SchedulerError, match="give expr and tz"):
        world.update(schedule={"kind": "cron", "tz": "UTC"})


def test_a_new_schedule_does_not_lose_a_slot_that_was_due(world):
    world.add("0 * * * *")
    world.step(hours=1)
    world.update(schedule={"expr": "0 9 * * *"})
    world.crash_and_restart(1)
    assert world.slots_run == ["2027-01-04T01:00:00"]
    assert world.next_run() == "2027-01-04T09:00:00Z"


def test_a_finished_one_shot_is_armed_by_a_new_time_ahead_and_by_nothing_else(world):
    world.add("2027-01-04T00:00:30Z")
    world.update(name="renamed")
    world.update(schedule={"at": "2027-01-04T00:00:00Z"})
    assert "will not run" in world.warnings[0]
    world.update(schedule={"at": "2027-01-04T00:00:30Z"})
    world.update(schedule={"at": "2027-01-04T00:02:00Z"})
    world.advance(hours=1)
    assert world.slots_run == ["2027-01-04T00:00:30", "2027-01-04T00:02:00"]


def test_a_one_shot_given_a_new_time_during_its_run_is_not_deleted(world):
    world.add("2027-01-04T00:00:30Z", "sleep", delete_after_success=True)
    world.update(schedule={"at": "2027-02-01T00:00:00Z"})
    world.exit()
    assert world.next_run() == "2027-02-01T00:00:00Z"


def test_a_live_run_finishes_as_it_began(world):
    world.add(command="sleep", timeout_seconds=100, skip_exit_code=75)
    world.run_now()
    world.update(timeout_seconds=1, skip_exit_code=None, command=["false"])
    world.advance(50)
    world.exit(75)
    assert world.records()[0].status == "skipped"


def test_null_puts_a_field_back_to_its_default(world):
    fields = {
        "cwd": "/work",
        "env": {"A": "1"},
        "on_failure": ["true"],
        "timeout_seconds": 5,
    }
    spec = world.add(**fields).spec
    assert world.update(**dict.fromkeys(fields)).spec == JobSpec(
        id="job", name="job", schedule=spec.schedule, command=spec.command
    )


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"id": "other"}, "id can't be changed"),
        ({"name": None}, "name: is required"),
        ({"timout_seconds": None}, "did you mean 'timeout_seconds'"),
        ({"schedule": {"expr": "61 * * * *"}, "name": "new"}, "schedule: .*61"),
        ({"cwd": "/missing"}, "not a directory"),
    ],
)
def test_a_bad_update_changes_nothing(world, changes, cause):
    before = world.add()
    with pytest.raises(SchedulerError, match=f"^bad job: .*{cause}"):
        world.update(**changes)
    assert world.jobs["job"] == before


def test_variables_are_merged_by_the_daemon_so_no_change_is_lost(world):
    world.add(env={"OLD": "1", "GONE": "1"})
    world.disk.slow = True
    for number in range(6):
        world.send("update", id="job", set_env={f"V{number}": "1"})
    world.disk.slow = False
    world.store.finish_commit()
    spec = world.ask("update", id="job", unset_env=["GONE"])["spec"]
    assert list(spec["env"]) == ["OLD", *(f"V{number}" for number in range(6))]


def cron(expr, **fields):
    return {"kind": "cron", "expr": expr, **fields}


def any_of(*members):
    return {"kind": "any", "of": list(members)}


TOKYO = {"tz": "Asia/Tokyo"}
TWICE = any_of(cron("@daily", **TOKYO), cron("@weekly", **TOKYO))


@pytest.mark.parametrize(
    ("old", "change", "new"),
    [
        (cron("@hourly", **TOKYO), any_of(cron("@daily"), cron("@weekly")), TWICE),
        (TWICE, cron("@hourly"), cron("@hourly", **TOKYO)),
        (any_of(cron("@daily", tz="UTC"), cron("@weekly", tz="local")), TOKYO, TWICE),
        ({"kind": "never"}, cron("@hourly"), cron("@hourly", tz="local")),
    ],
)
def test_a_schedule_of_another_kind_keeps_the_zone(world, old, change, new):
    world.add(old)
    changes = {"schedule": change}
    reply = world.ask("update", id="job", changes=changes, default_tz="local")
    assert reply["spec"]["schedule"] == new


@pytest.mark.parametrize(
    ("fields", "warning"),
    [
        ({"when": "*/45 * * * *"}, "--every"),
        ({"tz": "EST"}, "EST"),
        ({"env": {"PATH": "$HOME/bin:/usr/bin"}}, "'PATH' is set as written"),
        ({"env": {"REPO": "~/repo"}}, "'REPO' is set as written"),
    ],
)
def test_every_way_in_gives_the_warnings(world, fields, warning):
    world.add(**fields)
    [added] = world.warnings
    world.update(name="renamed")
    assert (world.warnings, warning in added) == ([added], True)
    world.apply(build_job_data(id="new", command="other", **fields))
    assert world.warnings == [f"new: {added}"]


def test_adding_a_name_again_is_pointed_out(world):
    assert (add_named(world, "hello"), world.warnings) == ("hello", [])
    assert add_named(world, "hello") == "hello-2"
    assert "job 'hello' already has this name" in world.warnings[0]


def test_reminders_for_other_times_may_share_a_name(world):
    add_named(world, "tell", "2027-02-01T09:00:00Z")
    assert add_named(world, "tell", "2027-02-02T09:00:00Z") == "tell-2"
    assert world.warnings == []


@pytest.mark.parametrize("fields", [{}, {"wait_for": ["true"]}, {"command": "sleep"}])
def test_a_slot_that_is_due_takes_the_test_run_as_its_own(world, fields):
    job = build_job_data("2027-01-04T00:00:00Z", **fields)
    reply = world.ask("add", job=job, test_run=True)
    world.advance(minutes=20)
    assert [(r.run_id, r.trigger) for r in world.records()] == [
        (reply["test_run_id"], "catch_up")
    ]


def test_remove_drops_the_history_that_a_one_shot_left(world):
    world.add("2027-01-04T00:00:30Z", delete_after_success=True)
    assert (world.jobs, len(world.records())) == ({}, 1)
    world.remove()
    assert world.records() == []
    with pytest.raises(SchedulerError, match=r"^no such job"):
        world.remove()
