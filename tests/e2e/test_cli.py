"""The commands, as people and programs use them."""

import json
import re
import shutil
import sys
from collections import Counter

import pytest

from tests.e2e.harness import EVERY_SECOND, HOURLY, in_seconds, run_cli, wait_for

pytestmark = pytest.mark.shared_daemon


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
    line = r"boss-sched: no such job.*mean 'backup'\? \[no_such_job]\n"
    assert re.fullmatch(line, done.stderr)


def test_an_imported_job_does_what_it_did_under_cron(daemon):
    crontab = 'WHO = "a b"\r\n0 0 1 1 * echo "$WHO in $(pwd)"; cat%50\\%%done'
    jobs = run_cli(daemon, "--json import - --tz UTC", stdin=crontab)
    [job_id] = daemon.json("apply", "-", stdin=jobs)["added"]
    record = daemon.json("run-now", job_id, "--wait")
    assert record["stdout"] == f"a b in {daemon.user_home}\n50%\ndone\n"


def test_a_failed_manual_run_shows_in_every_view(daemon):
    daemon.run("true", id="fine")
    run_id = daemon.run("echo out; echo cause >&2; exit 3")["run_id"]
    assert "2 jobs, 0 running" in run_cli(daemon, "status")
    assert re.search(r"\njob +trouble .* failed ", run_cli(daemon, "list"))
    assert run_cli(daemon, "list --ids") == "fine\njob\n"
    assert "fine" in run_cli(daemon, "history")
    assert "fine" not in run_cli(daemon, "history --failed")
    assert "| cause" in run_cli(daemon, "history job --full")
    assert "| cause" in run_cli(daemon, "show job")
    assert daemon.json("show", "job")["last_failure"]["run_id"] == run_id
    logs = daemon.cli("logs", "job", "--run", run_id)
    assert (logs.stdout, logs.stderr) == ("out\n", "cause\n")
    assert "failed, exit 3" in run_cli(daemon, "run-now job --wait", code=1)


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
    shown = run_cli(daemon, "agenda")
    assert shown.count("hourly") in (23, 24)  # A slot may be passing just now.
    assert re.findall(r"often.*", shown)[0].startswith("often (and 28")
    assert shown.count("often") == 1
    assert "over the limit" in daemon.cli("--json", "agenda", "--for", "9999d").stderr


def test_doctors_fix_repairs_a_program_that_only_our_path_has(daemon):
    (daemon.root / "tool").symlink_to("/bin/sh")
    ours = {"PATH": f"{daemon.root}:{daemon.env['PATH']}"}
    daemon.add(command=["tool"])

    def fixes():
        found = json.loads(daemon.cli("--json", "doctor", env=ours).stdout)["findings"]
        return [finding["fix"] for finding in found if finding["job_id"]]

    assert "not on the daemon's PATH" in run_cli(daemon, "doctor", code=1, env=ours)
    [fix] = fixes()
    run_cli(daemon, fix.removeprefix("boss-sched "))
    assert fixes() == []
    run_cli(daemon, "run-now job --wait")


def test_doctor_works_while_the_daemon_is_down(daemon):
    daemon.run("exit 1", max_consecutive_failures=1)
    wait_for(lambda: daemon.state()["disabled_reason"])
    daemon.stop()
    report = run_cli(daemon, "doctor", code=1)
    assert "fix: boss-sched daemon\n" in report
    assert f"fix: boss-sched --home {daemon.home} enable job\n" in report


def collapse_whitespace(text):
    return " ".join(text.split())


def wait_for_health(sandbox, job_id, state):
    wait_for(lambda: sandbox.ask("get", id=job_id)["health"]["state"] == state)


def test_every_view_gives_the_same_trouble_and_the_same_fix(daemon):
    script = 'echo cause >&2; exit "$CODE"'
    daemon.add(script, schedule=in_seconds(0), env={"CODE": "3", "KEY": "hunter2"})
    wait_for_health(daemon, "job", "trouble")
    views = [run_cli(daemon, view) for view in ("status", "list", "show job")]
    views.append(run_cli(daemon, "doctor", code=1))
    assert "1 in trouble" in views[0]
    assert "| cause" in views[2]
    assert all(file in views[2] for file in daemon.json("show", "job")["output_files"])
    daemon.stop()
    for view in [*views, run_cli(daemon, "doctor", code=1)]:
        assert "its last run failed with exit 3" in view
        assert view.count("exit 3") == 1
        assert f" boss-sched --home {daemon.home} logs job\n" in view
        assert "hunter2" not in view


