import json
import socket
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from bosssched.client import Client, NotRunning, SchedulerError


@pytest.fixture
def client():
    with tempfile.TemporaryDirectory(dir="/tmp") as home:
        yield Client(home)


@pytest.fixture
def listener(client):
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(client.home.socket)
        server.listen()
        server.settimeout(30)
        yield server


@pytest.fixture
def answer_with(listener):
    """Answers one request with these bytes. The future holds the request."""

    def serve(reply, delay):
        connection, _ = listener.accept()
        with connection, connection.makefile("rb") as lines:
            request = json.loads(lines.readline())
            time.sleep(delay)
            connection.sendall(reply)
        return request

    with ThreadPoolExecutor() as pool:
        yield lambda reply, delay=0: pool.submit(serve, reply, delay)


def test_a_request_gives_its_events_and_then_its_result(client, answer_with):
    request = answer_with(b'{"event":"output"}\n{"ok":true,"result":[1]}\n')
    events = []
    assert client.request("logs", events.append, id="é") == [1]
    assert events == [{"event": "output"}]
    assert request.result() == {"cmd": "logs", "id": "é"}


@pytest.mark.parametrize(
    "reply, error",
    [
        (b'{"ok":false,"error":"no such job"}\n', "^no such job$"),
        (b"", "hung up .* outcome is unknown"),
        (b'{"ok":true,"res', "hung up .* outcome is unknown"),
        (b"hello\n", "not JSON; the outcome is unknown"),
    ],
)
def test_anything_but_a_result_is_an_error(client, answer_with, reply, error):
    answer_with(reply)
    with pytest.raises(SchedulerError, match=error):
        client.request("list")


def test_a_daemon_that_does_not_answer_is_an_error(client, listener):
    client.timeout = 0.05
    with pytest.raises(SchedulerError, match=r"did not answer in 0\.05 s"):
        client.request("list")


@pytest.mark.parametrize("endless", ["wait", "follow"])
def test_waiting_for_a_run_has_no_time_limit(client, answer_with, endless):
    client.timeout = 0.2
    answer_with(b'{"ok":true,"result":"done"}\n', delay=2 * client.timeout)
    assert client.request("run_now", **{endless: True}) == "done"


def test_with_no_socket_the_daemon_is_not_running(client):
    with pytest.raises(
        NotRunning, match=f"boss-sched --home {client.home.path} daemon"
    ):
        client.request("status")


def test_a_stale_socket_is_no_daemon(client, listener):
    listener.close()
    with pytest.raises(NotRunning):
        client.request("status")
