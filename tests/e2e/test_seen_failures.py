"""A failure is notified unless the client that started the run was there to see it."""

import socket

import pytest

from tests.e2e.harness import NEVER, in_seconds, wait_for

FAILS_AT_THE_GATE = "echo begun; until [ -e gate ]; do sleep 0.02; done; exit 1"
FOLLOW = {"cmd": "logs", "id": "job", "follow": True}


def open_gate(daemon):
    (daemon.user_home / "gate").touch()
    daemon.history(at_least=1)


def is_notified(daemon):
    """Return whether the job's failure was notified.

    Notifications go out in order, so this fails another job and waits for that one.
    """
    daemon.add("false", id="later", schedule=in_seconds(0))
    wait_for(lambda: "later" in " ".join(daemon.lines("notified")))
    return "job" in " ".join(daemon.lines("notified")).split()


def start_and_follow(daemon, client, how):
    """Start the run as ``run-now --wait`` does, or as ``add --test-run`` does."""
    if how == "run_now":
        daemon.add(FAILS_AT_THE_GATE)
        client.send({"cmd": "run_now", "id": "job", "follow": True})
    else:
        command = ["sh", "-c", FAILS_AT_THE_GATE]
        job = {"name": "job", "schedule": NEVER, "command": command}
        daemon.ask("add", job=job, test_run=True)
        client.send(FOLLOW)
    assert client.receive()["text"] == "begun\n"


def half_close(daemon, client):
    client.socket.shutdown(socket.SHUT_WR)
    daemon.ask("status")  # By its answer, the daemon has read the end of that stream.


@pytest.mark.parametrize("how", ["run_now", "test_run"])
def test_a_client_that_half_closes_and_then_leaves_has_not_seen_it(daemon, how):
    with daemon.connect() as client:
        start_and_follow(daemon, client, how)
        half_close(daemon, client)
    open_gate(daemon)
    assert is_notified(daemon)


def test_a_client_that_half_closes_and_stays_has_seen_it(daemon):
    with daemon.connect() as client:
        start_and_follow(daemon, client, "run_now")
        half_close(daemon, client)
        open_gate(daemon)
        assert client.receive()["result"]["status"] == "failed"
    assert not is_notified(daemon)


@pytest.mark.parametrize("how", ["run_now", "test_run"])
def test_a_second_client_that_leaves_makes_no_difference(daemon, how):
    with daemon.connect() as client:
        start_and_follow(daemon, client, how)
        with daemon.connect() as second:
            second.send(FOLLOW)
            assert second.receive()["text"] == "begun\n"
        open_gate(daemon)
        assert client.receive()["result"]["status"] == "failed"
    assert not is_notified(daemon)
