import logging
from logging.handlers import BufferingHandler

from twisted.application.service import IService
from twisted.internet.defer import CancelledError, Deferred, fail
from twisted.internet.task import Clock, deferLater
from twisted.trial.unittest import SynchronousTestCase
from zope.interface.verify import verifyObject

from bosssched.cron import CronError, parse_schedule
from bosssched.cron.service import CrontabService, next_slot

MINUTELY = parse_schedule("* * * * *", "UTC")


class PendingHandler:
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


class CrontabServiceTests(SynchronousTestCase):
    def setUp(self):
        self.clock = Clock()
        self.log = BufferingHandler(capacity=1000)
        logger = logging.getLogger("crontab")
        self.patch(logger, "handlers", [self.log])
        self.addCleanup(logger.setLevel, logger.level)
        logger.setLevel(logging.INFO)

    def start(self, *handlers):
        service = CrontabService(*((MINUTELY, h) for h in handlers), clock=self.clock)
        service.startService()
        return service

    def count_logged(self, text):
        return sum(text in record.getMessage() for record in self.log.buffer)

    def test_it_is_a_service_that_runs_only_while_started(self):
        slots = []
        service = CrontabService(
            ("* * * * *", slots.append), tz="UTC", clock=self.clock
        )
        verifyObject(IService, service)
        self.clock.advance(90)
        service.startService()
        service.startService()
        self.clock.pump([1] * 90)
        self.assertIsNone(self.successResultOf(service.stopService()))
        self.assertEqual(slots, [120, 180])
        self.assertEqual(self.clock.getDelayedCalls(), [])

    def test_every_entry_is_parsed_first(self):
        with self.assertRaises(CronError):
            CrontabService(("@daily", print), ("@never", print), clock=self.clock)

    def test_a_slow_handler_skips_slots_and_delays_no_other(self):
        deferred, coroutine, quick = PendingHandler(), PendingHandler(), []
        self.start(deferred, coroutine.as_coroutine, quick.append)
        self.clock.pump([60] * 3)
        deferred.finish()
        coroutine.finish()
        self.clock.advance(60)
        self.assertEqual([deferred.slots, coroutine.slots], [[60, 240]] * 2)
        self.assertEqual(quick, [60, 120, 180, 240])
        self.assertEqual(self.count_logged("skipped 2 slot(s)"), 2)

    def test_a_failure_is_logged_and_the_entry_goes_on(self):
        async def failing(slot):
            raise ZeroDivisionError

        self.start(lambda slot: 1 / 0, lambda slot: fail(ZeroDivisionError()), failing)
        self.clock.pump([60, 60])
        errors = [record.exc_info[0] for record in self.log.buffer if record.exc_info]
        self.assertEqual(errors, [ZeroDivisionError] * 6)

    def test_after_a_sleep_the_latest_slot_runs_once(self):
        slots = []
        self.start(slots.append)
        self.clock.advance(3630)
        self.assertEqual(slots, [3600])
        self.assertEqual(self.count_logged("skipped 59 slot(s)"), 1)

    def test_a_step_back_repeats_no_slot_even_across_a_restart(self):
        slots = []
        service = self.start(slots.append)
        self.clock.advance(60)
        service.stopService()
        self.clock.rightNow = 55
        service.startService()
        self.clock.pump([5] * 13)
        self.assertEqual(slots, [60, 120])

    def test_stopping_waits_for_running_handlers_and_starts_no_more(self):
        handler = PendingHandler()
        service = self.start(handler)
        self.clock.advance(60)
        first, second = service.stopService(), service.stopService()
        self.assertNoResult(first)
        self.assertNoResult(second)
        handler.finish()
        self.successResultOf(first)
        self.successResultOf(second)
        self.assertEqual(self.clock.getDelayedCalls(), [])

    def test_a_restart_does_not_overlap_a_running_handler(self):
        handler = PendingHandler()
        service = self.start(handler)
        self.clock.advance(60)
        service.stopService()
        service.startService()
        self.clock.advance(60)
        handler.finish()
        self.clock.advance(60)
        self.assertEqual(handler.slots, [60, 180])

    def test_handlers_that_await_the_stop_wait_only_for_the_others(self):
        async def stopper(slot):
            await deferLater(self.clock, 1)
            await service.stopService()
            await deferLater(self.clock, 1)

        other = PendingHandler()
        service = self.start(stopper, stopper, other)
        self.clock.pump([60, 1, 1])
        from_outside = service.stopService()
        self.assertEqual(self.count_logged("finished"), 0)
        other.finish()
        self.assertNoResult(from_outside)
        self.clock.advance(1)
        self.successResultOf(from_outside)
        self.assertEqual(self.count_logged("finished slot 60"), 3)
        self.assertEqual(self.clock.getDelayedCalls(), [])


class NextSlotTests(SynchronousTestCase):
    def setUp(self):
        self.clock = Clock()

    def test_it_fires_at_the_first_slot_after_now(self):
        self.clock.advance(60)
        waiting = next_slot(MINUTELY, self.clock)
        self.clock.advance(59.5)
        self.assertNoResult(waiting)
        self.clock.advance(0.5)
        self.assertEqual(self.successResultOf(waiting), 120)

    def test_it_looks_at_the_clock_often_enough_to_notice_sleep(self):
        next_slot(parse_schedule("@yearly", "UTC"), self.clock)
        [timer] = self.clock.getDelayedCalls()
        self.assertLessEqual(timer.getTime(), 5)

    def test_cancelling_leaves_no_timer(self):
        waiting = next_slot(MINUTELY, self.clock)
        self.clock.advance(30)
        waiting.cancel()
        self.failureResultOf(waiting, CancelledError)
        self.assertEqual(self.clock.getDelayedCalls(), [])

    def test_the_default_clock_is_the_reactor(self):
        from twisted.internet import reactor

        before = len(reactor.getDelayedCalls())
        waiting = next_slot(MINUTELY)
        self.assertEqual(len(reactor.getDelayedCalls()), before + 1)
        waiting.cancel()
        self.failureResultOf(waiting, CancelledError)
