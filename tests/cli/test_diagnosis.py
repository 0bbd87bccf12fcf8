import json
import os
import shlex
from pathlib import Path

import pytest

from bosssched.cli.diagnosis import JobCheck
from bosssched.cli.main import parse
from bosssched.cli.service_files import native_manager, restart_command
from bosssched.client import Client
from bosssched.core.job import HookResult
from bosssched.core.record import Outcome, Status
from bosssched.core.timetable import OneShot
from tests.cli.samples import NOW, cron, job, record, running

SPENT = job(schedule=OneShot(at=NOW), cwd="/gone").with_state(next_run_at=None)
FAILING = job().with_state(consecutive_failures=1)
NOT_NOW = record("skipped", exit_code=75)
SLOW = record(dropped_slots=2, duration_seconds=9000.0)


def findings(subject, history=(), path="/usr/bin:/bin"):
    return list(JobCheck(subject, history, path, "boss-sched").findings())


def hooked(status):
    return job().with_state(last_hook=HookResult("r1", Outcome(status)))


@pytest.mark.parametrize(
    "subject, history, kind, fix",
    [
        (job(cwd="/gone"), [], "cwd_missing", "--cwd"),
        (job(command=("absent",)), [], "program_missing", "-- /path/to"),
        (job(command=("/etc/passwd",)), [], "program_missing", "-- /path/to"),
        (job(on_failure=("absent",)), [], "program_missing", "--on-failure"),
        (job(env={"PATH": "/gone"}), [], "program_missing", "--env PATH="),
        (FAILING, [record("failed")], "failing", "run-now j"),
        (FAILING, [record("timeout")], "failing", "--timeout 20m"),
        (
            job(enabled=False).with_state(disabled_reason="auto-disabled after 5"),
            [],
            "auto_disabled",
            "enable j",
        ),
        (hooked(Status.TIMEOUT), [], "hook_failed", "--on-failure"),
        (job().with_state(consecutive_skips=2), [], "skipped", "--max-lateness 1d"),
        (
            SPENT.with_state(consecutive_skips=1, last_status=Status.SKIPPED),
            [],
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
    [finding] = findings(subject, history)
    assert (finding.kind, finding.job_id) == (kind, "j")
    assert fix in finding.fix
    parse(shlex.split(finding.fix.replace("JSON_ARGV", "[]"))[1:])


@pytest.mark.parametrize(
    "subject, history",
    [
        pytest.param(job(), [record("failed"), record()], id="recovered"),
        pytest.param(job(enabled=False, cwd="/gone"), [], id="disabled by its user"),
        pytest.param(SPENT, [record()], id="spent"),
        pytest.param(hooked(Status.SUCCESS), [], id="good hook"),
        pytest.param(job().with_state(consecutive_skips=1), [], id="one skip"),
        pytest.param(job(), [record(), *[NOT_NOW] * 4], id="not now, for a while"),
        pytest.param(job(), [SLOW, record()], id="slow once"),
        pytest.param(job(schedule=cron("@daily")), [SLOW], id="slow, and mended"),
        pytest.param(
            job(), [record(dropped_slots=8, duration_seconds=5.0)], id="slept in a run"
        ),
    ],
)
def test_what_is_no_trouble(subject, history):
    assert findings(subject, history) == []


def test_a_program_is_looked_up_on_the_daemons_path_not_ours(monkeypatch):
    monkeypatch.setenv("PATH", "/bin")
    [finding] = findings(job(), path="/else where")
    assert "not on the daemon's PATH (/else where)" in finding.problem
    assert finding.fix == "boss-sched update j --env 'PATH=/bin:/else where'"


def test_a_failing_job_is_quoted():
    failure = record("failed", exit_code=127, stderr="a\nsh: restic: not found\n")
    assert findings(FAILING, [failure])[0].problem.endswith("'sh: restic: not found'")


@pytest.fixture
def doctor(cli, monkeypatch, tmp_path):
    """Gives the findings by kind. Only *tmp_path* is on the PATH."""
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
    assert list(doctor()) == ["no_daemon", "service_file", "program_missing"]


def test_a_damaged_state_file_is_why_there_is_no_daemon(cli, doctor):
    save_state("{")
    assert "line 1" in doctor()["state_unreadable"]["problem"]
    assert "state.json" in cli("status").stderr


def test_an_installed_service_is_the_way_to_start(cli, doctor):
    cli("install-agent")
    assert {kind: each["fix"] for kind, each in doctor().items()} == {
        "no_daemon": restart_command()
    }


def test_a_service_file_that_points_elsewhere(cli, doctor):
    cli("install-agent")
    assert "another home" in doctor("--home", Path.home())["service_file"]["problem"]
    file = native_manager().file
    file.write_text(file.read_text().replace("/bin/boss-sched", "/old/boss-sched"))
    assert "another executable" in doctor()["service_file"]["problem"]


@pytest.mark.skipif(os.uname().sysname != "Linux", reason="linger is systemd's")
@pytest.mark.parametrize("linger", ["yes", "no"])
def test_linger(cli, doctor, tmp_path, linger):
    cli("install-agent")
    (tmp_path / "loginctl").write_text(f"#!/bin/sh\necho Linger={linger}\n")
    (tmp_path / "loginctl").chmod(0o755)
    assert ("no_linger" in doctor()) == (linger == "no")


@pytest.mark.parametrize(
    "status, kinds",
    [
        ({"version": "0.10.0"}, []),
        ({"version": "0.1.0"}, ["old_daemon"]),
        ({"version": "0.10.0", "store_error": "disk full"}, ["store_error"]),
    ],
)
def test_what_the_daemon_says_of_itself(cli, doctor, monkeypatch, status, kinds):
    cli("install-agent")
    monkeypatch.setattr(Client, "request", lambda *_: {"pid": 1, **status})
    assert list(doctor()) == kinds
