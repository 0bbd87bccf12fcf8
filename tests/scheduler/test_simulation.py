"""The promises hold on random walks, and the walks notice when a rule is broken."""

from itertools import cycle

import pytest
from twisted.internet.defer import succeed

from bosssched.model.job import Due
from bosssched.scheduler import slots
from bosssched.scheduler.alerts import pending
from bosssched.scheduler.due import clock_changes, start_rules
from bosssched.scheduler.runs import followers, outcomes
from bosssched.scheduler.runs.processes import Processes
from tests.scheduler.fakes import FakeRunner, FakeStore
from tests.scheduler.simulation import simulate


@pytest.mark.parametrize("first_seed", range(0, 200, 50))
def test_every_promise_holds(first_seed):
    for seed in range(first_seed, first_seed + 50):
        simulate(seed)


def answer_before_the_write(commit):
    def hasty(self, *changes):
        self._unfinished = None
        commit(self, *changes).addErrback(lambda _: None)
        return succeed(None)

    return hasty


def count_only_one(pass_slots):
    def forgetful(job, now):
        job, due = pass_slots(job, now)
        return job, due and Due(due.slot, 1)

    return forgetful


def drop_the_record(finish):
    def careless(transaction, record, **how):
        finished = finish(transaction, record, **how)
        transaction.records.clear()
        return finished

    return careless


def forget_what_has_run(rewind):
    return lambda job, history, now: rewind(job, [], now)


def forget_every_other(mark_delivered):
    turns = cycle([False, True])
    return lambda *args, **kwargs: next(turns) and mark_delivered(*args, **kwargs)


def twice(real):
    return lambda *args: [real(*args), real(*args)]


def nothing(real):
    return lambda *args: None


@pytest.mark.parametrize(
    ("owner", "name", "breakage", "complaint"),
    [
        (FakeStore, "commit", answer_before_the_write, "no answer allows|no record"),
        (slots, "pass_slots", count_only_one, "a slot was lost"),
        (clock_changes, "_rewound", forget_what_has_run, "a slot ran twice"),
        (outcomes, "finish", drop_the_record, "a slot was lost|no record"),
        (FakeRunner, "_recover", nothing, "an orphan|twice|two live runs"),
        (
            Processes,
            "stop_all",
            lambda real: lambda self: succeed(None),
            "a stop takes|outlived a stop",
        ),
        (clock_changes, "realign", nothing, "silenced"),
        (
            start_rules,
            "_find_busy_groups",
            lambda real: lambda snapshot: {},
            "a group has two",
        ),
        (followers, "owe_slots", nothing, "was not followed"),
        (followers, "owe_slots", twice, "followed twice"),
        (followers, "refuse_if_followed", nothing, "a leader is gone"),
        (pending, "_mark_delivered", forget_every_other, "told twice"),
        (pending.PendingNotifications, "_find_pending", nothing, "went untold"),
    ],
)
def test_a_broken_rule_is_caught(monkeypatch, owner, name, breakage, complaint):
    monkeypatch.setattr(owner, name, breakage(getattr(owner, name)))
    with pytest.raises(AssertionError, match=complaint):
        for seed in range(200):
            simulate(seed)
