"""Defining jobs with ``add``, ``update`` and ``apply``."""

import json
import re
import shlex
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.e2e.harness import HOURLY, NEVER, in_seconds, run_cli, temporary_sandbox

pytestmark = pytest.mark.shared_daemon


def test_add_says_what_will_happen_and_what_looks_wrong(daemon):
    done = daemon.cli(
        *("add", "--name", "Disk Report", "--cron", "* 2 * * *", "--timeout", "2h"),
        *("--max-lateness", "1h", "--max-failures", "5", "--", "absent"),
    )
    added, first, *limits = done.stdout.splitlines()
    assert re.fullmatch(r"added disk-report: every minute .* \(local time\)", added)
    assert re.fullmatch(r"  first run: \S+ 02:\d\d \(in .*\)", first)
    assert limits == [
        "  If a run would start over 1 hour late, as after a sleep, it is skipped.",
        "  Runs are stopped after 2 hours.",
        "  After 5 failures in a row, the job is disabled.",
    ]
    assert "'absent' can't be found" in done.stderr
    assert "60 times" in done.stderr


def test_a_job_with_no_name_takes_its_id_or_its_programs(daemon):
    for rest in ("-- ./digest", "-- sh digest.sh", "--id My.job -- true", "-- ./点検"):
        run_cli(daemon, f"add --by-hand {rest}")
    assert [(spec["id"], spec["name"]) for spec in daemon.ask("export")] == [
        ("digest", "digest"),
        ("digest-2", "digest"),
        ("My.job", "My.job"),
        ("job", "点検"),
    ]
    nameless = json.dumps({"schedule": NEVER, "command": ["true"]})
    done = daemon.cli("add", "--file", "-", stdin=nameless)
    assert "name: is required" in done.stderr


def test_a_test_run_of_a_script_in_the_directory_that_it_was_typed_in(daemon):
    script = daemon.root / "script"
    script.write_text('#!/bin/sh\npwd\nexit "$1"\n')
    script.chmod(0o755)
    line = "add --name n --in 1d --test-run -- ./script"
    assert f"\n{daemon.root}\nrun r" in run_cli(daemon, f"{line} 0")
    added = json.loads(run_cli(daemon, f"--json {line} 3", code=1))
    assert (added["spec"]["id"], added["test_run"]["exit_code"]) == ("n-2", 3)
    assert added["state"] == daemon.state("n-2")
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
    first, *_, last = run_cli(daemon, line).splitlines()
    assert first == "updated job: at 00:00 every day (Asia/Tokyo)"
    assert last == "  cwd is now your home directory"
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
    exported = run_cli(daemon, "export")
    kept, changed, _ = json.loads(exported)
    new = {"name": "Né", "schedule": NEVER, "command": ["true"]}
    file = json.dumps([kept, changed | {"env": {"A": "1"}}, new])

    assert run_cli(daemon, "apply - --prune --dry-run", stdin=file).splitlines() == [
        "+ n",
        "~ changed",
        "    env.A: set",
        "- dropped",
        "1 added, 1 updated, 1 unchanged, 1 removed (a dry run: nothing was changed)",
    ]
    assert run_cli(daemon, "export") == exported
    assert daemon.json("apply", "-", "--prune", stdin=file) == {
        "added": ["n"],
        "updated": ["changed"],
        "unchanged": ["kept"],
        "removed": ["dropped"],
    }
    assert daemon.json("apply", "-", stdin=json.dumps(new))["unchanged"] == ["n"]
    assert '"Né"' in run_cli(daemon, "export", env={"PYTHONIOENCODING": "ascii"})


def test_apply_names_every_bad_job_on_a_line_of_its_own(daemon):
    done = daemon.cli("apply", "-", stdin='[{"name": "a"}, {"name": "b"}]')
    assert done.returncode == 1
    assert re.findall("^boss-sched: bad job: '(.)'", done.stderr, re.M) == ["a", "b"]


def test_a_test_run_stands_in_for_a_slot_that_has_just_passed(daemon):
    at = in_seconds(-60)["at"]
    run_cli(daemon, f"add --name job --at {at} --test-run -- true")
    assert daemon.state()["next_run_at"] is None
    assert daemon.state()["running"] is None
    assert len(daemon.history()) == 1


