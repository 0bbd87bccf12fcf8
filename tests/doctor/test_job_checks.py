"""What ``doctor`` finds wrong with a job, and the fixes that it suggests."""

import json
import shlex
from pathlib import Path

import pytest
from attrs import evolve

from bosssched import __version__
from bosssched.cli.main import parse_command_line
from bosssched.client import Client
from bosssched.doctor.job_checks import JobCheck
from bosssched.model.codec import encode
from bosssched.model.job import HookResult
from bosssched.model.record import Outcome, Status
from bosssched.model.schedule.zoneless import OneShot
from bosssched.model.snapshot import Snapshot
from bosssched.scheduler.alerts.bad_records import apply_record
from bosssched.scheduler.alerts.health import compute_health
from tests.samples import HOUR, NOW, cron, job, record, running

USED_ONE_SHOT = job(schedule=OneShot(at=NOW), cwd="/gone").with_state(next_run_at=None)
FAILING = job().with_state(consecutive_failures=1)
NOT_NOW = record("skipped", exit_code=75)
SLOW = record(dropped_slots=2, duration_seconds=9000.0)


def find_problems(subject, history=(), path="/usr/bin:/bin"):
    """Return the findings for the job *subject*, after it has had these records."""
    for past_record in history:
        subject = apply_record(subject, past_record)
    health = compute_health(Snapshot(), subject, NOW, "boss-sched")
    return list(JobCheck(subject, health, history, path, "boss-sched").find_problems())


def job_with_hook_result(status):
    return job().with_state(last_hook=HookResult("r1", Outcome(status)))


@pytest.mark.parametrize(
    "subject, history, kind, fix",
    [
        (job(cwd="/gone"), [], "cwd_missing", "--cwd"),
        (job(command=("absent",)), [], "program_missing", "-- /path/to"),
        (job(command=("/etc/passwd",)), [], "program_missing", "-- /path/to"),
        (job(on_failure=("absent",)), [], "program_missing", "--on-failure"),
        (job(on_success=("absent",)), [], "program_missing", "--on-success"),
        (job(wait_for=("absent",)), [], "program_missing", "--wait-for"),
        (job(), [record("interrupted")], "interrupted", "run-now j"),
        (
            job().with_state(awaiting_success_since=NOW - 73 * HOUR),
            [],
            "overdue",
            "run-now j",
        ),
        (job(env={"PATH": "/gone"}), [], "program_missing", "/sh ARG..."),
        (FAILING, [record("failed")], "failing", "logs j"),
        (FAILING, [record("timeout")], "failing", "logs j"),
        (FAILING, [evolve(record("failed"), slot=None)], "failing", "logs j"),
        (
            job(enabled=False).with_state(disabled_reason="auto-disabled after 5"),
            [],
            "auto_disabled",
            "enable j",
        ),
        (job_with_hook_result(Status.TIMEOUT), [], "hook_failed", "--on-failure"),
        (
            job().with_state(consecutive_skips=2),
            [record("skipped")],
            "skipped",
            "--max-lateness unlimited",
        ),
        (
            USED_ONE_SHOT.with_state(consecutive_skips=1, last_status=Status.SKIPPED),
            [record("skipped")],
            "skipped",
            "run-now j",
        ),
        (job(), [NOT_NOW] * 5, "not_now", "run-now j"),
        (job(), [SLOW], "outlasting", "--cron"),
        (
            job().with_state(running=running(dropped_slots=1)),
            [],
            "outlasting",
            "--cron",
        ),
        (job().with_state(schedule_error="no zone"), [], "unschedulable", "--tz"),
    ],
)
def test_each_trouble_is_found_and_has_a_fix(subject, history, kind, fix):
    [finding] = find_problems(subject, history)
    assert (finding.kind, finding.job_id) == (kind, "j")
    assert fix in finding.fix
    parse_command_line(shlex.split(finding.fix)[1:])


