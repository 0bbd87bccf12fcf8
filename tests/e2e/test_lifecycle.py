"""Starting, the lock, stopping, and the start after a crash."""

import json
import os
import re
import select
import signal
import subprocess
import sys
from contextlib import suppress
from copy import copy
from datetime import UTC, datetime, timedelta

import psutil
import pytest

from tests.e2e.harness import (
    BIN,
    EXECUTABLE,
    NEVER,
    Refused,
    in_seconds,
    is_alive,
    wait_for,
)

LAUNCHERS = {
    "cli": [EXECUTABLE, "daemon"],
    "twistd": [str(BIN / "twistd"), "-n", "boss-sched"],
    "twist": [str(BIN / "twist"), "boss-sched"],
}
SLEEPER = "sleep 999 & echo $! > pid; wait"
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has /proc")


@pytest.fixture(params=LAUNCHERS)
def launcher(request):
    return LAUNCHERS[request.param]


def write_state(sandbox, *entries, **more):
    sandbox.home.mkdir(exist_ok=True)
    (sandbox.home / "state.json").write_text(
        json.dumps({"version": 1, "jobs": entries, **more})
    )


def build_job(state, **spec):
    job = {"id": "job", "name": "job", "schedule": NEVER, "command": ["true"]}
    return {"spec": job | spec, "state": state}


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
def test_a_signal_interrupts_runs_answers_clients_and_exits_0(
    sandbox, launcher, number
):
    sandbox.start(launcher)
    sandbox.add(SLEEPER)
    with sandbox.connect() as waiter, sandbox.connect() as watcher:
        watcher.send({"cmd": "watch"})
        waiter.send({"cmd": "run_now", "id": "job", "wait": True})
        pid = sandbox.pid_from("pid")
        sandbox.process.send_signal(number)
        assert waiter.receive()["result"]["status"] == "interrupted"
        assert sandbox.stop() == 0
        *_, finished, last_reply = iter(watcher.receive, None)
    assert finished["event"] == "run_finished"
    assert last_reply["error"] == "scheduler is shutting down"
    assert not is_alive(pid)
    assert not (sandbox.home / "scheduler.sock").exists()
    for line in sandbox.log.splitlines():
        assert re.match(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ boss-sched: ", line)


def test_during_a_stop_changes_are_refused_and_questions_answered(daemon):
    daemon.add("trap '' TERM; echo > ready; until [ -e go ]; do sleep 0.02; done")
    daemon.ask("run_now", id="job")
    daemon.lines("ready")
    daemon.process.terminate()
    wait_for(lambda: "shutting down" in daemon.log)
    with pytest.raises(Refused, match=r"^scheduler is shutting down"):
        daemon.add(id="late")
    assert daemon.ask("status")["running"] == 1
    (daemon.user_home / "go").touch()
    assert daemon.process.wait(30) == 0


def test_under_nohup_a_hangup_is_ignored(sandbox):
    sandbox.start(preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN))
    sandbox.process.send_signal(signal.SIGHUP)
    assert sandbox.run("true")["status"] == "success"


def test_a_second_daemon_exits_0_and_disturbs_nothing(daemon, launcher):
    socket = (daemon.home / "scheduler.sock").stat()
    assert daemon.spawn(launcher).wait(30) == 0
    assert "already running" in daemon.log
    assert os.path.samestat(socket, (daemon.home / "scheduler.sock").stat())
    pid = int((daemon.home / "scheduler.lock").read_text())
    assert pid == daemon.ask("status")["pid"]


def test_of_ten_daemons_started_after_a_crash_one_runs(daemon):
    daemon.kill()
    rivals = [daemon.spawn() for _ in range(10)]
    wait_for(lambda: [rival.poll() for rival in rivals].count(0) == 9, 60)
    [winner] = [rival for rival in rivals if rival.poll() is None]
    wait_for(daemon.answers)
    winner.terminate()
    assert (winner.wait(30), daemon.answers()) == (0, None)


