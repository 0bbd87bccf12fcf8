"""What ``logs`` makes of the daemon's reply."""

from bosssched.client import Client
from bosssched.errors import BadRequest
from bosssched.model.codec import encode
from tests.cli.samples import record


def test_a_daemon_from_before_an_update_can_still_be_followed(cli, monkeypatch):
    def request(client, cmd, on_event, **fields):
        if unknown := fields.keys() - {"id", "run_id", "follow", "whole"}:
            raise BadRequest(f"unknown field {unknown}")
        return encode(record(stdout="hello\n"))

    monkeypatch.setattr(Client, "request", request)
    assert cli("logs", "j", "-f").stdout == "hello\n"
