"""What a run gets, and how it ends."""

import json
import os
import re
import signal
import sys
from contextlib import suppress

import psutil
import pytest

from tests.e2e.harness import (
    EVERY_SECOND,
    EXECUTABLE,
    NEW_GROUP,
    SETSID,
    in_seconds,
    is_alive,
    wait_for,
)

pytestmark = pytest.mark.shared_daemon

SLEEPER = "sh -c 'echo $$ > pid; exec sleep 999'"


def get_daemon_process(daemon):
    return psutil.Process(daemon.ask("status")["pid"])


def test_a_job_runs_each_second_and_never_early(daemon):
    daemon.add('echo "$BOSS_SCHED_SLOT"', schedule=EVERY_SECOND)
    records = daemon.history(at_least=3)
    assert len({record["slot"] for record in records}) == len(records)
    for record in records:
        assert record["stdout"] == record["slot"].replace("Z", "+00:00\n")
        assert record["started_at"][:19] >= record["slot"][:19]
        assert re.fullmatch(r"r\d{14}-\d+-\d+", record["run_id"])


def test_a_one_shot_fires_once_and_can_remove_itself(daemon):
    daemon.add(schedule=in_seconds(0.2), delete_after_success=True)
    assert [record["status"] for record in daemon.history(at_least=1)] == ["success"]
    assert daemon.ask("list") == []


def test_a_run_has_a_clean_start_however_the_daemon_was_started(sandbox):
    def set_unusual_state():
        os.umask(0o027)
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.signal(signal.SIGQUIT, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1, signal.SIGCHLD])

    with open(__file__) as extra:
        sandbox.start(
            preexec_fn=set_unusual_state,
            pass_fds=[extra.fileno()],
            env={"A": "d", "B": "d"},
        )
    probe = """if True:
        import json, os, signal
        print(json.dumps({
            "leads": os.getpid() == os.getpgrp() == os.getsid(0),
            "stdin": os.path.samestat(os.fstat(0), os.stat("/dev/null")),
            "descriptors": [n for n in range(3, 99) if os.path.exists(f"/dev/fd/{n}")],
            "ignored": [n for n in (1, 3) if signal.getsignal(n) == signal.SIG_IGN],
            "blocked": list(signal.pthread_sigmask(signal.SIG_BLOCK, [])),
            "umask": os.umask(0),
            "cwd": os.getcwd(),
            "env": [os.environ[name] for name in ("A", "B", "BOSS_SCHED_JOB_ID")],
        }))"""
    record = sandbox.run("", command=[sys.executable, "-c", probe], env={"B": "job"})
    assert json.loads(record["stdout"]) == {
        "leads": True,
        "stdin": True,
        "descriptors": [],
        "ignored": [],
        "blocked": [],
        "umask": 0o027,
        "cwd": str(sandbox.user_home),
        "env": ["d", "job", "job"],
    }
    assert sandbox.run("kill -PIPE $$", id="pipe")["signal"] == signal.SIGPIPE


def test_a_program_is_found_on_the_jobs_path_and_a_tilde_is_expanded(daemon):
    tools = daemon.user_home / "tools"
    tools.mkdir()
    (tools / "where").write_text("#!/bin/sh\npwd\n")
    (tools / "where").chmod(0o700)
    job = daemon.add(command=["where"], cwd="~/tools", env={"PATH": str(tools)})
    assert "warnings" not in job
    assert daemon.ask("run_now", id="job", wait=True)["stdout"] == f"{tools}\n"


def test_a_programs_leading_tilde_is_the_home_directory(daemon):
    (daemon.user_home / "hello").write_text('#!/bin/sh\necho "$1"\n')
    (daemon.user_home / "hello").chmod(0o700)
    [warning] = daemon.add(command=["~/hello", "~/as is"], cwd="/")["warnings"]
    assert "no shell reads the arguments" in warning
    assert daemon.ask("run_now", id="job", wait=True)["stdout"] == "~/as is\n"


@pytest.mark.parametrize("locale", [{}, {"LC_CTYPE": "C"}, {"LC_CTYPE": "C.UTF-8"}])
def test_a_run_gets_what_the_daemon_was_given_and_no_more(sandbox, locale):
    kept = {k: v for k, v in sandbox.env.items() if not k.startswith(("LC_", "LANG"))}
    sandbox.env = kept | locale | {"ODD": "a=b \xe9", "PWD": str(sandbox.user_home)}
    output = sandbox.start().run("", command=["env", "-0"])["stdout"]
    got = dict(entry.split("=", 1) for entry in output.split("\0") if entry)
    ours = {f"BOSS_SCHED_{name}" for name in ("JOB_ID", "RUN_ID", "SLOT")}
    assert {k: v for k, v in got.items() if k not in ours} == sandbox.env


