"""Reading and writing state.json, including old, edited and damaged files."""

import json
from pathlib import Path

import pytest

from bosssched.errors import UnreadableState
from bosssched.model.instant import parse_instant
from bosssched.store.files import FileStore
from bosssched.store.statefile import read_state

SPEC = {
    "id": "mail",
    "name": "Post für dich",
    "schedule": {"kind": "cron", "expr": "5 4 * * *", "tz": "Europe/Vienna"},
    "command": ["fetch", "--all"],
}
ONE_SHOT = SPEC | {"schedule": {"kind": "at", "at": "2027-02-01T00:00:00.500Z"}}
RECORD = {
    "run_id": "r20270101030500-77-0",
    "job_id": "mail",
    "trigger": "catch_up",
    "slot": "2027-02-01T00:00:00.500Z",
    "missed_slots": 4,
    "started_at": "2027-01-01T03:05:00.000000001Z",
    "finished_at": "2027-01-01T03:05:09.120300Z",
    "status": "timeout",
    "exit_code": None,
    "signal": 9,
    "detail": "timed out after 9s; process group killed",
}
# Every key that version 0.1 writes, in its order.
VERSION_0_1 = {
    "version": 1,
    "jobs": [
        {
            "spec": SPEC
            | {
                "cwd": None,
                "env": {"LANG": "de_AT.UTF-8"},
                "timeout_seconds": 9,
                "max_lateness_seconds": 0,
                "kill_grace_seconds": 0,
                "delete_after_success": False,
                "enabled": False,
                "on_failure": ["beep"],
                "max_consecutive_failures": 1,
            },
            "state": {
                "next_run_at": "2027-01-02T03:05:00Z",
                "consecutive_failures": 1,
                "disabled_reason": "auto-disabled after 1 consecutive failures",
                "running": {
                    "run_id": "r20270101040000-77-1",
                    "pid": 80,
                    "pid_start": 123456,
                    "started_at": "2027-01-01T04:00:00.987654321Z",
                    "trigger": "manual",
                    "slot": None,
                    "missed_slots": 0,
                },
                "last_status": "timeout",
                "last_finished_at": "2027-01-01T03:05:09.120300Z",
            },
        }
    ],
    "history": {"mail": [RECORD | {"stdout": "Grüße \x1b[0m\n", "stderr": ""}]},
}


def load(home, document):
    text = document if isinstance(document, bytes) else json.dumps(document).encode()
    Path(home.state).write_bytes(text)
    return read_state(home)


def with_spec(**fields):
    return {"version": 1, "jobs": [{"spec": SPEC | fields}]}


def save_again(home, contents):
    FileStore(home, contents).commit(contents.build_snapshot(), [], [])


def test_a_file_of_version_0_1_is_written_back_the_same_and_in_order(home):
    save_again(home, load(home, VERSION_0_1))
    saved = json.loads(Path(home.state).read_bytes())
    assert json.dumps(saved) == json.dumps(VERSION_0_1)


def test_a_spec_is_laid_out_for_people_to_edit(home):
    save_again(home, load(home, VERSION_0_1))
    lines = {
        line.strip(" ,") for line in Path(home.state).read_text("utf-8").splitlines()
    }
    for name, value in VERSION_0_1["jobs"][0]["spec"].items():
        assert f'"{name}": {json.dumps(value, ensure_ascii=False)}' in lines


def test_no_file_is_no_jobs(home):
    assert read_state(home).jobs == ()


def test_all_that_has_a_default_may_be_absent(home):
    contents = load(home, with_spec() | {"history": {"mail": [RECORD]}})
    assert contents.jobs[0].spec.timeout_seconds == 600
    assert contents.history["mail"][0].stdout == ""


@pytest.mark.parametrize(
    ("entry", "history", "is_scheduled"),
    [({}, [], True), ({"state": {}}, [], False), ({}, [RECORD], False)],
)
def test_a_one_shot_is_scheduled_unless_it_has_a_state_or_a_record(
    home, entry, history, is_scheduled
):
    jobs = [{"spec": ONE_SHOT, **entry}]
    [job] = load(home, {"version": 1, "jobs": jobs, "history": {"mail": history}}).jobs
    at = parse_instant(ONE_SHOT["schedule"]["at"])
    assert job.state.next_run_at == (at if is_scheduled else None)


def test_a_huge_number_counts_as_the_largest(home):
    [job] = load(home, with_spec(max_lateness_seconds=2**64 - 1)).jobs
    assert job.spec.max_lateness_seconds == 2**31 - 1


@pytest.mark.parametrize(
    "fields",
    [
        {"id": ".."},
        {"id": "-größe"},
        {"cwd": "/no/such/directory"},
        {"command": ["a\0b"], "env": {"A=B": ""}},
        {"name": "\ud800"},
        {"schedule": {"kind": "cron", "expr": "* * * * *", "tz": "Atlantis/Central"}},
    ],
)
def test_what_add_would_refuse_still_loads_and_saves(home, fields):
    contents = load(home, with_spec(**fields))
    save_again(home, contents)
    assert read_state(home).jobs == contents.jobs


def test_a_byte_order_mark_and_crlf_change_nothing(home):
    saved = json.dumps(VERSION_0_1, indent=1).replace("\n", "\r\n").encode("utf-8-sig")
    assert load(home, saved) == load(home, VERSION_0_1)


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        (b"", "the file is empty"),
        (b'{\n"version": 1,\n"jobs": [', "invalid JSON at line 3, column 10"),
        (b'{"version": 1, "jobs": "\xff"}', "line 1 is not valid UTF-8"),
        (b"[" * 200_000, "nested too deeply"),
        ([], "must be an object"),
        ({"jobs": []}, "version must be 1"),
        ({"version": 2, "tasks": []}, "version 2 is newer"),
        ({"version": 1, "format": 4, "jobs": []}, "format 4 is newer"),
        ({"version": 1}, "jobs: is required"),
        (with_spec(command="ls"), r"jobs\[0\].spec.command: must be an array"),
        (with_spec(enable=True), "unknown field 'enable'; did you mean 'enabled'"),
        (
            {"version": 1, "jobs": [{"spec": SPEC}] * 2},
            "'mail' is empty or appears twice",
        ),
        (
            with_spec() | {"history": {"mail": [RECORD | {"status": "ok"}]}},
            r"history\['mail'\]\[0\].status: must be one of",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_named_with_the_cause(home, document, cause):
    with pytest.raises(UnreadableState, match=f"^cannot read {home.state}: .*{cause}"):
        load(home, document)


@pytest.mark.parametrize("backup", ['{"version": 1, "jobs": []}', "{", None])
def test_only_a_backup_that_can_be_read_is_offered(home, backup):
    Path(home.state).write_text("{")
    if backup:
        Path(home.backup).write_text(backup)
    with pytest.raises(UnreadableState) as raised:
        read_state(home)
    assert bool(raised.value.restore_command) == (backup not in ("{", None))
