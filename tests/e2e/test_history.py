"""logs, history and report, through a real daemon."""

import json
import shutil
import socket
import subprocess
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from tests.e2e.harness import EXECUTABLE, NEVER, Refused, in_seconds, run_cli, wait_for

pytestmark = pytest.mark.shared_daemon

HOMES = Path(__file__).parent.parent / "store" / "homes"
GATE = "until [ -e go ]; do sleep 0.02; done"
EVER = "1970-01-01T00:00:00Z"


def build_seq_output(count):
    return "".join(f"{number}\n" for number in range(1, count + 1))


def start_with_records(sandbox, records, **state):
    """Start a daemon on a state.json that has one job and these records of it.

    Each record gives its time as "hours_ago".
    """
    spec = {"id": "job", "name": "job", "schedule": NEVER, "command": ["true"]}
    for number, record in enumerate(records):
        at = (datetime.now(UTC) - timedelta(hours=record.pop("hours_ago"))).isoformat()
        record |= {"started_at": at, "finished_at": at, "slot": at} | record
        record |= {"job_id": "job", "trigger": "schedule", "missed_slots": 1} | record
        record.setdefault("run_id", f"r2027-9-{number}")
    jobs = [{"spec": spec, "state": state}]
    sandbox.home.mkdir()
    (sandbox.home / "state.json").write_text(
        json.dumps({"version": 1, "jobs": jobs, "history": {"job": records}})
    )
    return sandbox.start()


def test_logs_gives_the_whole_output_and_json_the_tails(daemon):
    daemon.run("echo the cause >&2; seq 40000")
    done = daemon.cli("logs", "job")
    assert (done.stdout, done.stderr) == (build_seq_output(40000), "the cause\n")
    assert daemon.json("logs", "job")["stdout"].startswith("[... 212510 bytes trunc")
    files = [Path(name) for name in daemon.json("show", "job")["output_files"]]
    assert [file.read_text() for file in files] == [done.stdout, done.stderr]
    assert not [p for p in daemon.home.glob("output/**/*") if p.stat().st_mode & 0o077]
    daemon.ask("remove", id="job")
    assert list((daemon.home / "output").iterdir()) == []


def test_the_streams_keep_the_order_in_which_they_came(daemon):
    daemon.add(f"echo 1 >&2; {GATE}; echo 2; rm go; {GATE}; echo 3 >&2")
    daemon.ask("run_now", id="job")
    for stream in ("stderr", "stdout"):
        wait_for(lambda stream=stream: daemon.ask("logs", id="job")[stream])
        wait_for(lambda: not (daemon.user_home / "go").exists())
        (daemon.user_home / "go").touch()
    daemon.history(at_least=1)
    daemon.stop()
    both = subprocess.check_output(
        [EXECUTABLE, "logs", "job"], env=daemon.start().env, stderr=subprocess.STDOUT
    )
    assert both == b"1\n2\n3\n"


def test_a_live_run_is_shown_so_far_and_followed_from_its_beginning(daemon):
    daemon.add(f"seq 9000; {GATE}; printf 'caf\\303'; sleep 0.05; printf '\\251'")
    run_id = daemon.ask("run_now", id="job")["run_id"]
    wait_for(lambda: daemon.cli("logs", "job").stdout == build_seq_output(9000))
    assert daemon.ask("logs", id="job")["status"] is None
    with daemon.connect() as client:
        client.send({"cmd": "logs", "id": "job", "follow": True})
        first = client.receive()
        (daemon.user_home / "go").touch()
        client.socket.shutdown(socket.SHUT_WR)
        *events, reply = first, *iter(client.receive, None)
    assert "".join(event["text"] for event in events) == build_seq_output(9000) + "café"
    assert reply["result"] == daemon.ask("logs", id="job", run_id=run_id)


def test_a_follower_that_does_not_read_slows_no_job_and_gets_all_that_is_kept(daemon):
    daemon.add("echo start; head -c 30000000 /dev/zero | tr '\\0' y; echo end")
    with daemon.connect() as client:
        client.send({"cmd": "run_now", "id": "job", "follow": True})
        client.socket.shutdown(socket.SHUT_WR)
        daemon.history(at_least=1)
        *events, _ = iter(client.receive, None)
    cut = f"\n[... {30_000_010 - (16 << 20)} bytes truncated ...]\n"
    kept = "start\n".ljust(15 << 20, "y") + cut + "end\n".rjust(1 << 20, "y")
    texts = "".join(event["text"] for event in events), daemon.cli("logs", "job").stdout
    assert [text == kept for text in texts] == [True, True]  # Too long for a diff.


