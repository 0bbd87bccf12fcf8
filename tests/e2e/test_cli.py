"""The commands, as people and programs use them."""

import json
import re
import shlex

import pytest

from tests.e2e.harness import EVERY_SECOND, NEVER, wait_for

HOURLY = {"kind": "cron", "expr": "0 * * * *", "tz": "Asia/Tokyo"}


def says(box, line, code=0, **options):
    """What a command line prints on stdout, given that it exits with *code*."""
    done = box.cli(*shlex.split(line), **options)
    assert done.returncode == code, done.stderr
    return done.stdout


def test_json_is_the_sockets_result_and_nothing_else(daemon):
    daemon.run("echo hi")
    assert daemon.json("status") == daemon.ask("status")
    assert daemon.json("list") == daemon.ask("list")
    assert daemon.json("history", "job") == daemon.history()
    assert daemon.json("history", "unknown") == []
    assert daemon.json("logs", "job") == daemon.history()[0]
    assert daemon.json("disable", "job") == daemon.ask("get", id="job")
    assert daemon.json("enable", "job")["spec"]["enabled"]
    assert list(daemon.json("run-now", "job")) == ["run_id"]
    assert daemon.json("remove", "job") == {"removed": "job"}


def test_an_error_is_one_line_on_stderr(daemon):
    daemon.add(id="backup")
    done = daemon.cli("--json", "enable", "bakup")
    assert (done.returncode, done.stdout) == (1, "")
    assert re.fullmatch("boss-sched: no such job.*mean 'backup'\\?\n", done.stderr)


def test_add_says_what_will_happen_and_what_looks_wrong(daemon):
    done = daemon.cli(
        *("add", "--name", "Disk Report", "--cron", "* 2 * * *", "--tz", "local"),
        *("--timeout", "2h", "--", "absent"),
        env={"TZ": "Asia/Tokyo"},
    )
    added, first, limits = done.stdout.splitlines()
    assert re.fullmatch(r"added disk-report: every minute .* \(Asia/Tokyo\)", added)
    assert re.fullmatch(r"  first run: \S+ 02:\d\d \(in .*\)", first)
    assert limits == "  timeout 2h; skipped if more than 1h late"
    assert "'absent' can't be found" in done.stderr
    assert "60 times" in done.stderr


def test_a_test_run_of_a_script_in_the_directory_that_it_was_typed_in(daemon):
    script = daemon.root / "script"
    script.write_text('#!/bin/sh\npwd\nexit "$1"\n')
    script.chmod(0o755)
    line = "add --name n --in 1d --test-run -- ./script"
    assert f"\n{daemon.root}\nrun r" in says(daemon, f"{line} 0")
    added = json.loads(says(daemon, f"--json {line} 3", code=1))
    assert (added["spec"]["id"], added["test_run"]["exit_code"]) == ("n-2", 3)
    assert daemon.ask("status")["jobs"] == 2


@pytest.mark.parametrize("script", ["true", "sleep 0.3"])
def test_a_test_run_may_be_overtaken_by_a_slot(daemon, script):
    job = {
        "name": "late",
        "schedule": {"kind": "at", "at": "2020-01-01T00:00:00Z"},
        "command": ["sh", "-c", script],
        "max_lateness_seconds": 2**31 - 1,
        "delete_after_success": True,
    }
    added = daemon.json("add", "--file", "-", "--test-run", stdin=json.dumps(job))
    assert added["test_run"]["status"] == "success"


def test_update_changes_only_what_is_given(daemon):
    daemon.run(
        "true", schedule=HOURLY, env={"A": "1", "B": "2"}, cwd="/", enabled=False
    )
    before = daemon.ask("get", id="job")["spec"]
    line = "update job --cron @daily --env C=3 --unset-env A --clear cwd -- false"
    assert says(daemon, line).startswith("updated job: at 00:00 every day (Asia/Tokyo)")
    assert daemon.ask("get", id="job")["spec"] == before | {
        "schedule": HOURLY | {"expr": "@daily"},
        "env": {"B": "2", "C": "3"},
        "cwd": None,
        "command": ["false"],
    }
    assert len(daemon.history()) == 1
    assert "does not set 'b'" in daemon.cli("update", "job", "--unset-env", "b").stderr
    cleared = daemon.json("update", "job", "--clear", "env", "--env", "D=4")
    assert cleared["spec"]["env"] == {"D": "4"}


