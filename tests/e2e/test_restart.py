"""``restart``, which puts an updated executable into use."""

import json
import os
import shutil
import signal
import socket
import subprocess
from pathlib import Path

import psutil
import pytest

from tests.e2e.harness import BIN, EXECUTABLE, Refused, wait_for

GATED = "echo $$ > pid; until [ -e go ]; do sleep 0.05; done"

APPLICATION = """
from twisted.application.service import Application
from bosssched.daemon import tap

options = tap.Options()
options.parseOptions([])
application = Application("host")
tap.makeService(options).setServiceParent(application)
"""


@pytest.fixture
def installed(sandbox):
    """A copy of the executable, which a daemon runs and an update may replace."""
    copy = Path(shutil.copy(EXECUTABLE, sandbox.root / "boss-sched"))
    sandbox.start([copy, "daemon"])
    yield copy
    assert "Traceback" not in sandbox.log


def replace_executable(installed, script):
    new = installed.with_name("new")
    new.write_text(f"#!/bin/sh\n{script}\n")
    new.chmod(0o755)
    new.rename(installed)


def start_run(sandbox):
    """Start a run that lasts until the file "go" exists, and return its id."""
    sandbox.add(GATED)
    run_id = sandbox.ask("run_now", id="job")["run_id"]
    sandbox.lines("pid")
    return run_id


