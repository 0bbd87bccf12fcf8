"""The protocol, as a client that knows only the manual sees it."""

import json
import resource
import socket
import sys
import threading
from contextlib import ExitStack
from functools import partial

import psutil
import pytest

from tests.e2e.harness import NEVER, Refused, wait_for

pytestmark = pytest.mark.shared_daemon

STATUS = {"cmd": "status"}
GATED = "echo first; until [ -e go ]; do sleep 0.02; done; echo second; echo oh >&2"


def test_replies_carry_every_documented_field(daemon):
    added = daemon.add(GATED)
    assert added == daemon.ask("get", id="job") == daemon.ask("list")[0]
    assert added["state"] == {
        "next_run_at": NEVER["at"],
        "consecutive_failures": 0,
        "disabled_reason": None,
        "running": None,
        "last_status": None,
        "last_finished_at": None,
        "last_success_at": None,
    }
    assert added["health"] == dict.fromkeys(["kind", "reason", "since", "fix"]) | {
        "state": "ok"
    }
    assert added.keys() >= {"description", "schedule_text", "zone"}
    started = daemon.ask("run_now", id="job")
    running = daemon.state()["running"]
    assert started == {"run_id": running["run_id"]}
    assert running.keys() >= {
        "pid",
        "pid_start",
        "started_at",
        "trigger",
        "slot",
        "missed_slots",
    }
    status = daemon.ask("status")
    assert status["pid"] == int((daemon.home / "scheduler.lock").read_text())
    assert status["home"] == str(daemon.home)
    assert (status["jobs"], status["running"], status["store_error"]) == (1, 1, None)
    (daemon.user_home / "go").touch()
    [record] = daemon.history(at_least=1)
    assert record.keys() >= {"finished_at", "duration_seconds", "cpu_seconds"}
    expected = {
        "run_id": running["run_id"],
        "job_id": "job",
        "trigger": "manual",
        "slot": None,
        "missed_slots": 0,
        "dropped_slots": 0,
        "started_at": running["started_at"],
        "status": "success",
        "exit_code": 0,
        "signal": None,
        "detail": None,
        "stdout": "first\nsecond\n",
        "stderr": "oh\n",
    }
    assert {name: record[name] for name in expected} == expected
    assert daemon.ask("remove", id="job") == {"removed": "job"}
    assert daemon.ask("history", id="job") == []


def test_each_bad_request_gets_its_error_and_the_connection_goes_on(daemon):
    daemon.add()
    cases = [
        (b"{", "bad request: invalid JSON at line 1, column 2"),
        (b"[]", "bad request: must be an object"),
        (b'"\xff"', "bad request: "),
        (b"[" * 1_000_000, "bad request: the JSON is nested too deeply"),
        (b" " * (33 << 20) + b"{}", "bad request: it is over the limit of 32 MiB"),
        ({}, 'missing "cmd"'),
        ({"cmd": "lst"}, "unknown cmd 'lst'; did you mean 'list'?"),
        ({"cmd": "get"}, 'missing "id"'),
        ({"cmd": "history"}, 'missing "id"'),
        ({"cmd": "get", "id": 7}, "bad request: id: must be a string"),
        ({"cmd": "get", "id": "\ud800"}, "no such job"),
        ({"cmd": "history", "id": "job", "limit": -1}, "bad request: limit: "),
        ({"cmd": "run_now", "id": "job", "wait": "yes"}, "bad request: wait: "),
        ({"cmd": "add"}, "bad job: "),
        ({"cmd": "add", "job": {"name": "x"}}, "bad job: schedule: is required"),
        ({"cmd": "stop", "id": "job"}, "job is not running"),
        ({"cmd": "logs", "id": "job"}, "no such run"),
        ({"cmd": "logs", "id": "other"}, "no such job"),
    ]
    with daemon.connect() as client:
        for request, error in cases:
            client.send(request)
            reply = client.receive()
            assert (reply["ok"], reply["error"][: len(error)]) == (False, error)
            assert reply["code"] != "error"