def test_show_keeps_its_documented_fields(daemon):
    daemon.run("true")
    shown = daemon.json("show", "job")
    assert (shown["recent"], shown["last_failure"]) == (["success"], None)
    assert shown["next_runs"] == ["2999-01-01T00:00:00Z"]
    assert all(shown[key] for key in ("description", "last_slot", "spec", "state"))
    assert shown["usual_duration_seconds"] >= 0


def test_the_views_say_what_a_job_waits_for_and_since_when(daemon):
    check = ["sh", "-c", "echo no disk; exit 1"]
    daemon.add(schedule=in_seconds(0), wait_for=check)
    wait_for(
        lambda: "no disk" in (daemon.ask("get", id="job")["health"]["reason"] or "")
    )
    for view in ("status", "list", "show job"):
        words = collapse_whitespace(run_cli(daemon, view))
        assert re.search(
            "waiting for its --wait-for check to pass \\(last try: no disk\\); since "
            "\\w+ \\d",
            words,
        )


def test_list_names_a_zone_that_is_not_the_readers(daemon):
    daemon.add(id="abroad", schedule=HOURLY)
    daemon.add(id="here", schedule=HOURLY | {"tz": "local"})
    at_home = run_cli(daemon, "list")
    assert ("(Asia/Tokyo)" in at_home, "UTC" in at_home) == (True, False)
    in_tokyo = run_cli(daemon, "list", env={"TZ": "Asia/Tokyo"})
    assert ("Asia/Tokyo" in in_tokyo, "(UTC)" in in_tokyo) == (False, True)


def test_resume_says_what_is_still_paused(daemon):
    daemon.add(id="a", schedule=HOURLY)
    daemon.add(id="b", schedule=HOURLY)
    assert (
        run_cli(daemon, "pause a") == "paused a until you run 'boss-sched resume a'\n"
    )
    assert run_cli(daemon, "pause --for 7d").startswith("paused all jobs until 2")
    for view in ("status", "list"):
        words = collapse_whitespace(run_cli(daemon, view))
        assert "All jobs are paused since" in words
        assert "until you resume it" in words
    assert "all jobs are paused for another" in run_cli(daemon, "show b")
    assert "all jobs are still paused" in run_cli(daemon, "resume b")
    assert "a is still paused" in run_cli(daemon, "resume")
    assert run_cli(daemon, "resume") == "resumed; no job is paused now\n"


def test_looking_ahead_knows_every_kind_of_schedule_and_pauses(daemon):
    two = [HOURLY, HOURLY | {"expr": "0,30 * * * *", "tz": "local"}]
    daemon.add(id="any", schedule={"kind": "any", "of": two})
    daemon.add(id="every", schedule={"kind": "every", "seconds": 2700})
    daemon.add(id="never", schedule={"kind": "never"})
    daemon.add(id="paused", schedule=HOURLY)
    daemon.add(id="late", schedule=in_seconds(600), max_lateness_seconds=60)
    daemon.add(id="patient", schedule=in_seconds(600))
    run_cli(daemon, "pause paused")
    end = daemon.json("pause", "late", "patient", "--for", "1h")["jobs"]["late"][
        "until"
    ]
    slots = daemon.json("agenda", "--for", "2h")
    counts = Counter(slot["job_id"] for slot in slots)
    assert counts == {"any": 4, "every": 2, "patient": 1}
    assert {"at": end, "job_id": "patient"} in slots
    next_runs = daemon.json("next", "every", "--count", "2")["next"]
    assert [run["at"] for run in next_runs] == [
        slot["at"] for slot in slots if slot["job_id"] == "every"
    ]
    assert "when its pause ends" in run_cli(daemon, "next patient")
    assert "3 jobs paused" in run_cli(daemon, "agenda")


def test_no_run_by_hand_makes_the_directory_that_its_check_looks_for(daemon):
    check = """sh -c 'echo looking; test -d disk || ! echo "no disk" >&2'"""
    add = ["add", "--name", "n", "--in", "1d", "--wait-for", check, "--test-run"]
    for words in (
        [*add, "--", "mkdir", "disk"],
        ["update", "n", "--timeout", "1h", "--test-run"],
        ["run-now", "n"],
        ["run-now", "n", "--wait"],
    ):
        done = daemon.cli(*words)
        assert done.returncode == 1
        for text in ("exit 1", "looking", "no disk", "run-now n --force"):
            assert text in done.stderr
    assert daemon.cli("--json", "run-now", "n").stderr.endswith("[check_failed]\n")
    assert (daemon.history("n"), (daemon.user_home / "disk").exists()) == ([], False)
    run_cli(daemon, "run-now n --force --wait")
    assert (daemon.user_home / "disk").exists()


