"""What ``logs`` makes of the daemon's reply."""

import pytest

from bosssched.client import Client
from bosssched.daemon.control.history_handlers import build_record_reply
from bosssched.options.programs import redirects_output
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
    replies = {"logs": reply, "get": {"spec": {"command": ["true"]}}}
    monkeypatch.setattr(Client, "request", lambda _, cmd, *rest, **fields: replies[cmd])
    assert ("buffer" in cli("logs", "j").stderr) == has_hint


@pytest.mark.parametrize(
    "script, is_redirected",
    [
        ("a >/dev/null 2>&1", True),
        ("a 2>> ~/log", True),
        ("a &> log", True),
        ("exec > log; a", True),
        ("a 2>&1 | /usr/bin/logger -t a", True),
        ("a 2>&1", False),
        ("a >&2", False),
        ("a > /dev/stderr", False),
        ("awk '$1 > 9' # > log", False),
        ("a | sort", False),
    ],
)
def test_a_script_that_redirects_its_output_is_recognised(script, is_redirected):
    assert redirects_output(["/bin/sh", "-c", script]) == is_redirected
    assert redirects_output(["nice", "bash", "-lc", script]) == is_redirected
    assert not redirects_output(["echo", script])