def test_requests_are_answered_in_order_after_the_client_stops_sending(daemon):
    daemon.add("echo ran")
    run = {"cmd": "run_now", "id": "job", "wait": True}
    with daemon.connect() as client:
        client.send(run, b"", b" \r", b'{"cmd":"list"}\r', *[STATUS] * 5000, run)
        client.socket.sendall(b'{"cmd": "history", "id": "job"}')
        client.socket.shutdown(socket.SHUT_WR)
        first, jobs, *statuses, second, history = (
            reply["result"] for reply in iter(client.receive, None)
        )
    assert jobs[0]["state"]["last_status"] == "success"
    assert (len(statuses), history) == (5000, [first, second])


def test_a_line_with_no_end_is_refused_while_it_is_still_coming(daemon):
    with daemon.connect() as client:
        client.socket.sendall(b"x" * (33 << 20))
        assert client.receive()["code"] == "too_large"


def test_a_run_outlives_its_client_and_no_client_leaves_a_descriptor(new_daemon):
    new_daemon.add(GATED)
    descriptors = psutil.Process(new_daemon.ask("status")["pid"]).num_fds
    with new_daemon.connect() as runner, new_daemon.connect() as watcher:
        watcher.send({"cmd": "watch"})
        runner.send({"cmd": "run_now", "id": "job", "follow": True})
        assert runner.receive()["text"] == "first\n"
        with_both = descriptors()
    wait_for(lambda: descriptors() <= with_both - 2)
    (new_daemon.user_home / "go").touch()
    assert new_daemon.history(at_least=1)[0]["status"] == "success"


def test_watch_reports_runs_skips_and_changes(daemon):
    with daemon.connect() as client:
        client.send({"cmd": "watch"})
        assert client.receive() == {"event": "watching"}
        record = daemon.run("true")
        for cmd in ("disable", "enable"):
            daemon.ask(cmd, id="job")
        daemon.ask("update", id="job", changes={"name": "new"})
        daemon.ask("remove", id="job")
        daemon.add(schedule={"kind": "at", "at": "2020-01-01T00:00:00Z"})
        events = [client.receive() for _ in range(9)]
    assert " ".join(event["event"] for event in events) == (
        "job_added run_started run_finished job_disabled job_enabled job_updated "
        "job_removed job_added run_skipped"
    )
    assert {event["job_id"] for event in events} == {"job"}
    assert (events[2]["run_id"], events[2]["status"]) == (record["run_id"], "success")


def test_apply_is_one_request_with_four_lists(daemon):
    daemon.add(id="old")
    [job] = daemon.ask("export")
    wanted = {"jobs": [job | {"id": "new"}], "prune": True}
    result = {"added": ["new"], "updated": [], "unchanged": [], "removed": ["old"]}
    assert daemon.ask("apply", dry_run=True, **wanted) == result
    assert daemon.ask("apply", **wanted) == result
    with pytest.raises(Refused, match="limit of 10,000 jobs"):
        daemon.ask("apply", jobs=[{}] * 10_001)


def test_a_client_that_never_reads_is_throttled_and_others_are_served(daemon):
    daemon.add(name="x" * 200_000)
    flood = (json.dumps({"cmd": "list"}) + "\n").encode() * 1000
    with daemon.connect() as greedy:
        greedy.socket.settimeout(1)
        with pytest.raises(TimeoutError):
            for _ in range(1000):
                greedy.socket.sendall(flood)
        assert daemon.answers()


def test_a_newcomer_over_the_cap_is_refused_until_a_client_leaves(sandbox):
    limit = partial(resource.setrlimit, resource.RLIMIT_NOFILE, (400, 400))
    daemon = sandbox.start(preexec_fn=limit)
    with ExitStack() as stack:
        clients = [stack.enter_context(daemon.connect()) for _ in range(100)]
        with daemon.connect() as late:
            assert (late.receive()["code"], late.receive()) == ("over_limit", None)
        done = daemon.cli("status")
        assert (done.returncode, "too many clients" in done.stderr) == (1, True)
        for client in clients:
            client.send(STATUS)
            assert client.receive()["ok"]
        clients[0].close()
        wait_for(lambda: daemon.cli("status").returncode == 0)


