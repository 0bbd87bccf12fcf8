"""A real daemon on a machine that misbehaves."""

import glob
import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial

import psutil
import pytest

from tests.e2e.harness import (
    EVERY_SECOND,
    NEVER,
    Refused,
    in_seconds,
    is_alive,
    wait_for,
)

LIBFAKETIME = glob.glob("/usr/lib/*/faketime/libfaketimeMT.so.1")
BLOCKING_FSYNC = """
#include <stdlib.h>
#include <unistd.h>
int fsync(int fd) {
    while (access(getenv("STALL_WHILE"), F_OK) == 0) usleep(10000);
    return fdatasync(fd);
}
"""


def test_nothing_is_lost_or_doubled_while_the_store_cannot_be_written(daemon):
    daemon.add("until [ -e go ]; do sleep 0.02; done; echo done > done")
    daemon.add("echo ran >> once", id="once", schedule=in_seconds(2))
    daemon.ask("run_now", id="job")
    obstacle = daemon.home / "state.json.tmp"
    wait_for(lambda: subprocess.run(["mkdir", obstacle]).returncode == 0)
    with pytest.raises(
        Refused, match=r"cannot write .*state.json.*nothing was changed"
    ):
        daemon.add(id="refused")
    assert "cannot write" in daemon.ask("status")["store_error"]
    (daemon.user_home / "go").touch()
    daemon.lines("done")
    obstacle.rmdir()
    assert daemon.history(at_least=1)[0]["status"] == "success"
    assert len(daemon.history("once", at_least=1)) == len(daemon.lines("once")) == 1
    assert daemon.ask("status")["store_error"] is None
    daemon.kill()
    assert [job["spec"]["id"] for job in daemon.start().ask("list")] == ["job", "once"]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has LD_PRELOAD")
@pytest.mark.skipif(not shutil.which("cc"), reason="needs cc")
def test_timeouts_fire_and_status_answers_while_the_disk_hangs(sandbox):
    shim, stall = sandbox.root / "shim.so", sandbox.root / "stall"
    compiler = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", shim]
    subprocess.run(compiler, input=BLOCKING_FSYNC.encode(), check=True)
    sandbox.start(env={"LD_PRELOAD": str(shim), "STALL_WHILE": str(stall)})
    sandbox.add("echo $$ > pid; exec sleep 99", timeout_seconds=2)
    sandbox.ask("run_now", id="job")
    stall.touch()
    with sandbox.connect() as blocked:
        blocked.send({"cmd": "disable", "id": "job"})
        pid = sandbox.pid_from("pid")
        wait_for(lambda: not is_alive(pid))
        assert sandbox.ask("get", id="job")["spec"]["enabled"]
        stall.unlink()
        assert blocked.receive()["ok"]
    assert sandbox.history(at_least=1)[0]["status"] == "timeout"


@pytest.mark.parametrize("wait", [False, True])
def test_stop_answers_while_the_store_cannot_be_written(daemon, wait):
    daemon.add("echo $$ > pid; exec sleep 99")
    daemon.ask("run_now", id="job")
    pid, obstacle = daemon.pid_from("pid"), daemon.home / "state.json.tmp"
    wait_for(lambda: subprocess.run(["mkdir", obstacle]).returncode == 0)
    with daemon.connect() as client:
        client.socket.settimeout(20)
        client.send({"cmd": "stop", "id": "job", "wait": wait})
        assert client.receive().get("code") == ("not_recorded" if wait else None)
    wait_for(lambda: not is_alive(pid))
    obstacle.rmdir()
    assert daemon.history(at_least=1)[0]["status"] == "interrupted"


def test_a_state_file_deleted_under_the_daemon_is_written_again(daemon):
    daemon.add()
    (daemon.home / "state.json").unlink()
    daemon.stop()
    assert daemon.start().ask("get", id="job")


