"""The real clock, store and runner pass the same tests as the fakes that stand in."""

import os
import signal
import time

import pytest
from pytest_twisted import ensureDeferred
from twisted.internet import reactor
from zope.interface.verify import verifyObject

from bosssched.core.interfaces import (
    IClock,
    IProcess,
    IRunner,
    IStore,
    Launch,
    Order,
    Trace,
)
from bosssched.core.record import Status
from bosssched.daemon import run as run_module
from bosssched.daemon.clock import SystemClock
from bosssched.daemon.descriptors import Descriptors
from bosssched.daemon.notes import PidNotes
from bosssched.daemon.runner import Runner
from bosssched.daemon.store import ThreadedStore
from bosssched.store.files import FileStore
from bosssched.store.statefile import read_state
from tests.core.fakes import Disk, FakeClock, FakeRunner, FakeStore, Machine
from tests.e2e.harness import is_alive
from tests.store.samples import numbers, record, snapshot_of


@pytest.mark.parametrize("clock", [FakeClock(time.time_ns()), SystemClock(reactor)])
def test_a_clock_tells_the_time_of_day_in_nanoseconds(clock):
    verifyObject(IClock, clock)
    assert abs(clock.wall() - time.time_ns()) < 3600 * 10**9


@pytest.fixture(params=["fake", "real"])
def store(request, home):
    if request.param == "fake":
        yield FakeStore(Disk())
        return
    real = ThreadedStore(reactor, FileStore(home, read_state(home)))
    real.startService()
    yield real
    real.stopService()


@pytest.fixture(params=[0, 30_000], ids=["small", "large"])
def size(request):
    return request.param


@ensureDeferred
async def test_a_store_keeps_the_last_fifty_records_oldest_first(store, size):
    verifyObject(IStore, store)
    for first in range(0, 60, 20):
        records = [record(number, size=size) for number in range(first, first + 20)]
        await store.commit(snapshot_of("job"), records, [])
    assert numbers(await store.history("job", 99, False)) == list(range(10, 60))
    assert numbers(await store.history("job", 2, False)) == [58, 59]
    assert await store.history("job", 0, False) == []
    assert await store.history("other", 9, False) == []


@ensureDeferred
async def test_a_store_merges_all_jobs_and_can_keep_to_failures(store, size):
    statuses = [Status.TIMEOUT, Status.SUCCESS, Status.SKIPPED]
    for n in range(7):
        await store.commit(
            snapshot_of(), [record(n, "ab"[n % 2], size, statuses[n % 3])], []
        )
    assert numbers(await store.history(None, 4, False)) == [3, 4, 5, 6]
    assert numbers(await store.history(None, 9, True)) == [0, 3, 6]


@ensureDeferred
async def test_a_store_forgets_before_it_adds(store, size):
    old = [record(n, job_id, size) for n, job_id in enumerate("aaabbb")]
    await store.commit(snapshot_of(), old, [])
    await store.commit(snapshot_of(), [record(9, "a")], ["a", "b"])
    assert numbers(await store.history(None, 9, False)) == [9]
    assert (store.has_history("a"), store.has_history("b")) == (True, False)


@pytest.fixture
def make_real_runner(home):
    os.mkdir(os.path.dirname(home.pids))
    handler = signal.getsignal(signal.SIGCHLD)

    def make():
        runner = Runner(reactor, PidNotes(home.pids), Descriptors(), 0o022)
        runner.reaper.install()
        return runner

    yield make
    signal.signal(signal.SIGCHLD, handler)


@pytest.fixture(params=["fake", "real"])
def runner(request, make_real_runner):
    if request.param == "real":
        return make_real_runner()
    return FakeRunner(Machine(), SystemClock(reactor))


def launch(*command, timeout=60):
    return Launch(
        key="r1",
        command=command,
        cwd=None,
        env={},
        timeout_seconds=timeout,
        grace_seconds=5,
    )


async def start(runner, launch, on_output=print):
    [process] = await runner.start([Order(launch, on_output)])
    return process


def trace(key):
    variables = {"BOSS_SCHED_RUN_ID": "none such"}
    return Trace(key=key, leader=None, since=0, variables=variables, grace_seconds=1)


@pytest.mark.parametrize(
    ("command", "status", "exit_code", "number"),
    [
        (["true"], "success", 0, None),
        (["false"], "failed", 1, None),
        (["missing"], "spawn_error", None, None),
        (["sleep", "99"], "timeout", None, 15),
    ],
)
@ensureDeferred
async def test_a_runner_says_how_a_process_ended(
    runner, command, status, exit_code, number
):
    verifyObject(IRunner, runner)
    room = runner.room()
    process = await start(runner, launch(*command, timeout=0.1 if number else 60))
    verifyObject(IProcess, process)
    outcome = await process.ended
    assert (outcome.status, outcome.exit_code, outcome.signal) == (
        status,
        exit_code,
        number,
    )
    assert runner.room() == room


@ensureDeferred
async def test_a_runner_stops_a_process(runner):
    room = runner.room()
    process = await start(runner, launch("sleep", "99"))
    assert runner.room() == room - 1
    process.stop("because", 5)
    outcome = await process.ended
    assert (outcome.status, outcome.detail[:7]) == ("interrupted", "because")


@ensureDeferred
async def test_a_runner_knows_what_was_started(runner):
    await (await start(runner, launch("true"))).ended
    started, never = runner.recover([trace("r1"), trace("r2")])
    assert ((await started.ended).status, never) == ("interrupted", None)


@pytest.mark.parametrize("where", ["output", "timer"])
@ensureDeferred
async def test_a_fault_of_ours_fails_the_run_and_kills_it(
    make_real_runner, monkeypatch, where
):
    def fault(*args):
        raise ZeroDivisionError

    if where == "timer":
        monkeypatch.setattr(run_module.Run, "_exit_or_timeout", fault)
    process = await start(
        make_real_runner(), launch("sh", "-c", "echo; exec sleep 99"), fault
    )
    outcome = await process.ended
    assert (outcome.status, outcome.detail[:14]) == ("failed", "internal error")
    assert not is_alive(process.leader.pid)


@ensureDeferred
async def test_a_process_that_outlasts_sigkill_is_named_and_holds_nothing_up(
    make_real_runner, monkeypatch
):
    monkeypatch.setattr("bosssched.daemon.group._KILL_WAIT_SECONDS", 0.01)
    process = await start(make_real_runner(), launch("sleep", "99"))
    with monkeypatch.context() as patch:
        patch.setattr(os, "killpg", lambda pgid, number: None)
        process.stop("because", 0)
        outcome = await process.ended
    os.kill(process.leader.pid, signal.SIGKILL)
    assert f"could not end pid {process.leader.pid}" in outcome.detail
