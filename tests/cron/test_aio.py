import asyncio
import functools
import logging
import sys
import time

import pytest

from bosssched.cron import CronError, parse_schedule
from bosssched.cron.aio import crontab, next_slot

MINUTELY = parse_schedule("* * * * *", "UTC")


class Clock:
    """A fake wall clock that only the test moves."""

    now = 0

    async def reach(self, *instants):
        """Set the clock to each instant in turn, and let the other tasks run."""
        for self.now in instants:
            for _ in range(10):
                await asyncio.sleep(0)


@pytest.fixture
def clock(monkeypatch, caplog):
    clock, sleep = Clock(), asyncio.sleep
    monkeypatch.setattr(time, "time", lambda: clock.now)
    monkeypatch.setattr(asyncio, "sleep", lambda seconds: sleep(0))
    caplog.set_level(logging.INFO, "crontab")
    return clock


def run_in_event_loop(test):
    """Make an async test run in a new event loop, and check that it leaves no task."""

    async def run_and_check_tasks(**fixtures):
        await test(**fixtures)
        assert asyncio.all_tasks() == {asyncio.current_task()}

    return functools.wraps(test)(lambda **kw: asyncio.run(run_and_check_tasks(**kw)))


class SlowHandler:
    """A handler that runs until it is released."""

    def __init__(self):
        self.slots, self.release = [], asyncio.Event()

    async def __call__(self, slot):
        self.slots.append(slot)
        await self.release.wait()


async def serve(handler, until):
    async with crontab((MINUTELY, handler)):
        await until.wait()


@run_in_event_loop
async def test_a_slow_handler_skips_slots_and_delays_no_other(clock, caplog):
    slow, quick = SlowHandler(), []
    async with crontab((MINUTELY, lambda slot: slow(slot)), (MINUTELY, quick.append)):
        await clock.reach(60, 120, 180)
        slow.release.set()
        await clock.reach(181, 240)
    await clock.reach(300)
    assert (slow.slots, quick) == ([60, 240], [60, 120, 180, 240])
    assert "skipped 2 slot(s)" in caplog.text


@run_in_event_loop
async def test_a_sleep_runs_the_latest_slot_and_a_step_back_repeats_none(clock):
    slots = []
    async with crontab(("* * * * *", slots.append), tz="UTC"):
        await clock.reach(3630, 3500, 3600, 3660)
    assert slots == [3600, 3660]


def cancelled_future(slot):
    future = asyncio.Future()
    future.cancel()
    return future


@pytest.mark.parametrize("handler", [lambda slot: 1 / 0, sys.exit, cancelled_future])
@run_in_event_loop
async def test_a_failure_is_logged_and_the_entry_goes_on(clock, caplog, handler):
    async with crontab((MINUTELY, handler)):
        await clock.reach(60, 120)
    assert caplog.text.count("failed in slot") == 2


@run_in_event_loop
async def test_nothing_starts_if_any_entry_is_bad(clock):
    with pytest.raises(CronError):
        async with crontab((MINUTELY, print), ("@never", print)):
            pass


@run_in_event_loop
async def test_leaving_the_block_waits_for_a_running_handler(clock, caplog):
    slow, leave = SlowHandler(), asyncio.Event()
    serving = asyncio.create_task(serve(slow, leave))
    await clock.reach(0, 60)
    leave.set()
    await clock.reach(120)
    assert not serving.done()
    slow.release.set()
    await serving
    assert slow.slots == [60]
    assert "finished slot 60" in caplog.text


@pytest.mark.parametrize("already_leaving", [False, True])
@run_in_event_loop
async def test_cancelling_cancels_a_running_handler(clock, caplog, already_leaving):
    leave = asyncio.Event()
    serving = asyncio.create_task(serve(SlowHandler(), leave))
    await clock.reach(0, 60)
    if already_leaving:
        leave.set()
        await clock.reach(61)
    serving.cancel()
    with pytest.raises(asyncio.CancelledError):
        await serving
    assert "cancelled in slot 60" in caplog.text


@run_in_event_loop
async def test_an_exception_in_the_block_comes_out_as_it_is(clock):
    with pytest.raises(KeyError):
        async with crontab((MINUTELY, SlowHandler())):
            await clock.reach(60)
            raise KeyError


@run_in_event_loop
async def test_a_loop_on_next_slot_gets_no_slot_twice_and_can_be_cancelled(clock):
    slots = []

    async def follow():
        while True:
            slots.append(await next_slot(MINUTELY))
            clock.now -= 30

    following = asyncio.create_task(follow())
    await clock.reach(0, 59.9, 60, 60, 120)
    following.cancel()
    await asyncio.wait([following])
    assert slots == [60, 120]
