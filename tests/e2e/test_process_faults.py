"""Runs on a machine that misbehaves."""

import fcntl
import resource
import shutil
import signal
import sys

import psutil
import pytest

from tests.e2e.harness import (
    in_seconds,
    wait_for,
)


@pytest.fixture
def lease(daemon):
    """An open, leased script. Running it blocks, as on a hung mount, until closed."""
    if sys.platform != "linux":
        pytest.skip("only Linux has file leases")
    script = daemon.root / "hung"
    script.write_text("#!/bin/sh\necho ran >> ran\n")
    script.chmod(0o700)
    previous = signal.signal(signal.SIGIO, lambda *_: None)
    with script.open() as file:
        fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        yield file
    signal.signal(signal.SIGIO, previous)


@pytest.mark.parametrize("ending", ["success", "timeout", "interrupted"])
def test_a_spawn_that_hangs_blocks_nothing_else(daemon, lease, ending):
    daemon.add(command=[lease.name], timeout_seconds=2 if ending == "timeout" else 99)
    daemon.ask("run_now", id="job")
    assert daemon.run("true", id="other")["status"] == "success"
    assert not (daemon.user_home / "ran").exists()
    if ending == "interrupted":
        daemon.ask("stop", id="job")
    if ending != "success":
        daemon.history(at_least=1)
        assert (
            "is still not responding"
            in daemon.ask("run_now", id="job", wait=True)["detail"]
        )
    lease.close()
    assert daemon.history(at_least=1)[0]["status"] == ending
    daemon.stop()
    assert (daemon.user_home / "ran").exists() == (ending == "success")


def test_many_jobs_with_one_hung_program_cost_no_other_run_nor_the_stop(daemon, lease):
    if shutil.which("setpriv"):
        dies_with_parent = ["setpriv", "--pdeathsig", "KILL", "sleep", "99"]
        daemon.add(id="dies-with-parent", command=dies_with_parent)
        daemon.ask("run_now", id="dies-with-parent")
    job = {"schedule": in_seconds(1), "command": [lease.name]}
    hung = [job | {"name": f"hung{n}"} for n in range(200)]
    daemon.ask("apply", jobs=[*hung, job | {"name": "job", "command": ["true"]}])
    assert daemon.history(at_least=1)[0]["status"] == "success"
    assert len(daemon.ask("history", all=True)) == 1
    assert daemon.stop() == 0
    assert daemon.descendants() == []


def test_a_job_that_hangs_run_after_run_leaves_the_pool_to_others(daemon, lease):
    daemon.add(command=[lease.name], timeout_seconds=1, max_consecutive_failures=999)
    runs = [daemon.ask("run_now", id="job", wait=True) for _ in range(50)]
    assert (runs[0]["status"], runs[-1]["status"]) == ("timeout", "spawn_error")
    assert daemon.run("true", id="other")["status"] == "success"


def test_twenty_jobs_that_hang_each_on_its_own_stall_no_other(daemon, lease):
    job = {"schedule": in_seconds(1)}
    links = [daemon.root / f"link{n}" for n in range(20)]
    for link in links:
        link.symlink_to(lease.name)
    hung = [job | {"name": link.name, "command": [str(link)]} for link in links]
    daemon.ask("apply", jobs=[*hung, job | {"name": "job", "command": ["true"]}])
    assert daemon.history(at_least=1)[0]["status"] == "success"
    assert daemon.ask("status")["running"] == 20
    assert daemon.stop() == 0


def test_200_jobs_that_are_due_at_once_all_start(daemon):
    job = {"schedule": in_seconds(1), "command": ["sh", "-c", "echo >> ran; sleep 999"]}
    daemon.ask("apply", jobs=[job | {"name": f"j{n}"} for n in range(200)])
    assert len(daemon.lines("ran", 200)) == 200
    assert daemon.stop() == 0
    assert daemon.descendants() == []


@pytest.mark.skipif(
    sys.version_info < (3, 11, 6), reason="only later ones fork without the GIL"
)
def test_forks_that_hang_on_their_interpreter_block_no_other(daemon, lease):
    for number in range(5):
        script = daemon.root / f"script{number}"
        script.write_text(f"#!{lease.name}\n")
        script.chmod(0o700)
        daemon.add(id=f"j{number}", command=[str(script)])
        daemon.ask("run_now", id=f"j{number}")
    assert daemon.run("true")["status"] == "success"
    assert not (daemon.user_home / "ran").exists()
    lease.close()
    assert len(daemon.lines("ran", 5)) == 5


def limit_descriptors(hard):
    return lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (256, hard))


def test_a_soft_limit_is_raised_only_when_runs_need_it(sandbox):
    sandbox.start(preexec_fn=limit_descriptors(2048))
    assert sandbox.run("ulimit -n")["stdout"] == "256\n"
    job = {"schedule": in_seconds(0), "command": ["sleep", "999"]}
    sandbox.ask("apply", jobs=[job | {"name": f"j{n}"} for n in range(150)])
    wait_for(
        lambda: len(psutil.Process(sandbox.ask("status")["pid"]).children()) == 150
    )
    assert sandbox.stop() == 0
    assert sandbox.descendants() == []


# ulimit -u does not bind root. So this daemon's forks and thread starts are made to
# fail as they would at the limit: while the file "full" exists, or beyond $THREADS.
AT_THE_LIMIT = """
import errno, os, subprocess, threading
from bosssched.cli.main import main

def limit(owner, name, error):
    def limited(*args, **options):
        is_full = os.path.exists(os.environ["SANDBOX"] + "/full")
        if is_full or threading.active_count() > int(os.environ.get("THREADS", 999)):
            raise error
        return original(*args, **options)
    original = getattr(owner, name)
    setattr(owner, name, limited)

limit(threading.Thread, "start", RuntimeError("can't start new thread"))
limit(subprocess.Popen, "_execute_child", OSError(errno.EAGAIN, "Try again"))
main()
"""
LIMITED = [sys.executable, "-c", AT_THE_LIMIT, "daemon"]


def test_at_the_limit_on_processes_runs_name_it_and_all_else_goes_on(sandbox):
    sandbox.start(LIMITED)
    (sandbox.root / "full").touch()
    job = {"schedule": in_seconds(0), "command": ["true"], "cwd": "/"}
    sandbox.ask("apply", jobs=[job | {"name": f"j{n}"} for n in range(20)])
    for number in range(20):
        [record] = sandbox.history(f"j{number}", at_least=1)
        assert record["status"] == "spawn_error"
        assert "TasksMax" in record["detail"] and "ulimit -u" in record["detail"]
    (sandbox.root / "full").unlink()
    assert sandbox.run("true")["status"] == "success"
    assert sandbox.stop() == 0
    assert "Traceback" not in sandbox.log


@pytest.mark.parametrize("threads", range(5))
def test_a_daemon_that_cannot_have_its_threads_names_the_limit(sandbox, threads):
    assert sandbox.spawn(LIMITED, env={"THREADS": str(threads)}).wait(30) == 1
    assert "TasksMax" in sandbox.log and "Traceback" not in sandbox.log