def test_twistd_can_detach_and_leaves_no_stray_file(sandbox):
    (sandbox.root / "twistd.pid").write_text(str(os.getpid()))
    before = set(os.listdir(sandbox.root))
    detach = [str(BIN / "twistd"), "boss-sched", "--home", "sched"]
    assert sandbox.spawn(detach, umask=0o022, env={"BOSS_SCHED_HOME": ""}).wait(30) == 0
    assert sandbox.run("umask")["stdout"].strip().endswith("022")
    assert sandbox.spawn(detach).wait(30) == 0
    pid = sandbox.ask("status")["pid"]
    assert int((sandbox.home / "scheduler.lock").read_text()) == pid
    os.kill(pid, signal.SIGTERM)
    wait_for(lambda: not is_alive(pid))
    assert "boss-sched: stopped" in (sandbox.home / "daemon.log").read_text()
    assert set(os.listdir(sandbox.root)) == before | {"log", "sched"}
    (sandbox.home / "state.json").write_text("{")
    assert sandbox.spawn(detach).wait(30) == 1
    assert "already running" in sandbox.log and "invalid JSON" in sandbox.log


def test_damaged_state_is_left_alone_and_the_message_gives_the_way_back(
    daemon, launcher
):
    daemon.add()
    daemon.kill()
    state = daemon.home / "state.json"
    half = state.read_bytes()[:200]
    state.write_bytes(half)
    daemon.log_file.write_text("")
    assert daemon.spawn(launcher).wait(30) == 1
    assert state.read_bytes() == half
    [line] = daemon.log.splitlines()
    assert f"cannot read {state}: invalid JSON at line" in line
    assert "invalid JSON" in daemon.cli("status").stderr
    subprocess.run(
        line.partition("from the automatic backup: ")[2], shell=True, check=True
    )
    assert daemon.start().ask("get", id="job")


def test_a_service_that_is_restarted_on_damaged_state_logs_it_once(sandbox):
    write_state(sandbox, {})
    sandbox.log_file = sandbox.home / "daemon.log"
    assert [sandbox.spawn().wait(30) for _ in range(3)] == [1, 1, 1]
    [line] = sandbox.log.splitlines()
    by_hand = sandbox.cli("daemon")
    assert (by_hand.returncode, by_hand.stderr[20:]) == (1, line[20:] + "\n")
    write_state(sandbox, build_job({}))
    assert sandbox.start().ask("get", id="job")


def test_a_command_waits_for_a_daemon_that_has_just_been_started(sandbox):
    sandbox.spawn()
    assert sandbox.json("list") == []


def test_a_command_waits_for_as_long_as_a_start_takes(sandbox):
    slow_import = sandbox.root / "slow" / "sitecustomize.py"
    slow_import.parent.mkdir()
    slow_import.write_text(
        "import sys, time\n"
        "def hook(event, args):\n"
        "    if event == 'import' and args[0] == 'twisted.logger':\n"
        "        print('importing', flush=True)\n"
        "        time.sleep(1.5)\n"
        "sys.addaudithook(hook)\n"
    )
    argv = [sys.executable, "-m", "bosssched", "daemon"]
    sandbox.spawn(argv, env={"PYTHONPATH": str(slow_import.parent)})
    wait_for(lambda: "importing" in sandbox.log)
    assert sandbox.json("status")["jobs"] == 0


@pytest.mark.parametrize("end", ["stopped", "killed", "zombie", "pid reused"])
def test_status_exits_3_once_the_daemon_has_gone(daemon, end):
    if end == "zombie":
        os.kill(daemon.pid, signal.SIGKILL)
        wait_for(lambda: not is_alive(daemon.pid))
    else:
        daemon.stop(signal.SIGTERM if end == "stopped" else signal.SIGKILL)
    if end == "pid reused":
        bystander = daemon.spawn(["sleep", "999"])
        (daemon.home / "scheduler.lock").write_text(f"{bystander.pid}\n")
    assert daemon.cli("status").returncode == 3


