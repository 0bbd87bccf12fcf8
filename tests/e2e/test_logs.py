"""``logs`` on a terminal, with a tail, and while a slot waits."""

import json
import os
import pty
import signal
import sys
from contextlib import suppress

import pytest

from tests.e2e.harness import Refused, in_seconds, run_cli, wait_for
from tests.e2e.test_cli_streams import open_gate, start

pytestmark = pytest.mark.shared_daemon

AT_THE_GATE = "until [ -e gate ]; do sleep 0.02; done"
COUNT = "i=0; while [ $i -lt 50000 ]; do i=$((i + 1)); echo $i; done"


def start_run(sandbox, script, last_words):
    """Start a run of *script*, and wait until it has printed *last_words*."""
    sandbox.add(script)
    sandbox.ask("run_now", id="job")
    wait_for(lambda: sandbox.ask("logs", id="job")["stdout"].endswith(last_words))


@pytest.mark.parametrize("ending", ["ctrl-c", "the daemon's death"])
def test_a_terminal_is_left_in_order(daemon, ending):
    start_run(daemon, rf"printf '\033[32m1%%\r2%%'; {AT_THE_GATE}", "2%")
    screen, terminal = pty.openpty()
    following = start(
        daemon,
        *("logs", "job", "-f"),
        env={"TERM": "xterm", "NO_COLOR": ""},
        stdout=terminal,
        stderr=terminal,
    )
    os.close(terminal)
    with open(screen, "rb", buffering=0) as reader:
        shown = b""
        while not shown.endswith(b"2%"):
            shown += reader.read(4096)
        if ending == "ctrl-c":
            following.send_signal(signal.SIGINT)
        else:
            daemon.kill()
        with suppress(OSError):  # Linux ends a terminal with an error.
            while more := reader.read(4096):
                shown += more
    assert shown.startswith(b"\x1b[32m1%\r2%\x1b[0m\r\n")


def test_a_tail_may_be_longer_than_a_records(daemon):
    daemon.run(COUNT)
    for count in (0, 2, 30_000, 60_000):
        expected = [str(n) for n in range(max(1, 50_001 - count), 50_001)]
        assert run_cli(daemon, f"logs job --tail {count}").split() == expected


def test_json_has_the_tail_of_each_stream(daemon):
    daemon.run("echo a; echo b; echo c >&2; echo d >&2")
    record = daemon.json("logs", "job", "--tail", 1)
    assert (record["stdout"], record["stderr"]) == ("b\n", "d\n")
    with pytest.raises(Refused, match="tail: must not be negative"):
        daemon.ask("logs", id="job", tail=-1)


def test_following_goes_on_from_the_tail(daemon):
    start_run(daemon, f"{COUNT}; {AT_THE_GATE}; echo a; echo b", "50000\n")
    assert run_cli(daemon, "logs job --tail 1") == "50000\n"
    following = start(daemon, "logs", "job", "-f", "--tail", "1")
    program = start(daemon, "--json", "logs", "job", "-f", "--tail", "1")
    assert following.stdout.readline() == "50000\n"
    assert json.loads(program.stdout.readline())["text"] == "50000\n"
    open_gate(daemon)
    assert following.communicate()[0] == "a\nb\n"
    *events, record = map(json.loads, program.communicate()[0].splitlines())
    assert "".join(event["text"] for event in events) == "a\nb\n"
    assert record["status"] == "success"


def follow_a_slot(sandbox, *words, **fields):
    """Start ``logs -f`` on a job that ran before, and whose slot waits for its group.

    The slot's run starts when the test calls open_gate().
    """
    sandbox.run("echo old", group="g")
    sandbox.add(AT_THE_GATE, id="other", group="g")
    sandbox.ask("run_now", id="other")
    changes = {"schedule": in_seconds(0), "command": ["printf", "new\\nnewer\\n"]}
    sandbox.ask("update", id="job", changes=changes | fields)
    wait_for(lambda: sandbox.ask("get", id="job")["health"]["state"] == "waiting")
    following = start(sandbox, *words, "logs", "job", "-f", "--tail", "1")
    assert "run is waiting for its turn in group 'g'" in following.stderr.readline()
    return following