@pytest.fixture
def manager(sandbox):
    """The file that a stand-in for ``systemctl`` runs as ``show-environment``."""
    program, answer = sandbox.root / "systemctl", sandbox.root / "answer"
    program.write_text(
        f'#!/bin/sh\n[ "$*" = "--user show-environment" ] && . {answer}\n'
    )
    program.chmod(0o700)
    answer.write_text("echo DISPLAY=:1")
    sandbox.env |= {"PATH": f"{sandbox.root}:{sandbox.env['PATH']}", "DISPLAY": ":0"}
    return answer


AS_A_SERVICE = ["sh", "-c", 'SYSTEMD_EXEC_PID=$$ exec "$0" daemon', EXECUTABLE]
only_linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has it")


@only_linux
def test_the_service_gives_each_child_the_logins_variables_of_now(sandbox, manager):
    script = 'echo "$DISPLAY|$SSH_AUTH_SOCK|$WAYLAND_DISPLAY|$OTHER" | tee -a seen'
    sandbox.start(AS_A_SERVICE, env={"SSH_AUTH_SOCK": "old"})
    hook = ["sh", "-c", script]
    first = sandbox.run(script, env={"WAYLAND_DISPLAY": "own"}, on_success=hook)
    assert first["stdout"] == ":1|old|own|\n"
    assert sandbox.lines("seen", 2) == [":1|old|own|"] * 2
    manager.write_text(
        "cat <<'END'\nDISPLAY=:2\nSSH_AUTH_SOCK=$'/it\\'s \xe9'\n"
        "WAYLAND_DISPLAY=w\nOTHER=x\nEND\n"
    )
    second = sandbox.ask("run_now", id="job", wait=True)
    assert second["stdout"] == ":2|/it's \xe9|own|\n"


@only_linux
def test_a_scheduled_run_gets_the_variables_of_a_later_login(sandbox, manager):
    sandbox.start(AS_A_SERVICE).add("echo $DISPLAY >> seen", schedule=EVERY_SECOND)
    assert sandbox.lines("seen")[0] == ":1"
    manager.write_text("echo DISPLAY=:2")
    assert wait_for(lambda: sandbox.lines("seen")[-1] == ":2")


@only_linux
@pytest.mark.parametrize("fault", ["exit 1", "exec sleep 999"])
def test_the_last_answer_stands_while_systemd_gives_none(sandbox, manager, fault):
    sandbox.start(AS_A_SERVICE).run("echo $DISPLAY")
    manager.write_text(fault)
    for _ in range(2):
        assert sandbox.ask("run_now", id="job", wait=True)["stdout"] == ":1\n"


def test_a_daemon_that_a_terminal_started_does_not_ask_systemd(sandbox, manager):
    terminals = {"SYSTEMD_EXEC_PID": "1", "MANAGERPID": "1", "INVOCATION_ID": "0"}
    assert sandbox.start(env=terminals).run("echo $DISPLAY")["stdout"] == ":0\n"


@pytest.mark.parametrize(
    ("content", "mode", "cause"),
    [
        (None, 0, "No such file"),
        ("#!/bin/sh\n", 0o600, "Permission denied"),
        ("echo\n", 0o700, "needs a #! line"),
        ("#!/bin/sh\r\n", 0o700, "CRLF"),
    ],
)
def test_a_spawn_error_names_the_program_and_the_cause(daemon, content, mode, cause):
    script = daemon.root / "script"
    if content:
        script.write_bytes(content.encode())
        script.chmod(mode)
    record = daemon.run("", command=[str(script)])
    assert record["status"] == "spawn_error"
    assert str(script) in record["detail"]
    assert cause in record["detail"]


def test_a_directory_that_is_gone_is_named_and_the_hook_still_runs(daemon):
    directory = daemon.root / "gone"
    directory.mkdir()
    hook = ["sh", "-c", 'cat "$BOSS_SCHED_HOME/state.json" > seen; echo "$PWD" > hook']
    daemon.add(cwd=str(directory), on_failure=hook, on_failure_after=1)
    directory.rmdir()
    record = daemon.ask("run_now", id="job", wait=True)
    assert record["detail"].startswith(f"cannot enter directory '{directory}'")
    assert daemon.lines("hook") == [str(daemon.user_home)]
    seen = json.loads((daemon.user_home / "seen").read_text())
    assert seen["jobs"][0]["state"]["last_finished_at"] == record["finished_at"]


