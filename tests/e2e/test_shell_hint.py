"""After a failed run, the CLI says what this shell has and the job lacks."""

import json
import os
import shlex
import subprocess

import pytest

from tests.e2e.harness import EXECUTABLE, run_cli, wait_for

SECRET = "hunter2"


@pytest.fixture
def sandbox(sandbox):
    """A sandbox without these variables, even if the tests were started with them."""
    for name in ("VIRTUAL_ENV", "SSH_AUTH_SOCK", "CONDA_PREFIX"):
        sandbox.env.pop(name, None)
    return sandbox


@pytest.fixture
def shell(sandbox):
    """A shell with an agent, and with a venv that holds the program ``tool``."""
    tool = sandbox.root / "venv" / "bin" / "tool"
    tool.parent.mkdir(parents=True)
    tool.write_text('#!/bin/sh\ntest -n "$VIRTUAL_ENV"\n')
    tool.chmod(0o755)
    return {
        "PATH": f"{tool.parent}:{sandbox.env['PATH']}",
        "VIRTUAL_ENV": f"/{SECRET}/venv",
        "SSH_AUTH_SOCK": f"/{SECRET}/agent",
        "MY_KEY": SECRET,
    }


def get_hint(sandbox, shell, *words):
    """Run a command that must fail, by default ``run-now``, and return its hints."""
    done = sandbox.cli(*words or ("run-now", "job", "--wait"), env=shell)
    assert done.returncode == 1
    assert SECRET not in done.stdout + done.stderr
    lines = done.stderr.splitlines()
    return [line[12:] for line in lines if line.startswith("boss-sched: ")]


def test_it_names_what_is_lacking_and_its_command_fixes_the_job(sandbox, shell):
    sandbox.start()
    add = shlex.split("add --id job --by-hand --test-run -- sh -c tool")
    lines = get_hint(sandbox, shell, *add)
    assert lines == [
        f"your shell's PATH has {sandbox.root}/venv/bin, but the job's doesn't",
        "your shell sets SSH_AUTH_SOCK, VIRTUAL_ENV, but the job doesn't",
        "if that is the cause, copy from your shell: "
        "boss-sched update job --env PATH --env VIRTUAL_ENV",
        "don't copy these, as each login changes them: SSH_AUTH_SOCK",
    ]
    run_cli(sandbox, lines[2].partition("boss-sched ")[2], env=shell)
    assert sandbox.cli("run-now", "job", "--wait", env=shell).returncode == 0


def test_stdout_stays_json(sandbox, shell):
    sandbox.start().add("exit 1")
    done = sandbox.cli("--json", "run-now", "job", "--wait", env=shell)
    assert json.loads(done.stdout)["exit_code"] == 1
    assert "VIRTUAL_ENV" in done.stderr


def test_what_the_daemon_or_the_job_sets_is_not_lacking(sandbox, shell):
    sandbox.start(env={"SSH_AUTH_SOCK": "/other"})
    sandbox.add("exit 1", env={"PATH": shell["PATH"], "VIRTUAL_ENV": "/own"})
    assert get_hint(sandbox, shell) == []


def test_a_jobs_own_path_is_the_one_compared(sandbox, shell):
    sandbox.start(env=shell).add("exit 1", env={"PATH": sandbox.env["PATH"]})
    assert "/venv/bin, but" in get_hint(sandbox, shell)[0]


def test_what_systemd_has_of_the_login_is_not_lacking(sandbox, shell):
    sandbox.install("systemctl", f"echo SSH_AUTH_SOCK=/{SECRET}")
    sandbox.env.pop("SYSTEMD_EXEC_PID", None)
    sandbox.start(env={"MANAGERPID": str(os.getpid())}).add('test -z "$SSH_AUTH_SOCK"')
    wait_for(lambda: sandbox.ask("run_now", id="job", wait=True)["exit_code"])
    assert "your shell sets VIRTUAL_ENV, but the job doesn't" in get_hint(
        sandbox, shell
    )


def test_the_socket_gives_no_value_but_the_path(sandbox):
    sandbox.start(env={"INHERITED": SECRET}).add(env={"OWN": SECRET})
    given = sandbox.ask("environment", id="job")
    assert given["path"] == sandbox.env["PATH"]
    assert {"INHERITED", "OWN"} <= set(given["names"])
    assert SECRET not in json.dumps(given)