def test_output_outlives_a_daemon_that_is_killed(daemon):
    daemon.add("seq 9000; sleep 99")
    daemon.ask("run_now", id="job")
    wait_for(
        lambda: [f.stat().st_size for f in daemon.home.glob("output/*/*")] == [43893]
    )
    daemon.kill()
    assert daemon.start().history(at_least=1)[0]["status"] == "interrupted"
    assert daemon.cli("logs", "job").stdout == build_seq_output(9000)
    for record in (daemon.json("logs", "job"), *daemon.history()):
        assert record["stderr"] == ""
        assert (
            record["stdout"]
            == "[... 27509 bytes truncated ...]\n" + build_seq_output(9000)[-16384:]
        )


def test_output_that_cannot_be_written_fails_no_run(new_daemon):
    (new_daemon.home / "output").write_text("in the way")
    assert new_daemon.run("echo hello")["status"] == "success"
    assert new_daemon.cli("logs", "job").stdout == "hello\n"
    assert wait_for(
        lambda: (
            "cannot save all of this run's output, so only the end is kept"
            in new_daemon.log
        )
    )


def test_a_run_is_named_by_its_place_or_by_the_end_of_its_id(sandbox):
    ids = ["r2026-7-1", "r2027-7-1", "r2027-8-12", "r2027-8-2", "r2027-8-3"]
    runs = [{"run_id": id, "status": "success", "hours_ago": 1} for id in ids]
    runs[-1]["status"] = "skipped"
    start_with_records(sandbox, runs)
    shown = [row.split()[-1] for row in sandbox.cli("history").stdout.splitlines()[1:6]]
    assert shown == [*ids[:2], "8-12", "8-2", "8-3"]
    for word, index in [*zip(shown, range(5), strict=True), ("2", 3), ("-1", 2)]:
        assert sandbox.ask("logs", id="job", run_id=word)["run_id"] == ids[index]
    assert sandbox.json("logs", "job", "--run", "-3")["run_id"] == ids[0]
    for word, cause in [
        ("7-1", "2 runs"),
        ("-4", "only 4 runs in its history"),
        ("", "no run '' in its history"),
    ]:
        with pytest.raises(Refused, match=cause):
            sandbox.ask("logs", id="job", run_id=word)


def test_since_reaches_past_the_last_fifty(sandbox):
    runs = [{"status": "success", "hours_ago": n + 0.5} for n in range(99, -1, -1)]
    start_with_records(sandbox, runs)
    assert len(sandbox.json("history", "job", "--limit", 60)) == 60
    assert len(sandbox.json("history", "--since", "3d")) == 72
    assert len(sandbox.json("history", "job", "--since", "2001-01-01")) == 100
    assert len(sandbox.json("history", "--since", "3d", "--limit", 5)) == 5
    assert sandbox.cli("history", "--since", "9d", "--full").returncode == 0
    for wrong, cause in [("soon", "is not a duration"), ("2999-01-01", "the future")]:
        done = sandbox.cli("history", "--since", wrong)
        assert (done.returncode, cause in done.stderr) == (2, True)


def test_the_first_error_of_a_month_is_found_by_its_output(daemon):
    daemon.add(
        'echo >> runs; n=$(($(wc -l < runs))); [ $n -lt 8 ] || echo "error $n" >&2'
    )
    for _ in range(70):
        daemon.ask("run_now", id="job", wait=True)
    for asked in (["--since", "30d"], ["--limit", 70]):
        shown = daemon.cli("history", "job", "--full", *asked).stdout.splitlines()
        assert next(line for line in shown if "error " in line) == "  | error 8"
    eighth = daemon.ask("history", id="job", limit=63, short_ids=True)[0]
    for word in (eighth["short_id"], eighth["run_id"], "-62"):
        assert daemon.cli("logs", "job", "--run", word).stderr == "error 8\n"


def test_a_run_months_after_the_others_deletes_nothing(sandbox):
    old = {"status": "success", "stdout": "old\n", "hours_ago": 24 * 200}
    start_with_records(sandbox, [old.copy() for _ in range(300)])
    for _ in range(3):  # Any tidying after the first run is over by the last.
        sandbox.ask("run_now", id="job", wait=True)
    sandbox.stop()
    records = sandbox.start().ask("history", id="job", limit=999)
    assert [record["stdout"] for record in records] == ["old\n"] * 300 + [""] * 3


