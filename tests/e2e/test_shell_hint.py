"""After a failed run, the CLI says what this shell has and the job lacks."""

import json
import os
import shlex
import subprocess

import pytest

from tests.e2e.harness import EXECUTABLE, says, wait_for

SECRET = "hunter2"


@pytest.fixture
def box(sandbox):
    """The daemon lacks these variables, whichever the tests were started with."""
    for name in ("VIRTUAL_ENV", "SSH_AUTH_SOCK", "CONDA_PREFIX"):
        sandbox.env.pop(name, None)
    return sandbox


@pytest.fixture
def shell(box):
    """A shell with an agent, and with a venv that holds the program ``tool``."""
    tool = box.root / "venv" / "bin" / "tool"
    tool.parent.mkdir(parents=True)
    tool.write_text('#!/bin/sh\ntest -n "$VIRTUAL_ENV"\n')
    tool.chmod(0o755)
    return {
        "PATH": f"{tool.parent}:{box.env['PATH']}",
        "VIRTUAL_ENV": f"/{SECRET}/venv",
        "SSH_AUTH_SOCK": f"/{SECRET}/agent",
        "MY_KEY": SECRET,
    }


def hint(box, shell, *words):
    done = box.cli(*words or ("run-now", "job", "--wait"), env=shell)
    assert done.returncode == 1
    assert SECRET not in done.stdout + done.stderr
    lines = done.stderr.splitlines()
    return [line[12:] for line in lines if line.startswith("boss-sched: ")]


def test_it_names_what_is_lacking_and_its_command_mends_the_job(box, shell):
    box.start()
    add = shlex.split("add --id job --by-hand --test-run -- sh -c tool")
    lines = hint(box, shell, *add)
    assert lines == [
        f"the job's PATH lacks this shell's {box.root}/venv/bin",
        "the job lacks this shell's SSH_AUTH_SOCK, VIRTUAL_ENV",
        "if that is the cause, copy from this shell: "
        "boss-sched update job --env PATH --env VIRTUAL_ENV",
        "don't copy what changes at each login: SSH_AUTH_SOCK",
    ]
    says(box, lines[2].partition("boss-sched ")[2], env=shell)
    assert box.cli("run-now", "job", "--wait", env=shell).returncode == 0


def test_stdout_stays_json(box, shell):
    box.start().add("exit 1")
    done = box.cli("--json", "run-now", "job", "--wait", env=shell)
    assert json.loads(done.stdout)["exit_code"] == 1
    assert "VIRTUAL_ENV" in done.stderr


def test_what_the_daemon_or_the_job_sets_is_not_lacking(box, shell):
    box.start(env={"SSH_AUTH_SOCK": "/other"})
    box.add("exit 1", env={"PATH": shell["PATH"], "VIRTUAL_ENV": "/own"})
    assert hint(box, shell) == []


def test_a_jobs_own_path_is_the_one_compared(box, shell):
    box.start(env=shell).add("exit 1", env={"PATH": box.env["PATH"]})
    assert hint(box, shell)[0].endswith("/venv/bin")


def test_what_systemd_has_of_the_login_is_not_lacking(box, shell):
    box.install("systemctl", f"echo SSH_AUTH_SOCK=/{SECRET}")
    box.env.pop("SYSTEMD_EXEC_PID", None)
    box.start(env={"MANAGERPID": str(os.getpid())}).add('test -z "$SSH_AUTH_SOCK"')
    wait_for(lambda: box.ask("run_now", id="job", wait=True)["exit_code"])
    assert "the job lacks this shell's VIRTUAL_ENV" in hint(box, shell)


def test_the_socket_gives_no_value_but_the_path(box):
    box.start(env={"INHERITED": SECRET}).add(env={"OWN": SECRET})
    given = box.ask("environment", id="job")
    assert given["path"] == box.env["PATH"]
    assert {"INHERITED", "OWN"} <= set(given["names"])
    assert SECRET not in json.dumps(given)


def test_any_variable_that_the_run_complains_of_is_named(box):
    box.start().add("./check")
    (box.user_home / "check").write_text('#!/bin/sh\n: "${MY_KEY:?}"\n')
    (box.user_home / "check").chmod(0o755)
    lines = hint(box, {"MY_KEY": SECRET, "UNRELATED": SECRET})
    assert lines == ["the job lacks this shell's MY_KEY"]


def test_only_entries_that_add_something_count_and_few_are_shown(box):
    box.start().add("exit 1")
    (box.root / "link").symlink_to(box.programs)
    idle = f".:{box.root}/gone:{box.root}/link:{box.programs}/:{box.env['PATH']}"
    assert hint(box, {"PATH": idle}) == []
    for name in "abcde":
        (box.root / name).mkdir()
        idle += f":{box.root / name}"
    assert hint(box, {"PATH": idle})[0].endswith(f"{box.root}/c and 2 more")


def test_a_run_that_never_started_gets_a_hint_only_if_the_shell_has_its_program(
    box, shell
):
    box.start().add(command=["tool"])
    assert hint(box, shell)[-1].endswith("update job --env PATH")
    box.ask("update", id="job", changes={"command": ["nobody-has-this"]})
    assert hint(box, shell) == []


def test_a_run_that_said_not_now_gets_none(box, shell):
    box.start().add("exit 75", skip_exit_code=75)
    assert hint(box, shell) == []


def test_a_run_that_was_stopped_gets_none(box, shell):
    box.start().add("echo $$ > pid; sleep 60")
    words = [EXECUTABLE, "--json", "run-now", "job", "--wait"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(words, env=box.env | shell, **pipes) as waiting:
        box.pid_from("pid")
        box.ask("stop", id="job")
        record, said = waiting.communicate(timeout=30)
    assert (json.loads(record)["cause"], said) == ("stopped", b"")
