"""Checks that docs/protocol.rst matches the code."""

import re
from pathlib import Path

import pytest
from attrs import NOTHING, fields

import bosssched
from bosssched.model.fields import json_key
from bosssched.model.job import JobState, Running
from bosssched.model.record import Outcome, Record
from bosssched.model.requests import REQUESTS
from tests.scheduler.world import World

MANUAL = (Path(__file__).parents[2] / "docs/protocol.rst").read_text("utf-8")
SOURCE = "".join(p.read_text() for p in Path(bosssched.__path__[0]).rglob("*.py"))


def section(title):
    return re.search(rf"(?ms)^{title}\n---+\n(.*?)^[^\n]+\n---", MANUAL)[1]


def names(text):
    return set(re.findall(r"``(\w+)``", text))


def test_the_table_of_requests_has_each_with_its_fields():
    # The rule under the headings gives the width of the first two columns.
    table = re.search(r"Result\n(=+  =+)  =+\n([^=]+)", section("Requests"))
    rule, body = table.groups()
    documented = {}
    for row in re.split(r"\n(?=\S)", body):
        cells = "\n".join(line[: len(rule)] for line in row.splitlines())
        cmd, _, given = cells.partition(" ")
        required, _, optional = given.partition("[")
        documented[cmd.strip("`")] = names(required), names(optional)
    assert documented == {
        cmd: (
            {field.name for field in fields(kind) if field.default is NOTHING},
            {field.name for field in fields(kind) if field.default is not NOTHING},
        )
        for cmd, kind in REQUESTS.items()
    }


@pytest.mark.parametrize("kind", [JobState, Running, Outcome, Record])
def test_every_field_of_an_object_is_named(kind):
    assert not {*map(json_key, fields(kind))} - names(section("Objects"))


@pytest.mark.parametrize("cmd", ["status", "show"])
def test_every_field_of_a_reply_is_named(cmd):
    world = World()
    world.add()
    reply = world.ask("show", id="job") if cmd == "show" else world.ask(cmd)
    assert not reply.keys() - names(section("Objects"))


def test_the_table_of_errors_has_every_code():
    raised = r'(?:SchedulerError|__init__)\((?:.*|\n.*), "(\w+)"\s*[,)]|code = "(\w+)"'
    codes = {"".join(found) for found in re.findall(raised, SOURCE)}
    documented = set(re.findall(r"(?m)^``(\w+)``  ", section("Errors")))
    assert documented == codes - {"error", "state_unreadable"}


def test_every_event_is_named():
    kinds = re.findall(r'(?:queue_event|Event)\(\s*(?:transaction, )?"(\w+)"', SOURCE)
    assert len(kinds) > 10
    assert not set(kinds) - names(section("Events"))
