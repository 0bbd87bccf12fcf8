import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from bosssched.cron import parse_schedule

HOUR = 3600


class WallClock:
    """A fake clock that moves only in `sleep`, plus a jump by the next of `steps`."""

    def __init__(self):
        self.now = 100 * HOUR
        self.awake = 0
        self.steps = []

    def sleep(self, seconds):
        self.awake += seconds
        self.now += seconds + (self.steps.pop(0) if self.steps else 0)


@pytest.fixture
def clock(monkeypatch):
    clock = WallClock()
    monkeypatch.setattr(time, "time", lambda: clock.now)
    monkeypatch.setattr(time, "sleep", clock.sleep)
    return clock


@pytest.fixture
def hourly():
    return parse_schedule("@hourly", "UTC")


def test_a_loop_gets_each_slot_once_and_on_time(clock, hourly):
    for hour in (101, 102, 103):
        assert hourly.wait() == hour * HOUR == clock.now


def test_time_asleep_counts(clock, hourly):
    clock.steps = [HOUR - 60]
    assert hourly.wait() == 101 * HOUR == clock.now
    assert clock.awake == 60


def test_a_sleep_that_ends_early_does_not_end_the_wait(clock, hourly):
    clock.now = 101 * HOUR - 2
    clock.steps = [-1]
    assert hourly.wait() == 101 * HOUR == clock.now


def test_a_step_back_repeats_no_slot(clock, hourly):
    assert hourly.wait() == 101 * HOUR
    clock.now -= 2 * HOUR
    assert hourly.wait() == 102 * HOUR


def test_correcting_a_wrong_clock_does_not_stall_the_schedule(clock, hourly):
    hourly.wait()
    clock.steps = [-50 * HOUR]
    assert hourly.wait() == 52 * HOUR


def test_threads_that_share_a_schedule_each_get_the_slot(clock, hourly):
    slot = hourly.wait()
    clock.now = slot - 1
    with ThreadPoolExecutor() as pool:
        assert pool.submit(hourly.wait).result() == slot
