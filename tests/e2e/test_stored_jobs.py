"""Only new input is validated: a job that is already stored may break the rules."""

import json

import pytest

from tests.e2e.harness import HOURLY, Refused, run_cli, temporary_sandbox
from tests.e2e.test_edit import edit

pytestmark = pytest.mark.shared_daemon

LOST_ZONE = {"kind": "cron", "expr": "0 9 * * *", "tz": "Mars/Olympus"}
DAYS = {"kind": "days", "days": 3, "times": ["09:00"], "first_day": "2027-03-01"}
REFUSED_TODAY = {
    "assignment": {"command": ["A=b", "true"]},
    "path": {"command": ["PATH=/x/bin", "true"], "on_failure": ["A=b/c", "true"]},
    "no-program": {"command": [""]},
    "gone": {"command": ["./gone"], "cwd": "/no/such/directory"},
    "relative": {"cwd": "no/such/directory"},
    "nul": {"name": "a\0b"},
    "variable": {"env": {"A=B": "1"}},
    "codes": {"skip_exit_code": 3, "success_exit_codes": [3]},
    "boot": {"at_boot": True, "schedule": {"kind": "after", "job": "gone"}},
    "orphan": {"schedule": {"kind": "after", "job": "nobody"}},
    "zone": {"schedule": LOST_ZONE},
    "days": {"schedule": DAYS | {"tz": LOST_ZONE["tz"]}},
    "never": {"schedule": HOURLY | {"expr": "0 0 31 4 *"}},
    "reboot": {"schedule": HOURLY | {"expr": "@reboot"}},
    "large": {"on_success": ["echo", "x" * 300_000]},
    "odd id": {},
}


def start_on_old_home(sandbox):
    """Start a daemon on a state.json that has the jobs in REFUSED_TODAY."""
    usual = {"schedule": HOURLY, "command": ["true"], "kill_grace_seconds": 7}
    jobs = [
        {"spec": {"id": job_id, "name": job_id} | usual | fields}
        for job_id, fields in REFUSED_TODAY.items()
    ]
    state = {"version": 1, "jobs": jobs, "notify": ["A=b", "true"]}
    sandbox.home.mkdir(0o700)
    (sandbox.home / "state.json").write_text(json.dumps(state))
    return sandbox.start()


@pytest.fixture
def old_home(sandbox):
    yield start_on_old_home(sandbox)
    assert "Traceback" not in sandbox.log


@pytest.fixture(scope="module")
def unchanged_home(cache_env):
    """The same as old_home, shared by the tests whose changes are all refused."""
    with temporary_sandbox() as sandbox:
        sandbox.env |= cache_env
        yield start_on_old_home(sandbox)
        assert "Traceback" not in sandbox.log


def graces(sandbox):
    return {spec["kill_grace_seconds"] for spec in sandbox.ask("export")}


@pytest.mark.parametrize("export", ["", "--toml"])
def test_an_export_can_be_applied(old_home, export):
    result = old_home.json("apply", "-", stdin=run_cli(old_home, f"export {export}"))
    assert result["updated"] == []
    assert len(result["unchanged"]) == len(REFUSED_TODAY)


def test_a_job_without_an_id_is_compared_with_its_namesake(old_home):
    [spec] = old_home.ask("export", ids=["assignment"])
    nameless = spec | {"id": None}
    assert old_home.ask("apply", jobs=[nameless])["unchanged"] == ["assignment"]
    with pytest.raises(Refused, match="only a shell"):
        old_home.ask("apply", jobs=[nameless, spec])


def test_other_fields_can_be_updated(old_home):
    for job_id in REFUSED_TODAY:
        changes = {"kill_grace_seconds": 80}
        old_home.ask("update", id=job_id, changes=changes, set_env={"NEW": "1"})
    assert graces(old_home) == {80}


def test_other_keys_can_be_edited(old_home):
    done = edit(old_home, """change 's/"7s"/"8s"/'""")
    assert done.returncode == 0, done.stderr
    assert graces(old_home) == {8}


@pytest.mark.parametrize(
    "job_id, changes, cause",
    [
        ("assignment", {"command": ["A=b", "false"]}, "only a shell"),
        ("path", {"command": ["PATH=/y/bin", "true"]}, "only a shell"),
        ("gone", {"cwd": "/nor/this"}, "not a directory"),
        ("variable", {"env": {"A=B": "1", "C=D": "1"}}, "'C=D'"),
        ("codes", {"success_exit_codes": [3, 4]}, "both a success exit code"),
        ("zone", {"schedule": {"expr": "@daily"}}, "unknown time zone"),
        ("large", {"on_success": ["echo", "y" * 300_000]}, "256 KiB"),
        ("nul", {"env": {"A": "y" * 300_000}}, "256 KiB"),
    ],
)
def test_a_field_that_changes_is_validated(unchanged_home, job_id, changes, cause):
    with pytest.raises(Refused, match=cause):
        unchanged_home.ask("update", id=job_id, changes=changes)


@pytest.mark.parametrize(
    "old, new, cause",
    [('"09:00"', '"10:00"', "unknown time zone"), ('"A=b"', '"A=c"', "only a shell")],
)
def test_a_key_that_changes_is_validated(unchanged_home, old, new, cause):
    text = run_cli(unchanged_home, "export --toml").replace(old, new, 1)
    done = unchanged_home.cli("apply", "-", stdin=text)
    assert done.returncode == 1
    assert cause in done.stderr


def test_a_program_may_look_like_an_assignment(daemon):
    program = daemon.root / "y=2026" / "run"
    program.parent.mkdir()
    program.write_text("#!/bin/sh\necho real\n")
    program.chmod(0o755)
    line = "add --id a --by-hand --wait-for y=2026/run --test-run -- y=2026/run"
    assert "real\n" in run_cli(daemon, line)
    run_cli(daemon, f"add --id b --by-hand --cwd {daemon.root} -- y=2026/run", cwd="/")
    daemon.ask("update", id="b", changes={"on_failure": ["y=2026/run"]})
    run_cli(daemon, "apply -", stdin='[jobs.c]\nby_hand = true\ncommand = "y=2026/run"')
    assert daemon.ask("run_now", id="c", wait=True)["stdout"] == "real\n"


@pytest.mark.parametrize("word", ["A=hunter2", "PATH=/hunter2/bin", "A=hunter2/b"])
def test_an_assignment_is_refused_in_every_form(daemon, word):
    job = {"name": "n", "schedule": HOURLY, "command": [word, "true"]}
    table = '[jobs.a]\nby_hand = true\ncommand = "true"\n'
    for done in (
        daemon.cli("add", "--by-hand", "--", word, "true"),
        daemon.cli("add", "--by-hand", "--wait-for", f"{word} true", "--", "true"),
        daemon.cli("add", "--file", "-", stdin=json.dumps(job)),
        daemon.cli("apply", "-", stdin=f'{table}wait_for = ["{word}", "true"]'),
    ):
        assert "shell" in done.stderr
        assert "hunter2" not in done.stderr
    assert daemon.ask("list") == []
