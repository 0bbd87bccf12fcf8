"""When a restart takes place, and that it interrupts no run."""

from random import Random

import pytest
from twisted.internet.defer import CancelledError, Deferred

from bosssched.errors import SchedulerError, ShuttingDown
from bosssched.model.record import Status
from bosssched.scheduler.interfaces import Role
from tests.scheduler.world import World, get_result


class RestartClient:
    """A client that has asked for a restart."""

    def __init__(self, world, **fields):
        self.awaited_jobs, self._is_client_gone, self._waiting = [], False, Deferred()
        self.reply = world.send("restart", self, **fields)
        world.advance(0)

    def send(self, event):
        self.awaited_jobs.append([run["job_id"] for run in event["runs"]])

    def cancel_on_disconnect_or_stop(self, waiting):
        self._waiting = waiting
        if self._is_client_gone:
            waiting.cancel()
        return waiting

    def has_disconnected(self):
        return self._is_client_gone

    def leave(self):
        self._is_client_gone = True
        self._waiting.addErrback(lambda _: None).cancel()


def trials(world):
    return [check.launch.command for check in world.started(Role.CHECK)]


def install(world, seconds):
    """From now on the executable takes this long to load its daemon."""

    def slow_down(process):
        if process.launch.command == ("slow", "daemon", "--check"):
            process.call_later(seconds, process.exit, 0)

    world.executable, world.machine.on_spawn = "slow", slow_down
    world.crash_and_restart(0)


def test_an_idle_daemon_tries_the_executable_and_becomes_it(world):
    client = RestartClient(world)
    assert trials(world) == [("true", "daemon", "--check")]
    assert (world.restarts, client.awaited_jobs) == (["true"], [])
    assert get_result(client.reply)["interrupted"] == []


def test_it_waits_for_a_long_run_and_delays_no_slot(world):
    world.add(command="take 10800", id="backup", timeout_seconds=20000)
    world.add("30 * * * *", id="mail")
    world.run_now("backup")
    client = RestartClient(world)
    world.advance(10799)
    assert (world.restarts, client.awaited_jobs) == ([], [["backup"]])
    assert [r.status for r in world.records("mail")] == [Status.SUCCESS] * 3
    world.advance(1)
    assert world.restarts == ["true"]
    assert world.records("backup")[0].status is Status.SUCCESS
    assert len(trials(world)) == 2  # The file may have changed in three hours.


def test_it_names_the_run_that_it_waits_for_next(world):
    world.add(command="take 60", id="first")
    world.add({"kind": "after", "job": "first"}, command="take 60", id="second")
    world.run_now("first")
    client = RestartClient(world)
    world.advance(119)
    assert (world.restarts, client.awaited_jobs) == ([], [["first"], ["second"]])


def test_it_waits_for_a_hook(world):
    world.ask("notify", notify="off")
    world.add(command="false", on_failure=["take", "20"], on_failure_after=1)
    world.advance_to("2027-01-04T01:00:01Z")
    RestartClient(world)
    world.advance(18)
    assert world.restarts == []
    world.advance(2)
    assert world.state().last_hook.outcome.status is Status.SUCCESS
    assert world.restarts == ["true"]


def test_it_waits_for_the_notifier_which_would_else_be_called_twice(world):
    world.ask("notify", notify=["take", "50"])
    world.add(command="false")
    world.advance_to("2027-01-04T01:00:00Z")
    assert any(world.advance(10) or world.machine.alive for _ in range(2000))
    RestartClient(world)
    assert world.restarts == []
    world.advance(50)
    assert (world.notifications, world.restarts) == ([("trouble", "job")], ["true"])


@pytest.mark.parametrize("executable", ["false", "missing", None])
@pytest.mark.parametrize("is_busy", [False, True])
def test_an_executable_that_does_not_work_is_refused_at_once(
    world, executable, is_busy
):
    world.executable = executable
    world.crash_and_restart(0)
    world.add(command="take 60")
    if is_busy:
        world.run_now()
    with pytest.raises(
        SchedulerError, match="the daemon was not restarted, and is still running"
    ) as refusal:
        get_result(RestartClient(world).reply)
    assert (refusal.value.code, world.restarts) == ("cannot_restart", [])
    world.advance_to("2027-01-04T01:02:00Z")
    assert len(world.records()) == 1 + is_busy


@pytest.mark.parametrize("after", [0.5, 30, 60.5])
def test_a_client_that_leaves_calls_it_off(world, after):
    install(world, seconds=1)
    world.add(command="take 60")
    world.run_now()
    client = RestartClient(world)
    world.advance(after)
    client.leave()
    world.advance(100)
    assert (world.restarts, world.engine.became_idle.listeners) == ([], [])
    with pytest.raises(CancelledError):
        get_result(client.reply)


def test_now_does_not_wait_and_names_what_it_interrupts(world):
    world.add(command="take 60")
    run = world.run_now()
    reply = get_result(RestartClient(world, now=True).reply)
    assert reply["interrupted"] == [{"job_id": "job", "run_id": run.id}]
    assert world.restarts == ["true"]


def test_a_stop_that_comes_first_is_no_restart(world):
    install(world, seconds=1)
    client = RestartClient(world)
    world.shut_down()
    with pytest.raises(ShuttingDown):
        get_result(client.reply)
    assert world.restarts == []


def test_a_job_whose_gaps_are_shorter_than_the_trial_can_not_starve_it(world):
    install(world, seconds=0.7)
    world.add("* * * * * *", command="take 0.6")
    world.advance(1.1)
    RestartClient(world)
    world.advance(3)
    assert world.restarts == ["slow"]


def test_a_trial_does_not_outlast_a_long_run_that_began_during_it(world):
    install(world, seconds=1)
    world.add(command="take 500")
    RestartClient(world)
    world.run_now()
    world.advance(502)
    assert (len(trials(world)), world.restarts) == (2, ["slow"])


@pytest.mark.parametrize("seed", range(40))
def test_no_slot_is_lost_or_doubled_whenever_it_is_asked_for(faults, seed):
    world, random = World(), Random(seed)
    install(world, seconds=random.choice([0, 0.5, 2, 3]))
    world.add("*/10 * * * * *", command=f"take {random.choice([0, 1, 8])}")
    world.advance(10 + random.randrange(20) / 2)
    RestartClient(world)
    assert any(world.advance(0.5) or world.restarts for _ in range(60))
    world.advance(random.choice([0, 1]))  # The reactor takes a while to stop.
    stopped = Deferred.fromCoroutine(world.engine.stop())
    world.advance(0)
    get_result(stopped)
    world.boot()
    world.advance_to("2027-01-04T00:01:39.5Z")
    assert len(set(world.slots_run)) == len(world.slots_run) == 6
    assert {record.status for record in world.records()} == {Status.SUCCESS}