def begin_restart(sandbox):
    """Start ``restart``, and return it with the line that says what it waits for."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    restart = sandbox.spawn([EXECUTABLE, "--json", "restart"], **pipes)
    return restart, restart.stderr.readline()


def test_an_update_in_a_live_run_ends_with_its_success(sandbox, installed):
    run_id, old = start_run(sandbox), sandbox.ask("status")
    replace_executable(installed, f'echo "$@" >> "$HOME/calls"; exec {EXECUTABLE} "$@"')
    restart, output = begin_restart(sandbox)
    assert f"waiting for run {run_id} of 'job'" in output
    assert sandbox.run("echo hi", id="other")["stdout"] == "hi\n"
    (sandbox.user_home / "go").touch()
    new = json.loads(restart.communicate(timeout=60)[0])
    assert new["started_at"] == sandbox.ask("status")["started_at"] != old["started_at"]
    assert (restart.returncode, sandbox.process.poll()) == (0, None)
    assert [record["status"] for record in sandbox.history()] == ["success"]
    *trials, start = sandbox.lines("calls")
    assert set(trials) == {"daemon --check"} and start.endswith("daemon")
    assert sandbox.stop() == 0


def test_a_broken_update_leaves_the_daemon_running(sandbox, installed):
    started_at = sandbox.ask("status")["started_at"]
    replace_executable(installed, "echo 'No module named twisted' >&2; exit 1")
    done = sandbox.cli("restart")
    assert done.returncode == 1
    assert str(installed) in done.stderr and "No module named twisted" in done.stderr
    assert sandbox.run("true")["status"] == "success"
    assert sandbox.ask("status")["started_at"] == started_at


@pytest.mark.parametrize("package", ["attrs", "twisted", "tzdata", "zope"])
def test_an_update_that_lacks_a_library_of_the_daemons_is_refused(
    sandbox, installed, package
):
    started_at = sandbox.ask("status")["started_at"]
    program = (
        f"import sys; sys.modules['{package}'] = None; "
        "from bosssched.cli.main import main; sys.exit(main())"
    )
    replace_executable(installed, f'exec {BIN}/python -c "{program}" "$@"')
    assert subprocess.run([installed, "version"]).returncode == 0
    done = sandbox.cli("restart")
    assert done.returncode == 1
    assert "cannot load the daemon" in done.stderr and package in done.stderr
    assert sandbox.ask("status")["started_at"] == started_at


def test_the_check_of_an_installation_starts_nothing(sandbox):
    assert sandbox.json("daemon", "--check") == {"ok": True}
    assert not sandbox.home.exists()


def test_an_executable_that_goes_after_its_trial_is_an_exit_that_a_service_sees(
    sandbox, installed
):
    replace_executable(installed, 'rm "$0"')
    sandbox.ask("restart")
    assert sandbox.process.wait(30) == 1
    assert f"{installed}: No such file" in sandbox.log


def test_ctrl_c_calls_it_off(daemon):
    started_at, _ = daemon.ask("status")["started_at"], start_run(daemon)
    restart, _ = begin_restart(daemon)
    restart.send_signal(signal.SIGINT)
    assert "is cancelled" in restart.communicate(timeout=30)[1]
    assert restart.returncode == 130
    (daemon.user_home / "go").touch()
    daemon.history(at_least=1)
    # A restart that was still pending would refuse this run, or come before its end.
    assert daemon.run(f"{EXECUTABLE} version", id="later")["status"] == "success"
    assert daemon.run("true", id="last")["status"] == "success"
    assert daemon.ask("status")["started_at"] == started_at


def test_a_client_that_half_closes_and_then_leaves_calls_it_off(sandbox, installed):
    started_at, _ = sandbox.ask("status")["started_at"], start_run(sandbox)
    replace_executable(installed, "echo >> trials")
    with sandbox.connect() as client:
        client.send({"cmd": "restart"})
        client.socket.shutdown(socket.SHUT_WR)
        assert client.receive()["event"] == "waiting"
    (sandbox.user_home / "go").touch()
    sandbox.history(at_least=1)
    # A restart that went ahead would try the executable again before this run.
    assert sandbox.run("true", id="later")["status"] == "success"
    assert len(sandbox.lines("trials")) == 1
    assert sandbox.ask("status")["started_at"] == started_at


def test_now_interrupts_the_runs_and_names_them(daemon):
    run_id = start_run(daemon)
    done = daemon.cli("restart", "--now")
    assert done.returncode == 0 and f"interrupting run {run_id}" in done.stderr
    assert done.stdout.startswith("restarted: boss-sched ")
    assert [record["status"] for record in daemon.history()] == ["interrupted"]


def test_sigterm_does_not_wait_and_is_not_taken_for_the_restart(daemon):
    start_run(daemon)
    restart, _ = begin_restart(daemon)
    assert daemon.stop() == 0
    assert "shutting down" in restart.communicate(timeout=30)[1]
    assert restart.returncode == 1


def test_a_job_can_not_wait_for_itself(daemon):
    record = daemon.run(f"{EXECUTABLE} restart")
    assert record["exit_code"] == 1 and "wait for that job" in record["stderr"]


def test_runs_inherit_the_same_after_it_and_get_new_ids(sandbox):
    def as_under_nohup():
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        os.umask(0o027)

    sandbox.start(env={"LANG": "C", "LC_ALL": ""}, preexec_fn=as_under_nohup)
    sandbox.add("umask; env | grep -v RUN_ID | sort")
    records = []
    for _ in range(3):
        records.append(sandbox.ask("run_now", id="job", wait=True))
        sandbox.json("restart")
        sandbox.process.send_signal(signal.SIGHUP)
    assert len({record["stdout"] for record in records}) == 1
    assert len({record["run_id"] for record in records}) == 3
    assert records[0]["stdout"].startswith("0027\n")
    assert sandbox.answers() and sandbox.stop() == 0


def test_no_descriptor_is_left_over(daemon):
    def count():
        return psutil.Process(daemon.json("restart")["pid"]).open_files()

    assert len(count()) == len(count()) == len(count())


@pytest.mark.parametrize("options", [[], ["--logfile", "twistd.log"]])
def test_a_detached_twistd_becomes_the_executable_and_still_logs(sandbox, options):
    assert sandbox.spawn([BIN / "twistd", *options, "boss-sched"]).wait(60) == 0
    pid = wait_for(sandbox.answers)["pid"]
    assert sandbox.json("restart")["pid"] == pid
    run_id = sandbox.run("true")["run_id"]
    wait_for(lambda: run_id in (sandbox.home / "daemon.log").read_text())


def test_twist_becomes_the_executable(sandbox):
    sandbox.start([BIN / "twist", "boss-sched"])
    assert sandbox.json("restart")["pid"] == sandbox.pid


def test_an_application_that_contains_the_daemon_is_never_replaced(sandbox):
    (sandbox.root / "host.tac").write_text(APPLICATION)
    old = sandbox.start([BIN / "twistd", "-ny", "host.tac"]).ask("status")
    with pytest.raises(Refused, match="restart that application instead"):
        sandbox.ask("restart", now=True)
    assert sandbox.run("true")["status"] == "success"
    assert sandbox.ask("status")["started_at"] == old["started_at"]
    assert old["executable"] is None