def test_a_record_whose_output_has_gone_says_so(sandbox):
    old = {"status": "success", "stdout": "old\n", "hours_ago": 1}
    start_with_records(sandbox, [old.copy() for _ in range(52)])
    sandbox.ask("run_now", id="job", wait=True)
    for number in range(3):
        [file] = sandbox.home.glob(f"output/*/r2027-9-{number}.stdout")
        file.unlink()
    records = sandbox.json("history", "job", "--limit", 99)
    assert [(r["stdout"], r.get("output_missing")) for r in records] == (
        [("", "gone")] * 3 + [("old\n", None)] * 49 + [("", None)]
    )
    shown = sandbox.cli("history", "job", "--limit", 99, "--full").stdout
    assert shown.count("its output is no longer kept") == 3
    assert "no longer kept" in sandbox.cli("logs", "job", "--run", "-52").stderr


def test_a_loud_job_stays_near_its_limit_and_keeps_every_tail(daemon):
    daemon.add("echo $BOSS_SCHED_RUN_ID >&2; yes | head -c 10000000")
    records = [daemon.ask("run_now", id="job", wait=True) for _ in range(9)]
    first, third = (
        next(daemon.home.glob(f"output/*/{r['run_id']}.stdout")) for r in records[:3:2]
    )
    wait_for(lambda: third.stat().st_size < 20_000)
    assert first.read_text() == records[0]["stdout"]
    assert daemon.history() == records
    assert len(daemon.cli("logs", "job", "--run", "-5").stdout) == 10_000_000
    assert daemon.cli("logs", "job", "--run", "-8").stdout == records[0]["stdout"]


def test_output_that_goes_while_it_is_read_ends_in_an_error(daemon):
    daemon.run("yes | head -c 9000000")
    with daemon.connect() as client:
        client.send({"cmd": "logs", "id": "job", "whole": True})
        client.socket.shutdown(socket.SHUT_WR)
        assert client.receive()["event"] == "output"
        daemon.ask("remove", id="job")
        *_, reply = iter(client.receive, None)
    assert reply["code"] == "cannot_read"


def test_output_that_does_not_fit_in_a_reply_is_not_taken_for_silence(sandbox):
    loud = {"status": "success", "stdout": "x" * (1 << 20), "hours_ago": 1}
    start_with_records(
        sandbox,
        [{"status": "success", "hours_ago": 1}, *(loud.copy() for _ in range(33))],
    )
    missing = [
        r.get("output_missing") for r in sandbox.ask("history", id="job", limit=99)
    ]
    assert missing == [None, "over_limit", *[None] * 32]


def test_report_counts_slots_says_why_and_exits_1_for_trouble(sandbox):
    late = {
        "detail": "skipped: too late (24320s past slot, max_lateness 3600s)",
        "cause": "too_late",
        "late_seconds": 24320,
        "limit_seconds": 3600,
    }
    runs = [
        {"status": "success", "hours_ago": 240},
        {"status": "skipped", "hours_ago": 48, "missed_slots": 3, **late},
        {"status": "failed", "hours_ago": 24, "exit_code": 3},
    ]
    start_with_records(sandbox, runs, consecutive_failures=1)
    done = sandbox.cli("report")
    assert done.returncode == 1
    assert done.stdout.splitlines()[1].split() == (
        ["job", "4", "0", "1", "3", "10d", "ago", "-", ".....-x."]
    )
    assert "3 skipped: later than its --max-lateness" in done.stdout
    month = sandbox.cli("report", "--since", "27d").stdout
    assert "  ....... ....... ...+... ....-x.\n" in month
    assert "6h 45m" in sandbox.cli("history").stdout
    sandbox.ask("run_now", id="job", wait=True)
    [row] = sandbox.json("report", "job", "--since", "30d")
    assert (row["slots"], row["success"], row["complete"]) == (5, 2, True)
    assert "no such job" in sandbox.cli("report", "other").stderr


def test_report_says_when_its_span_is_incomplete(sandbox):
    start_with_records(
        sandbox, [{"status": "success", "hours_ago": 50 - n} for n in range(50)]
    )
    assert "incomplete" in sandbox.cli("report").stdout
    assert "incomplete" not in sandbox.cli("report", "--since", "1d").stdout