def test_others_are_served_while_a_client_pipelines_and_it_gets_every_reply(daemon):
    count = 20_000
    flood = b'{"cmd":"list"}'.ljust(100) + b"\n"  # So that it passes the read-ahead.
    with daemon.connect() as client, daemon.connect() as other:
        sender = threading.Thread(target=client.socket.sendall, args=[flood * count])
        sender.start()
        assert client.receive()["result"] == []
        job = {"name": "job", "schedule": NEVER, "command": ["true"]}
        other.send({"cmd": "add", "job": job})
        # The job appears in the flood's replies, so it did not wait for their end.
        results = [client.receive()["result"] for _ in range(count - 1)]
        sender.join()
    assert len(results[-1]) == 1


@pytest.mark.parametrize(
    ("request_", "nearest"),
    [
        ({"cmd": "apply", "jobs": [], "remove": ["job"], "dryrun": True}, "dry_run"),
        ({"cmd": "update", "id": "job", "changes": {}, "setenv": {}}, "set_env"),
        ({"cmd": "export", "id": "job"}, "ids"),
        ({"cmd": "pause", "id": "job"}, "ids"),
        ({"cmd": "resume", "id": "job"}, "ids"),
        ({"cmd": "report", "snice": None}, "since"),
        ({"cmd": "show", "ID": "job"}, "id"),
        ({"cmd": "check", "ids": "job"}, "id"),
        ({"cmd": "stop", "id": "job", "wiat": True}, "wait"),
        ({"cmd": "logs", "id": "job", "runid": "r1"}, "run_id"),
        ({"cmd": "notify", "tset": True}, "test"),
        ({"cmd": "watch", "id": "job"}, None),
        ({"cmd": "remove", "id": "job", "dry_run": True}, None),
        ({"cmd": "disable", "id": "job", "dry_run": True}, None),
        ({"cmd": "enable", "id": "job", "dry_run": True}, None),
        ({"cmd": "add", "job": {}, "testrun": True}, "test_run"),
        ({"cmd": "run_now", "id": "job", "wiat": True}, "wait"),
        ({"cmd": "history", "id": "job", "limt": 1}, "limit"),
        ({"cmd": "get", "ids": "job"}, "id"),
        ({"cmd": "list", "id": "job"}, None),
        ({"cmd": "status", "id": "job"}, None),
    ],
    ids=lambda value: value["cmd"] if isinstance(value, dict) else "",
)
def test_an_unknown_field_is_refused_with_the_nearest(daemon, request_, nearest):
    daemon.add()
    before = daemon.ask("list")
    with daemon.connect() as client:
        client.send(request_)
        reply = client.receive()
    assert reply["code"] == "bad_request"
    assert reply["error"].startswith("bad request: ")
    assert f"'{list(request_)[-1]}'" in reply["error"]
    assert nearest is None or f"did you mean '{nearest}'" in reply["error"]
    assert daemon.ask("list") == before


def test_six_updates_at_once_all_survive(daemon):
    daemon.add()
    wanted = {f"V{n}": str(n) for n in range(6)}
    with ExitStack() as stack:
        clients = [stack.enter_context(daemon.connect()) for _ in wanted]
        for client, (name, value) in zip(clients, wanted.items(), strict=True):
            client.send({"cmd": "update", "id": "job", "set_env": {name: value}})
        assert all(client.receive()["ok"] for client in clients)
    daemon.kill()
    assert daemon.start().ask("get", id="job")["spec"]["env"] == wanted


@pytest.mark.parametrize("cmd", ["add", "update", "apply"])
def test_every_way_in_warns_of_an_expression_that_misleads(daemon, cmd):
    daemon.add()
    uneven = {"kind": "cron", "expr": "*/45 0 1 1 *", "tz": "UTC"}
    job = {"name": f"by {cmd}", "schedule": uneven, "command": ["true", cmd]}
    fields = {
        "add": {"job": job},
        "update": {"id": "job", "changes": {"schedule": uneven}},
        "apply": {"jobs": [job]},
    }
    [warning] = daemon.ask(cmd, **fields[cmd])["warnings"]
    assert "45" in warning


