"""The invariants hold on random walks, and a walk fails when a rule is broken."""

from itertools import cycle

import pytest
from twisted.internet.defer import succeed

from bosssched.model.job import DueSlots
from bosssched.scheduler import once_per, slots
from bosssched.scheduler.alerts import pending
from bosssched.scheduler.due import clock_changes, start_rules
from bosssched.scheduler.runs import followers, outcomes
from bosssched.scheduler.runs.processes import Processes
from tests.scheduler.fakes import FakeRunner, FakeStore
from tests.scheduler.simulation import simulate


@pytest.mark.parametrize("first_seed", range(0, 200, 50))
def test_every_invariant_holds(first_seed):
    for seed in range(first_seed, first_seed + 50):
        simulate(seed)


def answer_before_the_write(commit):
    def commit_without_waiting(self, *changes):
        self._unfinished = None
        commit(self, *changes).addErrback(lambda _: None)
        return succeed(None)

    return commit_without_waiting


def count_only_one(pass_slots):
    def pass_one_slot(job, now):
        job, due = pass_slots(job, now)
        return job, due and DueSlots(due.slot, 1)

    return pass_one_slot


def drop_the_record(finish):
    def finish_without_record(transaction, record, **how):
        finished = finish(transaction, record, **how)
        transaction.records.clear()
        return finished

    return finish_without_record


def forget_what_has_run(rewind):
    return lambda job, history, now: rewind(job, [], now)


def forget_every_other(mark_delivered):
    turns = cycle([False, True])
    return lambda *args, **kwargs: next(turns) and mark_delivered(*args, **kwargs)


def call_twice(real):
    return lambda *args: [real(*args), real(*args)]


def change_nothing(real):
    return lambda job, *args: job


def do_nothing(real):
    return lambda *args: None


@pytest.mark.parametrize(
    ("owner", "name", "breakage", "message", "likely_seed"),
    [
        (FakeStore, "commit", answer_before_the_write, "no answer allows|no record", 0),
        (slots, "pass_slots", count_only_one, "a slot was lost", 0),
        (
            clock_changes,
            "_rewind_next_slot",
            forget_what_has_run,
            "a slot ran twice",
            9,
        ),
        (outcomes, "finish_run", drop_the_record, "a slot was lost|no record", 0),
        (FakeRunner, "_recover", do_nothing, "an orphan|twice|two live runs", 1),
        (
            Processes,
            "stop_all",
            lambda real: lambda self: succeed(None),
            "a stop takes|outlived a stop",
            2,
        ),
        (clock_changes, "realign", do_nothing, "silenced", 7),
        (
            start_rules,
            "_find_busy_groups",
            lambda real: lambda snapshot: {},
            "a group has two",
            122,
        ),
        (followers, "queue_follower_slots", do_nothing, "was not followed", 9),
        (followers, "queue_follower_slots", call_twice, "followed twice", 9),
        (followers, "require_no_followers", do_nothing, "an upstream job is gone", 0),
        (start_rules, "find_planned_wait", do_nothing, "a start outside hours", 8),
        (once_per, "apply_success", change_nothing, "a period that is done", 0),
        (once_per, "cancel_future_success", change_nothing, "silenced", 87),
        (pending, "_mark_delivered", forget_every_other, "sent twice", 0),
        (
            pending.PendingNotifications,
            "_find_pending",
            do_nothing,
            "was never notified",
            2,
        ),
    ],
)
def test_a_broken_rule_is_caught(
    monkeypatch, owner, name, breakage, message, likely_seed
):
    """One of the 200 walks must fail when a rule is broken.

    *likely_seed* is a walk that is known to fail, and is tried first only to save
    time. If the walks change, the search goes on through all the others.
    """
    monkeypatch.setattr(owner, name, breakage(getattr(owner, name)))
    with pytest.raises(AssertionError, match=message):
        for seed in [*range(likely_seed, 200), *range(likely_seed)]:
            simulate(seed)
