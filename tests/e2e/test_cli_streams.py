"""Live output, Ctrl-C, closed pipes, completion at a terminal, and what is loaded."""

import json
import os
import pty
import re
import select
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from subprocess import PIPE

import pytest

from tests.e2e.harness import EXECUTABLE, in_seconds, wait_for

pytestmark = pytest.mark.shared_daemon

# It can't end before the test has seen its first line.
GATED = "echo first; until [ -e gate ]; do sleep 0.02; done; echo second"
LIGHT = (
    r"bosssched(\.(__main__|cli(\..*)?|options(\.numbers)?|client|errors|home|text))?"
)


def start(sandbox, *words, **options):
    """Start a boss-sched command with its output on pipes, and return the Popen."""
    streams = {"stdout": PIPE, "stderr": PIPE, "text": True}
    return sandbox.spawn([EXECUTABLE, *words], **streams | options)


def open_gate(sandbox):
    (sandbox.user_home / "gate").touch()


@pytest.fixture
def live(daemon):
    """A user whose job is in the middle of a run."""
    daemon.add(GATED)
    daemon.ask("run_now", id="job")
    wait_for(lambda: daemon.ask("logs", id="job")["stdout"])
    return daemon


@pytest.fixture
def closed_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    yield writer
    os.close(writer)


def test_waiting_shows_output_as_it_comes(daemon):
    daemon.add(GATED)
    waiting = start(daemon, "run-now", "job", "--wait")
    assert waiting.stdout.readline() == "first\n"
    open_gate(daemon)
    assert re.fullmatch(r"second\nrun \S+: success .*\n", waiting.communicate()[0])
    assert waiting.returncode == 0


def test_ctrl_c_ends_the_wait_and_not_the_run(daemon):
    daemon.add(GATED)
    waiting = start(daemon, "run-now", "job", "--wait")
    waiting.stdout.readline()
    waiting.send_signal(signal.SIGINT)
    advice = (
        "boss-sched: if the run has started, it continues; "
        "'boss-sched stop job' stops it\n"
    )
    assert (waiting.communicate()[1], waiting.returncode) == (advice, 130)
    open_gate(daemon)
    assert daemon.history(at_least=1)[0]["status"] == "success"


def test_following_ends_with_a_run_that_is_stopped(live):
    assert live.cli("logs", "job").stdout == "first\n"
    following = start(live, "logs", "job", "-f")
    assert following.stdout.readline() == "first\n"
    assert live.json("stop", "job")["status"] == "interrupted"
    assert "interrupted" in following.communicate()[1]
    assert following.returncode == 0


def test_the_test_run_of_an_update_is_not_the_run_that_began_before_it(live):
    update = start(live, "--json", "update", "job", "--test-run", "--", "echo", "new")
    assert "waiting for run" in update.stderr.readline()
    open_gate(live)
    assert json.loads(update.communicate()[0])["test_run"]["stdout"] == "new\n"


def test_watch_prints_a_line_per_event_until_its_reader_leaves(daemon):
    daemon.add()
    watch = start(daemon, "--json", "watch")

    def after_a_run(condition):
        return lambda: daemon.ask("run_now", id="job", wait=True) and condition()

    wait_for(after_a_run(lambda: select.select([watch.stdout], [], [], 0)[0]))
    event = json.loads(watch.stdout.readline())
    assert event["event"] in ("run_started", "run_finished")
    assert event["job_id"] == "job"
    watch.stdout.close()
    wait_for(after_a_run(lambda: watch.poll() is not None))
    assert (watch.communicate()[1], watch.returncode) == ("", 0)


def test_a_closed_pipe_is_silent_and_changes_no_exit_code(live, closed_pipe):
    for line, code in [
        ("--help", 0),
        ("list", 0),
        ("--json list", 0),
        ("export", 0),
        ("logs job -f", 0),
        ("doctor", 1),
        ("add --name n --in 1d --test-run -- false", 1),
        ("--json run-now n --wait", 1),
    ]:
        process = start(live, *line.split(), stdout=closed_pipe)
        assert (line, process.communicate()[1], process.returncode) == (line, "", code)


