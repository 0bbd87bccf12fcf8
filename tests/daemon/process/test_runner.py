"""The real runner passes the same tests as the fake that stands in, and some more."""

import gc
import os
import signal
import subprocess
import sys
import weakref
from contextlib import suppress
from threading import Event

import pytest
from attrs import evolve
from pytest_twisted import ensureDeferred
from twisted.internet import reactor
from twisted.internet.task import deferLater
from zope.interface.verify import verifyObject

from bosssched.daemon.clock import SystemClock
from bosssched.daemon.descriptors import Descriptors
from bosssched.daemon.process import identity
from bosssched.daemon.process.pid_file import PidFile
from bosssched.daemon.process.runner import Runner
from bosssched.scheduler.interfaces import (
    IProcess,
    IRunner,
    Launch,
    ProcessTrace,
    Program,
    Role,
)
from tests.e2e.harness import is_alive
from tests.scheduler.fakes import FakeRunner, Machine


@pytest.fixture
def make_runner(home):
    os.mkdir(os.path.dirname(home.pid_file))
    return lambda: Runner(reactor, home.pid_file, Descriptors(), 0o022)


@pytest.fixture(params=["fake", "real"])
def runner(request, make_runner):
    if request.param == "real":
        return make_runner()
    return FakeRunner(Machine(), SystemClock(reactor))


def launch(*command, timeout=60, role=Role.RUN):
    return Launch(
        key="r1",
        role=role,
        command=command,
        cwd=None,
        env={},
        timeout_seconds=timeout,
        grace_seconds=5,
    )


def trace(key):
    variables = {"BOSS_SCHED_RUN_ID": f"{key} of {os.getpid()}"}
    return ProcessTrace(
        key=key, session_leader=None, since=0, variables=variables, grace_seconds=1
    )


async def until(condition):
    while not condition():
        await deferLater(reactor, 0.01)


@pytest.mark.parametrize(
    ("command", "ending"),
    [
        (["true"], ("success", 0, None)),
        (["false"], ("failed", 1, None)),
        (["missing"], ("spawn_error", None, None)),
        (["sleep", "99"], ("timeout", None, 15)),
    ],
)
@ensureDeferred
async def test_it_says_how_a_process_ended(runner, command, ending):
    verifyObject(IRunner, runner)
    room = runner.count_free_capacity()
    process = runner.start(launch(*command, timeout=0.5 if ending[2] else 60), print)
    verifyObject(IProcess, process)
    outcome = await process.ended
    assert (outcome.status, outcome.exit_code, outcome.signal) == ending
    assert process.started.called
    assert runner.count_free_capacity() == room


@pytest.mark.parametrize("has_started", [True, False])
@ensureDeferred
async def test_it_stops_a_process(runner, has_started):
    room = runner.count_free_capacity()
    process = runner.start(launch("sleep", "99"), print)
    assert runner.count_free_capacity() == room - 1
    if has_started:
        await process.started
    process.stop("because", 5)
    outcome = await process.ended
    assert (outcome.status, outcome.detail[:7]) == ("interrupted", "because")
    assert outcome.signal == (15 if has_started else None)


@ensureDeferred
async def test_it_knows_what_was_started(runner, make_runner):
    await runner.start(launch("true"), print).ended
    successor = make_runner() if isinstance(runner, Runner) else runner
    started, never = successor.recover([trace("r1"), trace("r2")])
    assert ((await started.ended).status, never) == ("interrupted", None)


@ensureDeferred
async def test_it_names_what_is_not_there(runner):
    assert await runner.find_unusable_directories(["/", "/missing"]) == {
        "/missing": "is not a directory"
    }
    assert await runner.find_missing_programs({Program("sh"), Program("missing")}) == {
        Program("missing")
    }


@pytest.mark.parametrize("program", ["true", "false", "missing"])
@ensureDeferred
async def test_a_finished_run_does_not_wait_for_the_collector(make_runner, program):
    class Run:
        def write(self, chunk):
            pass

    run, runner = Run(), make_runner()
    run.process, reference = runner.start(launch(program), run.write), weakref.ref(run)
    gc.disable()
    try:
        await run.process.ended
        del run
        assert reference() is None
    finally:
        gc.enable()


@ensureDeferred
async def test_a_name_that_no_file_can_have_is_not_there(make_runner):
    names = ["~\0", "/\0", "/\ud800", "/" + "x" * 5000]
    assert len(await make_runner().find_unusable_directories(names)) == len(names)
    assert len(
        await make_runner().find_missing_programs([*map(Program, names)])
    ) == len(names)


@ensureDeferred
async def test_no_lookup_of_many_is_taken_for_a_hung_mount(make_runner):
    answers = await make_runner().find_unusable_directories(
        [f"/missing/{n}" for n in range(10_000)]
    )
    assert set(answers.values()) == {"is not a directory"}


