import logging
import sys
import threading
import time
from queue import SimpleQueue
from threading import Event

import pytest

from bosssched.cron import CronError, crontab

MINUTELY = "* * * * *"
TIMEOUT_SECONDS = 10


class World:
    """Runs crontabs in real threads, which poll a clock that only the test moves."""

    def __init__(self):
        self.now = 0
        self.records = SimpleQueue()
        self.stops = []

    def start(self, *handlers):
        self.stops.append(crontab(*((MINUTELY, h) for h in handlers), tz="UTC"))
        return self.stops[-1]

    def wait_for_log(self, text):
        """Wait for the next log record that contains `text`, and return it."""
        while (
            text
            not in (record := self.records.get(timeout=TIMEOUT_SECONDS)).getMessage()
        ):
            pass
        return record

    def join(self):
        for thread in entry_threads():
            thread.join(TIMEOUT_SECONDS)
        assert not entry_threads()


def entry_threads():
    return [t for t in threading.enumerate() if t.name.startswith("crontab")]


@pytest.fixture
def world(monkeypatch, caplog):
    world = World()
    monkeypatch.setattr(time, "time", lambda: world.now)
    monkeypatch.setattr("bosssched.cron.waiting.MAX_SLEEP_SECONDS", 0.001)
    caplog.set_level(logging.INFO, "crontab")
    monkeypatch.setattr(logging.getLogger("crontab"), "filters", [world.records.put])
    yield world
    for stop in world.stops:
        stop()
    world.join()


def test_a_handler_gets_its_slot_and_is_logged(world):
    slots = []
    world.start(slots.append)
    for world.now in (60, 120.5):
        world.wait_for_log("starting")
        world.wait_for_log("finished")
    assert slots == [60, 120]


def test_a_slow_handler_skips_slots_and_delays_no_other(world):
    slow, quick, release = SimpleQueue(), SimpleQueue(), Event()
    world.start(lambda slot: (slow.put(slot), release.wait(TIMEOUT_SECONDS)))
    world.now = 60
    assert slow.get(timeout=TIMEOUT_SECONDS) == 60
    world.start(quick.put)
    world.now = 120
    assert quick.get(timeout=TIMEOUT_SECONDS) == 120
    world.wait_for_log("finished slot 120")
    release.set()
    assert world.wait_for_log("skipped 1 slot").levelno == logging.WARNING
    world.now = 180
    assert slow.get(timeout=TIMEOUT_SECONDS) == 180


def test_entries_of_one_crontab_run_side_by_side(world):
    both = threading.Barrier(3, timeout=TIMEOUT_SECONDS)
    world.start(lambda slot: both.wait(), lambda slot: both.wait())
    world.now = 60
    both.wait()
    assert not both.broken


@pytest.mark.parametrize(
    ("handler", "error"),
    [(lambda slot: 1 / 0, ZeroDivisionError), (sys.exit, SystemExit)],
)
def test_an_exception_is_logged_and_the_entry_goes_on(world, handler, error):
    world.start(handler)
    for world.now in (60, 120):
        assert world.wait_for_log(f"failed in slot {world.now}").exc_info[0] is error


async def coroutine(slot):
    pass


def test_a_coroutine_that_cannot_be_run_is_a_failure(world):
    world.start(lambda slot: coroutine(slot))
    world.now = 60
    assert "bosssched.cron.aio" in str(world.wait_for_log("failed").exc_info[1])


def test_a_pair_without_its_parentheses_is_explained():
    with pytest.raises(TypeError, match=r"an \(expression, handler\) pair"):
        crontab(MINUTELY, print)


@pytest.mark.parametrize(
    ("entry", "error"),
    [
        (("61 * * * *", print), CronError),
        ((MINUTELY, None), TypeError),
        ((MINUTELY, coroutine), TypeError),
        ((print, MINUTELY), TypeError),
    ],
)
def test_nothing_starts_if_any_entry_is_bad(entry, error):
    with pytest.raises(error):
        crontab((MINUTELY, print), entry, tz="UTC")
    assert not entry_threads()


def test_stop_does_not_wait_for_a_running_handler(world):
    started, release, ended = Event(), Event(), Event()
    stop = world.start(
        lambda slot: (started.set(), release.wait(TIMEOUT_SECONDS), ended.set())
    )
    world.now = 60
    assert started.wait(TIMEOUT_SECONDS)
    stop()
    stop()
    assert not ended.is_set()
    release.set()


def test_a_handler_may_stop_its_crontab(world):
    stop = world.start(lambda slot: stop())
    world.now = 60
    world.wait_for_log("finished")
    world.join()


def test_no_handler_starts_after_stop_even_if_it_was_about_to(world):
    slots, logging_start, stopped = [], Event(), Event()
    logging.getLogger("crontab").filters[:] = [
        lambda record: (logging_start.set(), stopped.wait(TIMEOUT_SECONDS))
    ]
    stop = world.start(slots.append)
    world.now = 60
    assert logging_start.wait(TIMEOUT_SECONDS)
    stop()
    stopped.set()
    world.join()
    assert slots == []
