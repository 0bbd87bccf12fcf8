import json
import plistlib
import re

import pytest

TIMER = "[Timer]\nOnCalendar=daily\n"


@pytest.fixture
def importing(cli, home, monkeypatch):
    """The command, for a user who has no programs but the stand-ins."""
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("PATH", str(home / "bin"))
    monkeypatch.chdir(home)
    return lambda *words: cli("import", "--json", *words)


def write(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data if isinstance(data, bytes) else data.encode())


def agent(label, **keys):
    return plistlib.dumps({"Label": label, "Program": "/a", "StartInterval": 9, **keys})


def ids(done):
    return [job["id"] for job in json.loads(done.stdout)]


def test_each_file_is_known_by_its_kind_and_a_broken_one_stops_no_other(
    importing, home
):
    files = {
        "bad.plist": "<dict>",
        "a.plist.template": agent("a"),
        "b.service": "[Service]\nExecStart=/b",
        "b.timer": TIMER,
        "c.service": "[Service]\nExecStart=/c",
        "tab": "@daily echo \x9b",
        "utf-16": "@daily a".encode("utf-16"),
    }
    for name, data in files.items():
        write(home / name, data)
    done = importing(*files, "gone")
    assert (ids(done)[:2], len(ids(done)), done.returncode) == (["a", "b"], 3, 0)
    assert "\x9b" not in done.stdout
    for words in (
        "bad.plist: not",
        "c.service: left out",
        "UTF-16",
        "cannot read gone",
    ):
        assert words in done.stderr
    assert "3 jobs converted, 4 left out" in done.stderr


def test_it_fails_when_a_broken_file_is_all_that_there_is(importing):
    done = importing("gone.plist")
    assert (done.returncode, done.stdout) == (1, "")


def test_a_second_agent_with_one_label_gets_an_id_of_its_own(importing, home):
    write(home / "1.plist", agent("a"))
    write(home / "2.plist", agent("a"))
    assert ids(importing("1.plist", "2.plist", "./1.plist")) == ["a", "a-2"]


@pytest.mark.parametrize("options, zone", [((), "local"), (("--tz", "Iran"), "Iran")])
def test_json_gives_an_array_of_jobs_in_the_chosen_zone(cli, home, options, zone):
    write(home / "tab", "@daily a")
    [job] = json.loads(cli("--json", "import", home / "tab", *options).stdout)
    assert job["schedule"]["tz"] == zone


def test_with_no_file_it_finds_the_users_own(importing, home, stand_in):
    stand_in("crontab", '[ "$*" = -l ] && echo "@daily tidy"')
    stand_in("launchctl", """[ $1 = print-disabled ] && echo '"off" => disabled'""")
    for label, keys in {
        "mine": {},
        "off": {},
        "marked": {"Disabled": True},
        "server": {"KeepAlive": True},
        "updater": {"Program": "/Applications/Big.app/Contents/MacOS/update"},
        "homebrew.mxcl.db": {},
        "ai.rever.boss.scheduler": {},
        "ai.rever.boss.scheduler.watchdog": {},
    }.items():
        write(home / f"Library/LaunchAgents/{label}.plist", agent(label, **keys))
    units = home / ".config/systemd/user"
    for name in ("on", "idle", "pull@", "boss-scheduler-watchdog"):
        write(units / f"{name}.timer", TIMER)
        write(units / f"{name}.service", "[Service]\nExecStart=/a %i")
    for name in ("on", "pull@a", "packaged", "boss-scheduler-watchdog"):
        write(units / f"timers.target.wants/{name}.timer", "")

    done = importing()
    assert ids(done)[0].startswith("tidy-")
    assert ids(done)[1:] == ["mine", "on", "pull-a"]
    for name, why in {
        "off.plist": "it is disabled",
        "marked.plist": "it is disabled",
        "server.plist": "it is a KeepAlive daemon",
        "updater.plist": "an application",
        "homebrew.mxcl.db.plist": "an application",
        "scheduler.plist": "it is boss-sched's own",
        "idle.timer": "it is not enabled",
        "packaged.timer": "an application",
    }.items():
        assert re.search(f"{name}.*: left out: {why}", done.stderr)
    assert done.stderr.splitlines()[-3].endswith(" && crontab -r")
    assert done.stderr.splitlines()[-2:] == [
        "    launchctl disable gui/$(id -u)/mine; launchctl bootout gui/$(id -u)/mine",
        "    systemctl --user disable --now on.timer pull@a.timer",
    ]


@pytest.mark.parametrize(
    "script, code", [(None, 0), ("no crontab for you", 0), ("not allowed", 1)]
)
def test_a_user_with_nothing_to_import(importing, stand_in, script, code):
    if script:
        stand_in("crontab", f"echo {script} >&2; exit 1")
    done = importing()
    assert (done.returncode, "0 jobs converted" in done.stderr) == (code, True)
    assert ("not allowed" in done.stderr) == bool(code)


def test_twenty_ordinary_timers_take_ten_lines_at_most(cli, importing, home):
    units = home / ".config/systemd/user"
    write(units / "boss-scheduler.service", "")
    for n in range(20):
        timer = f"OnBootSec={n}min\nAccuracySec={n}s\nRandomizedDelaySec={n}m"
        unit = f"After=network-online.target\nWants=network-online.target t{n}.timer"
        condition = f"ConditionPathExists=/{n}" * (n % 3 == 0)
        service = f"SyslogIdentifier=t{n}\nStandardOutput=journal\nExecStart=/a {n}"
        write(units / f"t{n}.timer", f"{TIMER}{timer}\nWakeSystem=false")
        write(
            units / f"t{n}.service",
            f"[Unit]\n{unit}\n{condition}\n[Service]\n{service}",
        )
        write(units / f"timers.target.wants/t{n}.timer", "")
    done = cli("import")
    assert "20 jobs converted" in done.stderr
    assert len(done.stderr.splitlines()) <= 10
    header, _, tables = done.stdout.partition("\n\n")
    header = header.replace("\n#", "")
    assert "a missed run starts however late" in header
    for name in ("delay after boot", "AccuracySec", "After", "Wants", "Syslog"):
        assert (done.stderr.count(name), name in header) == (1, True)
        assert name not in tables
    assert tables.count("while a condition on a path is false, a run waits") == 7
    assert "t0.timer, t12.timer, t15.timer, " in done.stderr
