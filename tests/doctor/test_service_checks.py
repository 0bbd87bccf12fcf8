"""What doctor says of the service, with scripts in place of the managers' tools."""

import os
import plistlib
import re
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from bosssched import __version__, service
from bosssched.client import Client
from bosssched.doctor import service_checks
from bosssched.doctor.privacy import diagnose_privacy_failure
from bosssched.errors import NotRunning, SchedulerError
from bosssched.service import MANAGERS, install_service
from tests.samples import record

STATUS = {"pid": 4242, "version": __version__}
NOT_RUNNING = NotRunning("not running")
REINSTALL = "boss-sched install-agent | sh"
INSTALL_PAGE = Path(__file__).parents[2] / "docs" / "install.rst"


@pytest.fixture(params=MANAGERS.values(), ids=list(MANAGERS))
def manager(request, home, monkeypatch):
    """Its service is installed, enabled and running."""
    manager = request.param
    monkeypatch.setenv("HOME", home.path)
    monkeypatch.setenv("PATH", home.path)
    for name in ["XDG_CONFIG_HOME", "BOSS_SCHED_HOME"]:
        monkeypatch.delenv(name, raising=False)
    for module in [service, service_checks]:
        monkeypatch.setattr(module, "get_native_manager", lambda: manager)
    install_service(manager, Client().home)
    link = manager.file.parent / "default.target.wants" / manager.file.name
    link.parent.mkdir()
    link.symlink_to(manager.file)
    tool("systemctl", "active")
    tool("launchctl", "\tstate = running\n\tpid = 4241")
    return manager


only_systemd = pytest.mark.parametrize("manager", [MANAGERS["systemd"]], indirect=True)


def tool(name, answer):
    Path.home().joinpath(name).write_text(f"#!/bin/sh\necho '{answer}'\n")
    Path.home().joinpath(name).chmod(0o755)


def stop_service():
    tool("systemctl", "inactive")
    tool("launchctl", "\tstate = not running\n\tlast exit code = 0")


def fixes(answer, home=None):
    findings = service_checks.ServiceCheck(Client(home), answer).find_problems()
    return {finding.kind: finding.fix.split(" && ") for finding in findings}


def test_a_healthy_service(manager):
    assert fixes(STATUS) == {}


def test_a_stopped_service_is_loaded_afresh(manager):
    stop_service()
    assert fixes(NOT_RUNNING) == {"no_daemon": manager.load_commands}


def test_with_no_service_the_daemon_is_started_by_hand(manager):
    manager.remove()
    assert fixes(NOT_RUNNING) == {
        "no_daemon": ["boss-sched daemon"],
        "service_file": [REINSTALL],
    }


def test_a_deleted_home_is_made_again_first(manager):
    shutil.rmtree(Client().home.path)
    assert fixes(NOT_RUNNING) == {"no_daemon": [REINSTALL]}


def test_a_daemon_started_by_hand_is_ended_just_before_the_service_starts(manager):
    stop_service()
    [(kind, fix)] = fixes(STATUS).items()
    assert kind == "started_by_hand"
    assert fix.pop(-2).startswith("sh -c 'kill 4242; ")
    assert fix == manager.load_commands


@only_systemd
def test_the_fix_waits_for_a_daemon_that_ctrl_z_has_stopped(manager):
    stop_service()
    with (
        open(Client().home.lock, "w") as lock,
        subprocess.Popen(["/bin/sleep", "60"], stdout=lock) as daemon,
        ThreadPoolExecutor() as pool,
    ):
        daemon.send_signal(signal.SIGSTOP)
        Path(Client().home.lock).write_text(f"{daemon.pid}\n")
        ending = pool.submit(daemon.wait)
        end_it = fixes(SchedulerError("no answer"))["no_answer"][-2]
        subprocess.run(end_it, shell=True, check=True, env={"PATH": os.defpath})
        assert ending.result(timeout=1) == -signal.SIGTERM


def test_an_unrelated_process_with_the_pid_in_an_old_lock_file_is_never_killed(manager):
    stop_service()
    Path(Client().home.lock).write_text(f"{os.getppid()}\n")
    assert fixes(SchedulerError("no answer")) == {"no_answer": manager.load_commands}


