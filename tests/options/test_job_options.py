import re
import shlex
from pathlib import Path

import pytest

from bosssched.cli.main import parse_command_line
from bosssched.errors import UsageError
from bosssched.model.spec import PERSISTENT_LIMITS, SETTINGS
from bosssched.options import job_options
from bosssched.options.job_options import (
    DEFAULTS,
    KEY_BY_FIELD,
    format_option,
    format_setting_value,
)

MANUAL = Path(__file__).parents[2] / "docs" / "jobs.rst"


def fields(line):
    options = job_options.collect_job_options(
        parse_command_line(shlex.split(line)).args
    )
    if line.startswith("add"):
        return job_options.build_new_job(options, "", format_option)
    return job_options.build_job_changes(options)


def cron(expr, tz="local"):
    return {"kind": "cron", "expr": expr} | ({"tz": tz} if tz else {})


def days(number, *times, **fields):
    return {"kind": "days", "days": number, "times": [*times], "tz": "local"} | fields


def any_of(*members):
    return {"kind": "any", "of": list(members)}


def test_each_option_sets_its_field():
    job = fields(
        "add --name N --id i --cron @daily --tz UTC --cwd ~/d --env A=1 --env B= "
        "--timeout 2h --max-lateness 0 --kill-grace 1m --max-failures 0 "
        """--on-failure '["tell"]' --on-failure-after 1 --skip-exit-code 75 """
        "--success-exit-code 1 --success-exit-code 24 --at-boot --group disk "
        "--wait-for 'test -d x' --on-success ping --overdue-after 1w --no-notify "
        "--once-per Weekly --between 'weekdays 9am-5pm' "
        "--delete-after-success --disabled -- prog arg"
    )
    assert job.keys() > SETTINGS.keys()
    assert job == {
        "id": "i",
        "name": "N",
        "schedule": cron("@daily", "UTC"),
        "command": ["prog", "arg"],
        "cwd": "~/d",
        "env": {"A": "1", "B": ""},
        "timeout_seconds": 7200,
        "max_lateness_seconds": 0,
        "kill_grace_seconds": 60,
        "max_consecutive_failures": 0,
        "on_failure": ["tell"],
        "on_failure_after": 1,
        "skip_exit_code": 75,
        "success_exit_codes": [1, 24],
        "at_boot": True,
        "once_per": "week",
        "between": "mon-fri 09:00-17:00",
        "group": "disk",
        "wait_for": ["test", "-d", "x"],
        "on_success": ["ping"],
        "overdue_after_seconds": 604_800,
        "notify": False,
        "delete_after_success": True,
        "enabled": False,
    }


@pytest.mark.parametrize("field", SETTINGS)
def test_the_manual_has_each_settings_option_field_and_default(field):
    defaults = DEFAULTS | PERSISTENT_LIMITS
    default = (
        format_setting_value(field, defaults[field])
        if field in defaults
        else "required"
    )
    default = "the id, else the program" if field == "name" else default
    option = format_option(KEY_BY_FIELD[field]) if SETTINGS[field].option else field
    row = f"* - ``{option}``\n- ``{field}``\n- {default}\n"
    assert row in re.sub(r"(?m)^ +", "", MANUAL.read_text())


def test_the_manuals_examples_parse():
    examples = re.findall(r"(?m)^ +boss-sched ((?:\\\n|.)+)", MANUAL.read_text())
    assert len(examples) > 5
    for example in examples:
        fields(example.replace("\\\n", ""))