def test_a_failing_job_calls_its_hook_at_two_and_is_disabled_at_five(daemon):
    daemon.add("exit 3", on_failure=["sh", "-c", 'echo "$BOSS_SCHED_REASON" >> hook'])
    for failures in range(1, 6):
        daemon.ask("run_now", id="job", wait=True)
        if failures == 2:
            assert daemon.lines("hook") == ["2 consecutive failures"]
    assert daemon.lines("hook", 2)[1].startswith("auto-disabled after 5 consecutive")
    assert daemon.ask("status")["auto_disabled"] == 1


@pytest.mark.parametrize(
    ("hook", "message"),
    [
        (["/no/hook"], "cannot start '/no/hook'"),
        (["sh", "-c", "echo no net >&2; exit 1"], "exit 1: no net"),
    ],
)
def test_the_log_reports_a_hook_that_fails(daemon, hook, message):
    daemon.run("false", on_failure=hook, on_failure_after=1)
    assert wait_for(lambda: message in daemon.log)


def test_the_end_of_each_stream_is_kept(daemon):
    record = daemon.run(r"head -c 20000 /dev/zero | tr '\0' x; printf 'bad \377' >&2")
    assert record["stdout"] == "[... 3616 bytes truncated ...]\n" + "x" * 16384
    assert record["stderr"] == "bad \ufffd"


def test_a_record_has_the_duration_and_the_cpu_time(daemon):
    busy = "import time\nwhile time.process_time() < 0.2: pass"
    record = daemon.run("", command=[sys.executable, "-c", busy])
    assert record["duration_seconds"] >= 0.19
    assert record["cpu_seconds"] >= 0.19


@pytest.mark.parametrize(
    ("script", "number"),
    [
        ("sleep 99 & echo $! > pid; wait", signal.SIGTERM),
        ("trap '' TERM; sh -c 'sleep 99 & echo $! > pid; wait'; :", signal.SIGKILL),
        ("echo $$ > pid; kill -STOP $$", signal.SIGTERM),
        ("echo $$ > pid; exec yes", signal.SIGTERM),
    ],
    ids=["child", "grandchild that ignores SIGTERM", "stopped", "endless output"],
)
def test_a_timeout_leaves_no_process(daemon, script, number):
    record = daemon.run(script, timeout_seconds=1, kill_grace_seconds=1)
    assert (record["status"], record["signal"]) == ("timeout", number)
    assert record["detail"] == "timed out after 1s; process group killed"
    assert not is_alive(daemon.pid_from("pid"))


def test_what_a_session_leader_leaves_in_its_group_is_ended(daemon):
    record = daemon.run("sleep 99 & echo $! > pid")
    assert record["status"] == "success"
    assert record["detail"] == (
        "the command left processes running when it exited, and they were terminated"
    )
    assert not is_alive(daemon.pid_from("pid"))
    assert get_daemon_process(daemon).children() == []


def test_a_process_that_left_the_group_is_left_alone_and_delays_nothing(daemon):
    record = daemon.run(
        f"echo before; {SETSID} sh -c 'echo $$ > pid; exec sleep 999' & "
        "until [ -s pid ]; do sleep 0.01; done"
    )
    assert (record["status"], record["detail"], record["stdout"]) == (
        "success",
        None,
        "before\n",
    )
    assert is_alive(daemon.pid_from("pid"))


def test_what_left_the_session_prints_on_at_no_cost_to_the_daemon(new_daemon):
    printer = (
        "echo >> left; until [ -e go ]; do sleep 0.05; done; "
        "head -c 3000000 /dev/zero && head -c 3000000 /dev/zero >&2 && echo >> done"
    )
    new_daemon.run("true", id="first")
    before = get_daemon_process(new_daemon).num_fds()
    new_daemon.add(
        f": > left; {SETSID} sh -c '{printer}' & until [ -s left ]; do sleep 0.01; done"
    )
    for _ in range(5):
        assert new_daemon.ask("run_now", id="job", wait=True)["detail"] is None
    wait_for(lambda: get_daemon_process(new_daemon).num_fds() <= before)
    (new_daemon.user_home / "go").touch()
    assert len(new_daemon.lines("done", 5)) == 5
    assert get_daemon_process(new_daemon).children() == []


