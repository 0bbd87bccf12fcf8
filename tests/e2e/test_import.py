"""Imported jobs, applied and run by a real daemon."""

import json
import plistlib
import subprocess

import pytest

from tests.e2e.harness import EXECUTABLE


def imported(daemon, *files, stdin=None):
    """Import and apply, as the manual says. Gives what was added."""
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


def furnish(home):
    (home / "env").write_text("WHO=a $b\n")
    (home / "tidy").write_text('#!/bin/sh\necho "$1"\n')
    (home / "tidy").chmod(0o755)


def test_a_timer_does_what_it_did_and_a_second_import_adds_nothing(daemon):
    write_timer(daemon)
    furnish(daemon.user_home)
    assert imported(daemon, "tidy.timer") == ["tidy"]
    assert imported(daemon, "tidy.timer") == []
    record = daemon.json("run-now", "tidy", "--wait")
    assert record["stdout"] == f"{daemon.user_home}\na $b\n"


def test_the_file_holds_its_remarks_and_serves_in_another_home(daemon):
    write_timer(daemon)
    furnish(daemon.user_home)
    toml = daemon.cli("import", "tidy.timer", env={"HOME": "/home/elsewhere"}).stdout
    assert "# it is no longer confined by PrivateTmp\n" in toml
    (daemon.root / "jobs.toml").write_text(toml)
    daemon.json("apply", "jobs.toml")
    assert daemon.json("run-now", "tidy", "--wait")["status"] == "success"


def test_an_agent_does_what_it_did(daemon):
    furnish(daemon.user_home)
    agent = {
        "Label": "local.tidy",
        "ProgramArguments": [f"{daemon.user_home}/tidy", "$not * expanded"],
        "StartCalendarInterval": [{"Month": 1, "Day": 1, "Hour": 0, "Minute": 0}],
    }
    data = plistlib.dumps(agent, fmt=plistlib.FMT_BINARY)
    (daemon.root / "a.plist").write_bytes(data)
    [job_id] = imported(daemon, "a.plist")
    assert daemon.json("run-now", job_id, "--wait")["stdout"] == "$not * expanded\n"


@pytest.mark.parametrize(
    "command, status, output",
    [
        ("(sleep 0.1; echo late) &", "success", "late\n"),
        ("test -e flag && echo ran", "skipped", ""),
        ("test -d . && echo ran && false", "failed", "ran\n"),
    ],
)
def test_a_crontab_line_is_judged_by_its_work(daemon, command, status, output):
    [job_id] = imported(daemon, "-", stdin=f"@yearly {command}")
    done = daemon.cli("run-now", job_id, "--wait", "--json")
    record = json.loads(done.stdout)
    assert (record["status"], record["stdout"]) == (status, output)


@pytest.mark.parametrize("command", ["import tab", "export --toml", "export"])
@pytest.mark.parametrize(
    "table, is_private",
    [
        ("TZ=UTC\n@yearly DISPLAY=:0 a --b=c", False),
        ("KEY=x\n@yearly a", True),
        ("@yearly sh -c 'key=x a'", True),
    ],
)
def test_values_in_a_file_that_others_can_read_draw_a_warning(
    daemon, command, table, is_private
):
    (daemon.root / "tab").write_text(table)
    imported(daemon, "tab")

    def is_warned(script):
        done = subprocess.run(
            ["/bin/sh", "-c", script, EXECUTABLE, *command.split()],
            env=daemon.env,
            cwd=daemon.root,
            capture_output=True,
            check=True,
        )
        return b"others can read" in done.stderr

    assert is_warned('umask 022; "$0" "$@" > open') == is_private
    assert not is_warned('umask 077; "$0" "$@" > private')
    assert not is_warned('"$0" "$@" | cat')