@pytest.mark.parametrize(
    "options, schedule",
    [
        ("--every 45m", {"kind": "every", "seconds": 2700}),
        ("--every hour", cron("0 * * * *")),
        ("--every day", cron("0 0 * * *")),
        ("--every Day --at 02:30 --tz UTC", cron("30 2 * * *", "UTC")),
        ("--every day --at 2:30:15", cron("15 30 2 * * *")),
        ("--every weekday --at 9:05", cron("5 9 * * 1-5")),
        ("--every week", cron("0 0 * * 1")),
        ("--every month --at 23:59", cron("59 23 1 * *")),
        ("--every 'thu, Monday,sun'", cron("0 0 * * 0,1,4")),
        (
            "--every day --at 9:00 --at 17:30",
            any_of(cron("0 9 * * *"), cron("30 17 * * *")),
        ),
        (
            "--cron @daily --cron '5 9 * * 1' --tz local",
            any_of(cron("@daily"), cron("5 9 * * 1")),
        ),
        ("--cron @daily", cron("@daily")),
        ("--every daily --at '9:30 PM'", cron("30 21 * * *")),
        ("--every hourly", cron("0 * * * *")),
        ("--every weekly --at noon", cron("0 12 * * 1")),
        ("--every Monthly", cron("0 0 1 * *")),
        ("--every weekdays --at 9am", cron("0 9 * * 1-5")),
        ("--every mon-fri", cron("0 0 * * 1-5")),
        ("--every mon,tue,wed,thu,fri", cron("0 0 * * 1,2,3,4,5")),
        ("--every weekends", cron("0 0 * * 0,6")),
        ("--every '15 min'", {"kind": "every", "seconds": 900}),
        ("--every '2 weeks'", {"kind": "every", "seconds": 1_209_600}),
        ("--every '2 weeks' --at 5pm", days(14, "17:00")),
        ("--every 48h --at 9am --at 21:00:30", days(2, "09:00", "21:00:30")),
        ("--every 2w --at 5pm --from fri", days(14, "17:00", first_day="2027-03-05")),
        ("--every week --at 9am --from mon", days(7, "09:00", first_day="2027-03-08")),
        (
            "--every daily --at 9am --from 2027-06-01 --tz UTC",
            days(1, "09:00", first_day="2027-06-01", tz="UTC"),
        ),
        ("--after backup", {"kind": "after", "job": "backup"}),
        ("--at 'tomorrow 9:30pm'", {"kind": "at", "at": "2027-03-02T20:30:00Z"}),
        ("--at '2027-03-02 09:00'", {"kind": "at", "at": "2027-03-02T08:00:00Z"}),
        ("--at-boot", {"kind": "never"}),
        ("--by-hand", {"kind": "never"}),
        ("--in 20m", {"kind": "at", "at": "2027-03-01T11:20:00Z"}),
        ("--at 17:00", {"kind": "at", "at": "2027-03-01T16:00:00Z"}),
        ("--at 11:59", {"kind": "at", "at": "2027-03-02T10:59:00Z"}),
        ("--at 17:00 --tz Asia/Tokyo", {"kind": "at", "at": "2027-03-02T08:00:00Z"}),
        (
            "--at '2027-03-02 09:00' --tz local",
            {"kind": "at", "at": "2027-03-02T08:00:00Z"},
        ),
    ],
)
def test_the_ways_to_say_when(noon_in_berlin, options, schedule):
    assert fields(f"add {options}")["schedule"] == schedule


@pytest.mark.parametrize(
    "options, schedule",
    [
        ("--cron @daily", cron("@daily", None)),
        ("--every day", cron("0 0 * * *", None)),
        ("--cron A --cron B", any_of(cron("A", None), cron("B", None))),
        ("--tz local", {"tz": "local"}),
        ("--at-boot", None),
    ],
)
def test_an_update_sends_only_what_was_given(options, schedule):
    assert fields(f"update j {options}").get("schedule") == schedule