def test_a_reminder_that_removed_itself_is_reported_until_it_is_removed(daemon):
    daemon.add("echo now", schedule=in_seconds(0), delete_after_success=True)
    daemon.history(at_least=1)
    assert [(row["job_id"], row["success"]) for row in daemon.ask("report")] == [
        ("job", 1)
    ]
    assert daemon.cli("logs", "job").stdout == "now\n"
    daemon.ask("remove", id="job")
    assert daemon.ask("report") == daemon.ask("history", all=True) == []
    assert [*daemon.home.glob("history/*"), *daemon.home.glob("output/*")] == []


def test_the_report_has_the_last_success_within_its_span_or_before(daemon):
    daemon.add("true")
    runs = [daemon.ask("run_now", id="job", wait=True) for _ in range(2)]
    daemon.ask("update", id="job", changes={"command": ["false"]})
    failure = daemon.ask("run_now", id="job", wait=True)
    for since, successes in ((runs[0]["started_at"], 2), (failure["started_at"], 0)):
        [row] = daemon.ask("report", since=since)
        assert row["success"] == successes
        assert row["last_success_at"] == runs[1]["finished_at"]


def test_many_reminders_take_one_line_of_the_report(daemon):
    for number in range(6):
        daemon.add(
            "true", id=f"r{number}", schedule=in_seconds(0), delete_after_success=True
        )
    wait_for(lambda: daemon.ask("list") == [])
    daemon.add("true")
    _, row, summary, _ = daemon.cli("report").stdout.splitlines()
    assert row.startswith("job ")
    assert summary == "6 one-time jobs succeeded and removed themselves."
    assert [row["removed"] for row in daemon.json("report")] == [False] + [True] * 6


def test_an_older_state_file_put_back_runs_no_slot_again(daemon):
    daemon.add("echo ran >> witness", schedule=in_seconds(1))
    older = (daemon.home / "state.json").read_bytes()
    [record] = daemon.history(at_least=1)
    daemon.stop()
    (daemon.home / "state.json").write_bytes(older)
    daemon.start()
    wait_for(lambda: daemon.state()["next_run_at"] is None)
    assert (daemon.history(), daemon.state()["running"]) == ([record], None)
    assert daemon.lines("witness") == ["ran"]


@pytest.mark.parametrize("version", ["0.2.0", "0.3.0", "0.4.0"])
def test_a_home_that_a_release_wrote_opens_whole(sandbox, version):
    """Each was left by that version's daemon, killed during a run of "slow"."""
    shutil.copytree(HOMES / version, sandbox.home)
    state = json.loads((sandbox.home / "state.json").read_text())
    stored = [json.loads(f.read_text()) for f in sandbox.home.glob("history/*/*.json")]
    stored += [record for kept in state["history"].values() for record in kept]
    for file in sandbox.home.glob("history/*/*.jsonl"):
        stored += map(json.loads, file.read_text().splitlines())
    for record in stored:
        record.pop("tails", None)
    for _ in range(2):
        [cut_short] = sandbox.start().history("slow", at_least=1)
        jobs = sandbox.ask("list")
        assert [job["spec"] for job in jobs] == [job["spec"] for job in state["jobs"]]
        records = {r["run_id"]: r for r in sandbox.ask("history", all=True, limit=99)}
        assert records.keys() == {record["run_id"] for record in (*stored, cut_short)}
        assert all(
            record.items() <= records[record["run_id"]].items() for record in stored
        )
        outcomes = ("success", "failed", "skipped", "interrupted")
        report = sandbox.ask("report", since=EVER)
        assert {
            row["job_id"]: [row[outcome] for outcome in outcomes] for row in report
        } == {
            "report": [2, 0, 0, 0],
            "tick": [3, 0, 0, 0],
            "broken": [0, 2, 0, 0],
            "reminder": [1, 0, 0, 0],
            "missed": [0, 0, 1, 0],
            "slow": [0, 0, 0, 1],
        }
        assert sandbox.cli("logs", "report").stdout == "a line of the report\n" * 700
        assert sandbox.ask("status")["damaged_history"] == []
        sandbox.stop()
    assert "Traceback" not in sandbox.log


def test_report_shows_a_slot_that_is_still_waiting(daemon):
    daemon.add(schedule=in_seconds(-1), wait_for=["false"])
    lines = run_cli(daemon, "report").splitlines()
    assert lines[1].split()[:2] == ["job", "1"] and lines[1].endswith("w")
    assert "  1 still waiting to run" in lines
    assert "w waiting" in lines[-1]