def test_updates_at_the_same_time_lose_nothing(daemon):
    daemon.add()
    with ThreadPoolExecutor(4) as pool:
        list(
            pool.map(lambda name: run_cli(daemon, f"update job --env {name}=1"), "ABCD")
        )
    assert daemon.ask("get", id="job")["spec"]["env"].keys() == set("ABCD")


def test_a_new_schedule_keeps_the_zone_or_follows_the_machines(daemon):
    def schedule(options):
        return daemon.json("update", "job", *options.split())["spec"]["schedule"]

    daemon.add(schedule=HOURLY)
    members = schedule("--every day --at 9:00 --at 17:00")["of"]
    assert [member["tz"] for member in members] == ["Asia/Tokyo"] * 2
    assert [member["tz"] for member in schedule("--tz UTC")["of"]] == ["UTC"] * 2
    assert "run only once" in daemon.cli("update", "job", "--at", "9:00").stderr
    assert schedule("--every 45m")["seconds"] == 2700
    assert "has no time zone" in daemon.cli("update", "job", "--tz", "UTC").stderr
    assert schedule("--every hour") == HOURLY | {"tz": "local"}


def test_new_days_keep_the_time_of_day(daemon):
    """Each change must give what ``add`` gives for the options at the end."""
    cases = [
        ("--every fri --at 17:00", "--every thu", "--at 17:00"),
        ("--every fri --at 17:00", "--every thu --at 9am", ""),
        ("--every day --at 9am --at 9:00:30", "--every month", "--at 9am --at 9:00:30"),
        ("--every day --at 5pm --tz EET", "--every sat", "--at 5pm --tz EET"),
        ("--cron '30 8-9 1 * *'", "--every weekdays", "--at 8:30 --at 9:30"),
        ("--cron '0 7 * * 1' --cron '0 7 * * 2'", "--every week", "--at 7am"),
        ("--cron @weekly", "--every day", ""),
        ("--every '2 weeks' --at 5pm", "--every thu", "--at 5pm"),
        ("--every '2 weeks' --at 5pm", "--every 3w --from 2999-01-01", "--at 5pm"),
        ("--every fri --at 5pm", "--every 2d --from 2999-01-01", "--at 5pm"),
        ("--at '2999-01-01 17:00'", "--every fri", "--at 5pm"),
        ("--every fri --at 5pm", "--every 48h", ""),
        ("--every fri --at 5pm", "--every hour", ""),
        ("--cron '30 * * * *'", "--every day", ""),
        ("--every 45m", "--every thu", ""),
    ]

    def schedule_after(line):
        schedule = daemon.json(*shlex.split(line))["spec"]["schedule"]
        return schedule | {"anchor": None}

    for number, (old, change, kept) in enumerate(cases):
        run_cli(daemon, f"add --id old{number} {old} -- true")
        expected = schedule_after(f"add {change} {kept} -- true")
        assert schedule_after(f"update old{number} {change}") == expected, (old, change)


@pytest.mark.parametrize(
    "expressions, reason",
    [
        (["0 17 * * fri", "0 10 * * sat"], "different times on different days"),
        (["* 9-17 * * *"], "over 64 times a day"),
    ],
)
def test_new_days_are_refused_if_the_time_to_keep_is_unclear(
    daemon, expressions, reason
):
    schedule = {"kind": "any", "of": [HOURLY | {"expr": expr} for expr in expressions]}
    daemon.add(schedule=schedule, enabled=False)
    done = daemon.cli("update", "job", "--every", "thu")
    assert (done.returncode, reason in done.stderr) == (2, True)
    assert daemon.ask("get", id="job")["spec"]["schedule"] == schedule


def test_apply_shows_no_secret(daemon):
    file = """
        notify = "curl https://example.com/{0}"
        [jobs.a]
        every = "day"
        env.PASSWORD = "{0}"
        on_success = "true {0}"
        command = "true {0}"
        timeout = {1}
    """
    run_cli(daemon, "apply -", stdin=file.format("hush", 60))
    done = daemon.cli("apply", "-", stdin=file.format("quiet", 90))
    assert (done.stdout + done.stderr).splitlines() == [
        "~ a",
        "    command: changed",
        "    env.PASSWORD: changed",
        "    timeout: 1m -> 1m30s",
        "    on_success: changed",
        "0 added, 1 updated, 0 unchanged, 0 removed; notify changed",
    ]
    run_cli(daemon, "apply -", stdin="[jobs]")
    assert daemon.ask("notify")["notify"] == ["curl", "https://example.com/quiet"]


