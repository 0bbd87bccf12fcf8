"""A store that is slow or fails, a daemon that stops or dies, and internal bugs."""

import pytest
from twisted.internet.defer import Deferred

from bosssched.errors import SchedulerError, WriteError
from bosssched.model.job import Job
from bosssched.model.validation import parse_spec
from bosssched.scheduler.runs import outcomes, starts
from tests.scheduler.fakes import FakeRunner, Lifetime
from tests.scheduler.world import build_job_data, get_result

HOOK = {"on_failure": ["sleep"], "on_failure_after": 1}


def request_add(world, job_id):
    return world.send("add", job=build_job_data(id=job_id))


def test_nothing_is_answered_shown_or_started_before_its_commit(world):
    world.add("* * * * *")
    world.disk.slow = True
    added = request_add(world, "new")
    world.advance(60)
    assert (added.called, list(world.jobs)) == (False, ["job"])
    world.store.finish_commit()
    assert (added.called, world.runs) == (True, [])
    world.store.finish_commit()
    world.advance()
    assert len(world.runs) == 1


def test_changes_that_arrive_during_a_commit_share_the_next(world):
    world.disk.slow = True
    answers = [request_add(world, name) for name in "abcb"]
    world.store.finish_commit()
    world.store.finish_commit()
    assert (list(world.jobs), world.disk.commits) == (["a", "b", "c"], 2)
    with pytest.raises(SchedulerError, match="already exists"):
        get_result(answers[-1])


@pytest.mark.parametrize(
    ("fault", "outcome"),
    [("refuse", "nothing was changed"), ("unsure", "outcome is unknown")],
)
def test_a_change_that_cannot_be_saved_is_refused_and_undone(world, fault, outcome):
    world.disk.fault = fault
    with pytest.raises(WriteError, match=f"the disk is full; .*{outcome}"):
        world.add()
    assert (world.jobs, world.engine.store_error) == ({}, "the disk is full")
    world.disk.fault = None
    world.advance(3)
    assert (world.disk.snapshot.jobs, world.engine.store_error) == ({}, None)


def test_due_slots_wait_for_the_store_and_then_catch_up(world):
    world.add("* * * * *")
    world.disk.fault = "refuse"
    world.advance(minutes=3)
    assert world.runs == []
    world.disk.fault = None
    world.advance(3)
    assert world.outcomes() == [("catch_up", "success", 3)]


def test_a_finished_run_is_saved_once_it_can_be_and_only_then_its_hook_starts(world):
    world.add("* * * * *", "sleep", **HOOK)
    run = world.run_now()
    world.disk.fault = "refuse"
    world.exit(1)
    world.advance(60)
    recorded = run.when_recorded()
    assert (recorded.called, world.hooks) == (False, [])
    world.disk.fault = None
    world.advance(3)
    assert (get_result(recorded).dropped_slots, len(world.hooks)) == (0, 1)
    assert world.slots_run == ["", "2027-01-04T00:01:00"]


def test_a_live_runs_pid_shows_at_once_and_is_saved_soon(world):
    world.add(command="sleep")
    world.run_now()
    pid = world.runs[0].session_leader.pid
    assert world.state().running.pid == pid
    world.advance(1)
    assert world.disk.snapshot.jobs["job"].state.running.pid == pid


def test_a_stop_interrupts_runs_and_hooks_within_ten_seconds(world):
    world.add(command="stubborn", kill_grace_seconds=500)
    world.add(id="failing", command="false", **HOOK)
    recorded = world.run_now().when_recorded()
    world.run_now("failing")
    world.shut_down()
    assert world.machine.alive == []
    assert get_result(recorded).status == "interrupted"
    with pytest.raises(SchedulerError, match=r"^scheduler is shutting down"):
        world.run_now()


def test_a_run_that_had_timed_out_keeps_its_status_through_a_stop(world):
    world.add(command="stubborn", timeout_seconds=1, kill_grace_seconds=500)
    world.run_now()
    world.advance(2)
    world.shut_down()
    assert world.records()[0].status == "timeout"


def test_a_run_whose_commit_a_stop_overtakes_is_recorded_and_never_started(world):
    world.add()
    world.disk.slow = True
    world.send("run_now", id="job")
    stopped = Deferred.fromCoroutine(world.engine.stop())
    world.disk.slow = False
    world.store.finish_commit()
    get_result(stopped)
    assert (world.runs, world.outcomes()) == ([], [("manual", "interrupted", 0)])