@pytest.mark.parametrize(
    "options, cause",
    [
        ("--every day --cron @daily", "--cron can't be used with --every"),
        ("--cron @daily --at 9:00", "--at can't be used with --cron"),
        ("--every 1h --at 9:00", "--at needs a period of whole days"),
        ("--every 1h --tz UTC", "an interval has no time zone"),
        ("--every hour --at 9:00", "--at can't be used with --every hour"),
        ("--by-hand --in 1h", "--by-hand can't be used with --in"),
        ("--every 0", "above 0"),
        ("--every 1.5h", "not a duration"),
        ("--every weekdyas", "did you mean 'weekdays'"),
        ("--every 36h --at 9am", "--at needs a period of whole days"),
        ("--from fri", "--from needs --every and --at"),
        ("--from fri --timeout 1h", "--from needs --every and --at"),
        ("--at 9am --from fri", "--from needs --every and --at"),
        ("--every weekdays --at 9am --from fri", "--from needs a number of days"),
        ("--every 2w --at 9am --from today --tz local", "or write 2027-03-01"),
        ("--every 2w --at fri5pm", "give the day with 'every' or 'from'"),
        ("--every 1M", "M could mean months"),
        ("--every day --at 9", "write '9am' or '9pm'"),
        ("--after a --after b", "more than once"),
        ("--after a --every day", "--after can't be used with --every"),
        ("--after a --at 9am", "--at can't be used with --after"),
        ("--after a --tz UTC", "--tz can't be used with --after"),
        ("--cron @reboot", "use --at-boot"),
        ("--every mon,", "not a duration"),
        ("--every day --at 24:00", "not a time of day"),
        ("--every day --at 2027-03-01T09:00Z", "not a time of day"),
        ("--at 9:00 --at 10:00", "repeated only together with --every"),
        ("--every day" + " --at 9:00" * 65, "1 to 64"),
        ("--in 1h --env A=1 --env A=2", "sets 'A' twice"),
        ("--clear timeout --timeout 5", "can't be used with --timeout"),
        ("--clear name", "not an option that can be cleared"),
        ("--clear wait-fro", "did you mean 'wait-for'"),
        ("--env A=1 --unset-env A", "both name 'A'"),
    ],
    ids=lambda value: value[:40],
)
def test_a_conflict_gets_one_line(cli, options, cause):
    done = cli("update", "j", *options.split())
    assert done.returncode == 2
    assert cause in done.stderr
    assert done.stderr.count("\n") == 1


@pytest.mark.parametrize("period", ["'2 months'", "'2 wekes'", "fortnight"])
def test_a_period_gets_no_hint_that_is_another_schedule(cli, period):
    done = cli("update", "j", *shlex.split(f"--every {period}"))
    assert (done.returncode, "did you mean" in done.stderr) == (2, False)


def test_a_job_that_comes_to_follow_another_no_longer_runs_at_boot():
    assert fields("update j --after a")["at_boot"] is False


@pytest.mark.parametrize("when", ["--cron @daily", "--in 1h", "--at 2027-03-01T09:00Z"])
def test_a_mistyped_zone_is_never_ignored(when):
    with pytest.raises(UsageError, match="did you mean 'Europe/Berlin'"):
        fields(f"add {when} --tz Europe/Berln")


@pytest.mark.parametrize(
    "line, cwd, program",
    [
        ("add --by-hand -- ./script", "/usr", "./script"),
        ("add --by-hand -- bin/script", "/usr", "bin/script"),
        ("add --by-hand -- script", None, "script"),
        ("add --by-hand --cwd lib -- ./script", "/usr/lib", "./script"),
        ("update j -- ./script", None, "/usr/script"),
    ],
)
def test_relative_paths_start_where_they_were_typed(monkeypatch, line, cwd, program):
    monkeypatch.chdir("/usr")
    found = fields(line)
    assert (found.get("cwd"), found["command"]) == (cwd, [program])


def test_a_checks_relative_path_starts_where_it_was_typed(monkeypatch):
    monkeypatch.chdir("/usr")
    assert fields("add --by-hand --wait-for ./up -- true")["wait_for"] == ["/usr/up"]


@pytest.mark.parametrize(
    "when, advice",
    [
        ("--every year", "--cron '0 0 1 1 *'"),
        ("--every Yearly", "--cron '0 0 1 1 *'"),
        ("--every '12 months'", "--cron '0 0 1 1 *'"),
        ("--every '3 months'", "--cron '0 0 1 */3 *'"),
        ("--every quarter --at 9:30", "--cron '30 9 1 */3 *'"),
        ("--every 6mo --at 9am --at 5pm", "--cron '0 9 1 */6 *' --cron '0 17 1 */6 *'"),
        ("--every '1 month'", "--every month"),
        ("--every '5 months'", "--every '22 weeks'"),
        ("--every '2 years'", "--every '104 weeks'"),
    ],
)
def test_months_and_years_get_options_that_work(when, advice):
    with pytest.raises(UsageError) as caught:
        fields(f"add {when}")
    assert advice in str(caught.value)
    assert fields(f"add {advice}")["schedule"]