def test_the_fifo_that_version_0_3_left_does_no_harm(sandbox):
    (sandbox.home / "live").mkdir(parents=True)
    os.mkfifo(sandbox.home / "live" / "doorbell")
    assert sandbox.cli("status").returncode == 3
    assert sandbox.start().run("true")["status"] == "success"
    assert sandbox.stop() == 0


def test_a_home_too_long_for_a_socket_says_so(sandbox, launcher):
    home = sandbox.root / ("x" * 100)
    assert sandbox.spawn([*launcher, "--home", str(home)]).wait(30) == 1
    assert "too long for a Unix socket" in sandbox.log
    assert not home.exists()


def test_everything_in_a_home_that_was_open_becomes_private(sandbox):
    write_state(sandbox)
    (sandbox.home / "daemon.log").touch()
    (sandbox.home / "jobs").mkdir()
    for path in [sandbox.home, *sandbox.home.iterdir()]:
        path.chmod(0o755)
    sandbox.start(umask=0)
    for job_id in "abc":
        sandbox.run("yes | head -c 20000; yes | head -c 20000 >&2", id=job_id)
    sandbox.stop()
    sandbox.start(umask=0)
    socket_mode = (sandbox.home / "scheduler.sock").stat().st_mode
    sandbox.stop()  # Or a temporary file may go while we look.
    paths = [sandbox.home, *sandbox.home.rglob("*")]
    assert [p.name for p in paths if p.stat().st_mode & 0o077] == ["jobs"]
    assert socket_mode & 0o077 == 0


@pytest.mark.parametrize(
    ("max_lateness", "outcome"),
    [(2**64 - 1, ("catch_up", "success")), (0, ("schedule", "skipped"))],
)
def test_slots_missed_while_down_are_one_decision(sandbox, max_lateness, outcome):
    slot = datetime.now(UTC).replace(second=0, microsecond=0) - timedelta(minutes=30)
    hourly = {"kind": "cron", "expr": f"{slot.minute} * * * *", "tz": "UTC"}
    state = {"next_run_at": (slot - timedelta(hours=4)).isoformat()}
    write_state(
        sandbox, build_job(state, schedule=hourly, max_lateness_seconds=max_lateness)
    )
    [record] = sandbox.start().history(at_least=1)
    assert (record["trigger"], record["status"], record["missed_slots"]) == (
        *outcome,
        5,
    )


def test_a_large_history_in_the_state_file_moves_out_whole(sandbox):
    times = dict.fromkeys(["started_at", "finished_at"], "2026-01-01T00:00:00Z")
    record = {"job_id": "job", "trigger": "manual", "status": "success", **times}
    records = [record | {"run_id": f"r{n}", "stdout": f"{n:16000}"} for n in range(50)]
    write_state(sandbox, build_job({}), history={"job": records})
    sandbox.start()
    wait_for(lambda: (sandbox.home / "state.json").stat().st_size < 2000)
    sandbox.ask("disable", id="job")
    assert sandbox.stop() == 0
    for stored, read in zip(records, sandbox.start().history(), strict=True):
        assert stored.items() <= read.items()
    assert "Traceback" not in sandbox.log


def crash_during(daemon, script):
    """Kill the daemon during a run of *script*.

    Return the pid that the script wrote, and that of the run's session leader.
    """
    daemon.add(script, kill_grace_seconds=1)
    daemon.ask("run_now", id="job")
    pid = daemon.pid_from("pid")
    session_leader = daemon.state()["running"]["pid"]
    daemon.kill()
    return pid, session_leader


def forget_the_pid(daemon):
    """Erase the run's stored pid, as if the crash had come just after the spawn."""
    (daemon.home / "live" / "pids").unlink()
    file = daemon.home / "state.json"
    state = json.loads(file.read_text())
    state["jobs"][0]["state"]["running"] |= {"pid": None, "pid_start": None}
    file.write_text(json.dumps(state))


