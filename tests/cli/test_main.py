import json
import re
import shlex
import sys
from pathlib import Path

import pytest

from bosssched import __version__
from bosssched.cli.completions import home_in
from bosssched.cli.main import COMMANDS, parse

MANUAL = Path(__file__).parents[2] / "docs" / "cli.rst"


def command_lines(text):
    """The words of each use of boss-sched in some lines of shell."""
    uses = re.findall(r"(?:^ +|\| |\$\()boss-sched ((?:\\\n|[^|>)\n])+)", text, re.M)
    return [shlex.split(use.replace("\\\n", ""), comments=True) for use in uses]


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_help_with_an_example_that_parses(cli, name):
    shown = cli(name, "--help")
    assert shown.returncode == 0
    assert max(map(len, shown.stdout.splitlines())) < 80
    examples = command_lines(shown.stdout.partition("\nexample:\n")[2])
    assert any(name in words for words in examples)
    for words in examples:
        parse(words)


def test_the_manual_names_every_command_and_option_and_its_examples_parse(cli):
    manual = MANUAL.read_text()
    for name in COMMANDS:
        assert f"``{name}" in manual
        if not name.endswith("-agent"):
            for option in re.findall(r"^  (--[\w-]+)", cli(name, "-h").stdout, re.M):
                assert option in manual
    examples = command_lines(manual)
    assert len(examples) > 10
    for words in examples:
        parse(words)


def test_help_is_a_command_too(cli):
    assert cli("help", "add").stdout == cli("add", "--help").stdout
    assert all(f"\n    {name}" in cli("help").stdout for name in COMMANDS)


@pytest.mark.parametrize("word", ["version", "--version", "-V"])
def test_version(cli, word):
    assert cli(word).stdout == f"boss-sched {__version__}\n"
    assert json.loads(cli(word, "--json").stdout) == {"version": __version__}


@pytest.mark.parametrize(
    "line",
    [
        "--home list --json show j",
        "--json show --home=list j",
        "show j --json --home list",
        "--home list show --json -- j",
    ],
)
def test_the_global_options_may_stand_anywhere(line):
    args = parse(line.split()).args
    assert (args.home, args.json, args.job_id) == ("list", True, "j")


def test_all_after_the_dashes_is_the_jobs():
    argv = ["prog", "--json", "--", "--home", "x", "--help"]
    args = parse(["add", "--", *argv]).args
    assert (args.argv, args.json, args.home) == (argv, False, None)


def test_dashes_with_nothing_after_them_are_harmless(cli):
    assert cli("version", "--").returncode == 0


@pytest.mark.parametrize(
    "line, cause",
    [
        ("", "give a command"),
        ("histroy", "did you mean 'history'?"),
        ("rm j", "did you mean 'remove'?"),
        ("--jsn list", "did you mean '--json'?"),
        ("history --limt=3", "did you mean '--limit'?"),
        ("history --lim 3", "unknown option '--lim'"),
        ("remove", "required: ID"),
        ("next 0 9 1 1 1", "quote a value that has spaces"),
        ("next @daily --count 10001", "over the limit of 10,000"),
        ("add --name n --in 1h echo hi", "put '--' before the job's command"),
        ("add --name n --in 1h", "give the job's command"),
        ("add --name n -- true", "say when it runs"),
        ("add --in 1h -- true", "give --name"),
        ("add --name n --cron @daily -- true", "--cron needs --tz"),
        ("add --name n --cron @daily --in 1h -- true", "not allowed with"),
        ("add --name n --in unlimited -- true", "too far ahead"),
        ("add --name n --in 1h --cwd= -- true", "--cwd is empty"),
        ("add --timeout soon", "--timeout: 'soon' is not a duration"),
        ("add --file f --timeout 5", "can't be combined"),
        ("update j", "give something to change"),
        ("update j --clear name", "invalid choice"),
        ("import-crontab -", "required: --tz"),
        ("\x1b[2J", r"'\x1b[2J'"),
    ],
)
def test_a_mistyped_command_line_gets_one_line_and_exit_2(cli, line, cause):
    done = cli(*line.split())
    assert (done.returncode, done.stdout) == (2, "")
    assert re.fullmatch(f"boss-sched: .*{re.escape(cause)}.*\n", done.stderr)


def test_with_no_daemon_a_command_says_how_to_start_one_in_that_home(cli):
    assert "'boss-sched daemon'" in cli("list").stderr
    done = cli("--json", "list", "--home", Path.home() / "a b")
    assert (done.returncode, done.stdout) == (1, "")
    assert f"boss-sched --home '{Path.home()}/a b' daemon" in done.stderr


def test_status_exits_3_with_no_daemon(cli):
    people, program = cli("status"), cli("--json", "status")
    assert (people.returncode, people.stdout) == (3, "not running\n")
    assert (program.returncode, program.stdout) == (3, "")


def test_windows_is_told_that_it_is_unsupported(cli, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "win32")
        done = cli("list")
    assert done.returncode == 1
    assert "unsupported on Windows" in done.stderr


@pytest.mark.parametrize(
    "line, home",
    [
        ("boss-sched show ba", None),
        ("boss-sched --home '/a b' show ", "/a b"),
        ("boss-sched show --home=$PLACE/x 'ba", "/place/x"),
        ("boss-sched show 'ba", None),
    ],
)
def test_completion_uses_the_home_of_the_line_being_typed(monkeypatch, line, home):
    monkeypatch.setenv("PLACE", "/place")
    assert home_in(line) == home
