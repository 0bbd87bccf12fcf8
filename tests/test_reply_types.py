"""Checks the parts of the reply types that mypy can't."""

from types import NoneType, SimpleNamespace, UnionType
from typing import NoReturn, Union, get_args, get_origin, get_overloads, get_type_hints

import attrs
import pytest

from bosssched import reply_types
from bosssched.daemon.control.edit_handlers import EditHandlers
from bosssched.daemon.control.handlers import Handlers
from bosssched.daemon.control.history_handlers import HistoryHandlers
from bosssched.daemon.control.restart import RestartHandler
from bosssched.model.fields import json_key
from bosssched.model.job import HookResult, JobState, Pause, Running
from bosssched.model.record import Outcome, Record
from bosssched.model.requests import REQUESTS
from bosssched.model.schedule.kinds import KINDS
from bosssched.model.spec import JobSpec
from bosssched.scheduler.alerts.health import Health

# The keys that the codec may omit, but that the handlers always send.
FILLED_IN = {
    JobState: {"last_success_at"},
    Record: {"dropped_slots", "duration_seconds", "cpu_seconds"},
}
# The keys that the handlers may add to what the codec makes.
ADDED = {Record: {"output_missing"}}
# A protocol has no implementation to give get_overloads, which needs only its names.
OVERLOADS = get_overloads(
    SimpleNamespace(
        __module__=reply_types.__name__, __qualname__="RequestMethod.__call__"
    )
)


@pytest.mark.parametrize(
    "model, reply",
    [
        (JobSpec, reply_types.SpecReply),
        (JobState, reply_types.StateReply),
        (Running, reply_types.RunningReply),
        (HookResult, reply_types.HookReply),
        (Pause, reply_types.PauseReply),
        (Health, reply_types.HealthReply),
        (Outcome, reply_types.OutcomeReply),
        (Record, reply_types.RecordReply),
    ],
)
def test_a_reply_type_has_the_keys_that_the_codec_writes(model, reply):
    fields = {json_key(field): field for field in attrs.fields(model)}
    omitted = {key for key, field in fields.items() if field.metadata.get("when_set")}
    omitted -= FILLED_IN.get(model, set())
    assert reply.__required_keys__ == fields.keys() - omitted
    assert reply.__optional_keys__ == omitted | ADDED.get(model, set())
    hints = get_type_hints(reply)
    for key in reply.__required_keys__:
        may_be_null = NoneType in get_args(fields[key].type)
        assert (NoneType in get_args(hints[key])) == may_be_null, key


def test_the_schedule_type_has_the_keys_of_every_kind():
    keys = {json_key(field) for kind in KINDS.values() for field in attrs.fields(kind)}
    assert get_type_hints(reply_types.ScheduleReply).keys() == keys


def split_union(hint):
    if hint is NoReturn:  # The client's side of a handler that never answers.
        return {NoneType}
    return set(get_args(hint)) if get_origin(hint) in (Union, UnionType) else {hint}


@pytest.mark.parametrize("cmd", REQUESTS)
def test_the_client_expects_the_type_that_the_handler_returns(cmd):
    [handler] = (
        getattr(owner, f"do_{cmd}")
        for owner in (Handlers, EditHandlers, HistoryHandlers, RestartHandler)
        if hasattr(owner, f"do_{cmd}")
    )
    expected = set()
    for hints in map(get_type_hints, OVERLOADS):
        if cmd in get_args(hints["cmd"]):
            expected |= split_union(hints["return"])
    assert expected == split_union(get_type_hints(handler)["return"])