def test_jobs_can_be_kept_in_a_file(daemon):
    for job_id in ("kept", "changed", "dropped"):
        daemon.add(id=job_id)
    exported = says(daemon, "export")
    kept, changed, _ = json.loads(exported)
    new = {"name": "Né", "schedule": NEVER, "command": ["true"]}
    file = json.dumps([kept, changed | {"env": {"A": "1"}}, new])

    assert says(daemon, "apply - --prune --dry-run", stdin=file).splitlines() == [
        "+ n",
        "~ changed",
        '    env.A: null -> "1"',
        "- dropped",
        "1 added, 1 updated, 1 unchanged, 1 removed (a dry run: nothing was changed)",
    ]
    assert says(daemon, "export") == exported
    assert daemon.json("apply", "-", "--prune", stdin=file) == {
        "added": ["n"],
        "updated": ["changed"],
        "unchanged": ["kept"],
        "removed": ["dropped"],
    }
    assert daemon.json("apply", "-", stdin=json.dumps(new))["unchanged"] == ["n"]
    assert '"Né"' in says(daemon, "export", env={"PYTHONIOENCODING": "ascii"})


def test_apply_names_every_bad_job_on_a_line_of_its_own(daemon):
    done = daemon.cli("apply", "-", stdin='[{"name": "a"}, {"name": "b"}]')
    assert done.returncode == 1
    assert re.findall("^boss-sched: bad job: '(.)'", done.stderr, re.M) == ["a", "b"]


def test_an_imported_job_does_what_it_did_under_cron(daemon):
    crontab = 'WHO = "a b"\r\n0 0 1 1 * echo "$WHO in $(pwd)"; cat%50\\%%done'
    jobs = says(daemon, "import-crontab - --tz UTC", stdin=crontab)
    [job_id] = daemon.json("apply", "-", stdin=jobs)["added"]
    record = daemon.json("run-now", job_id, "--wait")
    assert record["stdout"] == f"a b in {daemon.user_home}\n50%\ndone\n"


def test_a_failure_shows_in_every_view(daemon):
    daemon.run("true", id="fine")
    run_id = daemon.run("echo out; echo cause >&2; exit 3")["run_id"]
    assert "2 jobs, 0 running" in says(daemon, "status")
    assert re.search(r"\njob .* failed .*\n  1 failure", says(daemon, "list"))
    assert says(daemon, "list --ids") == "fine\njob\n"
    assert "fine" in says(daemon, "history")
    assert "fine" not in says(daemon, "history --failed")
    assert "| cause" in says(daemon, "history job --full")
    assert "| cause" in says(daemon, "show job")
    assert daemon.json("show", "job")["last_failure"]["run_id"] == run_id
    logs = daemon.cli("logs", "job", "--run", run_id)
    assert (logs.stdout, logs.stderr) == ("out\n", "cause\n")
    assert "failed, exit 3" in says(daemon, "run-now job --wait", code=1)


def test_logs_says_why_a_run_has_no_output(daemon):
    daemon.run("", command=["absent"])
    assert "cannot start 'absent'" in daemon.cli("logs", "job").stderr


def test_the_agenda_is_in_time_order_and_folds_a_frequent_job(daemon):
    daemon.add(id="hourly", schedule=HOURLY)
    daemon.add(id="often", schedule=HOURLY | {"expr": "*/5 * * * *"})
    daemon.add(id="off", schedule=EVERY_SECOND, enabled=False)
    slots = daemon.json("agenda", "--for", "2h")
    assert slots == sorted(slots, key=lambda slot: slot["at"])
    assert {slot["job_id"] for slot in slots} == {"hourly", "often"}
    shown = says(daemon, "agenda")
    assert shown.count("hourly") in (23, 24)  # A slot may be passing just now.
    assert re.findall(r"often.*", shown)[0].startswith("often (and 28")
    assert shown.count("often") == 1
    assert "over the limit" in daemon.cli("--json", "agenda", "--for", "9999d").stderr


def test_doctors_fix_mends_a_program_that_only_our_path_has(daemon):
    (daemon.root / "tool").symlink_to("/bin/sh")
    ours = {"PATH": f"{daemon.root}:{daemon.env['PATH']}"}
    daemon.add(command=["tool"])

    def fixes():
        found = json.loads(daemon.cli("--json", "doctor", env=ours).stdout)["findings"]
        return [finding["fix"] for finding in found if finding["job_id"]]

    assert "not on the daemon's PATH" in says(daemon, "doctor", code=1, env=ours)
    [fix] = fixes()
    says(daemon, fix.removeprefix("boss-sched "))
    assert fixes() == []
    says(daemon, "run-now job --wait")


def test_doctor_works_while_the_daemon_is_down(daemon):
    daemon.run("exit 1", max_consecutive_failures=1)
    wait_for(lambda: daemon.state()["disabled_reason"])
    daemon.stop()
    report = says(daemon, "doctor", code=1)
    assert "fix: boss-sched daemon\n" in report
    assert "fix: boss-sched enable job\n" in report
