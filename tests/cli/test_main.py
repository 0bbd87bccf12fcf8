import json
import re
import shlex
import sys
from pathlib import Path

import pytest

from bosssched import __version__
from bosssched.cli.commands.completions import find_home_option
from bosssched.cli.main import COMMANDS, parse_command_line
from bosssched.client import Client
from bosssched.errors import SchedulerError
from bosssched.model.codec import encode
from tests.samples import job

MANUAL = Path(__file__).parents[2] / "docs" / "cli.rst"


def command_lines(text):
    """The words of each use of boss-sched in some lines of shell."""
    uses = re.findall(
        r"(?:^ +|\| |\$\(|077; |&& )boss-sched ((?:\\\n|[^|>)\n])+)", text, re.M
    )
    return [shlex.split(use.replace("\\\n", ""), comments=True) for use in uses]


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_help_with_an_example_that_parses(cli, name):
    shown = cli(name, "--help")
    assert shown.returncode == 0
    assert max(map(len, shown.stdout.splitlines())) < 80
    examples = command_lines(shown.stdout.partition("\nexample:\n")[2])
    assert any(name in words for words in examples)
    for words in examples:
        parse_command_line(words)


def test_the_manual_names_every_command_and_option_and_its_examples_parse(cli):
    manual = MANUAL.read_text()
    every_page = "".join(page.read_text() for page in MANUAL.parent.glob("*.rst"))
    for name in COMMANDS:
        assert f"``{name}" in manual
        if not name.endswith("-agent"):
            for option in re.findall(r"^  (--[\w-]+)", cli(name, "-h").stdout, re.M):
                assert option in every_page
    examples = command_lines(manual)
    assert len(examples) > 5
    for words in examples:
        parse_command_line(words)


def test_help_is_a_command_too(cli):
    assert cli("help", "add").stdout == cli("add", "--help").stdout


def test_the_top_help_leads_with_an_example_and_lists_each_command_by_task(cli):
    shown = cli("help").stdout
    assert max(map(len, shown.splitlines())) < 80
    assert parse_command_line(command_lines(shown)[1]).args.every == "day"
    assert all(f"\n  {name} " in shown for name in COMMANDS)
    assert shown.index("define jobs:") < shown.index("  add ") < shown.index("set up:")


def test_an_option_that_is_meant_to_be_repeated_may_be():
    args = parse_command_line(["add", "--cron", "@daily", "--cron", "@hourly"]).args
    assert args.cron == ["@daily", "@hourly"]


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
    args = parse_command_line(line.split()).args
    assert (args.home, args.json, args.job_id) == ("list", True, "j")


def test_all_after_the_dashes_is_the_jobs():
    argv = ["prog", "--json", "--", "--home", "x", "--help"]
    args = parse_command_line(["add", "--", *argv]).args
    assert (args.argv, args.json, args.home) == (argv, False, None)


def test_dashes_with_nothing_after_them_are_harmless(cli):
    assert cli("version", "--").returncode == 0


