import json
import os
import stat
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import pytest

from bosssched.cli.commands import install_agent, uninstall_agent
from bosssched.cli.main import parse_command_line
from bosssched.service import MANAGERS, get_native_manager, read_installed_service

SCRIPT = Path(sysconfig.get_path("scripts"), "boss-sched").resolve()


@pytest.fixture(autouse=True)
def user(monkeypatch):
    """The home directory of a new user, short enough for a socket."""
    with tempfile.TemporaryDirectory(dir="/tmp") as directory:
        home = Path(directory).resolve()
        monkeypatch.setenv("HOME", str(home))
        monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
        monkeypatch.delenv("BOSS_SCHED_HOME", raising=False)
        monkeypatch.chdir(home)
        yield home


def run(*words, start=(SCRIPT,), code=0, **variables):
    result = subprocess.run(
        [*start, *words],
        env=os.environ | variables,
        umask=0,
        capture_output=True,
        encoding="utf-8",
    )
    assert result.returncode == code, result.stderr
    return result.stderr if code else result.stdout


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_install_writes_what_print_shows_and_tells_how_to_load_it():
    output = run("install-agent")
    manager = get_native_manager()
    assert manager.file.read_text() == run("print-agent")
    assert mode(manager.file) == 0o644
    assert not list(manager.file.parent.glob("*.tmp"))
    assert all(command in output for command in manager.load_commands)


def on_a_terminal(monkeypatch, capsys, command):
    monkeypatch.setattr(sys, "argv", [str(SCRIPT)])
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    parse_command_line([command]).run()
    return capsys.readouterr().out


def test_a_person_gets_commands_to_paste_and_the_runs_that_they_would_cut(
    monkeypatch, capsys
):
    manager = get_native_manager()
    for module in (install_agent, uninstall_agent):
        monkeypatch.setattr(
            module, "describe_live_runs", lambda home: "run r1 of 'backup'"
        )
    for command, advice in [
        ("install-agent", manager.load_commands + manager.watchdog_commands),
        ("uninstall-agent", manager.unload_commands),
    ]:
        said = on_a_terminal(monkeypatch, capsys, command)
        assert "".join(f"\n  {line}" for line in advice) in said
        assert " run r1 of 'backup'." in said


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_sudo_leaves_no_file_of_roots_in_a_users_home(user):
    os.chown(user, 1, 1)
    assert "without sudo" in run("install-agent", SUDO_UID="1", code=1)
    assert os.listdir(user) == []


def test_no_service_manager_is_called(user):
    for tool in ["launchctl", "loginctl", "systemctl"]:
        (user / tool).write_text("#!/bin/sh\n: > called\n")
        (user / tool).chmod(0o755)
    run("install-agent", PATH=str(user))
    run("uninstall-agent", PATH=str(user))
    assert not (user / "called").exists()


def test_the_home_and_the_log_are_private_before_the_service_starts(user):
    run("install-agent")
    assert mode(user / ".boss/scheduler") == 0o700
    assert mode(user / ".boss/scheduler/daemon.log") == 0o600


def test_an_old_home_and_log_are_kept_and_made_private(user):
    user.chmod(0o755)
    log = user / "daemon.log"
    log.write_text("earlier\n")
    log.chmod(0o644)
    run("--home", ".", "install-agent")
    assert (log.read_text(), mode(log)) == ("earlier\n", 0o600)
    assert mode(user) == 0o700


def test_a_directory_that_all_users_share_is_left_alone(user):
    user.chmod(0o1777)
    assert "is shared" in run("--home", ".", "install-agent", code=1)
    assert (mode(user), os.listdir(user)) == (0o1777, [])


def test_the_home_is_named_only_when_it_is_not_the_default(user):
    assert "--home" not in run("print-agent")
    assert "--home" not in run("print-agent", "--home", "~/.boss/scheduler/")
    run("install-agent", "--home", "by option")
    assert read_installed_service().home == f"{user}/by option"
    run("install-agent", BOSS_SCHED_HOME="~/by variable")
    assert read_installed_service().home == f"{user}/by variable"


def test_the_callers_path_is_kept_with_tildes_expanded(user):
    run("install-agent", PATH="~/bin:/a~b/é $x%:/bin")
    assert read_installed_service().path == f"{user}/bin:/a~b/é $x%:/bin"


def test_a_link_to_the_executable_is_resolved(user):
    (user / "bs").symlink_to(SCRIPT)
    run("install-agent", start=["./bs"])
    assert read_installed_service().executable == str(SCRIPT)


def test_under_python_m_the_service_runs_the_installed_script():
    run("install-agent", start=[sys.executable, "-m", "bosssched"])
    assert read_installed_service().executable == str(SCRIPT)


@pytest.mark.parametrize("platform", MANAGERS)
def test_either_file_is_printed_anywhere_and_nothing_is_written(user, platform):
    words = ["print-agent", "--platform", platform, "--home", "é"]
    text = run(*words, PYTHONIOENCODING="ascii")
    command, _ = MANAGERS[platform].parse(text.encode())
    assert command == [str(SCRIPT), "--home", f"{user}/é", "daemon"]
    assert json.loads(run(*words, "--json"))["content"] == text
    assert os.listdir(user) == []


def test_a_refused_install_changes_nothing(user):
    error = run("install-agent", PATH="/bin\n", code=1)
    assert (
        error
        == "boss-sched: PATH contains '\\n', which is not allowed in a service file\n"
    )
    assert os.listdir(user) == []


def test_a_file_that_cannot_be_written_is_named_and_leaves_no_draft():
    file = get_native_manager().file
    file.mkdir(parents=True)
    assert f"{file}: Is a directory" in run("install-agent", code=1)
    assert not list(file.parent.glob("*.tmp"))


def test_uninstall_keeps_the_home_and_can_be_repeated(user, monkeypatch, capsys):
    run("install-agent")
    assert json.loads(run("--json", "uninstall-agent"))["removed"] is True
    assert os.listdir(get_native_manager().file.parent) == []
    assert (user / ".boss/scheduler/daemon.log").exists()
    said = on_a_terminal(monkeypatch, capsys, "uninstall-agent")
    assert said.startswith("Nothing to remove") and said.count("\n") == 1


@pytest.mark.skipif(sys.platform == "darwin", reason="only systemd makes links")
def test_uninstall_leaves_no_dangling_link_from_enabling():
    run("install-agent")
    manager = get_native_manager()
    for unit, target in [(manager.file, "default"), (manager.watchdog_file, "timers")]:
        wanted = unit.with_name(f"{target}.target.wants")
        wanted.mkdir()
        (wanted / unit.name).symlink_to(unit)
    run("uninstall-agent")
    assert list(manager.file.parent.rglob("boss*")) == []


@pytest.mark.parametrize("name", list(MANAGERS))
def test_install_says_how_to_allow_notices_only_on_a_mac(monkeypatch, capsys, name):
    for module in (install_agent, uninstall_agent):
        monkeypatch.setattr(module, "get_native_manager", lambda: MANAGERS[name])
    said = on_a_terminal(monkeypatch, capsys, "install-agent")
    assert ("Script Editor" in said) == (name == "launchd")