@pytest.mark.parametrize("fields", [{}, {"delete_after_success": True}])
def test_following_waits_for_a_quick_run_and_shows_all_of_it(daemon, fields):
    following = follow_a_slot(daemon, **fields)
    open_gate(daemon)
    stdout, stderr = following.communicate()
    assert (stdout, following.returncode) == ("new\nnewer\n", 0)
    assert ": success" in stderr


def test_only_those_who_ask_to_wait_do(daemon):
    program = follow_a_slot(daemon, "--json")
    assert run_cli(daemon, "logs job") == "old\n"
    assert daemon.ask("logs", id="job", follow=True)["stdout"] == "old\n"
    last = daemon.history()[0]["run_id"]
    assert run_cli(daemon, f"logs job -f --run {last}") == "old\n"
    open_gate(daemon)
    *events, record = map(json.loads, program.communicate()[0].splitlines())
    assert {event["event"] for event in events} == {"output"}
    assert record["status"] == "success"


@pytest.mark.parametrize(
    "line, words, code",
    [
        ("disable job", "skipped: the job was disabled", 0),
        ("update job --max-lateness 0", "skipped: too late", 0),
        ("update job --in 1d", "skipped: the job got a new schedule", 0),
        ("remove job", "'job' was removed while it was waiting to start", 1),
    ],
)
def test_a_wait_ends_with_a_slot_that_gets_no_run(daemon, line, words, code):
    following = follow_a_slot(daemon)
    run_cli(daemon, line)
    stdout, stderr = following.communicate(timeout=30)
    assert (stdout, following.returncode) == ("", code)
    assert words in stderr


def test_a_wait_ends_with_a_run_that_cannot_start(daemon):
    following = follow_a_slot(daemon, command=["/no/such/program"])
    open_gate(daemon)
    assert "spawn_error" in following.communicate(timeout=30)[1]


def test_a_wait_does_not_delay_a_shutdown(daemon):
    following = follow_a_slot(daemon)
    daemon.stop()
    assert "shutting down" in following.communicate(timeout=30)[1]
    assert following.returncode == 1


def test_a_wait_passes_over_the_run_of_a_removed_job(daemon):
    start_run(daemon, f"trap '' TERM; echo old; {AT_THE_GATE}", "old\n")
    daemon.ask("remove", id="job")
    daemon.add("echo new", schedule=in_seconds(0))
    following = start(daemon, "logs", "job", "-f")
    assert "the next run is waiting for run" in following.stderr.readline()
    open_gate(daemon)
    assert following.communicate(timeout=30)[0] == "new\n"


def test_a_silent_run_that_was_ended_gets_a_remedy_that_works(daemon):
    script = (
        "import time; print('hello'); open('printed', 'w').write('\\n'); time.sleep(99)"
    )
    daemon.add(command=[sys.executable, "-c", script], env={"PYTHONUNBUFFERED": ""})

    def stopped():
        waiting = start(daemon, "run-now", "job", "--wait")
        daemon.lines("printed")
        (daemon.user_home / "printed").unlink()
        daemon.ask("stop", id="job", wait=True)
        return waiting.communicate()

    assert "PYTHONUNBUFFERED=1" in stopped()[1]
    assert "PYTHONUNBUFFERED=1" in daemon.cli("logs", "job").stderr
    assert "PYTHONUNBUFFERED=1" in run_cli(daemon, "history job --full")
    assert "PYTHONUNBUFFERED=1" not in run_cli(daemon, "history job")
    run_cli(daemon, "update job --env PYTHONUNBUFFERED=1")
    stdout, stderr = stopped()
    assert (stdout.splitlines()[0], stderr) == ("hello", "")
    assert "buffer" not in daemon.cli("logs", "job", "--tail", 0).stderr


def test_show_says_it_of_a_timeout(daemon):
    daemon.run("sleep 99", timeout_seconds=1)
    assert "PYTHONUNBUFFERED=1" in run_cli(daemon, "show job")