@pytest.mark.parametrize("version", ["0.1.0", "0.10.0"])
def test_a_daemon_of_another_version_is_replaced(manager, version):
    status = STATUS | {"version": version}
    [finding] = service_checks.ServiceCheck(Client(), status).find_problems()
    assert (finding.kind, finding.fix) == ("old_daemon", REINSTALL)
    assert f"version {version}, but this boss-sched is version {__version__}" in (
        finding.problem
    )


def test_an_older_daemon_that_would_become_this_executable_is_asked_to(manager):
    older = STATUS | {
        "version": "0.0.1",
        "executable": service_checks.find_current_executable(),
    }
    assert fixes(older) == {"old_daemon": ["boss-sched restart"]}
    assert fixes(older | {"executable": "/x"}) == {"old_daemon": [REINSTALL]}


@pytest.mark.parametrize(
    ("answer", "effect"),
    [
        (STATUS | {"version": "0.3.0"}, "waits for"),
        (STATUS, "would interrupt"),
        (SchedulerError("no answer"), "would interrupt"),
    ],
)
def test_a_fix_says_what_it_does_to_a_live_run(manager, monkeypatch, answer, effect):
    stop_service()
    monkeypatch.setattr(service_checks, "describe_live_runs", lambda home: "run r1")
    [finding] = service_checks.ServiceCheck(Client(), answer).find_problems()
    assert finding.problem.endswith(f"; this fix {effect} run r1")
    assert (finding.fix == REINSTALL) == (effect == "waits for")


def test_a_file_of_an_older_version_is_written_again_and_loaded(manager):
    new = r"(Wants|After)=.*\n|<key>ProcessType.*\n.*\n"
    manager.file.write_text(re.sub(new, "", manager.file.read_text()))
    assert fixes(STATUS) == {"old_service_file": [REINSTALL]}


def only_problem():
    [finding] = service_checks.ServiceCheck(Client(), STATUS).find_problems()
    assert (finding.kind, finding.fix) == ("old_service_file", REINSTALL)
    return finding.problem


def test_an_edited_setting_is_named_with_a_warning_that_the_fix_undoes_it(manager):
    text = manager.file.read_text()
    manager.file.write_text(
        text.replace("Interactive", "Background").replace("Sec=10", "Sec=9")
    )
    setting = {"launchd": "ProcessType", "systemd": "[Service] RestartSec"}
    assert f"{manager.file.name} differs in {setting[manager.name]}. " in only_problem()
    assert "overwrites any edit" in only_problem()


def test_a_shell_with_another_path_finds_no_difference(manager, monkeypatch):
    monkeypatch.setenv("PATH", "/elsewhere", prepend=os.pathsep)
    assert fixes(STATUS) == {}


def test_a_service_for_a_chosen_home_has_no_difference(manager, home):
    install_service(manager, home)
    assert fixes(STATUS, home.path) == {}


@pytest.mark.parametrize("manager", [MANAGERS["launchd"]], indirect=True)
@pytest.mark.parametrize("form", [plistlib.FMT_XML, plistlib.FMT_BINARY])
def test_the_format_of_a_plist_and_the_order_of_its_keys_do_not_count(manager, form):
    agent = plistlib.loads(manager.file.read_bytes())
    manager.file.write_bytes(plistlib.dumps(agent, fmt=form, sort_keys=True))
    assert fixes(STATUS) == {}


@only_systemd
def test_the_comments_layout_and_drop_ins_of_a_unit_do_not_count(manager):
    text = re.sub("#.*", "; mine", manager.file.read_text())
    text = text.replace('"', "'").replace(str(Path.home()), "%h")
    manager.file.write_text(text.replace("Restart=", "  Restart = \\\n"))
    drop_in = Path(f"{manager.file}.d/override.conf")
    drop_in.parent.mkdir()
    drop_in.write_text("[Service]\nRestartSec=1\n")
    assert fixes(STATUS) == {}


@only_systemd
def test_the_unit_that_makes_the_home_is_compared_too(manager):
    unit = manager.file.with_name("boss-scheduler-home.service")
    unit.write_text(unit.read_text() + "Nice=1\n")
    assert f"{unit.name} differs in [Service] Nice. " in only_problem()
    unit.write_bytes(b"\xff")
    assert f"{unit.name} can't be read. " in only_problem()
    unit.unlink()
    assert f"{unit.name} is missing. " in only_problem()


