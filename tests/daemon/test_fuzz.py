"""Whatever arrives, the answer is a result or an error of ours, never a fault."""

import json
import random
from pathlib import Path

import pytest
from twisted.logger import capturedLogs

from bosssched.daemon.control.protocol import ControlFactory
from bosssched.errors import UnreadableState
from bosssched.model import requests
from bosssched.store.files import FileStore
from bosssched.store.statefile import read_state
from tests.daemon.wire import FakeDescriptors, Peer
from tests.scheduler.world import World, build_job_data
from tests.store.test_statefile import VERSION_0_1

ODDITIES = [
    *(None, True, 0, -1, 1, 2**31, 10**30, 0.5, float("nan"), float("inf")),
    *(
        "",
        " ",
        "job",
        "\0",
        "\ud800",
        "{}",
        "~",
        "~\0",
        "/",
        "..",
        "x" * 5000,
        "cron",
        "at",
    ),
    *("* * * * * *", "0 0 30 2 *", "0001-01-01T00:00:00Z", "9999-12-31T23:59:59Z"),
    *([], [[]], [None], [""], {}, {"": ""}, {"kind": []}, {"kind": "at"}),
]
JOB = build_job_data(
    cwd="/", env={"A": "1"}, on_failure=["true"], timeout_seconds=5, skip_exit_code=1
)
REQUESTS = [
    {"cmd": "add", "job": JOB},
    {"cmd": "add", "job": build_job_data("2027-01-04T00:01:00Z", id="once")},
    {"cmd": "update", "id": "job", "changes": JOB},
    {
        "cmd": "apply",
        "jobs": [JOB, JOB | {"id": None}],
        "prune": True,
        "dry_run": False,
    },
    {"cmd": "update", "id": "job", "set_env": {"B": "2"}, "unset_env": ["A"]},
    {"cmd": "update", "id": "job", "changes": {"schedule": {"tz": "local"}}},
    {"cmd": "apply", "jobs": [JOB], "remove": ["once"], "expect": {"new": None}},
    {"cmd": "pause", "ids": ["job"], "until": "2028-01-01T00:00:00Z"},
    {"cmd": "resume", "ids": ["job"]},
    {"cmd": "notify", "notify": ["true"]},
    {"cmd": "export", "ids": ["job"]},
    {"cmd": "run_now", "id": "job", "wait": False},
    *(
        {"cmd": cmd, "id": "job"}
        for cmd in ["get", "enable", "disable", "remove", "stop", "list", "show"]
    ),
]


def mutate(value, rng):
    """The same data, with one part replaced, dropped or added."""
    if not value or not isinstance(value, dict | list) or rng.random() < 0.05:
        return rng.choice(ODDITIES)
    value = value.copy()
    key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if rng.random() < 0.1:
        del value[key]
    elif isinstance(value, dict) and rng.random() < 0.05:
        value[str(rng.choice(ODDITIES))] = value[key]
    else:
        value[key] = mutate(value[key], rng)
    return value


def garble(document, rng):
    for _ in range(rng.randrange(3)):
        document = mutate(document, rng)
    data = bytearray(json.dumps(document).encode())
    if rng.random() < 0.1:
        data[rng.randrange(len(data))] = rng.choice(b'\0\xff"\\{[,9')
    return bytes(data)


def fuzz_the_protocol(seed):
    rng, world = random.Random(seed), World()
    peer = Peer(ControlFactory(world._handlers.answer, FakeDescriptors(), world.clock))
    with capturedLogs() as events:
        for _ in range(1500):
            line = garble(rng.choice(REQUESTS), rng) + b"\n"
            cut = rng.randrange(len(line))
            peer.send(line[:cut])
            peer.send(line[cut:])
            world.advance(11)
            [reply] = peer.replies()
            peer.clear()
            assert reply["ok"] or reply["code"] not in ("internal_error", "error"), line
    assert not [event for event in events if "log_failure" in event]
    world.crash_and_restart(1)  # Nothing that was let in stops the next start.


@pytest.mark.parametrize("seed", range(4))
def test_the_protocol_and_the_job_reader(seed):
    fuzz_the_protocol(seed)


def test_the_fuzzer_catches_a_reader_that_trusts_its_input(monkeypatch):
    monkeypatch.setattr(requests, "require_json_type", lambda value, kind: value)
    with pytest.raises(AssertionError):
        fuzz_the_protocol(0)


def test_a_state_file_is_refused_by_name_or_else_runs_and_saves(home):
    rng = random.Random(0)
    with capturedLogs() as events:
        for _ in range(600):
            Path(home.state).write_bytes(garble(VERSION_0_1, rng))
            try:
                contents = read_state(home)
            except UnreadableState:
                continue
            world = World()
            world.crash()
            world.disk.snapshot = contents.build_snapshot()
            world.boot()
            FileStore(home, contents).commit(world.engine.snapshot, [], [])
            assert read_state(home).build_snapshot() == world.engine.snapshot
    assert not [event for event in events if "log_failure" in event]