def test_the_daemons_refusals_are_in_the_files_words(daemon):
    (daemon.root / "jobs.toml").write_text(
        '[defaults]\ncommand = "true"\n'
        '[jobs.a]\nevery = "day"\ntimeout = 0\n'
        '[jobs.b]\ncron = "61 * * * *"\ntz = "UTC"\n'
        '[jobs.c]\nby_hand = true\ncwd = "absent"\n'
    )
    error = daemon.cli("apply", "jobs.toml").stderr
    found = re.findall(r"(?m)^boss-sched: jobs.toml: job '(.)': (\w+)", error)
    assert found == [("a", "timeout"), ("b", "cron"), ("c", "cwd")]


def test_a_table_whose_name_looks_like_a_refusal_is_refused_like_any_other(daemon):
    file = """[jobs."a' (number 9): x"]\nby_hand = true\ncommand = "true"\n"""
    done = daemon.cli("apply", "-", stdin=file)
    assert done.returncode == 1
    [line] = done.stderr.splitlines()
    assert line.startswith("boss-sched: stdin: job 'a' (number 9): x': id: ")


def test_no_mistake_lets_prune_remove_jobs(daemon):
    daemon.add(id="a")
    good = '[jobs.b]\nby_hand = true\ncommand = "true"\n'
    for mistake in [
        "",
        "# [jobs.a]",
        "[jobs]",
        'notify = "off"',
        f"{good}[job.a]",
        "[]",
    ]:
        run_cli(daemon, "apply - --prune", code=1, stdin=mistake)
    assert daemon.ask("status")["jobs"] == 1


def test_an_export_changes_nothing_here_and_suits_another_machine(daemon):
    run_cli(
        daemon, "add --name a --every day --at 02:30 --cwd ~ --wait-for 'ls ~/x' -- pwd"
    )
    run_cli(daemon, "add --name b --every 45m --disabled -- true")
    before, toml = run_cli(daemon, "export"), run_cli(daemon, "export --toml")
    assert daemon.json("apply", "-", stdin=toml)["unchanged"] == ["a", "b"]
    assert run_cli(daemon, "export") == before
    assert toml.endswith("\n\n" + run_cli(daemon, "export --toml b"))
    assert [spec["id"] for spec in daemon.json("export", "b")] == ["b"]

    with temporary_sandbox() as other:
        other.env["TZ"] = "Asia/Tokyo"
        run_cli(other.start(), "apply -", stdin=toml)
        job = other.ask("get", id="a")
        record = other.ask("run_now", id="a", wait=True, force=True)
    assert job["state"]["next_run_at"].endswith("T17:30:00Z")
    assert job["spec"]["wait_for"] == ["ls", f"{other.user_home}/x"]
    assert record["stdout"] == f"{other.user_home}\n"


@pytest.mark.parametrize(
    "options, code, message",
    [
        ("--timeout 0", 2, "bad job: --timeout must be above 0"),
        ("--skip-exit-code 300", 2, "bad job: --skip-exit-code must be from"),
        ("--group ' '", 2, "bad job: --group must not be blank"),
        ("--cron '61 * * * *'", 2, "bad job: schedule: bad minute"),
        ("--cwd '/a once_per b'", 1, "bad job: --cwd '/a once_per b' is not a"),
        ("--after once_per", 1, "no such job 'once_per'"),
        ("--delete-after-success", 0, "warning: --delete-after-success "),
        ("--wait-for absent", 0, "warning: --wait-for: "),
    ],
)
def test_the_daemons_objection_names_the_option_that_was_typed(
    daemon, options, code, message
):
    run_cli(daemon, "add --id job --every day -- true")
    done = daemon.cli("update", "job", *shlex.split(options))
    assert (done.returncode, message in done.stderr) == (code, True), done.stderr


def test_update_says_that_a_live_run_keeps_its_settings(daemon):
    daemon.add("sleep 60")
    assert "current run" not in run_cli(daemon, "update job --timeout 1h")
    daemon.ask("run_now", id="job")
    assert "current run keeps its old" in run_cli(daemon, "update job --timeout 2h")