@pytest.mark.parametrize("reader", ["gone", "never reads"])
def test_a_log_that_cannot_be_written_stops_nothing(sandbox, reader):
    sandbox.start(stderr=subprocess.PIPE)
    if reader == "gone":
        sandbox.process.stderr.close()
    job = {"name": "x", "schedule": NEVER, "command": ["true"]}
    sandbox.ask("apply", jobs=[job | {"id": f"{n:0200}"} for n in range(600)])
    assert sandbox.run("true")["status"] == "success"
    assert sandbox.stop() == 0
    sandbox.process.stderr.close()


def test_a_jobs_words_stay_text_in_the_log(daemon):
    daemon.run("", command=["{0} %s \x1b[2J\nforged"])
    wait_for(lambda: "'{0} %s \\x1b[2J\\nforged'" in daemon.log)
    assert "\x1b" not in daemon.log


def test_damaged_history_is_kept_and_reported_and_jobs_go_on(daemon):
    daemon.add("echo hello")
    for _ in range(3):
        daemon.ask("run_now", id="job", wait=True)
    daemon.stop()
    damaged = min((daemon.home / "history").glob("*/*"))
    damaged.write_text(damaged.read_text().replace("{", "rubbish", 1))
    daemon.start().ask("run_now", id="job", wait=True)
    assert len(daemon.history()) == 3
    assert daemon.ask("status")["damaged_history"] == [str(damaged)]
    assert wait_for(lambda: str(damaged) in daemon.log)
    assert damaged.read_text().startswith("rubbish")


def test_a_deleted_socket_is_exit_1_until_a_tick_puts_it_back(daemon):
    with daemon.connect() as client:
        client.send({"cmd": "status"})
        assert client.receive()["ok"]
        (daemon.home / "scheduler.sock").unlink()
        done = daemon.cli("status")
        assert (done.returncode, done.stdout) == (1, "")
        assert f"(pid {daemon.pid})" in done.stderr and "deleted" in done.stderr
        job = {"name": "ticker", "schedule": EVERY_SECOND, "command": ["true"]}
        client.send({"cmd": "add", "job": job})
        assert client.receive()["ok"]
    assert wait_for(daemon.answers)["pid"] == daemon.pid


def test_a_deleted_lock_file_lets_in_no_second_daemon_and_comes_back(daemon):
    lock = daemon.home / "scheduler.lock"
    lock.unlink()
    assert daemon.spawn().wait(30) == 0
    daemon.add(schedule=EVERY_SECOND)
    pid = daemon.ask("status")["pid"]
    wait_for(lambda: lock.exists() and lock.read_text() == f"{pid}\n")


def test_a_daemon_whose_home_was_replaced_writes_nothing_there_and_exits(daemon):
    daemon.add(schedule=EVERY_SECOND)
    os.kill(pid := daemon.ask("status")["pid"], signal.SIGSTOP)
    daemon.home.rename(daemon.root / "old")
    daemon.home.mkdir()
    os.kill(pid, signal.SIGCONT)
    assert daemon.process.wait(30) == 1
    assert os.listdir(daemon.home) == []


def limit_descriptors(hard):
    return lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (256, hard))


def try_to_connect(sandbox):
    """Connect, or return None: macOS refuses while the backlog of 128 is full."""
    with suppress(ConnectionRefusedError):
        return sandbox.connect()


