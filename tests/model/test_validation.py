"""Reading a job that a client sends."""

import pytest

from bosssched.errors import BadJob
from bosssched.model.codec import encode
from bosssched.model.validation import derive_job_id, parse_spec
from tests.scheduler.world import build_job_data


def test_defaults_are_filled_in_and_later_fields_are_written_only_when_set():
    assert encode(parse_spec(build_job_data())) == build_job_data() | {
        "cwd": None,
        "env": {},
        "timeout_seconds": 600,
        "max_lateness_seconds": 3600,
        "kill_grace_seconds": 10,
        "delete_after_success": False,
        "enabled": True,
        "on_failure": None,
        "max_consecutive_failures": 5,
    }
    assert (
        encode(parse_spec(build_job_data(on_failure_after=1)))["on_failure_after"] == 1
    )


def cron(**fields):
    return {"schedule": {"kind": "cron", "expr": "* * * * *", "tz": "UTC"} | fields}


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"timeout": 5}, "unknown field 'timeout'; did you mean 'timeout_seconds'?"),
        (
            {"timeout_seconds": "5"},
            "timeout_seconds: must be a whole number, not a string",
        ),
        (
            {"timeout_seconds": True},
            "timeout_seconds: must be a whole number, not true",
        ),
        (
            {"timeout_seconds": 5.0},
            "timeout_seconds: must be a whole number, not a decimal",
        ),
        (
            {"timeout_seconds": None},
            "timeout_seconds: must be a whole number, not null",
        ),
        ({"timeout_seconds": 0}, "timeout_seconds must be above 0"),
        ({"on_failure_after": 0}, "on_failure_after must be above 0"),
        ({"kill_grace_seconds": -1}, "kill_grace_seconds must not be negative"),
        (
            {"max_lateness_seconds": 2**31},
            "max_lateness_seconds must be at most 2147483647",
        ),
        ({"skip_exit_code": 0}, "skip_exit_code must be from 1 to 255"),
        ({"enabled": 1}, "enabled: must be true or false"),
        ({"name": " "}, "name must not be blank"),
        ({"name": "\ud800"}, "name is not valid Unicode"),
        ({"name": "x" * 300_000}, "limit of 256 KiB"),
        ({"id": "a/b"}, "id 'a/b' may contain only"),
        ({"id": "-a"}, "must not start with '-'"),
        ({"id": ".."}, "only dots"),
        ({"id": 7}, "id: must be a string"),
        ({"command": "ls -l"}, "command: must be an array, not a string"),
        ({"command": []}, "command must not be empty"),
        ({"command": [""]}, "command must start with a program"),
        ({"command": ["PW=sesame dump"]}, "not PW=…, which only a shell understands"),
        ({"command": ["ls", 1]}, "command[1]: must be a string"),
        ({"command": ["ls", "a\0"]}, "command must not contain a NUL"),
        ({"on_failure": []}, "on_failure must not be empty"),
        ({"env": [["A", "1"]]}, "env: must be an object"),
        ({"env": {"A": 1}}, "env['A']: must be a string"),
        ({"env": {"A=B": ""}}, "env name 'A=B'"),
        ({"env": {"": ""}}, "env name ''"),
        ({"schedule": "@daily"}, "schedule: must be an object"),
        ({"schedule": {"kind": "often"}}, 'schedule: kind must be one of "cron", "at"'),
        ({"schedule": {"kind": "cron", "expr": "@daily"}}, "schedule.tz: is required"),
        (cron(timezone="UTC"), "schedule: unknown field 'timezone'"),
        (cron(tz="Europe/Berln"), "did you mean 'Europe/Berlin'?"),
        (cron(tz="../../etc/passwd"), "unknown time zone"),
        (cron(expr="0 0 31 4 *"), "never"),
        (
            build_job_data("2027-01-01T00:00:00"),
            "schedule.at: '2027-01-01T00:00:00' is not an RFC",
        ),
        (build_job_data("2027-02-30T00:00:00Z"), "not a valid time"),
        (build_job_data("9999-12-31T23:59:59-01:00"), "not a valid time"),
    ],
)
def test_a_bad_job_gets_one_line_that_names_the_field(fields, cause):
    with pytest.raises(BadJob) as refusal:
        parse_spec(build_job_data() | fields)
    assert str(refusal.value).startswith("bad job: ")
    assert cause in str(refusal.value)
    assert "\n" not in str(refusal.value)


@pytest.mark.parametrize(
    ("name", "job_id"),
    [
        ("Disk Report", "disk-report"),
        (" (nightly) ", "nightly"),
        ("Backup (home)", "backup-home"),
        ("db_backup", "db-backup"),
        ("v1.2 sync", "v1-2-sync"),
        ("a -- b", "a-b"),
        ("備份", "job"),
        ("...", "job"),
    ],
)
def test_an_id_is_derived_from_the_name(name, job_id):
    assert derive_job_id(name) == job_id