@pytest.mark.parametrize(
    "ending", ["timeout", "stop", "exit", "shutdown", "crash", "crash and exit"]
)
def test_a_run_is_its_whole_session(daemon, ending):
    script = f"{NEW_GROUP} {SLEEPER} & until [ -e go ]; do sleep 0.02; done"
    daemon.add(script, timeout_seconds=2 if ending == "timeout" else 99)
    daemon.ask("run_now", id="job")
    pid = daemon.pid_from("pid")
    session_leader = os.getsid(pid)
    assert os.getpgid(pid) != session_leader
    if ending == "stop":
        daemon.ask("stop", id="job")
    if "crash" in ending or ending == "shutdown":
        daemon.stop(signal.SIGKILL if "crash" in ending else signal.SIGTERM)
    if "exit" in ending:
        (daemon.user_home / "go").touch()
        wait_for(lambda: not is_alive(session_leader))
    if daemon.process.poll() is not None:
        daemon.start()
    [record] = daemon.history(at_least=1)
    assert not is_alive(pid)
    words = {"timeout": "process group killed", "exit": "left processes running"}
    assert words.get(ending, "process group terminated") in record["detail"]


def test_a_crash_leaves_no_check_behind(daemon):
    check = ["sh", "-c", f"[ -e pid ] || {NEW_GROUP} {SLEEPER}; true"]
    daemon.add(schedule=in_seconds(0), wait_for=check)
    pid = daemon.pid_from("pid")
    daemon.kill()
    assert daemon.start().history(at_least=1)[0]["status"] == "success"
    wait_for(lambda: not is_alive(pid))


@pytest.mark.parametrize("trap", ["", "trap 'exit 1' TERM; "], ids=["dies", "traps"])
@pytest.mark.parametrize("first", ["daemon", "run"])
def test_a_run_that_is_signalled_with_the_daemon_is_interrupted(daemon, first, trap):
    daemon.add(f"{trap}sleep 99 & echo $$ > pid; wait")
    daemon.ask("run_now", id="job")
    process, run = get_daemon_process(daemon), daemon.pid_from("pid")
    if first == "daemon":
        process.terminate()
        with suppress(ProcessLookupError):
            os.killpg(run, signal.SIGTERM)
    else:  # Suspend the daemon, so that it sees both events together on a busy machine.
        process.suspend()
        wait_for(lambda: process.status() == psutil.STATUS_STOPPED)
        os.killpg(run, signal.SIGTERM)
        wait_for(lambda: not is_alive(run))
        process.terminate()
        process.resume()
    assert daemon.process.wait(30) == 0
    [record] = daemon.start().history()
    assert record["status"] == "interrupted"
    assert record["detail"].startswith("scheduler shut down")
    assert daemon.state()["consecutive_failures"] == 0


def test_a_stopped_run_keeps_its_signal_and_cpu_time(daemon):
    daemon.add(command=["sleep", "99"])
    for count in range(1, 4):
        daemon.ask("run_now", id="job")
        wait_for(lambda: daemon.state()["running"]["pid"])
        daemon.ask("stop", id="job")
        record = daemon.history(at_least=count)[-1]
        assert record["signal"] == signal.SIGTERM
        assert record["cpu_seconds"] >= 0


@pytest.mark.parametrize("cmd", ["stop", "remove"])
def test_stop_and_remove_end_the_run_as_interrupted(daemon, cmd):
    daemon.add("trap 'exit 0' TERM; sleep 99 & echo $! > pid; wait")
    with daemon.connect() as waiter:
        waiter.send({"cmd": "run_now", "id": "job", "wait": True})
        pid = daemon.pid_from("pid")
        daemon.ask(cmd, id="job")
        record = waiter.receive()["result"]
    assert (record["status"], record["exit_code"]) == ("interrupted", 0)
    assert not is_alive(pid)
    assert len(daemon.history()) == len(daemon.ask("list")) == (cmd == "stop")


def test_a_slot_waits_for_the_directory_of_a_job_with_a_check(daemon):
    disk = daemon.root / "disk"
    daemon.add("pwd", schedule=in_seconds(0), cwd=str(disk), wait_for=["true"])
    wait_for(lambda: "cannot enter" in str(daemon.ask("get", id="job")["health"]))
    assert daemon.history() == []
    disk.mkdir()
    assert daemon.history(at_least=1)[0]["stdout"] == f"{disk}\n"