@ensureDeferred
async def test_a_hook_that_was_cancelled_has_not_started(make_runner):
    hook = make_runner().start(launch("true", role=Role.HOOK), print)
    hook.stop("because", 5)
    assert make_runner().recover([trace("r1")]) == [None]


@ensureDeferred
async def test_a_start_with_nothing_to_recover_reads_no_environment(
    make_runner, home, monkeypatch
):
    runner = make_runner()
    await runner.start(launch("missing", role=Role.CHECK), print).ended
    assert PidFile(home.pid_file).load() == {"r1": None}
    runner.forget("r1")
    await until(lambda: not PidFile(home.pid_file).load())
    successor, read = make_runner(), []
    monkeypatch.setattr(identity, "read_environment", read.append)
    assert (successor.recover([]), read) == ([], [])


@pytest.mark.parametrize("role", [Role.CHECK, Role.NOTIFIER])
@pytest.mark.parametrize("has_pid", [True, False])
@ensureDeferred
async def test_what_the_store_does_not_know_is_ended_after_a_crash(
    make_runner, home, role, has_pid
):
    key, output = f"{role.name}-{os.getpid()}", []
    stubborn = launch("sh", "-c", "trap '' TERM; echo; sleep 99", role=role)
    process = make_runner().start(evolve(stubborn, key=key), output.append)
    await until(lambda: output)
    if not has_pid:
        PidFile(home.pid_file).add(key, None)
    assert make_runner().recover([]) == []
    assert (await process.ended).signal == 9


@ensureDeferred
async def test_a_run_of_version_0_1_is_its_group_and_not_our_session(make_runner):
    old = trace("old")
    run = subprocess.Popen(["sleep", "99"], process_group=0, env=old.variables)
    await until(lambda: identity.read_environment(run.pid) == old.variables)
    [stale] = make_runner().recover([old])
    assert "process group terminated" in (await stale.ended).detail
    assert not is_alive(run.pid)
    run.wait()


LEADER_OF_TWO_GROUPS = """
import subprocess, sys
for mark in sys.argv[1:]:
    child = subprocess.Popen(
        [sys.executable, "-c", "import signal; print(flush=True); signal.pause()"],
        env={"BOSS_SCHED_RUN_ID": mark},
        process_group=0,
        stdout=subprocess.PIPE,
    )
    child.stdout.readline()
    print(child.pid, flush=True)
sys.stdin.read()
"""


@pytest.mark.parametrize(
    ("leader_is", "other_is", "other_survives"),
    [
        ("unrelated", "unrelated", True),  # The terminal that started version 0.1.
        ("gone", "unrelated", True),  # The same, closed since.
        ("gone", "the run's", False),
        ("the run's", "unrelated", False),  # It has cleared its environment.
    ],
)
@ensureDeferred
async def test_with_no_pid_a_whole_session_is_ended_only_if_it_is_the_runs(
    make_runner, leader_is, other_is, other_survives
):
    old = trace("old")
    marks = {"the run's": old.variables["BOSS_SCHED_RUN_ID"], "unrelated": "other"}
    with subprocess.Popen(
        [
            sys.executable,
            "-c",
            LEADER_OF_TWO_GROUPS,
            marks["the run's"],
            marks[other_is],
        ],
        env={"BOSS_SCHED_RUN_ID": marks.get(leader_is, "")},
        start_new_session=True,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as leader:
        run, other = int(leader.stdout.readline()), int(leader.stdout.readline())
        try:
            if leader_is == "gone":
                leader.communicate()
            [stale] = make_runner().recover([old])
            assert "process group terminated" in (await stale.ended).detail
            assert (is_alive(run), is_alive(other)) == (False, other_survives)
            assert is_alive(leader.pid) is (leader_is == "unrelated")
        finally:
            for pid in filter(is_alive, [run, other]):
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)


@ensureDeferred
async def test_a_hung_mount_is_asked_once_and_spoils_no_other_answer(
    make_runner, monkeypatch
):
    mounted, asked, stat, access = Event(), [], os.path.isdir, os.access

    def hanging(call):
        def wrapper(path, *args):
            if path.startswith("/mount"):
                asked.append(path)
                mounted.wait()
            return call(path, *args)

        return wrapper

    monkeypatch.setattr(os.path, "isdir", hanging(stat))
    monkeypatch.setattr(os, "access", hanging(access))
    runner, hung = make_runner(), [f"/mount/{n}" for n in range(20)]
    for _ in range(2):
        answer = runner.find_unusable_directories([*hung, "/", "/missing"])
        assert not answer.called
        assert await answer == {
            **dict.fromkeys(hung, "is not responding; is it mounted?"),
            "/missing": "is not a directory",
        }
    assert sorted(asked) == sorted(hung)
    programs = [Program("/mount/program"), Program("missing")]
    assert await runner.find_missing_programs(programs) == {Program("missing")}
    mounted.set()
    while (await runner.find_unusable_directories(hung[:1]))[
        hung[0]
    ] != "is not a directory":
        await deferLater(reactor, 0.01)