@pytest.fixture
def many_descriptors():
    """Let the test's own process open 2,048 descriptors."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (2048, hard))
    yield
    resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))


def test_500_jobs_at_once_beside_500_idle_clients_fit_in_256_descriptors(
    sandbox, many_descriptors
):
    sandbox.start(preexec_fn=limit_descriptors(256))
    descriptors = psutil.Process(sandbox.ask("status")["pid"]).num_fds
    before = descriptors()
    client = sandbox.connect()
    idle = [wait_for(partial(try_to_connect, sandbox)) for _ in range(500)]

    def statuses():
        client.send({"cmd": "list"})
        return {job["state"]["last_status"] for job in client.receive()["result"]}

    job = {"schedule": in_seconds(2), "command": ["sleep", "0.3"]}
    client.send({"cmd": "apply", "jobs": [job | {"name": f"j{n}"} for n in range(500)]})
    assert client.receive()["ok"]
    wait_for(lambda: None not in statuses(), 90)
    assert statuses() == {"success"}
    assert "too many clients" in idle[-1].receive()["error"]
    for connection in [client, *idle]:
        connection.close()
    wait_for(lambda: descriptors() <= before)


def test_the_daemon_works_on_after_its_package_is_gone(sandbox):
    package = sandbox.root / "site" / "bosssched"
    source = subprocess.check_output(
        [sys.executable, "-c", "import bosssched; print(bosssched.__path__[0])"],
        text=True,
    )
    shutil.copytree(source.strip(), package)
    sandbox.start([sys.executable, "-m", "bosssched", "daemon"], cwd=package.parent)
    shutil.rmtree(package)
    schedule = {"kind": "cron", "expr": "0 0 L * *", "tz": "Pacific/Apia"}
    record = sandbox.run(
        "false", schedule=schedule, on_failure=["true"], on_failure_after=1
    )
    assert sandbox.ask("logs", id="job") == record
    assert sandbox.ask("apply", jobs=sandbox.ask("export"))["unchanged"] == ["job"]
    assert sandbox.stop() == 0
    assert "Traceback" not in sandbox.log


@pytest.fixture
def set_clock(sandbox):
    """Start a daemon under libfaketime, and give a function that offsets its clock."""
    if sys.platform != "linux":
        pytest.skip("only Linux has LD_PRELOAD")
    if not LIBFAKETIME:
        pytest.skip("needs libfaketime")
    file = sandbox.root / "offset"

    def set_offset(seconds):
        file.with_suffix(".new").write_text(f"{seconds:+}")
        file.with_suffix(".new").replace(file)

    set_offset(0)
    sandbox.start(
        env={
            "LD_PRELOAD": LIBFAKETIME[0],
            "FAKETIME_TIMESTAMP_FILE": str(file),
            "FAKETIME_NO_CACHE": "1",
            "FAKETIME_DONT_FAKE_MONOTONIC": "1",
        }
    )
    return set_offset


def wait_for_record(sandbox, seconds=30):
    """Wait for the job's first run to end, and return its record.

    This polls the job's state, not its history. The daemon reads history in a thread,
    and under libfaketime its threads spin while they wait for each other.
    """
    wait_for(lambda: sandbox.state()["last_status"], seconds)
    [record] = sandbox.history(at_least=1)
    return record


@pytest.mark.parametrize("step", [+3600, -3600])
def test_a_step_of_the_clock_neither_hastens_nor_stalls_a_timeout(
    sandbox, set_clock, step
):
    sandbox.add("sleep 99", timeout_seconds=3, env={"LD_PRELOAD": ""})
    sandbox.ask("run_now", id="job")
    set_clock(step)
    record = wait_for_record(sandbox)
    assert record["status"] == "timeout"
    assert record["duration_seconds"] >= 3
    start, end = (
        datetime.fromisoformat(record[k]) for k in ("started_at", "finished_at")
    )
    assert (end - start).total_seconds() == pytest.approx(step, abs=100)


@pytest.mark.starts_first
def test_a_wake_delays_a_late_job_and_a_corrected_clock_restores_its_slot(
    sandbox, set_clock
):
    daily = {"kind": "cron", "expr": f"0 {(datetime.now(UTC).hour + 12) % 24} * * *"}
    job = sandbox.add(schedule=daily | {"tz": "UTC"}, max_lateness_seconds=86400)
    set_clock(3650 * 86400)
    woke = time.monotonic()
    sandbox.ask("enable", id="job")  # Any change makes it read the clock.
    record = wait_for_record(sandbox, 60)
    assert time.monotonic() - woke >= 30
    assert (record["trigger"], record["missed_slots"]) == ("catch_up", 3650)
    set_clock(0)
    state = sandbox.ask("enable", id="job")["state"]
    assert state["next_run_at"] == job["state"]["next_run_at"]
    assert wait_for(lambda: "the clock was set back" in sandbox.log)
