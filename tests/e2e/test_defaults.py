"""The three limits that a job gets, by every way in."""

import json
import plistlib
import re
import shlex
from itertools import product

import pytest

from tests.e2e.harness import HOURLY, run_cli

pytestmark = pytest.mark.shared_daemon

FIELDS = ("max_lateness_seconds", "timeout_seconds", "max_consecutive_failures")
UNLIMITED = 2**31 - 1
SAFE, BOOT, STRICT = (UNLIMITED, 86_400, 0), (UNLIMITED, UNLIMITED, 0), (3600, 600, 5)
NO_TIMEOUT = BOOT  # An agent or a timer that had none.
BY_HAND = {"schedule": {"kind": "never"}}
AT_BOOT = BY_HAND | {"at_boot": True}


def limits(daemon):
    [spec] = daemon.ask("export")
    return tuple(spec[field] for field in FIELDS)


def table(keys, defaults=""):
    return f'[defaults]\n{defaults}\n[jobs.job]\ncommand = "true"\n{keys}\n'


@pytest.mark.parametrize(
    "options, expected",
    [
        ("--every 45m", SAFE),
        ("--every day --at 02:30 --tz Asia/Tokyo", SAFE),
        ("--in 20m", SAFE),
        ("--at 17:00", SAFE),
        ("--at 17:00 --tz Asia/Tokyo", SAFE),
        ("--at '2999-01-01 09:00' --tz Asia/Tokyo", SAFE),
        ("--by-hand", SAFE),
        ("--cron @daily", SAFE),
        ("--cron @daily --tz local", SAFE),
        ("--cron @daily --at-boot", SAFE),
        ("--at-boot", BOOT),
        ("--at-boot --by-hand --persistent", BOOT),
        ("--at-boot --timeout 5", (UNLIMITED, 5, 0)),
        ("--cron @daily --tz UTC", STRICT),
        ("--at 2999-01-01T09:00Z", STRICT),
        ("--at 2999-01-01T09:00:00-05:00 --tz local", STRICT),
        ("--cron @daily --tz UTC --persistent", SAFE),
        ("--at 2999-01-01T09:00Z --persistent --max-failures 2", (*SAFE[:2], 2)),
    ],
)
def test_options(daemon, options, expected):
    output = run_cli(daemon, f"add --name job {options} -- true")
    assert limits(daemon) == expected
    assert output.count("--persistent") == (expected == STRICT)


@pytest.mark.parametrize(
    "keys, expected",
    [
        ('every = "day"', SAFE),
        ('cron = "@daily"', SAFE),
        ('cron = "@daily"\ntz = "UTC"', SAFE),
        ('cron = { expr = "@daily", tz = "UTC" }', SAFE),
        ("at = 2999-01-01T09:00:00Z", SAFE),
        ("by_hand = true", SAFE),
        ("at_boot = true", BOOT),
        ('cron = "@daily"\npersistent = true', SAFE),
        ('every = "day"\npersistent = false', STRICT),
        ("at_boot = true\npersistent = false\ntimeout = 5", (3600, 5, 5)),
    ],
)
def test_toml(daemon, keys, expected):
    run_cli(daemon, "apply -", stdin=table(keys))
    assert limits(daemon) == expected


@pytest.mark.parametrize("when", [{"schedule": HOURLY | {"tz": "local"}}, AT_BOOT])
@pytest.mark.parametrize("line", ["add --file -", "apply -", None])
def test_json(daemon, line, when):
    job = {"name": "job", "command": ["true"]} | when
    if line:
        output = run_cli(daemon, line, stdin=json.dumps(job))
        assert ("update job --persistent" in output) == line.startswith("add")
    else:
        daemon.ask("add", job=job)
    assert limits(daemon) == STRICT


def agent(**keys):
    return plistlib.dumps({"Label": "job", "Program": "/bin/sh"} | keys).decode()


@pytest.mark.parametrize("form", ["", "--json"])
@pytest.mark.parametrize(
    "name, text, service, expected",
    [
        ("crontab", "30 2 * * * true\n", "", SAFE),
        ("crontab", "CRON_TZ=Asia/Tokyo\n30 2 * * * true\n", "", SAFE),
        ("crontab", "@reboot true\n", "", BOOT),
        ("a.plist", agent(StartInterval=600, RunAtLoad=True), "", NO_TIMEOUT),
        ("a.plist", agent(RunAtLoad=True), "", BOOT),
        ("a.timer", "[Timer]\nOnCalendar=daily UTC", "", NO_TIMEOUT),
        ("a.timer", "[Timer]\nOnBootSec=0", "", BOOT),
        ("a.timer", "[Timer]\nOnBootSec=0", "RuntimeMaxSec=5", (UNLIMITED, 5, 0)),
    ],
    ids=lambda value: str(value)[:20],
)
def test_imports(daemon, form, name, text, service, expected):
    (daemon.root / name).write_text(text)
    (daemon.root / "a.service").write_text(f"[Service]\nExecStart=/bin/sh\n{service}")
    run_cli(daemon, "apply -", stdin=run_cli(daemon, f"{form} import {name}"))
    assert limits(daemon) == expected