def test_a_run_that_is_spawning_when_a_stop_comes_is_stopped_too(world):
    world.add(command="sleep")
    world.send("run_now", id="job")
    world.shut_down()
    assert world.machine.alive == []
    assert world.outcomes() == [("manual", "interrupted", 0)]


@pytest.mark.parametrize("cmd", ["stop", "run_now"])
def test_nobody_waits_in_silence_for_a_record_that_cannot_be_saved(world, cmd):
    world.add(command="sleep")
    if cmd == "stop":
        world.run_now()
    answer = world.send(cmd, id="job", wait=True)
    world.disk.fault = "refuse"
    world.advance()
    if cmd == "run_now":
        world.exit()
    with pytest.raises(SchedulerError, match=r"^the disk is full; run .* has ended"):
        get_result(answer)


def test_a_stop_with_a_failing_store_still_ends_answers_and_logs(world, faults):
    world.add(command="sleep")
    recorded = world.run_now().when_recorded()
    world.disk.fault = "refuse"
    world.shut_down()
    with pytest.raises(SchedulerError, match="not saved"):
        get_result(recorded)
    assert "could not be saved" in faults[-1]["log_format"]


def test_after_a_crash_the_old_run_is_ended_before_a_new_one_starts(world):
    world.add("* * * * *", "stubborn")
    world.advance(100)
    world.crash_and_restart(60)
    world.advance(9)
    assert len(world.runs) == 1
    world.advance(1)
    [record] = world.records()
    assert (record.status, record.dropped_slots) == ("interrupted", 1)
    assert world.slots_run == ["2027-01-04T00:01:00", "2027-01-04T00:03:00"]


def test_after_a_crash_removed_jobs_and_hooks_are_ended_too(world):
    world.add(command="stubborn")
    world.add(id="failing", command="false", **HOOK)
    world.run_now()
    world.run_now("failing")
    world.remove()
    world.crash_and_restart(0)
    world.advance(10)
    assert (world.machine.alive, len(world.hooks)) == ([], 1)


@pytest.mark.parametrize("steps", range(1, 12))
def test_a_crash_at_any_step_runs_a_slot_and_its_hook_at_most_once(world, steps):
    world.add("2027-01-04T00:01:00Z", "false", **HOOK)
    world.crash()
    world.boot(Lifetime(steps))
    world.advance(31)
    world.crash_and_restart(0)
    world.advance(100)
    [record] = world.records()
    assert len(world.runs) <= 1
    assert [hook["BOSS_SCHED_STATUS"] for hook in world.hooks] == [record.status]
    assert world.machine.alive == []


def test_a_fault_in_one_request_leaves_no_half_of_it(world):
    def faulty(transaction):
        transaction.put(Job(parse_spec(build_job_data(id="half"))))
        raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        get_result(world.engine.commit_change(faulty))
    world.add()
    assert list(world.jobs) == ["job"]


def test_a_fault_in_deciding_one_job_delays_no_other(world, faults, monkeypatch):
    real = starts.start_due_run
    monkeypatch.setattr(
        starts,
        "start_due_run",
        lambda d, job, at: real(d, job, at) if job.id == "job" else 1 / 0,
    )
    world.add("* * * * *", id="cursed")
    world.add("* * * * *")
    world.advance(120)
    assert len(world.records()) == 2
    assert "internal error" in world.state("cursed").disabled_reason
    faults.clear()


@pytest.mark.parametrize(
    ("owner", "name", "status"),
    [(FakeRunner, "start", "failed"), (outcomes, "update_failure_count", "success")],
)
def test_a_fault_in_one_run_leaves_a_record_and_the_job_goes_on(
    world, faults, monkeypatch, owner, name, status
):
    world.add("* * * * *")
    with monkeypatch.context() as patch:
        patch.setattr(owner, name, lambda *args: 1 / 0)
        world.advance(60)
    world.advance(60)
    assert [record.status for record in world.records()] == [status, "success"]
    faults.clear()


def test_while_state_json_is_replaced_slots_wait_and_the_user_is_notified(world):
    world.add(max_lateness_seconds=86_400)
    world.disk.is_replaced = True
    world.advance(hours=3)
    assert world.runs == []
    assert world.health().reason == "waiting for a restart of the daemon"
    [message] = world.messages
    assert message.startswith("No job can start: state.json was replaced")
    world.disk.is_replaced = False
    world.advance(30)
    assert world.outcomes() == [("catch_up", "success", 3)]
