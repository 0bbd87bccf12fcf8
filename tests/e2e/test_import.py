"""Imported jobs, applied and run by a real daemon."""

import json
import plistlib
import stat
import subprocess

import pytest

from tests.e2e.harness import EXECUTABLE

pytestmark = pytest.mark.shared_daemon


def import_and_apply(daemon, *files, stdin=None):
    """Import and apply, as the manual says, and return the ids that were added."""
    done = daemon.cli("import", *files, stdin=stdin)
    assert done.returncode == 0, done.stderr
    (daemon.root / "jobs.toml").write_text(done.stdout)
    return daemon.json("apply", "jobs.toml")["added"]


def write_timer(daemon):
    (daemon.root / "tidy.timer").write_text("[Timer]\nOnCalendar=yearly\n")
    (daemon.root / "tidy.service").write_text(
        "[Service]\nType=oneshot\nWorkingDirectory=%h\nEnvironmentFile=%h/env\n"
        "ExecStartPre=/bin/pwd\nExecStart=%h/tidy ${WHO}\nPrivateTmp=yes\n"
    )


def write_tidy_script(home):
    (home / "env").write_text("WHO=a $b\n")
    (home / "tidy").write_text('#!/bin/sh\necho "$1"\n')
    (home / "tidy").chmod(0o755)


def test_a_timer_does_what_it_did_and_a_second_import_adds_nothing(daemon):
    write_timer(daemon)
    write_tidy_script(daemon.user_home)
    assert import_and_apply(daemon, "tidy.timer") == ["tidy"]
    assert import_and_apply(daemon, "tidy.timer") == []
    record = daemon.json("run-now", "tidy", "--wait")
    assert record["stdout"] == f"{daemon.user_home}\na $b\n"


def test_the_file_has_its_remarks_and_works_in_another_home(daemon):
    write_timer(daemon)
    write_tidy_script(daemon.user_home)
    toml = daemon.cli("import", "tidy.timer", env={"HOME": "/home/elsewhere"}).stdout
    assert "# the job runs without the restrictions of PrivateTmp\n" in toml
    (daemon.root / "jobs.toml").write_text(toml)
    daemon.json("apply", "jobs.toml")
    assert daemon.json("run-now", "tidy", "--wait")["status"] == "success"


def test_an_agent_does_what_it_did(daemon):
    write_tidy_script(daemon.user_home)
    agent = {
        "Label": "local.tidy",
        "ProgramArguments": [f"{daemon.user_home}/tidy", "$not * expanded"],
        "StartCalendarInterval": [{"Month": 1, "Day": 1, "Hour": 0, "Minute": 0}],
    }
    data = plistlib.dumps(agent, fmt=plistlib.FMT_BINARY)
    (daemon.root / "a.plist").write_bytes(data)
    [job_id] = import_and_apply(daemon, "a.plist")
    assert daemon.json("run-now", job_id, "--wait")["stdout"] == "$not * expanded\n"


@pytest.mark.parametrize(
    "command, status, output",
    [
        ("(sleep 0.1; echo late) &", "success", "late\n"),
        ("test -e flag && echo ran", "skipped", ""),
        ("test -d . && echo ran && false", "failed", "ran\n"),
    ],
)
def test_a_crontab_line_gets_the_status_of_its_work(daemon, command, status, output):
    [job_id] = import_and_apply(daemon, "-", stdin=f"@yearly {command}")
    done = daemon.cli("run-now", job_id, "--wait", "--json")
    record = json.loads(done.stdout)
    assert (record["status"], record["stdout"]) == (status, output)


def redirect_to_file(daemon, command):
    """Run a command into a new file, under the usual umask, and return its mode."""
    script = f'umask 022; rm -f out; "$0" {command} > out'
    done = subprocess.run(
        ["/bin/sh", "-c", script, EXECUTABLE],
        env=daemon.env,
        cwd=daemon.root,
        capture_output=True,
    )
    assert done.returncode == 0, done.stderr
    assert (daemon.root / "out").read_text()
    return stat.S_IMODE((daemon.root / "out").stat().st_mode)


@pytest.mark.parametrize("table", ["KEY=x\n@yearly a", "@yearly sh -c 'key=x a'"])
def test_an_import_with_variables_makes_its_file_private(sandbox, table):
    (sandbox.root / "tab").write_text(table)
    assert redirect_to_file(sandbox, "import tab") == 0o600
    assert redirect_to_file(sandbox, "--json import tab") == 0o600


@pytest.mark.parametrize(
    "fields, mode",
    [
        ({"command": ["a", "--b=c"]}, 0o644),
        ({"env": {"KEY": "x"}}, 0o600),
        ({"command": ["sh", "-c", "key=x a"]}, 0o600),
        ({"on_failure": ["env", "KEY=x", "a"]}, 0o600),
    ],
)
def test_a_file_of_jobs_is_made_private_if_they_set_variables(daemon, fields, mode):
    daemon.add(**fields)
    for command in ("export", "export --toml", "--json list", "--json show job"):
        assert redirect_to_file(daemon, command) == mode, command
    assert (
        redirect_to_file(daemon, "list")
        == redirect_to_file(daemon, "export | cat")
        == 0o644
    )


def test_an_export_is_private_if_the_notifier_sets_a_variable(daemon):
    daemon.ask("notify", notify=["env", "TOKEN=x", "true"])
    assert redirect_to_file(daemon, "export --toml") == 0o600