def test_the_advice_of_add_works_and_keeps_what_was_given(daemon):
    line = "add --name job --cron @daily --tz UTC --timeout 2h -- true"
    [advice] = re.findall("boss-sched (.*)", run_cli(daemon, line))
    assert limits(daemon) == (3600, 7200, 5)
    run_cli(daemon, advice)
    assert limits(daemon) == (UNLIMITED, 7200, 0)


def test_add_has_no_advice_for_limits_that_were_chosen(daemon):
    options = "--timeout 10m --max-lateness 1h --max-failures 5"
    done = daemon.cli(*f"add --name j --cron @daily --tz UTC {options} -- ls".split())
    assert "--persistent" not in done.stdout + done.stderr


def test_a_program_gets_the_advice_in_the_warnings(daemon):
    done = daemon.cli(*shlex.split("--json add --name j --cron @daily --tz UTC -- ls"))
    [warning] = json.loads(done.stdout)["warnings"]
    assert "over 1 hour late" in warning
    assert warning.endswith("boss-sched update j --persistent")
    assert done.stderr == ""
    assert limits(daemon) == STRICT


@pytest.mark.parametrize(
    "job, options, expected, last_line",
    [
        (BY_HAND, "--every day", STRICT, ""),
        (BY_HAND, "--cron @daily", STRICT, ""),
        (BY_HAND, "--at-boot", STRICT, ""),
        (BY_HAND, "--persistent", SAFE, ""),
        (BY_HAND, "--persistent --max-lateness 0", (0, 86_400, 0), ""),
        (BY_HAND, "--persistent --at-boot", BOOT, ""),
        (AT_BOOT, "--persistent", BOOT, ""),
        (AT_BOOT, "--persistent --every day", SAFE, ""),
        (AT_BOOT, "--persistent --by-hand", SAFE, ""),
        (AT_BOOT, "--persistent --clear at-boot", SAFE, "at-boot is now false"),
        (BY_HAND, "--clear timeout", (3600, 86_400, 5), "timeout is now 1d"),
        (AT_BOOT, "--clear timeout", (3600, UNLIMITED, 5), "timeout is now unlimited"),
        (BY_HAND, "--clear max-lateness", (UNLIMITED, 600, 5), "is now unlimited"),
        (BY_HAND, "--clear max-failures", (3600, 600, 0), "max-failures is now 0"),
    ],
)
def test_update(daemon, job, options, expected, last_line):
    daemon.add(**job)
    assert run_cli(daemon, f"update job {options}").endswith(f"{last_line}\n")
    assert limits(daemon) == expected


def test_cron_with_no_zone_keeps_the_jobs_or_else_is_local(daemon):
    def zone(line):
        return daemon.json(*line.split())["spec"]["schedule"].get("tz")

    assert zone("add --name job --cron @daily -- true") == "local"
    assert zone("update job --cron @daily --tz UTC") == "UTC"
    assert limits(daemon) == SAFE
    assert zone("update job --cron @weekly") == "UTC"
    assert zone("update job --by-hand") is None
    assert zone("update job --cron @weekly") == "local"


def test_export_and_edit_keep_any_limits(daemon):
    mixes = product(*map(set, zip(SAFE, BOOT, STRICT, strict=True)))
    for n, (mix, when) in enumerate(product(mixes, [{"schedule": HOURLY}, AT_BOOT])):
        daemon.add(id=f"j{n}", **when, **dict(zip(FIELDS, mix, strict=True)))
    before = daemon.ask("export")
    result = daemon.json("apply", "-", stdin=run_cli(daemon, "export --toml"))
    assert (len(result["unchanged"]), result.get("warnings")) == (24, None)
    # A new default makes edit read every table.
    editor = r"printf '[defaults]\nkill_grace = 11\n' >>"
    run_cli(daemon, "edit", env={"VISUAL": editor})
    assert daemon.ask("export") == [job | {"kill_grace_seconds": 11} for job in before]


def test_apply_prints_no_value_of_a_variable_as_json(daemon):
    daemon.add(env={"KEY": "hush"})
    result = daemon.json("apply", "-", "--dry-run", stdin=table('cron = "0 23 * * *"'))
    assert result["updated"] == ["job"]
    assert "hush" not in str(result)


