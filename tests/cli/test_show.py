"""What ``show`` makes of the daemon's reply."""

import re

import pytest

from bosssched.client import Client
from bosssched.model.fields import ValueKind
from bosssched.model.spec import SETTINGS
from tests.scheduler.world import World, build_job_data

VALUES = {
    ValueKind.TEXT: "other",
    ValueKind.DIRECTORY: "/other",
    ValueKind.DURATION: 77,
    ValueKind.NUMBER: 77,
    ValueKind.NUMBERS: [77],
    ValueKind.ARGV: ["other"],
    ValueKind.VARIABLES: {"OTHER": "hunter2"},
    ValueKind.PERIOD: "week",
    ValueKind.HOURS: "09:00-17:00",
}


def reply_for(**fields):
    world = World()
    world.ask("add", job=build_job_data() | fields)
    return world.ask("show", id="job")


@pytest.fixture
def show(cli, monkeypatch):
    def run(reply):
        monkeypatch.setattr(Client, "request", lambda *_, **fields: reply)
        return cli("show", "job").stdout

    return run


@pytest.mark.parametrize("field", SETTINGS)
def test_every_setting_makes_a_difference(show, field):
    usual = reply_for(on_failure=["tell"])
    value = VALUES.get(SETTINGS[field].value_kind, not usual["settings"][field])
    changed = show(reply_for(**{"on_failure": ["tell"], field: value}))
    assert changed != show(usual)
    assert "hunter2" not in changed


@pytest.mark.parametrize(
    "field, value, line",
    [
        ("random_delay_seconds", 90, "random delay +1m30s"),
        ("keep_awake", True, "keep awake +yes"),
        ("catch_up", False, "catch up +no"),
        ("on_start", ["say", "a b"], "on start +say 'a b'"),
        ("hook_env", {"KEY": "hunter2"}, "hook env +KEY"),
    ],
)
def test_a_new_field_gets_a_line_by_itself(show, field, value, line):
    reply = reply_for()
    reply["settings"][field] = reply["spec"][field] = value
    assert re.search(f"(?m)^{line}$", show(reply))


def test_a_new_field_that_is_not_set_gets_none(show):
    reply = reply_for()
    before = show(reply)
    reply["settings"] |= {"keep_awake": False, "on_start": None}
    assert show(reply) == before


def test_the_last_slot_is_described_in_the_daemons_words(show):
    sentence = "It ran on time: failed, exit 3."
    assert sentence in show(reply_for() | {"last_slot": sentence})


def test_what_it_usually_takes_goes_by_the_latest_successes(show):
    world = World()
    world.add(command="sleep", when="2999-01-01T00:00:00Z")
    for seconds in [1] * 30 + [20] * 6:
        world.run_now()
        world.advance(seconds)
        world.exit(0)
    assert re.search(
        r"usually takes +20s", show(reply_for() | world.ask("show", id="job"))
    )


def test_recent_runs_have_the_marks_of_the_report(show):
    recent = ["success", "timeout", "skipped", "failed", "interrupted"]
    shown = " ".join(show(reply_for() | {"recent": recent}).split())
    assert "+x-x! (+ succeeded, - skipped, ! interrupted, x failed;" in shown