@pytest.mark.parametrize(
    "line, cause",
    [
        ("--json", "give a command"),
        ("histroy", "did you mean 'history'?"),
        ("rm j", "did you mean 'remove'?"),
        ("--jsn list", "did you mean '--json'?"),
        ("history --limt=3", "did you mean '--limit'?"),
        ("history --lim 3", "unknown option '--lim'"),
        ("remove", "required: ID"),
        ("history --limit 1 --limit=2", "--limit is given more than once"),
        ("--home a list --home b", "--home is given more than once"),
        ("add --name a --name b", "--name is given more than once"),
        ("update j --notify --no-notify", "given more than once"),
        ("pause --for 1h --until 17:00", "not allowed with"),
        ("pause --for 0", "longer than 0"),
        ("pause --until 2027-03-01", "2027-03-01 00:00 has passed"),
        ("notify --off -- true", "only one"),
        ("notify true", "put '--' before the command"),
        ("notify off", "did you mean '--off'?"),
        ("run-now j -wait", "did you mean '--wait'?"),
        ("add --wait-for test -d /mnt", "'-d'; quote a value that has spaces"),
        ("update j --enabled", "use the command 'enable'"),
        ("status backup", "covers all jobs, and 'show' shows one"),
        ("add backup --every day -- true", "name goes after --name"),
        ("add --after a --every week -- true", "use --once-per week"),
        ("next 0 9 1 1 1", "quote a value that has spaces"),
        ("next @daily --count 10001", "over the limit of 10,000"),
        ("add --name n --in 1h echo hi", "put '--' before the command"),
        ("add --name n --in 1h", "give the job's command"),
        ("add --name n -- true", "say when the job runs"),
        ("add", "give the job's command after '--', as in"),
        ("add --name n --cron @daily --in 1h -- true", "can't be used with"),
        ("add --name n --in unlimited -- true", "too far ahead"),
        ("add --name n --in 1h --cwd= -- true", "--cwd is empty"),
        ("add --timeout soon", "--timeout: 'soon' is not a duration"),
        ("add --file f --timeout 5", "can't be combined"),
        ("update j", "give an option to change"),
        ("update j --clear name", "can be cleared"),
        ("\x1b[2J", r"'\x1b[2J'"),
    ],
)
def test_a_mistyped_command_line_gets_one_line_and_exit_2(cli, line, cause):
    done = cli(*line.split())
    assert (done.returncode, done.stdout) == (2, "")
    assert re.fullmatch(f"boss-sched: .*{re.escape(cause)}.*\n", done.stderr)


@pytest.mark.parametrize(
    "mistake",
    [
        "--env A=1 B=hunter2 -- true",
        "--env A:hunter2 -- true",
        "--env hunter2 -- true",
        "--env HOME hunter2 -- true",
        "--env=HOME hunter2 -- true",
        "--envv=A=hunter2 -- true",
        "-- PGPASSWORD=hunter2 pg_dump",
    ],
)
@pytest.mark.parametrize("start", ["add --name n --in 1h", "update j"])
def test_a_misplaced_variable_is_refused_and_not_shown(cli, start, mistake):
    done = cli(*start.split(), *mistake.split())
    assert done.returncode == 2
    assert "hunter2" not in done.stderr


@pytest.mark.parametrize("name", ["com.me.sync.plist", "sync.timer", "old/crontab"])
def test_apply_points_to_import_for_the_file_of_another_scheduler(cli, name):
    done = cli("apply", name)
    assert done.returncode == 1
    assert "use 'boss-sched import' to convert it" in done.stderr


@pytest.mark.parametrize("below_home, has_hint", [("/work", True), ("-other", False)])
def test_an_export_that_suits_only_this_home_directory_says_so(
    cli, monkeypatch, below_home, has_hint
):
    replies = {"export": [encode(job(cwd=f"{Path.home()}{below_home}").spec)]}
    monkeypatch.setattr(Client, "request", lambda _, cmd, **fields: replies[cmd])
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert ("with ~/" in cli("export", "--toml", "j").stderr) == has_hint


def test_next_says_that_an_id_needs_the_daemon(cli):
    assert "by its id, start the daemon" in cli("next", "backup").stderr
    assert "daemon" not in cli("next", "@dialy").stderr


def test_next_starts_from_the_beginning_of_a_date(cli):
    done = cli("--json", "next", "@daily", "--from", "2027-07-01")
    assert json.loads(done.stdout)["next"][0]["at"] == "2027-06-30T22:00:00Z"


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
    assert find_home_option(line) == home