def test_any_variable_that_the_runs_error_mentions_is_named(sandbox):
    sandbox.start().add("./check")
    (sandbox.user_home / "check").write_text('#!/bin/sh\n: "${MY_KEY:?}"\n')
    (sandbox.user_home / "check").chmod(0o755)
    lines = get_hint(sandbox, {"MY_KEY": SECRET, "UNRELATED": SECRET})
    assert lines == ["your shell sets MY_KEY, but the job doesn't"]


def test_only_entries_that_add_something_count_and_few_are_shown(sandbox):
    sandbox.start().add("exit 1")
    (sandbox.root / "link").symlink_to(sandbox.programs)
    idle = f".:{sandbox.root}/gone:{sandbox.root}/link:{sandbox.programs}/"
    idle += f":{sandbox.env['PATH']}"
    assert get_hint(sandbox, {"PATH": idle}) == []
    for name in "abcde":
        (sandbox.root / name).mkdir()
        idle += f":{sandbox.root / name}"
    assert f"{sandbox.root}/c and 2 more, but" in get_hint(sandbox, {"PATH": idle})[0]


def test_a_run_that_never_started_gets_a_hint_only_if_the_shell_has_its_program(
    sandbox, shell
):
    sandbox.start().add(command=["tool"])
    assert get_hint(sandbox, shell)[-1].endswith("update job --env PATH")
    sandbox.ask("update", id="job", changes={"command": ["nobody-has-this"]})
    assert get_hint(sandbox, shell) == []


def test_a_run_that_said_not_now_gets_none(sandbox, shell):
    sandbox.start().add("exit 75", skip_exit_code=75)
    assert get_hint(sandbox, shell) == []


def test_a_run_that_was_stopped_gets_none(sandbox, shell):
    sandbox.start().add("echo $$ > pid; sleep 60")
    words = [EXECUTABLE, "--json", "run-now", "job", "--wait"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(words, env=sandbox.env | shell, **pipes) as waiting:
        sandbox.pid_from("pid")
        sandbox.ask("stop", id="job")
        record, output = waiting.communicate(timeout=30)
    assert (json.loads(record)["cause"], output) == ("stopped", b"")


@pytest.mark.parametrize(
    "command",
    [
        ["cat", "my data.txt"],
        ["sh", "-c", "cat < 'my data.txt'"],
        ["sh", "-c", "cat in/a.txt | grep ."],
        ["grep", "--file=in/a.txt", "/etc/passwd"],
    ],
)
def test_a_file_that_is_only_in_this_directory_gets_advice_that_works(
    sandbox, shell, command
):
    (sandbox.root / "in").mkdir()
    for name in ("my data.txt", "in/a.txt"):
        (sandbox.root / name).write_text("root\n")
    add = ["add", "--id", "job", "--by-hand", "--test-run", "--", *command]
    cause, fix = get_hint(sandbox.start(), shell, *add)
    assert f"in your current directory, but not in {sandbox.user_home}," in cause
    assert fix.endswith(f"boss-sched update job --cwd {sandbox.root}")
    run_cli(sandbox, fix.partition("boss-sched ")[2])
    run_cli(sandbox, "run-now job --wait")


def test_a_file_that_the_error_does_not_name_hides_no_other_hint(sandbox, shell):
    sandbox.start().add("tool programs/")
    hint = "\n".join(get_hint(sandbox, shell))
    assert "--cwd" in hint and "--env PATH" in hint


def test_a_plain_word_that_is_a_file_here_by_chance_is_not_blamed(sandbox, shell):
    sandbox.start().add("programs-tool programs")
    hint = "\n".join(get_hint(sandbox, shell))
    assert "--cwd" not in hint and "--env PATH" in hint


def test_a_deleted_current_directory_does_not_lose_the_result(sandbox):
    sandbox.start().add("cat ../log", cwd="/")
    script = 'mkdir gone; cd gone; rmdir ../gone; exec "$0" --json run-now job --wait'
    done = subprocess.run(
        ["sh", "-c", script, EXECUTABLE],
        env=sandbox.env,
        cwd=sandbox.root,
        capture_output=True,
    )
    assert json.loads(done.stdout)["exit_code"] == 1
    assert b"[error]" not in done.stderr


def test_a_file_that_the_job_can_see_is_not_blamed(sandbox):
    sandbox.start().add("ls . programs /etc; exit 1", cwd=str(sandbox.root))
    assert get_hint(sandbox, {}) == []
