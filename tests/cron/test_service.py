import logging

import pytest
import pytest_twisted
from twisted.application.service import IService
from twisted.internet.defer import CancelledError, Deferred, fail
from twisted.internet.task import Clock, deferLater
from zope.interface.verify import verifyObject

from bosssched.cron import CronError, parse_schedule
from bosssched.cron.service import CrontabService, next_slot

MINUTELY = parse_schedule("* * * * *", "UTC")


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def start(clock, caplog):
    caplog.set_level(logging.INFO, "crontab")

    def start(*handlers):
        service = CrontabService(*((MINUTELY, h) for h in handlers), clock=clock)
        service.startService()
        return service

    return start


class Pending:
    """A handler that runs until the test finishes it."""

    def __init__(self):
        self.slots = []

    def __call__(self, slot):
        self.slots.append(slot)
        self.running = Deferred()
        return self.running

    async def as_coroutine(self, slot):
        await self(slot)

    def finish(self):
        self.running.callback(None)


def outcomes(deferred):
    results = []
    deferred.addBoth(results.append)
    return results


def test_it_is_a_service_that_runs_only_while_started(clock):
    slots = []
    service = CrontabService(("* * * * *", slots.append), tz="UTC", clock=clock)
    assert verifyObject(IService, service)
    clock.advance(90)
    service.startService()
    service.startService()
    clock.pump([1] * 90)
    assert outcomes(service.stopService()) == [None]
    assert slots == [120, 180]
    assert not clock.getDelayedCalls()


def test_every_entry_is_parsed_first(clock):
    with pytest.raises(CronError):
        CrontabService(("@daily", print), ("@never", print), tz="UTC", clock=clock)


@pytest.mark.parametrize("kind", ["__call__", "as_coroutine"])
def test_a_slow_handler_skips_slots_and_delays_no_other(clock, start, caplog, kind):
    slow, quick = Pending(), []
    start(getattr(slow, kind), quick.append)
    clock.pump([60] * 3)
    slow.finish()
    clock.advance(60)
    assert slow.slots == [60, 240]
    assert quick == [60, 120, 180, 240]
    assert "skipped 2 slot(s)" in caplog.text


async def failing_coroutine(slot):
    raise ZeroDivisionError


@pytest.mark.parametrize(
    "handler",
    [lambda slot: 1 / 0, lambda slot: fail(ZeroDivisionError()), failing_coroutine],
)
def test_a_failure_is_logged_and_the_entry_goes_on(clock, start, caplog, handler):
    start(handler)
    clock.pump([60, 60])
    errors = [record.exc_info[0] for record in caplog.records if record.exc_info]
    assert errors == [ZeroDivisionError] * 2


def test_after_a_sleep_the_latest_slot_runs_once(clock, start, caplog):
    slots = []
    start(slots.append)
    clock.advance(3630)
    assert slots == [3600]
    assert "skipped 59 slot(s)" in caplog.text


def test_a_step_back_repeats_no_slot_even_across_a_restart(clock, start):
    slots = []
    service = start(slots.append)
    clock.advance(60)
    service.stopService()
    clock.rightNow = 55
    service.startService()
    clock.pump([5] * 13)
    assert slots == [60, 120]


def test_stopping_waits_for_running_handlers_and_starts_no_more(clock, start):
    handler = Pending()
    service = start(handler)
    clock.advance(60)
    first, second = outcomes(service.stopService()), outcomes(service.stopService())
    assert first == second == []
    handler.finish()
    assert first == second == [None]
    assert not clock.getDelayedCalls()


def test_a_restart_does_not_overlap_a_running_handler(clock, start):
    handler = Pending()
    service = start(handler)
    clock.advance(60)
    service.stopService()
    service.startService()
    clock.advance(60)
    handler.finish()
    clock.advance(60)
    assert handler.slots == [60, 180]


def test_a_handler_may_await_the_stop_of_its_own_service(clock, start, caplog):
    async def handler(slot):
        await deferLater(clock, 1)
        await service.stopService()

    service = start(handler)
    clock.pump([60, 1])
    assert "finished slot 60" in caplog.text
    assert not clock.getDelayedCalls()


def test_next_slot_fires_at_the_first_slot_after_now(clock):
    clock.advance(60)
    slots = outcomes(next_slot(MINUTELY, clock))
    clock.advance(59.5)
    assert slots == []
    clock.advance(0.5)
    assert slots == [120]


def test_next_slot_looks_at_the_clock_often_enough_to_notice_sleep(clock):
    next_slot(parse_schedule("@yearly", "UTC"), clock)
    [timer] = clock.getDelayedCalls()
    assert timer.getTime() <= 5


def test_cancelling_next_slot_leaves_no_timer(clock):
    waiting = next_slot(MINUTELY, clock)
    clock.advance(30)
    waiting.cancel()
    [failure] = outcomes(waiting)
    assert failure.check(CancelledError)
    assert not clock.getDelayedCalls()


@pytest_twisted.ensureDeferred
async def test_the_default_clock_is_the_reactor():
    from twisted.internet import reactor

    before = reactor.seconds()
    slot = await next_slot(parse_schedule("* * * * * *", "UTC"))
    assert before < slot <= reactor.seconds()
