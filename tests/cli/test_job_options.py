import shlex

import pytest

from bosssched.cli.inputs import read_json
from bosssched.cli.job_options import job_fields
from bosssched.cli.main import parse
from bosssched.errors import SchedulerError


def fields(line):
    return job_fields(parse(shlex.split(line)).args, new=line.startswith("add"))


def test_each_option_sets_its_field():
    assert fields(
        "add --name N --id i --cron @daily --tz UTC --cwd ~/d --env A=1 --env B= "
        "--timeout 2h --max-lateness 0 --kill-grace 1m --max-failures 0 "
        """--on-failure '["tell"]' --on-failure-after 1 --skip-exit-code 75 """
        "--delete-after-success --disabled -- prog arg"
    ) == {
        "id": "i",
        "name": "N",
        "schedule": {"kind": "cron", "expr": "@daily", "tz": "UTC"},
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
        "delete_after_success": True,
        "enabled": False,
    }


@pytest.mark.parametrize(
    "options, schedule",
    [
        ("--cron @daily", {"kind": "cron", "expr": "@daily"}),
        ("--tz local", {"kind": "cron", "tz": "Europe/Berlin"}),
        ("--in 20m", {"kind": "at", "at": "2027-03-01T11:20:00Z"}),
        (
            "--at '2027-03-02 09:00' --tz Asia/Tokyo",
            {"kind": "at", "at": "2027-03-02T00:00:00Z"},
        ),
    ],
)
def test_an_update_sends_only_what_was_given(noon_in_berlin, options, schedule):
    assert fields(f"update j {options}") == {"schedule": schedule}


@pytest.mark.parametrize("when", ["--cron @daily", "--in 1h", "--at 2027-03-01T09:00Z"])
def test_a_mistyped_zone_is_never_passed_over(when):
    with pytest.raises(SchedulerError, match="did you mean 'Europe/Berlin'"):
        fields(f"add {when} --tz Europe/Berln")


@pytest.mark.parametrize(
    "line, cwd, program",
    [
        ("add -- ./script", "/usr", "./script"),
        ("add -- bin/script", "/usr", "bin/script"),
        ("add -- script", None, "script"),
        ("add --cwd lib -- ./script", "/usr/lib", "./script"),
        ("update j -- ./script", None, "/usr/script"),
    ],
)
def test_relative_paths_start_where_they_were_typed(monkeypatch, line, cwd, program):
    monkeypatch.chdir("/usr")
    found = fields(line)
    assert (found.get("cwd"), found["command"]) == (cwd, [program])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_job_file_reads_the_same_however_it_was_saved(tmp_path, encoding, newline):
    file = tmp_path / "job.json"
    file.write_text('{\n"name": "café"\n}\n\n', encoding, newline=newline)
    assert read_json(str(file)) == {"name": "café"}


@pytest.mark.parametrize(
    "content, cause",
    [
        (b" \n", "is empty"),
        (b'{\n "name": oops}', "line 2, column 10"),
        (b'{\n"name": "caf\xe9"}', "line 2 is not valid UTF-8"),
        (b'{"name": "a", "name": "b"}', "'name' is given twice"),
        (b"[" * 100_000, "nested too deeply"),
        (b"[{}]", "'apply' takes a list"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_job_file_is_named_with_the_cause(tmp_path, content, cause):
    file = tmp_path / "job.json"
    file.write_bytes(content)
    with pytest.raises(SchedulerError, match=f"job.json.*{cause}"):
        fields(f"add --file {file}")


def test_nan_is_left_for_the_daemon_to_name(tmp_path):
    file = tmp_path / "job.json"
    file.write_text('{"timeout_seconds": NaN}')
    assert list(read_json(str(file))) == ["timeout_seconds"]


def test_an_endless_file_is_refused():
    with pytest.raises(SchedulerError, match="over the limit of 32 MiB"):
        read_json("/dev/zero")