@pytest.mark.parametrize(
    "subject, history",
    [
        pytest.param(job(), [record("failed"), record()], id="recovered"),
        pytest.param(job(enabled=False, cwd="/gone"), [], id="disabled by its user"),
        pytest.param(job(cwd="/gone", wait_for=("sh",)), [], id="waits for its cwd"),
        pytest.param(USED_ONE_SHOT, [record()], id="finished"),
        pytest.param(job_with_hook_result(Status.SUCCESS), [], id="good hook"),
        pytest.param(job().with_state(consecutive_skips=1), [], id="one skip"),
        pytest.param(job(), [record(), *[NOT_NOW] * 4], id="not now, for a while"),
        pytest.param(job(), [SLOW, record()], id="slow once"),
        pytest.param(job(schedule=cron("@daily")), [SLOW], id="slow, and fixed"),
        pytest.param(
            job(), [record(dropped_slots=8, duration_seconds=5.0)], id="slept in a run"
        ),
    ],
)
def test_what_is_no_trouble(subject, history):
    assert find_problems(subject, history) == []


def test_a_program_is_looked_up_on_the_daemons_path_not_ours(monkeypatch):
    monkeypatch.setenv("PATH", "/bin")
    [finding] = find_problems(job(), path="/else where")
    assert "not on the daemon's PATH (/else where)" in finding.problem
    assert finding.fix == "boss-sched update j --env 'PATH=/bin:/else where'"


@pytest.mark.parametrize("field", ["command", "wait_for"])
@pytest.mark.parametrize("program", ["true", "absent"])
def test_a_jobs_own_path_is_not_shown(field, program):
    fields = {"command": ("/bin/sh",), field: (program,)}
    [finding] = find_problems(job(env={"PATH": "/secret"}, **fields))
    assert finding.problem.endswith("is not on the PATH that the job sets")
    assert "secret" not in finding.fix
    parse_command_line(shlex.split(finding.fix)[1:])


def test_the_finding_for_a_failing_job_quotes_its_stderr():
    failure = record("failed", exit_code=127, stderr="a\nsh: restic: not found\n")
    assert find_problems(FAILING, [failure])[0].problem.endswith(
        "'sh: restic: not found'"
    )


@pytest.fixture
def doctor(cli, monkeypatch, tmp_path):
    """Return a function that runs ``doctor`` and returns its findings by kind.

    Only *tmp_path* is on the PATH.
    """
    monkeypatch.setenv("PATH", str(tmp_path))

    def run(*words):
        done = cli("--json", "doctor", *words)
        found = json.loads(done.stdout)["findings"]
        assert done.returncode == (1 if found else 0)
        return {finding["kind"]: finding for finding in found}

    return run


def save_state(text):
    file = Path(Client().home.state)
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)


def test_with_no_daemon_the_stored_jobs_are_still_checked(doctor):
    schedule = {"kind": "cron", "expr": "@daily", "tz": "UTC"}
    spec = {"id": "j", "name": "j", "schedule": schedule, "command": ["absent"]}
    save_state(json.dumps({"version": 1, "jobs": [{"spec": spec}]}))
    assert list(doctor()) == [
        "no_daemon",
        "service_file",
        "program_missing",
        "no_notifier",
    ]


def test_a_home_from_before_there_was_health_shows_its_trouble(doctor):
    history = {"j": [encode(record("failed", exit_code=3))]}
    stored = {"version": 1, "jobs": [encode(FAILING)], "history": history}
    save_state(json.dumps(stored))
    assert doctor()["failing"]["problem"] == "its last run failed with exit 3"
    save_state(json.dumps(stored | {"boot": "a boot"}))
    assert "failing" not in doctor()


def test_a_notifier_that_its_user_switched_off_is_a_note(cli, doctor):
    save_state(json.dumps({"version": 1, "jobs": [], "notify": "off"}))
    assert "no_notifier" not in doctor()
    assert (
        "note: notifications are off, so you will not be notified"
        in cli("doctor").stdout
    )


def test_a_damaged_state_file_is_why_there_is_no_daemon(cli, doctor):
    save_state("{")
    assert "line 1" in doctor()["state_unreadable"]["problem"]
    assert "state.json" in cli("status").stderr


def test_what_the_daemon_says_of_its_store(cli, doctor, monkeypatch):
    status = {"pid": 1, "version": __version__, "store_error": "disk full"}
    status["state_replaced"] = False
    replies = {
        "status": status | {"damaged_history": ["/old one", "/runs.jsonl"]},
        "list": [],
    }
    monkeypatch.setattr(Client, "request", lambda _, cmd: replies[cmd])
    found = doctor()
    assert "disk full" in found["store_error"]["problem"]
    assert "fix: ls -ld '/old one'\n" in cli("doctor").stdout
    assert found["damaged_history"]["fix"] == "$EDITOR /runs.jsonl"