@pytest.mark.parametrize(
    "end, until",
    [
        ([], None),
        (["--for", "unlimited"], None),
        (["--for", "7d"], "2027-03-08T11:00:00Z"),
        (["--until", "17:00"], "2027-03-01T16:00:00Z"),
        (["--until", "9:00"], "2027-03-02T08:00:00Z"),
        (["--until", "2027-07-01"], "2027-06-30T22:00:00Z"),
        (["--until", "2027-07-01 09:00"], "2027-07-01T07:00:00Z"),
        (["--until", "2027-07-01T09:00:00Z"], "2027-07-01T09:00:00Z"),
    ],
)
def test_the_end_of_a_pause_is_on_the_users_clocks(cli, monkeypatch, end, until):
    monkeypatch.setattr(Client, "request", lambda _, cmd, **fields: fields)
    asked = json.loads(cli("--json", "pause", "a", "b", *end).stdout)
    assert asked == {"ids": ["a", "b"], "until": until}


@pytest.fixture
def old_daemon(cli, monkeypatch):
    """It answers as version 0.2.0 does, with no health and no codes.

    The fixture is the list of the requests that it got.
    """
    subject, asked = encode(job()), []
    status = {"pid": 1, "version": "0.2.0", "home": "/h", "jobs": 1, "running": 0}
    replies = {
        "status": status | {"started_at": "2027-03-01T00:00:00Z"},
        "list": [subject],
        "get": subject,
        "enable": subject,
        "history": [],
    }

    def request(client, cmd, on_event=None, **fields):
        asked.append(cmd)
        if cmd not in replies:
            raise SchedulerError(f"unknown cmd '{cmd}'")
        return replies[cmd]

    monkeypatch.setattr(Client, "request", request)
    Client().home.make_private()
    Path(Client().home.socket).touch()
    return asked


@pytest.mark.parametrize("version", ["0.2.0", "99.0.0"])
@pytest.mark.parametrize("line, code", [("history", 0), ("pause", 1)])
def test_a_person_is_told_when_the_daemons_version_differs(
    cli, old_daemon, monkeypatch, version, line, code
):
    Client().request("status")["version"] = version
    notice = f"the daemon is version {version}, but this executable is {__version__}"
    assert notice not in cli(line).stderr
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    done = cli(line)
    assert (done.returncode, done.stderr.count(notice)) == (code, 1)
    assert notice not in cli("--json", line).stderr


def test_programs_can_still_poll_a_daemon_from_before_an_update(cli, old_daemon):
    assert json.loads(cli("--json", "status").stdout)["version"] == "0.2.0"
    assert len(json.loads(cli("--json", "list").stdout)) == 1
    assert json.loads(cli("--json", "history", "j").stdout) == []
    assert old_daemon == ["status", "list", "history"]


def test_a_flag_may_be_given_again():
    assert parse_command_line(["--json", "list", "--json"]).args.json


@pytest.mark.parametrize("line", ["restart", "status", "list", "run-now j"])
def test_the_commands_of_an_update_work_with_the_last_release(cli, monkeypatch, line):
    """Between an update and ``restart``, the daemon is still that of version 0.4.0."""
    status = dict.fromkeys(["running", "hooks", "auto_disabled", "trouble", "jobs"], 0)
    status |= {"waiting": 0, "paused_jobs": 0, "paused": None, "store_error": None}
    status |= {"pid": 1, "version": "0.4.0", "home": "/h", "damaged_history": []}
    status |= {"executable": "/boss-sched", "path": "/bin", "zone": "UTC"}
    status["started_at"] = "2027-03-01T00:00:00Z"
    replies = {
        "status": status,
        "list": [],
        "run_now": {"run_id": "r1"},
        "restart": {"started_at": "2027-02-01T00:00:00Z", "interrupted": []},
    }

    def request(client, cmd, on_event=None, **fields):
        assert fields.keys() <= {"id", "now"}, "it refuses fields that it does not know"
        return replies[cmd]

    monkeypatch.setattr(Client, "request", request)
    done = cli(*line.split())
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize("words", [[], ["--home", "/tmp/elsewhere"]])
def test_no_command_prints_the_help(cli, words):
    done = cli(*words)
    assert (done.returncode, done.stdout, done.stderr) == (0, cli("--help").stdout, "")