def test_a_disabled_job_has_no_next_run_in_any_reply(daemon):
    daemon.add()
    replies = [
        daemon.ask("disable", id="job"),
        daemon.ask("get", id="job"),
        daemon.ask("update", id="job", changes={"name": "new"}),
        daemon.add(id="born-disabled", enabled=False),
        *daemon.ask("list"),
    ]
    assert {reply["state"]["next_run_at"] for reply in replies} == {None}
    assert daemon.ask("enable", id="job")["state"]["next_run_at"] == NEVER["at"]


def fall_behind(daemon, watcher, events):
    """Start watching, then cause *events* events without reading them."""
    watcher.send({"cmd": "watch"})
    assert watcher.receive() == {"event": "watching"}
    job = {"schedule": NEVER, "command": ["true"]}
    daemon.ask("apply", jobs=[job | {"name": f"j{n}"} for n in range(events)])


def begin_shutdown(daemon):
    """Send SIGTERM, and return once the daemon has begun to disconnect its clients."""
    with daemon.connect() as idle:
        idle.send(STATUS)
        idle.receive()
        daemon.process.terminate()
        assert idle.receive() is None


def test_a_watcher_that_is_behind_at_a_stop_gets_every_event_and_its_reply(daemon):
    with daemon.connect() as watcher:
        fall_behind(daemon, watcher, 5000)
        begin_shutdown(daemon)
        *events, reply = iter(watcher.receive, None)
    assert [event["job_id"] for event in events] == [f"j{n}" for n in range(5000)]
    assert (reply["code"], daemon.process.wait(30)) == ("shutting_down", 0)


@pytest.mark.parametrize("count", [1000, 5000])
def test_a_watcher_that_reads_only_after_the_exit_can_account_for_all(daemon, count):
    with daemon.connect() as watcher:
        fall_behind(daemon, watcher, count)
        assert daemon.stop() == 0
        *events, reply = iter(watcher.receive, None)
    lost = 0
    if events[-1]["event"] == "events_lost":
        lost = int(events.pop()["message"].split()[0])
    assert (len(events) + lost, reply["code"]) == (count, "shutting_down")
    assert lost == 0 or count > 1000 or sys.platform != "linux"


def test_only_so_many_events_are_buffered_for_a_watcher_that_does_not_read(daemon):
    with daemon.connect() as watcher:
        fall_behind(daemon, watcher, 8000)
        job = {"schedule": NEVER, "command": ["true"]}
        others = [job | {"name": f"k{n}"} for n in range(8000)]
        daemon.ask("apply", jobs=others, prune=True)
        assert any(watcher.receive()["event"] == "events_lost" for _ in range(20_000))


@pytest.mark.parametrize("cmd", ["run_now", "logs"])
@pytest.mark.parametrize("reads", ["during the stop", "after the exit"])
def test_a_follower_that_is_behind_at_a_stop_gets_its_record(daemon, cmd, reads):
    daemon.add("seq 200000; echo > ready; sleep 999")
    if cmd == "logs":
        daemon.ask("run_now", id="job")
    with daemon.connect() as follower:
        follower.send({"cmd": cmd, "id": "job", "follow": True})
        first = follower.receive()
        daemon.lines("ready")
        begin_shutdown(daemon)
        if reads == "after the exit":
            assert daemon.process.wait(30) == 0
        *events, reply = first, *iter(follower.receive, None)
    assert reply["result"]["status"] == "interrupted"
    whole = "".join(f"{n + 1}\n" for n in range(200_000))
    if reads == "after the exit":
        assert "the rest was not read" in events.pop()["text"]
        whole = whole[: sum(len(event["text"]) for event in events)]
    assert "".join(event["text"] for event in events) == whole