@pytest.mark.parametrize(
    "rest, code, stderr",
    [
        ("version >&-", 0, ""),
        ("--json list 2>&-", 1, ""),
        ("apply - <&-", 1, "boss-sched: cannot read stdin: Bad file descriptor\n"),
    ],
)
def test_a_closed_descriptor(sandbox, rest, code, stderr):
    shell = ["sh", "-c", f'"$0" {rest}', EXECUTABLE]
    done = subprocess.run(shell, env=sandbox.env, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (code, "", stderr)


@pytest.mark.parametrize(
    "shell, setup",
    [
        ("bash --norc", 'eval "$(boss-sched completions bash)"'),
        (
            "zsh -f",
            'autoload compinit; compinit -u; eval "$(boss-sched completions zsh)"',
        ),
        ("bash --norc", "boss-sched completions bash > saved; source saved"),
        (
            "zsh -f",
            "mkdir saved; boss-sched completions zsh > saved/_boss-sched; "
            "fpath+=($PWD/saved); autoload compinit; compinit -u",
        ),
        ("fish -N", "boss-sched completions fish | source"),
    ],
)
def test_tab_completes_words_and_a_new_jobs_id_in_the_home_that_is_named(
    daemon, shell, setup
):
    if not shutil.which(shell.split()[0]):
        pytest.skip(f"needs {shell.split()[0]}")
    env = {
        "PATH": f"{Path(EXECUTABLE).parent}:{daemon.env['PATH']}",
        "BOSS_SCHED_HOME": str(daemon.root / "elsewhere"),
        "XDG_DATA_HOME": str(daemon.root / "data"),
        "TERM": "dumb",
    }
    keyboard, terminal = pty.openpty()
    with open(keyboard, "r+b", buffering=0) as keys, open(terminal, "rb"):
        daemon.spawn(shell.split(), env, preexec_fn=lambda: os.login_tty(terminal))
        os.set_blocking(keyboard, False)

        def type_until(text, condition):
            keys.write(f"{text}\n".encode())
            wait_for(lambda: not keys.read(4096) and condition())

        type_until(f"{setup}; touch ready", (daemon.root / "ready").exists)
        daemon.add(id="nightly-backup")
        add = f"boss-sched --home {daemon.home} add --name"
        for number, words in enumerate(
            [
                "--every weeken\t--at noo\t",
                "--after nigh\t--once-per mon\t",
                "--every 2w --at 9am --from tom\t",
            ]
        ):
            type_until(
                f"{add} n{number} {words} -- true", lambda: daemon.ask("list")[1:]
            )
            daemon.ask("remove", id=f"n{number}")
        line = f"boss-sched --home {daemon.home} pause nigh\tnigh\t"
        type_until(line, lambda: daemon.ask("list")[0]["state"].get("paused"))
        line = f"boss-sched --home {daemon.home} remo\tnigh\t"
        type_until(line, lambda: not daemon.ask("list"))


def test_a_terminal_is_reminded_of_trouble(daemon):
    def at_a_terminal(*words):
        screen, terminal = pty.openpty()
        with open(screen, "rb", buffering=0) as shown, open(terminal, "wb", 0) as end:
            process = start(daemon, *words, stderr=terminal)
            assert "trouble; see" not in process.communicate()[0]
            assert process.returncode == 0
            end.write(b".")
            text = b""
            while not text.endswith(b"."):
                text += shown.read(4096)
        return text[:-1].decode().strip()

    assert at_a_terminal("history") == ""
    daemon.add("exit 1", schedule=in_seconds(0))
    wait_for(lambda: daemon.ask("status")["trouble"])
    reminder = "boss-sched: 1 job is in trouble; see 'boss-sched status'"
    assert at_a_terminal("history") == reminder
    assert at_a_terminal("--json", "history") == at_a_terminal("list") == ""
    assert daemon.cli("history").stderr == ""
    daemon.kill()
    assert at_a_terminal("version") == ""


def list_loaded_modules(sandbox, *argv):
    env = sandbox.env | {"PYTHONPROFILEIMPORTTIME": "1"}
    done = subprocess.run(argv, env=env, capture_output=True, text=True, input="")
    return set(re.findall(r"^import time:.*\d \| +(\S+)$", done.stderr, re.M))


from_source = pytest.mark.skipif(
    "BOSS_SCHED_EXECUTABLE" in os.environ, reason="only Python lists its imports"
)


def find_extra_modules(sandbox, line):
    """Return what a command imports beyond LIGHT and what any JSON client needs."""
    least = (
        "import __future__, argparse, gc, json, socket; argparse.ArgumentParser("
        "formatter_class=lambda prog: argparse.HelpFormatter(prog, width=80))"
    )
    needed = list_loaded_modules(sandbox, sys.executable, "-c", least)
    loaded = list_loaded_modules(sandbox, EXECUTABLE, *line.split())
    assert "bosssched.client" in loaded
    return {name for name in loaded - needed if not re.fullmatch(LIGHT, name)}


@from_source
def test_what_programs_poll_loads_no_library(daemon):
    daemon.run("true")
    changes = [f"{name} job" for name in ("history", "run-now", "enable", "disable")]
    for line in ["version", "status", "list", *changes]:
        assert find_extra_modules(daemon, f"--json {line}") == set(), line


@from_source
def test_views_for_people_load_neither_the_model_nor_a_slow_library(daemon):
    daemon.run("exit 1")
    small = {"datetime", "_datetime", "shlex", "textwrap", "unicodedata"}
    views = ["list", "status", "show job", "history", "logs job", "notify", "export"]
    for line in ["--help", *views]:
        assert find_extra_modules(daemon, line) <= small, line


@from_source
@pytest.mark.parametrize(
    "line, unneeded",
    [
        ("add --every day --at 9am -- true", "bosssched.model.codec"),
        ("update job --timeout 1h", "bosssched.model.codec"),
        ("history --since 7d", "attrs"),
        ("report --since yesterday", "attrs"),
    ],
)
def test_a_command_loads_no_more_of_the_model_than_it_needs(daemon, line, unneeded):
    daemon.add()
    loaded = list_loaded_modules(daemon, EXECUTABLE, *line.split())
    assert "bosssched.options.time_parsing" in loaded
    assert unneeded not in loaded


@from_source
def test_no_command_but_daemon_loads_twisted(daemon):
    daemon.run("true")
    # Completions load every command. The others load more as they run.
    for line in ["completions bash", "agenda", "doctor", "status --home none"]:
        loaded = list_loaded_modules(daemon, EXECUTABLE, *line.split())
        assert "bosssched.client" in loaded
        assert "twisted" not in loaded, line
