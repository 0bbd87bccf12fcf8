"""What a run gets, and how it ends."""

import json
import os
import re
import signal
import sys

import psutil
import pytest

from tests.e2e.harness import EVERY_SECOND, in_seconds, is_alive, wait_for

_SETSID = "import os, sys; os.setsid(); os.execvp(sys.argv[1], sys.argv[1:])"
SETSID = f"{sys.executable} -c '{_SETSID}'"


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
    def badly():
        os.umask(0o027)
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.signal(signal.SIGQUIT, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1, signal.SIGCHLD])

    with open(__file__) as extra:
        sandbox.start(
            preexec_fn=badly, pass_fds=[extra.fileno()], env={"A": "d", "B": "d"}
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
    assert seen["history"]["job"][0]["run_id"] == record["run_id"]


def test_a_failing_job_calls_its_hook_at_two_and_is_disabled_at_five(daemon):
    daemon.add("exit 3", on_failure=["sh", "-c", 'echo "$BOSS_SCHED_REASON" >> hook'])
    for failures in range(1, 6):
        daemon.ask("run_now", id="job", wait=True)
        if failures == 2:
            assert daemon.lines("hook") == ["2 consecutive failures"]
    assert daemon.lines("hook", 2)[1].startswith("auto-disabled after 5 consecutive")
    assert daemon.ask("status")["auto_disabled"] == 1


@pytest.mark.parametrize(
    ("hook", "told"),
    [
        (["/no/hook"], "cannot start '/no/hook'"),
        (["sh", "-c", "echo no net >&2; exit 1"], "exit 1: no net"),
    ],
)
def test_the_log_tells_of_a_hook_that_fails(daemon, hook, told):
    daemon.run("false", on_failure=hook, on_failure_after=1)
    assert wait_for(lambda: told in daemon.log)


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


def test_what_a_leader_leaves_in_its_group_is_ended(daemon):
    record = daemon.run("sleep 99 & echo $! > pid")
    assert record["status"] == "success"
    assert (
        record["detail"]
        == "leader exited; leftover processes in its group were terminated"
    )
    assert not is_alive(daemon.pid_from("pid"))
    assert psutil.Process(daemon.process.pid).children() == []


def test_a_process_that_left_the_group_is_left_alone_and_holds_nothing_up(daemon):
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