def test_help_gives_the_defaults(daemon):
    text = " ".join(run_cli(daemon, "add --help").split())
    found = re.findall(r"--(timeout|max-\w+) [A-Z][^(]*\(default: (\w+)", text)
    assert dict(found) == {
        "timeout": "1d",
        "max-lateness": "unlimited",
        "max-failures": "0",
    }


# Shutdowns. These jobs never come due, and their programs are named in a directory that
# does not exist.

SHUTDOWN = "/nowhere/shutdown -h now"
LATER = "--at '2999-01-01 23:00'"
OF_A_SHUTDOWN, OF_OTHER_JOBS = (3600, UNLIMITED), (UNLIMITED, 3 * 86_400)


def lateness_limits(daemon):
    settings = daemon.ask("show", id="job")["settings"]
    assert settings["notify"]
    return settings["max_lateness_seconds"], settings["overdue_after_seconds"]


@pytest.mark.parametrize(
    "options, expected, is_explained",
    [
        (f"{LATER} -- {SHUTDOWN}", OF_A_SHUTDOWN, True),
        (f"--every day --at 23:00 --disabled -- {SHUTDOWN}", OF_A_SHUTDOWN, True),
        (f"--cron @daily --tz UTC --disabled -- {SHUTDOWN}", OF_A_SHUTDOWN, True),
        (f"{LATER} --persistent -- sudo -n {SHUTDOWN}", OF_A_SHUTDOWN, True),
        (f"{LATER} -- sh -c './backup.sh && {SHUTDOWN}'", OF_A_SHUTDOWN, True),
        (f"{LATER} --on-success '{SHUTDOWN}' -- true", (3600, 3 * 86_400), True),
        (f"{LATER} --max-lateness 3h -- {SHUTDOWN}", (10_800, UNLIMITED), False),
        (f"{LATER} --max-lateness unlimited -- {SHUTDOWN}", (UNLIMITED,) * 2, False),
        (f"{LATER} --overdue-after 1d -- {SHUTDOWN}", (3600, 86_400), True),
        (f"{LATER} -- echo shutdown", OF_OTHER_JOBS, False),
    ],
)
def test_a_shutdown_from_options(daemon, options, expected, is_explained):
    output = run_cli(daemon, f"add --name job {options}")
    assert lateness_limits(daemon) == expected
    assert ("shuts down" in output) == is_explained


@pytest.mark.parametrize(
    "keys, expected",
    [
        ("", OF_A_SHUTDOWN),
        ("persistent = false", OF_A_SHUTDOWN),
        ('max_lateness = "unlimited"\noverdue_after = "3d"', OF_OTHER_JOBS),
        ('persistent = false\noverdue_after = "3d"', (3600, 3 * 86_400)),
    ],
)
def test_a_shutdown_from_toml_and_its_export(daemon, keys, expected):
    file = f'[jobs.job]\nat = 2999-01-01T23:00:00Z\ncommand = "{SHUTDOWN}"\n{keys}'
    run_cli(daemon, "apply -", stdin=file)
    assert lateness_limits(daemon) == expected
    exported = run_cli(daemon, "export --toml")
    assert daemon.json("apply", "-", stdin=exported)["unchanged"] == ["job"]


@pytest.mark.parametrize(
    "added, change, expected",
    [
        ("-- true", f"-- {SHUTDOWN}", OF_A_SHUTDOWN),
        ("-- true", f"--on-success '{SHUTDOWN}'", (3600, 3 * 86_400)),
        ("--max-lateness 5 -- true", f"-- {SHUTDOWN}", (5, UNLIMITED)),
        ("-- true", f"--max-lateness 5 -- {SHUTDOWN}", (5, UNLIMITED)),
        (f"-- {SHUTDOWN}", "--persistent", OF_A_SHUTDOWN),
        (f"-- {SHUTDOWN}", "-- ./might-shut-down", (3600, 3 * 86_400)),
        (f"-- {SHUTDOWN}", "--clear max-lateness -- true", OF_OTHER_JOBS),
        (
            f"--max-lateness unlimited --overdue-after 3d -- {SHUTDOWN}",
            "--clear max-lateness --clear overdue-after",
            OF_A_SHUTDOWN,
        ),
        (
            f"--max-lateness unlimited -- {SHUTDOWN}",
            "-- /nowhere/poweroff",
            (UNLIMITED, UNLIMITED),
        ),
    ],
)
def test_a_shutdown_from_an_update(daemon, added, change, expected):
    run_cli(daemon, f"add --name job {LATER} {added}")
    run_cli(daemon, f"update job {change}")
    assert lateness_limits(daemon) == expected


def test_a_shutdown_that_follows_a_job_names_the_job_that_needs_the_limit(daemon):
    daemon.add(id="backup")
    output = run_cli(daemon, f"add --after backup --disabled -- {SHUTDOWN}")
    assert "give backup a --max-lateness" in output
