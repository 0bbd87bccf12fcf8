import json
import os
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
    "reply, error, code",
    [
        (b'{"ok":false,"error":"no","code":"no_such_job"}\n', "^no$", "no_such_job"),
        (b'{"ok":false,"error":"from 0.1"}\n', "^from 0.1$", "error"),
        (b"", "closed the connection .* outcome is unknown", "outcome_unknown"),
        (
            b'{"ok":true,"res',
            "closed the connection .* outcome is unknown",
            "outcome_unknown",
        ),
        (b"hello\n", "not JSON; the outcome is unknown", "outcome_unknown"),
    ],
)
def test_anything_but_a_result_is_an_error(client, answer_with, reply, error, code):
    answer_with(reply)
    with pytest.raises(SchedulerError, match=error) as raised:
        client.request("list")
    assert raised.value.code == code


def test_a_daemon_that_does_not_answer_is_an_error(client, listener):
    client.timeout = 0.05
    with pytest.raises(SchedulerError, match=r"did not answer in 0\.05 s"):
        client.request("list")


@pytest.mark.parametrize("endless", ["wait", "follow"])
def test_waiting_for_a_run_has_no_time_limit(client, answer_with, endless):
    client.timeout = 0.2
    answer_with(b'{"ok":true,"result":"done"}\n', delay=2 * client.timeout)
    assert client.request("run_now", **{endless: True}) == "done"


class FakeTime:
    now = 0

    def monotonic(self):
        return self.now

    def sleep(self, seconds):
        self.now += seconds


@pytest.fixture
def clock(monkeypatch):
    monkeypatch.setattr("bosssched.client.time", clock := FakeTime())
    return clock


@pytest.fixture
def lock(client):
    """Makes this process pass for a daemon that is starting."""
    with open(client.home.lock, "wb", buffering=0) as file:
        file.write(b"%d" % os.getpid())
        yield file


@pytest.fixture
def refuse_for(monkeypatch, clock):
    """As macOS does while the backlog is full: see xnu's bsd/kern/uipc_usrreq.c."""

    def refuse(seconds):
        def connect(self, path, connect=socket.socket.connect):
            if clock.now < seconds:
                raise ConnectionRefusedError
            connect(self, path)

        monkeypatch.setattr(socket.socket, "connect", connect)

    return refuse


def test_a_daemon_that_shows_no_sign_yet_has_a_moment(client, answer_with, refuse_for):
    refuse_for(0.4)
    answer_with(b'{"ok":true,"result":1}\n')
    assert client.request("list") == 1


def test_a_full_backlog_is_waited_out(client, lock, answer_with, refuse_for):
    lock.write(b"\n")
    refuse_for(20)
    answer_with(b'{"ok":true,"result":1}\n')
    assert client.request("list") == 1


def test_a_daemon_that_never_listens_is_given_up_at_the_timeout(client, lock, clock):
    with pytest.raises(SchedulerError, match="did not answer in 30 s") as raised:
        client.request("list")
    assert (raised.value.code, round(clock.now)) == ("unreachable", 30)


def test_a_deleted_socket_is_soon_reported_and_is_not_a_missing_daemon(
    client, lock, clock
):
    lock.write(b"\n")
    with pytest.raises(SchedulerError, match=r"running \(pid \d+.*deleted") as raised:
        client.request("status")
    assert (raised.value.code, clock.now < 1) == ("unreachable", True)


@pytest.mark.parametrize("pid", ["", "x", "0", "-1", "1", "9" * 30, "{ours}"])
def test_a_lock_file_that_names_no_holder_is_no_daemon(client, clock, pid):
    with open(client.home.lock, "w") as file:
        print(pid.format(ours=os.getpid()), file=file)
    with pytest.raises(NotRunning):
        client.request("status")


@pytest.mark.parametrize(("timeout", "waited"), [(30, 0.5), (0.1, 0.1)])
def test_no_daemon_is_soon_reported(client, clock, timeout, waited):
    client.timeout = timeout
    with pytest.raises(NotRunning):
        client.request("status")
    assert clock.now == pytest.approx(waited, abs=0.03)


def test_with_no_socket_the_daemon_is_not_running(client, clock):
    with pytest.raises(
        NotRunning, match=f"boss-sched --home {client.home.path} daemon"
    ):
        client.request("status")


def test_a_stale_socket_is_no_daemon(client, listener, clock):
    listener.close()
    with pytest.raises(NotRunning):
        client.request("status")
