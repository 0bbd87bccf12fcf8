"""What ``logs`` makes of the daemon's reply."""

import pytest

from bosssched.client import Client
from bosssched.daemon.control.history_handlers import build_record_reply
from tests.samples import record


@pytest.mark.parametrize(
    "status, fields, has_hint",
    [
        ("timeout", {"signal": 15}, True),
        ("interrupted", {"exit_code": 0}, True),
        ("timeout", {"signal": 15, "stderr": "words"}, False),
        ("timeout", {"signal": 15, "output_missing": "gone"}, False),
        ("interrupted", {}, False),  # It never started.
        ("failed", {"exit_code": 1}, False),
    ],
)
def test_a_buffer_is_suspected_only_of_a_silent_run_that_was_ended(
    cli, monkeypatch, status, fields, has_hint
):
    reply = build_record_reply(record(status)) | fields
    monkeypatch.setattr(Client, "request", lambda *_, **fields: reply)
    assert ("buffer" in cli("logs", "j").stderr) == has_hint