def test_a_path_that_this_version_would_refuse_to_write(manager):
    text = manager.file.read_text()
    manager.file.write_text(re.sub(r"PATH(=|</key>\s*<string>)", "\\g<0>\t", text))
    assert "PATH contains" in only_problem()


def test_a_file_for_another_executable(manager):
    text = manager.file.read_text()
    manager.file.write_text(text.replace("/bin/boss-sched", "/old/boss-sched"))
    assert fixes(STATUS) == {"service_file": [REINSTALL]}


def test_moving_the_service_from_another_home_comes_with_a_warning(manager, home):
    [finding] = service_checks.ServiceCheck(Client(home.path), STATUS).find_problems()
    assert (
        f"{Client().home.path}. The fix moves the service to this home, which leaves "
        "that one with no daemon"
    ) in finding.problem


@only_systemd
def test_a_unit_that_was_started_but_never_enabled(manager):
    shutil.rmtree(manager.file.parent / "default.target.wants")
    assert fixes(STATUS) == {"not_enabled": manager.load_commands}


@only_systemd
def test_a_lack_of_linger_is_a_note_that_warns_of_encrypted_homes(manager):
    tool("loginctl", "Linger=yes")
    assert service_checks.ServiceCheck(Client(), STATUS).list_notes() == []
    tool("loginctl", "Linger=no")
    [note] = service_checks.ServiceCheck(Client(), STATUS).list_notes()
    assert "encryption" in note and note.endswith("loginctl enable-linger $(id -u)")
    assert fixes(STATUS) == {}


def test_a_service_from_before_the_watchdog_is_installed_again(manager):
    manager.watchdog_file.unlink()
    assert f"{manager.watchdog_file.name} is missing" in only_problem()


@pytest.mark.parametrize(
    ("failure", "grant"),
    [
        (record("failed", stderr="ls: Mail: Operation not permitted"), "Full Disk"),
        (record("spawn_error", detail="cwd: Operation not permitted"), "Full Disk"),
        (record("failed", stderr="dial tcp: no route to host"), "Local Network"),
        (record("timeout", cpu_seconds=0.02), "Full Disk"),
        (record("timeout", cpu_seconds=300.0), None),
        (record("failed", stderr="Permission denied"), None),
        (record("success", stderr="Operation not permitted"), None),
    ],
)
def test_the_symptoms_of_privacy_controls(monkeypatch, failure, grant):
    monkeypatch.setattr(sys, "platform", "darwin")
    finding = diagnose_privacy_failure("j", failure, "boss-sched")
    assert grant in finding.problem if grant else finding is None
    monkeypatch.setattr(sys, "platform", "linux")
    assert diagnose_privacy_failure("j", failure, "boss-sched") is None


def test_the_grant_goes_to_the_python_that_is_launched(monkeypatch, tmp_path):
    (tmp_path / "python").symlink_to(tmp_path / "python3.14")
    monkeypatch.setattr(sys, "executable", str(tmp_path / "python"))
    monkeypatch.setattr(sys, "platform", "darwin")
    failure = record("failed", stderr="Operation not permitted")
    finding = diagnose_privacy_failure("j", failure, "boss-sched")
    assert f"to {tmp_path}/python3.14," in finding.problem


def test_a_grant_comes_with_its_price_and_is_not_promised_to_last(monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    problem = diagnose_privacy_failure("j", record("timeout"), "boss-sched").problem
    assert (
        "your private files, and you may have to grant access again after an update"
        in problem
    )
    assert f"run '{REINSTALL}'" in problem  # It starts a new process, unlike restart.
    assert "again after each update" in INSTALL_PAGE.read_text()


def test_nobody_is_sent_to_add_a_program_to_the_local_network_pane(monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    failure = record("failed", stderr="No route to host")
    finding = diagnose_privacy_failure("j", failure, "boss-sched --home /h")
    assert finding.fix == "boss-sched --home /h run-now j --wait"
    section = re.search(r'see "(.+)" in the manual', finding.problem)[1]
    assert f"\n{section}\n---" in INSTALL_PAGE.read_text()