@pytest.mark.parametrize(
    "case", ["plain", "ignores SIGTERM", "empty environment", "dead shell", "no pid"]
)
def test_the_start_after_a_crash_ends_the_group(daemon, case):
    script = {
        "ignores SIGTERM": f"trap '' TERM; {SLEEPER}",
        "empty environment": f"exec env -i /bin/sh -c '{SLEEPER}'",
    }.get(case, SLEEPER)
    pid, session_leader = crash_during(daemon, script)
    if case == "dead shell":
        os.kill(session_leader, signal.SIGKILL)
        wait_for(lambda: not psutil.pid_exists(session_leader))
    if case == "no pid":
        forget_the_pid(daemon)
    assert is_alive(pid)
    [record] = daemon.start().history(at_least=1)
    assert record["status"] == "interrupted"
    assert not is_alive(pid)


def test_the_start_after_a_crash_ends_removed_jobs_and_hooks(daemon):
    hook = ["sh", "-c", "echo $$ >> hook; exec sleep 999"]
    daemon.run("false", id="failing", on_failure=hook, on_failure_after=1)
    daemon.add(f"trap '' TERM; {SLEEPER}", kill_grace_seconds=2)
    daemon.ask("run_now", id="job")
    pids = [daemon.pid_from("pid"), daemon.pid_from("hook")]
    daemon.ask("remove", id="job")
    daemon.kill()
    daemon.start()
    wait_for(lambda: not any(map(is_alive, pids)))
    daemon.stop()
    assert len(daemon.lines("hook")) == 1


@linux_only
@pytest.mark.parametrize(
    ("difference", "is_ours"),
    [
        ({}, True),
        ({"pid_start": 1}, False),
        ({"pid_start": None}, False),
        ({"boot": "an earlier one"}, False),
        ({"started_at": "2001-01-01T00:00:00Z"}, False),
        ({"pid": 1}, False),
        ({"pid": 0}, False),
    ],
    ids=str,
)
def test_a_process_is_signalled_only_if_it_is_provably_the_runs(
    sandbox, difference, is_ours
):
    process = sandbox.spawn(["sleep", "999"], start_new_session=True)
    with open(f"/proc/{process.pid}/stat") as stat:
        pid_start = int(stat.read().split()[21])
    running = {
        "run_id": "r1",
        "pid": process.pid,
        "pid_start": pid_start,
        "started_at": datetime.now(UTC).isoformat(),
        "trigger": "manual",
    }
    write_state(sandbox, build_job({"running": running | difference}))
    assert sandbox.start().history(at_least=1)[0]["status"] == "interrupted"
    assert is_alive(process.pid) is not is_ours


def copy_home(daemon):
    """Return a sandbox for the same user, with a copy of the scheduler's home."""
    twin = copy(daemon)
    twin.home = daemon.root / "copy"
    twin.env = daemon.env | {"BOSS_SCHED_HOME": str(twin.home)}
    daemon.process.send_signal(signal.SIGSTOP)  # Or a file may go during the copy.
    subprocess.run(["cp", "-a", daemon.home, twin.home], check=True)
    daemon.process.send_signal(signal.SIGCONT)
    return twin


@pytest.mark.parametrize("case", ["plain", "empty environment", "no pid", "no shell"])
def test_a_daemon_on_a_copy_of_the_home_leaves_the_originals_run_alone(daemon, case):
    script = {
        "empty environment": f"exec env -i SANDBOX=$SANDBOX /bin/sh -c '{SLEEPER}'",
        "no shell": "trap '' TERM; sleep 999 & echo $! > pid",
    }.get(case, SLEEPER)
    daemon.add(script, kill_grace_seconds=99)
    daemon.ask("run_now", id="job")
    pid, twin = daemon.pid_from("pid"), copy_home(daemon)
    if case == "no pid":
        forget_the_pid(twin)
    [record] = twin.start().history(at_least=1)
    assert record["status"] == "interrupted"
    assert f"left to the daemon that started it (pid {daemon.pid})" in record["detail"]
    assert twin.stop() == 0
    assert is_alive(pid) and daemon.state()["running"]


