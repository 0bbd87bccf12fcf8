"""A run by hand and a test run start only if the job's check passes."""

import pytest
from twisted.internet.defer import CancelledError

from bosssched.errors import SchedulerError, ShuttingDown
from bosssched.scheduler.interfaces import Role
from tests.scheduler.world import build_job_data, get_result

BY_HAND = {"kind": "never"}
DISK = ["has", "disk"]


def refusal_of(answer):
    with pytest.raises(SchedulerError) as caught:
        get_result(answer)
    return caught.value


@pytest.mark.parametrize(
    "check, words",
    [
        (DISK, "(failed, exit 1)\n  looking\n  no disk here\n"),
        (["missing"], "(spawn_error: cannot start 'missing')\n"),
        (["sleep"], "(timeout: timed out after 30s"),
    ],
)
def test_a_check_that_does_not_pass_starts_nothing_and_is_no_trouble(
    world, check, words
):
    world.add(BY_HAND, wait_for=check)
    answer = world.send("run_now", id="job")
    world.advance(60)
    error = refusal_of(answer)
    assert (error.code, words in str(error)) == ("check_failed", True)
    assert (world.runs, world.records(), world.health().state) == ([], [], "ok")


def test_a_check_that_passes_is_followed_by_the_run(world):
    world.add(BY_HAND, wait_for=DISK)
    world.machine.things.add("disk")
    assert world.ask("run_now", id="job", wait=True)["status"] == "success"


def test_force_does_not_try_the_check(world):
    world.add(BY_HAND, wait_for=DISK)
    assert world.ask("run_now", id="job", wait=True, force=True)["status"] == "success"
    assert world.started(Role.CHECK) == []


def test_a_job_that_is_running_is_refused_without_its_check(world):
    world.add(BY_HAND, "sleep", wait_for=DISK)
    world.ask("run_now", id="job", force=True)
    assert refusal_of(world.send("run_now", id="job")).code == "already_running"
    reply = world.ask("update", id="job", test_run=True)
    assert reply["test_error"]["code"] == "already_running"
    assert world.started(Role.CHECK) == []


def test_a_check_does_not_count_for_one_that_replaced_it(world):
    world.add(BY_HAND, wait_for=["take", "5"])
    answer = world.send("run_now", id="job")
    world.update(wait_for=DISK)
    world.advance(10)
    assert (refusal_of(answer).code, world.runs) == ("conflict", [])


def test_a_stop_during_the_check_is_not_taken_for_its_failure(world):
    world.add(BY_HAND, wait_for=["sleep"])
    answer = world.send("run_now", id="job")
    world.advance(1)
    world.shut_down()
    assert isinstance(refusal_of(answer), ShuttingDown)


def test_a_test_run_tries_the_new_check_and_the_change_is_kept(world):
    world.add(BY_HAND, wait_for=["true"])
    reply = world.ask("update", id="job", changes={"wait_for": DISK}, test_run=True)
    assert (reply["test_check"]["status"], world.runs) == ("failed", [])
    assert "no disk here" in reply["test_error"]["error"]
    assert world.jobs["job"].spec.wait_for == tuple(DISK)


@pytest.mark.parametrize("has_disk", [True, False])
def test_a_one_shot_that_is_due_runs_once_whatever_its_test_found(world, has_disk):
    world.machine.things |= {"disk"} if has_disk else set()
    job = build_job_data("2027-01-04T00:00:00Z", wait_for=DISK)
    reply = world.ask("add", job=job, test_run=True)
    assert ("test_run_id" in reply) == has_disk
    world.machine.things.add("disk")
    world.advance(120)
    assert world.outcomes() == [("catch_up", "success", 1)]


class DepartedCaller:
    def has_disconnected(self):
        return True


@pytest.mark.parametrize(
    "cmd, fields",
    [
        ("run_now", {"wait": True}),
        ("update", {"test_run": True, "set_env": {"A": "b"}}),
    ],
)
def test_a_waiting_client_that_leaves_during_the_check_calls_it_off(world, cmd, fields):
    job = world.add(BY_HAND, wait_for=["take", "5"])
    answer = world.send(cmd, DepartedCaller(), id="job", **fields)
    world.advance(10)
    with pytest.raises(CancelledError):
        get_result(answer)
    assert (world.runs, world.jobs["job"]) == ([], job)


def test_a_client_that_does_not_wait_gets_its_run_though_it_has_left(world):
    world.add(BY_HAND, wait_for=["take", "5"])
    world.send("run_now", DepartedCaller(), id="job")
    world.advance(10)
    assert world.outcomes() == [("manual", "success", 0)]