def test_a_test_run_gives_the_outcome_of_the_check(daemon):
    line = "--json add --name n --in 1d --wait-for false --test-run -- echo hi"
    added = json.loads(run_cli(daemon, line, code=1))
    assert (added["test_run"], added["test_check"]["exit_code"]) == (None, 1)
    changed = daemon.json("update", "n", "--wait-for", "true", "--test-run")
    assert changed["test_run"]["stdout"] == "hi\n"
    assert changed["test_check"]["status"] == "success"


def test_a_test_run_that_cannot_start_still_gives_the_job(daemon):
    daemon.add("sleep 60", group="disk")
    daemon.ask("run_now", id="job")
    line = "--json add --name n --in 1d --group disk --test-run -- true"
    added = json.loads(run_cli(daemon, line, code=1))
    assert (added["spec"]["id"], added["test_run"]) == ("n", None)


def get_finding_kinds(sandbox):
    found = json.loads(sandbox.cli("--json", "doctor").stdout)["findings"]
    return {finding["kind"] for finding in found}


def test_the_notifier_can_be_shown_set_and_tried(daemon):
    assert run_cli(daemon, "notify --test").endswith("\ntest: success\n")
    assert daemon.lines("notified") == ["test "]
    (daemon.root / "notifier").symlink_to(shutil.which("false"))
    assert "test: failed, exit 1" in run_cli(
        daemon, "notify --test -- ./notifier", code=1
    )
    assert daemon.json("notify")["notify"] == [str(daemon.root / "notifier")]
    assert "notifier_failed" in get_finding_kinds(daemon)
    assert "you won't be notified" in run_cli(daemon, "notify -- absent")
    assert "no_notifier" in get_finding_kinds(daemon)
    assert "off, so you are not notified" in run_cli(
        daemon, "notify --off --test", code=1
    )
    assert daemon.json("notify", "--desktop")["notify"] == "desktop"


def test_only_a_failure_that_nobody_waited_for_is_notified(daemon):
    run_cli(daemon, "add --name tested --by-hand --test-run -- false", code=1)
    for job_id in ("waited", "hooked"):
        daemon.add("exit 1", id=job_id)
    run_cli(daemon, "run-now waited --wait", code=1)
    run_cli(daemon, "run-now hooked")
    notified = daemon.user_home / "notified"
    assert wait_for(lambda: notified.exists() and notified.read_text()) == (
        "trouble hooked\n"
    )
    assert daemon.ask("status")["trouble"] == 3


@pytest.mark.parametrize("ids", ["", "job"])
def test_resume_says_that_a_job_runs_at_once(daemon, ids):
    run_cli(daemon, "add --name job --every 1s -- true")
    run_cli(daemon, f"pause {ids}")
    wait_for(lambda: "is waiting" in daemon.json("show", "job")["last_slot"])
    assert "resumed job; it missed a run, so it runs now\n" in run_cli(
        daemon, f"resume {ids}"
    )


def test_doctor_notes_an_interval_that_has_not_begun_and_its_command_restarts_it(
    daemon,
):
    anchor = "2999-01-01T00:00:00Z"
    daemon.add(schedule={"kind": "every", "seconds": 5400, "anchor": anchor})
    [note] = json.loads(daemon.cli("--json", "doctor").stdout)["notes"]
    assert "next run: " in run_cli(daemon, note[note.index("update") :])
    assert daemon.state()["next_run_at"] < anchor


def test_next_shows_a_slot_that_the_readers_zone_has_no_date_for(daemon):
    daemon.add(schedule={"kind": "at", "at": "9999-12-31T23:59:59Z"})
    [slot] = daemon.json("next", "job", "--tz", "Europe/Berlin")["next"]
    assert slot["local"] == "9999-12-31T23:59:59+00:00"


def test_a_variable_before_the_notifier_is_refused_without_its_value(daemon):
    done = daemon.cli("notify", "--", "TOKEN=abc/sesame", "curl")
    assert done.returncode == 1 and "sesame" not in done.stdout + done.stderr
    assert daemon.ask("notify")["notify"] == "desktop"


@pytest.mark.skipif(sys.platform == "darwin", reason="only Linux needs notify-send")
def test_a_missing_notify_send_is_named_and_osascript_is_not(sandbox):
    (sandbox.programs / "notify-send").rename(sandbox.programs / "osascript")
    sandbox.start(env={"PATH": str(sandbox.programs)})
    said = run_cli(sandbox, "notify --test", code=1) + run_cli(sandbox, "doctor", 1)
    wait_for(
        lambda: (
            "cannot show desktop notifications: notify-send was not found"
            in sandbox.log
        )
    )
    assert said.count("notify-send") == 2 and "osascript" not in said + sandbox.log