def test_a_daemon_on_a_copy_leaves_hooks_checks_and_the_notifier_alone(daemon):
    def once(name):
        return ["sh", "-c", f"[ -e {name} ] || {{ echo $$ > {name}; exec sleep 99; }}"]

    daemon.run("false", id="failing", on_failure=once("hook"), on_failure_after=1)
    daemon.add(schedule=in_seconds(0), wait_for=once("check"))
    with daemon.connect() as client:
        client.send({"cmd": "notify", "notify": once("notifier"), "test": True})
        pids = [daemon.pid_from(name) for name in ("hook", "check", "notifier")]
        twin = copy_home(daemon).start()
        twin.history(at_least=1)
        assert twin.stop() == 0
        assert all(map(is_alive, pids))


@pytest.mark.parametrize("way", ["moved", "linked", "copied"])
def test_orphans_are_ended_wherever_their_home_is_after_the_crash(daemon, way):
    pid, _ = crash_during(daemon, SLEEPER)
    old, daemon.home = daemon.home, daemon.root / "new"
    command = {"moved": ["mv"], "linked": ["ln", "-s"], "copied": ["cp", "-a"]}[way]
    subprocess.run([*command, old, daemon.home], check=True)
    daemon.start(env={"BOSS_SCHED_HOME": str(daemon.home)}).history(at_least=1)
    assert not is_alive(pid)


def test_another_process_with_the_dead_daemons_pid_spares_no_orphan(sandbox):
    bystander = sandbox.spawn(["sleep", "999"])
    run_id = f"r20270301090000-{bystander.pid}-1"
    script = ["sh", "-c", 'echo $$ > "$HOME/pid"; exec sleep 999']
    sandbox.spawn(script, env={"BOSS_SCHED_RUN_ID": run_id}, start_new_session=True)
    pid, now = sandbox.pid_from("pid"), datetime.now(UTC).isoformat()
    running = {"run_id": run_id, "started_at": now, "trigger": "manual"}
    write_state(sandbox, build_job({"running": running}))
    sandbox.start().history(at_least=1)
    assert (is_alive(pid), is_alive(bystander.pid)) == (False, True)


def start_and_connect(sandbox):
    """Start a daemon, and connect before it has done anything."""

    def connect():
        with suppress(OSError):
            return sandbox.connect()

    sandbox.process = sandbox.spawn()
    return wait_for(connect, longest_pause=0.01)


def test_the_first_answers_after_a_crash_have_the_interrupted_run(daemon):
    slow_to_end = "trap 'sleep 0.3; exit' TERM; echo $$ > pid; sleep 999 & wait"
    crash_during(daemon, slow_to_end)
    with start_and_connect(daemon) as client, daemon.connect() as other:
        client.send({"cmd": "history", "id": "job"}, {}, {"cmd": "list"})
        other.send({"cmd": "status"})
        history, bad, jobs = (client.receive() for _ in range(3))
        assert other.receive()["result"]["running"] == 0
    assert [record["status"] for record in history["result"]] == ["interrupted"]
    assert bad["code"] == "bad_request"
    assert jobs["result"][0]["state"]["running"] is None


def test_a_long_recovery_delays_questions_only_at_first_and_no_watcher(daemon):
    daemon.add(f"trap '' TERM; {SLEEPER}", kill_grace_seconds=999)
    daemon.ask("run_now", id="job")
    pid = daemon.pid_from("pid")
    daemon.kill()
    with start_and_connect(daemon) as client, daemon.connect() as watcher:
        client.send({"cmd": "status"})
        watcher.send({"cmd": "watch"})
        assert watcher.receive() == {"event": "watching"}
        assert not select.select([client.socket], [], [], 0)[0]
        assert client.receive()["result"]["running"] == 1
        os.kill(pid, signal.SIGKILL)
        assert watcher.receive()["status"] == "interrupted"


@linux_only
def test_the_daemon_does_not_load_openssl(daemon):
    with open(f"/proc/{daemon.ask('status')['pid']}/maps") as maps:
        libraries = maps.read()
    assert "libc" in libraries
    assert "/_ssl." not in libraries
    assert "/_hashlib." not in libraries
