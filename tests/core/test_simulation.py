"""The promises hold on random walks, and the walks notice when a rule is broken."""

import pytest
from twisted.internet.defer import succeed

from bosssched.core import decisions, review, rounds, slots
from bosssched.core.job import Due
from bosssched.core.supervisor import Supervisor
from tests.core.fakes import FakeRunner, FakeStore
from tests.core.simulation import simulate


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


async def never_review(draft, store):
    pass


def count_only_one(pass_slots):
    def forgetful(job, now):
        job, due = pass_slots(job, now)
        return job, due and Due(due.slot, 1)

    return forgetful


def drop_the_record(finish):
    def careless(draft, record):
        finished = finish(draft, record)
        draft.records.clear()
        return finished

    return careless


def forget_what_has_run(rewind):
    return lambda job, history, now: rewind(job, [], now)


def nothing(real):
    return lambda *args: None


@pytest.mark.parametrize(
    ("owner", "name", "breakage", "complaint"),
    [
        (FakeStore, "commit", answer_before_the_write, "no answer allows"),
        (slots, "pass_slots", count_only_one, "a slot was lost"),
        (review, "rewind", forget_what_has_run, "a slot ran twice"),
        (decisions, "finish", drop_the_record, "a slot was lost|no record"),
        (FakeRunner, "_recover", nothing, "an orphan|twice"),
        (Supervisor, "stop_all", nothing, "a stop takes|outlived a stop"),
        (rounds, "review", lambda real: never_review, "silenced"),
    ],
)
def test_a_broken_rule_is_caught(monkeypatch, owner, name, breakage, complaint):
    monkeypatch.setattr(owner, name, breakage(getattr(owner, name)))
    with pytest.raises(AssertionError, match=complaint):
        for seed in range(200):
            simulate(seed)
