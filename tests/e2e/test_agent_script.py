"""``install-agent | sh``, with scripts in place of the service manager's tools."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.e2e.harness import EXECUTABLE, is_alive
from tests.e2e.test_restart import start_run

# Like the real ones, it returns before the daemon listens. It also reads its stdin.
TOOL = """
cat > /dev/null
echo "$@" >> "$HOME/calls"
case "$*" in
$(cat "$HOME/fails" 2>/dev/null)) echo refused >&2; exit 7 ;;
print*) exit 113 ;;
*watchdog*) ;;
*restart*|bootstrap*) "$DAEMON" daemon >/dev/null 2>&1 & ;;
esac
"""
# It counts the script's waits of a second, and cuts them short.
SLEEP = """
[ "$1" != 1 ] || echo >> "$HOME/slept"
exec /bin/sleep 0.05
"""


@pytest.fixture
def user(sandbox):
    sandbox.home = sandbox.root / "o'b $x \\n é"
    sandbox.env |= {"BOSS_SCHED_HOME": str(sandbox.home), "DAEMON": EXECUTABLE}
    for name in ["systemctl", "loginctl", "launchctl"]:
        sandbox.install(name, TOOL)
    return sandbox


def pipe_to_shell(user, command="install-agent", shell="sh"):
    line = f"{EXECUTABLE} {command} | {shell}"
    return user.spawn(["sh", "-c", line], stderr=subprocess.PIPE, text=True)


def wait_for_exit(process):
    """Return the exit code and stderr."""
    output = process.communicate(timeout=90)[1]
    return process.returncode, output


@pytest.mark.parametrize("shell", ["sh", "bash", "zsh"])
def test_when_it_ends_the_daemon_answers(user, shell):
    if not shutil.which(shell):
        pytest.skip(f"needs {shell}")
    code, output = wait_for_exit(pipe_to_shell(user, shell=shell))
    assert code == 0 and output.startswith("Wrote ")
    assert user.answers()


def test_it_loads_the_watchdog_and_leaves_linger_alone(user):
    assert wait_for_exit(pipe_to_shell(user))[0] == 0
    calls = user.lines("calls")
    assert "watchdog" in calls[-1] and not any("linger" in call for call in calls)


@pytest.mark.skipif(sys.platform == "darwin", reason="only Linux needs notify-send")
@pytest.mark.parametrize("is_missing", [False, True])
def test_it_ends_with_advice_on_linger_and_on_a_missing_notify_send(user, is_missing):
    if is_missing:
        (user.programs / "notify-send").unlink()
    for name in ("sh", "cat", "sleep"):
        (user.programs / name).symlink_to(shutil.which(name))
    user.env["PATH"] = str(user.programs)
    assert wait_for_exit(pipe_to_shell(user))[0] == 0
    running, linger, *rest = user.log.split("\n\n")
    assert running == "The daemon is running."
    assert "encryption" in linger and "enable-linger $(id -u)" in linger
    assert ["libnotify" in text for text in rest] == [True] * is_missing
    assert "enable-linger" not in " ".join(user.json("install-agent")["commands"])


def test_it_stops_at_the_first_failure_and_leaves_a_daemon_alone(user):
    user.start()
    (user.user_home / "fails").write_text("*enable*")
    assert wait_for_exit(pipe_to_shell(user))[0] == 7
    assert "enable" in user.lines("calls")[-1]
    assert user.ask("status")["pid"] == user.pid


def test_a_refused_install_fails_the_pipeline(user):
    user.env["PATH"] += ":/a\nb"
    code, output = wait_for_exit(pipe_to_shell(user))
    assert code == 1 and "PATH contains" in output
    assert not (user.user_home / "calls").exists()


@pytest.mark.starts_first
def test_a_daemon_that_never_answers_is_a_failure_that_names_the_log(user):
    user.env["DAEMON"] = "false"
    user.install("sleep", "")
    code, output = wait_for_exit(pipe_to_shell(user))
    assert code == 1 and f"does not answer; see {user.home}/daemon.log" in output


def assert_keeps_waiting(user, script):
    """Assert that the script polls a few more times, and leaves the daemon running."""
    user.lines("slept", at_least=len(user.lines("slept")) + 3)
    assert script.poll() is None and is_alive(user.pid)


@pytest.mark.parametrize("moves", [False, True])
def test_a_run_and_its_hook_end_before_their_daemon_is_stopped(user, moves):
    user.json("install-agent")
    run_id = start_run(user.start())
    hook = "echo > hook; until [ -e end ]; do sleep 0.05; done"
    user.ask("update", id="job", changes={"on_success": ["sh", "-c", hook]})
    user.install("sleep", SLEEP)
    if moves:
        user.env["BOSS_SCHED_HOME"] = str(user.root / "new")
    script = pipe_to_shell(user)
    assert_keeps_waiting(user, script)
    (user.user_home / "go").touch()
    user.lines("hook")
    assert_keeps_waiting(user, script)
    (user.user_home / "end").touch()
    code, output = wait_for_exit(script)
    assert code == 0 and f"waits for run {run_id} of 'job'" in output
    assert [record["status"] for record in user.history()] == ["success"]
    assert user.state()["last_hook"]["outcome"]["status"] == "success"
    assert (f"no longer run the jobs in {user.home}." in output) == moves
    if not moves:  # The stand-in has no daemon of its own to stop.
        assert user.process.wait(30) == 0 and user.ask("status")["pid"] != user.pid


def test_uninstalling_names_the_run_and_can_be_repeated(user):
    file = Path(user.json("install-agent")["file"])
    run_id = start_run(user.start())
    code, output = wait_for_exit(pipe_to_shell(user, "uninstall-agent"))
    assert code == 0 and f"interrupts run {run_id} of 'job'" in output
    assert not file.exists()
    calls = user.lines("calls")
    assert wait_for_exit(pipe_to_shell(user, "uninstall-agent"))[0] == 0
    assert user.lines("calls") == calls * 2


def test_doctor_names_the_run_that_its_fix_would_interrupt(user):
    user.json("install-agent")
    run_id = start_run(user.start())
    output = user.cli("--json", "doctor").stdout
    assert f"this fix would interrupt run {run_id} of 'job'" in output
