"""The launcher as macOS has it, built for this machine, around a real daemon."""

import os
import shlex
import shutil
import signal
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest

from tests.e2e.harness import is_alive, temporary_sandbox, wait_for
from tests.packaging.conftest import PACKAGING

pytestmark = pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")

AS_IF_FROZEN = f"""
import runpy, sys
sys.frozen = True
runpy.run_path({str(PACKAGING / "entry.py")!r}, run_name="__main__")
"""


@pytest.fixture(scope="module")
def launcher(bundle, tmp_path_factory):
    tree = tmp_path_factory.mktemp("tree")
    entry = shlex.join([sys.executable, "-c", AS_IF_FROZEN])
    (tree / "boss-sched").write_text(f'#!/bin/sh\nexec {entry} "$@"\n')
    launcher = tmp_path_factory.mktemp("launcher") / "boss-sched"
    bundle["link"](tree, launcher, "-DSTAYS_AS_PARENT=1")
    return launcher


@pytest.fixture
def user():
    with temporary_sandbox() as sandbox:
        sandbox.env["XDG_DATA_HOME"] = str(sandbox.root)
        yield sandbox


@pytest.fixture
def daemon(user, launcher):
    """The daemon's own process, with a live run. The launcher is user.process."""
    user.start([launcher, "daemon"])
    user.add("echo $$ > pid; exec sleep 60")
    user.ask("run_now", id="job")
    user.pid_from("pid")
    return psutil.Process(user.ask("status")["pid"])


def test_the_launcher_is_the_parent_and_a_job_gets_nothing_of_it(
    user, daemon, launcher
):
    assert daemon.parent().pid == user.process.pid
    assert daemon.parent().exe() == str(launcher)
    job = psutil.Process(user.pid_from("pid"))
    wait_for(lambda: job.num_fds() == 3)
    assert "LIFELINE" not in user.run("env", id="env")["stdout"]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
def test_a_signal_to_the_launcher_stops_the_daemon_cleanly(user, daemon, number):
    assert user.stop(number) == 0
    assert not daemon.is_running()
    assert not is_alive(user.pid_from("pid"))


def test_killing_the_launcher_kills_the_daemon_for_the_next(user, daemon, launcher):
    user.kill()
    wait_for(lambda: not is_alive(daemon.pid))
    assert "shutting down" not in user.log
    [record] = user.start([launcher, "daemon"]).history(at_least=1)
    assert record["status"] == "interrupted"


def test_the_launcher_dies_as_the_daemon_does(user, daemon):
    daemon.kill()
    assert user.process.wait(30) == -signal.SIGKILL


def test_at_a_restart_it_is_the_launcher_that_becomes_the_new_file(user, launcher):
    installed = shutil.copy(launcher, user.root / "installed")
    user.start([installed, "daemon"])
    before = user.run("env | grep -v BOSS_SCHED_RUN_ID | sort")["stdout"]
    parent = psutil.Process(user.process.pid)
    descriptors = parent.num_fds()
    os.rename(shutil.copy(launcher, user.root / "new"), installed)
    daemon = psutil.Process(user.json("restart")["pid"])
    assert daemon.pid != user.pid and daemon.parent() == parent
    assert parent.num_fds() == descriptors
    assert user.ask("run_now", id="job", wait=True)["stdout"] == before
    user.kill()
    wait_for(lambda: not is_alive(daemon.pid))


def test_the_exit_code_is_the_daemons_though_the_caller_ignores_children(
    user, launcher
):
    user.home.mkdir()
    (user.home / "state.json").write_text("{")
    process = user.spawn(
        [launcher, "daemon"],
        preexec_fn=lambda: signal.signal(signal.SIGCHLD, signal.SIG_IGN),
    )
    assert process.wait(30) == 1
    assert "state.json" in user.log and "cannot wait" not in user.log


def test_the_lifeline_is_not_mistaken_for_a_closed_stream(user, launcher):
    user.start([launcher, "daemon"], preexec_fn=lambda: os.close(0))
    assert user.run("echo hi")["stdout"] == "hi\n"
    assert user.stop() == 0


def command_line(process):
    # On macOS it can't always be read, as in the middle of an exec.
    with suppress(psutil.AccessDenied, SystemError):
        return " ".join(process.cmdline())
    return ""


def test_other_commands_stay_one_process(user, launcher):
    user.start()
    with subprocess.Popen([launcher, "watch"], env=user.env) as watch:
        process = psutil.Process(watch.pid)
        try:
            wait_for(lambda: "entry.py" in command_line(process))
            assert process.children() == []
        finally:
            watch.kill()
