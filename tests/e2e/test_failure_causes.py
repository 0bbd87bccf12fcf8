"""The views of jobs and runs say why a run failed, without a second command."""

import pytest

from tests.e2e.harness import run_cli

pytestmark = pytest.mark.shared_daemon

FAILS = (
    "echo out; echo first >&2; printf '\\033[31mno space left\\n\\033[0m' >&2; exit 1"
)
VIEWS = ["list", "status", "history", "history --failed", "history job --failed"]


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize(
    "script, fields",
    [
        (FAILS, {}),
        (FAILS, {"max_consecutive_failures": 1}),
        ("echo no space left >&2; sleep 60", {"timeout_seconds": 1}),
    ],
    ids=["failed", "disabled", "timed out"],
)
def test_a_view_has_the_last_line_of_stderr(daemon, view, script, fields):
    daemon.run(script, **fields)
    shown = run_cli(daemon, view)
    assert "  stderr: no space left" in shown.splitlines()
    assert "first" not in shown


def test_only_a_failure_that_is_still_trouble_has_its_line_listed(daemon):
    daemon.run("echo progress >&2", id="good")
    daemon.run("exit 1", id="silent")
    daemon.run("echo gone >&2; test -e ~/fixed")
    assert daemon.ask("stderr_lines") == {"job": "gone"}
    (daemon.user_home / "fixed").touch()
    daemon.ask("run_now", id="job", wait=True)
    assert "stderr" not in run_cli(daemon, "list")
    assert run_cli(daemon, "history").count("stderr:") == 1


def test_the_line_is_escaped_and_reaches_no_notification(daemon):
    script = "printf 'hunter2\\033]0;title\\007' >&2; exit 1"
    daemon.add(script)
    daemon.ask("run_now", id="job")
    assert "job" in " ".join(words := daemon.lines("notified-words", at_least=3))
    assert "hunter2" not in " ".join(words)
    assert r"stderr: hunter2\x1b]0;title\x07" in run_cli(daemon, "list")


@pytest.mark.parametrize(
    "script, is_redirected",
    [("ls /no/such >/dev/null 2>&1", True), ("test 1 '>' 2", False), ("exit 1", False)],
)
def test_logs_says_why_a_failed_run_has_no_output(daemon, script, is_redirected):
    daemon.run(script)
    done = daemon.cli("logs", "job")
    assert "the run printed nothing" in done.stderr
    assert ("its command redirects output" in done.stderr) == is_redirected


def test_a_script_still_gets_nothing_from_the_logs_of_a_silent_success(daemon):
    daemon.run("true > /dev/null")
    done = daemon.cli("logs", "job")
    assert done.stdout + done.stderr == ""
