"""The protocol, as a client that knows only the manual sees it."""

import json
import socket

import psutil
import pytest

from tests.e2e.harness import NEVER, Refused, wait_for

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
    }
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
    assert (status["pid"], status["home"]) == (daemon.process.pid, str(daemon.home))
    assert (status["jobs"], status["running"], status["store_error"]) == (1, 1, None)
    (daemon.user_home / "go").touch()
    [record] = daemon.history(at_least=1)
    assert record | dict.fromkeys(
        ["finished_at", "duration_seconds", "cpu_seconds"]
    ) == {
        "run_id": running["run_id"],
        "job_id": "job",
        "trigger": "manual",
        "slot": None,
        "missed_slots": 0,
        "dropped_slots": 0,
        "started_at": running["started_at"],
        "finished_at": None,
        "status": "success",
        "exit_code": 0,
        "signal": None,
        "detail": None,
        "stdout": "first\nsecond\n",
        "stderr": "oh\n",
        "duration_seconds": None,
        "cpu_seconds": None,
    }
    assert daemon.ask("remove", id="job") == {"removed": "job"}
    assert daemon.ask("history", id="job") == []


def test_each_bad_request_gets_its_error_and_the_connection_goes_on(daemon):
    daemon.add()
    cases = [
        (b"{", "bad request: invalid JSON at line 1, column 2"),
        (b"[]", "bad request: must be an object"),
        (b'"\xff"', "bad request: "),
        (b"[" * 1_000_000, "bad request: the JSON is nested too deeply"),
        (b" " * (9 << 20) + b"{}", "bad request: it is over the limit of 8 MiB"),
        ({}, 'missing "cmd"'),
        ({"cmd": "lst"}, "unknown cmd 'lst'; did you mean 'list'?"),
        ({"cmd": "get"}, 'missing "id"'),
        ({"cmd": "history"}, 'missing "id"'),
        ({"cmd": "get", "id": 7}, 'bad request: "id" must be a string'),
        ({"cmd": "get", "id": "\ud800"}, "no such job"),
        ({"cmd": "history", "id": "job", "limit": -1}, 'bad request: "limit"'),
        ({"cmd": "run_now", "id": "job", "wait": "yes"}, 'bad request: "wait"'),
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
        client.socket.sendall(b"x" * (9 << 20))
        assert "8 MiB" in client.receive()["error"]


def test_a_run_outlives_its_client_and_no_client_leaves_a_descriptor(daemon):
    daemon.add(GATED)
    descriptors = psutil.Process(daemon.process.pid).num_fds
    with daemon.connect() as runner, daemon.connect() as watcher:
        watcher.send({"cmd": "watch"})
        runner.send({"cmd": "run_now", "id": "job", "follow": True})
        assert runner.receive()["text"] == "first\n"
        with_both = descriptors()
    wait_for(lambda: descriptors() <= with_both - 2)
    (daemon.user_home / "go").touch()
    assert daemon.history(at_least=1)[0]["status"] == "success"


def test_logs_gives_a_live_run_so_far_and_can_follow_it_to_its_record(daemon):
    daemon.add(GATED)
    run_id = daemon.ask("run_now", id="job")["run_id"]
    wait_for(lambda: daemon.ask("logs", id="job")["stdout"] == "first\n")
    assert daemon.ask("logs", id="job")["status"] is None
    with daemon.connect() as client:
        client.send({"cmd": "logs", "id": "job", "follow": True})
        assert client.receive() == {
            "event": "output",
            "stream": "stdout",
            "text": "first\n",
        }
        (daemon.user_home / "go").touch()
        client.socket.shutdown(socket.SHUT_WR)
        *events, reply = iter(client.receive, None)
    assert sorted(event["text"] for event in events) == ["oh\n", "second\n"]
    assert reply["result"] == daemon.ask("logs", id="job", run_id=run_id)


def test_a_follower_that_does_not_read_never_slows_the_job_and_gets_the_end(daemon):
    daemon.add("yes | head -c 30000000; echo end")
    with daemon.connect() as client:
        client.send({"cmd": "run_now", "id": "job", "follow": True})
        client.socket.shutdown(socket.SHUT_WR)
        daemon.history(at_least=1)
        *events, _ = iter(client.receive, None)
    text = "".join(event["text"] for event in events)
    assert "bytes truncated ...]" in text
    assert text.endswith("y\nend\n")
    assert len(text) < 3_000_000


def test_watch_tells_of_runs_skips_and_changes(daemon):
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


def test_a_client_that_never_reads_is_held_back_and_others_are_served(daemon):
    daemon.add(name="x" * 200_000)
    flood = (json.dumps({"cmd": "list"}) + "\n").encode() * 1000
    with daemon.connect() as greedy:
        greedy.socket.settimeout(1)
        with pytest.raises(TimeoutError):
            for _ in range(1000):
                greedy.socket.sendall(flood)
        assert daemon.answers()


def test_unfinished_lines_are_bounded_across_all_clients(daemon):
    clients = [daemon.connect() for _ in range(11)]
    for size, client in enumerate(clients):
        client.socket.sendall(b" " * (8_000_000 - size * 20_000))
    assert "64 MiB" in clients[0].receive()["error"]
    clients[-1].send(STATUS)
    assert clients[-1].receive()["ok"]
    for client in clients:
        client.close()


def test_followers_that_do_not_read_are_bounded_across_all_clients(daemon):
    daemon.add("until [ -e go ]; do sleep 0.02; done; yes | head -c 3000000; sleep 99")
    daemon.ask("run_now", id="job")
    descriptors = psutil.Process(daemon.process.pid).num_fds
    clients = [daemon.connect() for _ in range(100)]
    for client in clients:
        client.send({"cmd": "logs", "id": "job", "follow": True})
    wait_for(lambda: descriptors() > 100)
    (daemon.user_home / "go").touch()
    wait_for(lambda: descriptors() < 85)
    for client in clients:
        client.close()
