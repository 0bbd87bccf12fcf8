"""With ``--json``, each line of an error ends with its code."""

import errno

import pytest

from bosssched.client import Client
from bosssched.errors import SchedulerError


def fail_with(monkeypatch, error):
    def request(client, cmd, **fields):
        raise error

    monkeypatch.setattr(Client, "request", request)


@pytest.mark.parametrize(
    "line, exit_code, code",
    [
        ("list", 1, "no_daemon"),
        ("status", 3, "no_daemon"),
        ("histroy", 2, "bad_request"),
        ("remove", 2, "bad_request"),
        ("update j", 2, "bad_request"),
        ("pause --until never", 2, "bad_request"),
        ("add --cron @daily --tz Mars -- true", 2, "bad_request"),
        ("add --at 9 -- true", 2, "bad_request"),
        ("next @daily --from soon", 2, "bad_request"),
        ("add --file missing.json", 1, "cannot_read"),
        ("add --file /dev/null", 1, "bad_job"),
        ("apply /dev/null", 1, "bad_job"),
        ("apply missing.toml", 1, "cannot_read"),
        ("edit --resume", 1, "error"),
    ],
)
def test_the_line_stays_and_gains_the_code(cli, line, exit_code, code):
    people, program = cli(*line.split()), cli("--json", *line.split())
    assert (program.returncode, program.stdout) == (exit_code, "")
    assert program.stderr == f"{people.stderr[:-1]} [{code}]\n"


def test_a_word_of_the_jobs_command_asks_for_no_code(cli):
    assert cli("add", "--", "tool", "--json").stderr.endswith("--help')\n")


def test_each_line_of_several_has_the_code(cli, monkeypatch):
    fail_with(monkeypatch, SchedulerError("one\ntwo", "conflict"))
    lines = cli("list", "--json").stderr.splitlines()
    assert lines == ["boss-sched: one [conflict]", "boss-sched: two [conflict]"]


def test_an_error_of_the_system_has_the_general_code(cli, monkeypatch):
    fail_with(monkeypatch, OSError(errno.EIO, "Input/output error", "file"))
    monkeypatch.setattr("bosssched.cli.main.redirect_to_devnull", lambda file: None)
    said = cli("list", "--json").stderr
    assert said == "boss-sched: file: Input/output error [error]\n"
