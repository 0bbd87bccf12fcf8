"""The daemon's start and stop, on a fake reactor and with stand-ins for its parts."""

import os
import runpy
import time
from pathlib import Path
from unittest.mock import Mock, patch

from twisted.application.service import MultiService, Service
from twisted.internet.base import ReactorBase
from twisted.internet.defer import Deferred
from twisted.internet.testing import MemoryReactorClock
from twisted.logger import capturedLogs, formatEvent
from twisted.trial.unittest import SynchronousTestCase

from bosssched.daemon import clock, service, tap
from bosssched.daemon.lock import HomeLock
from bosssched.daemon.service import Daemon, EngineService
from bosssched.scheduler.engine import Engine
from tests.daemon.wire import temporary_home
from tests.scheduler.world import World


class Part(Service):
    def __init__(self):
        self.stopped = Deferred()

    def stopService(self):
        super().stopService()
        return self.stopped


class DaemonTestCase(SynchronousTestCase):
    def setUp(self):
        self.home, self.reactor = temporary_home(self), MemoryReactorClock()
        self.log_path = Path(self.home.log)
        # Leave this process and the desktop alone, and the fake reactor its fake time.
        for name in (
            "block_stop_signals",
            "install_signal_handlers",
            "notify_of_damage",
        ):
            self.patch(service, name, lambda *_: None)
        self.patch(clock, "read_awake_seconds", self.reactor.seconds)
        self.addCleanup(os.umask, os.umask(0o022))

    def make(self, log=None):
        """With its log appended to daemon.log, as a service's is."""
        daemon = Daemon(self.reactor, self.home)
        self.home.make_private()
        daemon.log.descriptor = self.enterContext(
            open(log or self.log_path, "ab")
        ).fileno()
        return daemon


class StartFailureTests(DaemonTestCase):
    def exit_code(self, daemon):
        return self.assertRaises(SystemExit, daemon.startService).code

    def damage(self, text):
        """Write *text* to state.json, and let every daemon have the lock."""
        self.home.make_private()
        Path(self.home.state).write_text(text)
        self.patch(service, "HomeLock", lambda home: Mock())

    def test_making_the_service_touches_nothing(self):
        options = tap.Options()
        options.parseOptions(["--home", self.home.path])
        self.assertFalse(tap.makeService(options).running)
        self.assertFalse(os.path.exists(self.home.path))
        self.assertEqual(os.umask(0o022), 0o022)

    def test_a_second_daemon_exits_0(self):
        HomeLock(self.home)
        self.assertEqual(self.exit_code(self.make()), 0)
        self.assertIn("already running", self.log_path.read_text())
        self.assertFalse(os.path.exists(self.home.socket))

    def test_an_early_lock_on_a_home_that_was_replaced_counts_for_nothing(self):
        early = HomeLock(self.home)
        os.rename(self.home.path, self.home.path + ".old")
        HomeLock(self.home)
        self.assertEqual(self.exit_code(Daemon(self.reactor, self.home, early)), 0)

    def test_a_socket_that_cannot_be_made_is_exit_1(self):
        os.makedirs(self.home.socket)
        self.assertEqual(self.exit_code(self.make()), 1)
        self.assertIn(self.home.socket, self.log_path.read_text())

    def test_a_failure_is_logged_again_only_when_its_cause_changes(self):
        for text, lines in [("{", 1), ("{", 1), ("", 2), ("", 2), ("{", 3)]:
            self.damage(text)
            self.assertEqual(self.exit_code(self.make()), 1)
            self.assertEqual(self.log_path.read_text().count("\n"), lines)

    def test_an_internal_error_does_not_grow_the_log_either(self):
        self.damage("")
        self.patch(service, "read_state", lambda home: 1 / 0)
        self.assertEqual([self.exit_code(self.make()) for _ in range(2)], [1, 1])
        [line] = self.log_path.read_text().splitlines()
        self.assertIn("ZeroDivisionError", line)

    def test_anywhere_but_in_the_log_a_failure_is_written_each_time(self):
        self.damage("{")
        screen = self.log_path.with_name("screen")
        for log in (None, screen, screen):
            self.exit_code(self.make(log))
        self.assertEqual(screen.read_text().count("invalid JSON"), 2)


class RunningTests(DaemonTestCase):
    def setUp(self):
        super().setUp()
        self.daemon = self.make()
        self.application = MultiService()
        self.daemon.setServiceParent(self.application)
        self.application.privilegedStartService()
        self.application.startService()
        # The other parts would start threads, or take over SIGCHLD.
        [listener] = [part for part in self.daemon._parts if part.running]
        self.addCleanup(lambda: listener.running and listener.stopService())
        self.parts = [Part(), Part()]
        self.daemon._parts = [listener, *self.parts]
        self.addCleanup(self.daemon.log.stop)
        self.reactor.run()
        self.reactor.hasStopped = False

    def tick(self):
        self.daemon._engine.ticks.send(None)

    def test_each_part_has_stopped_before_the_one_that_it_needs(self):
        first, last = self.parts
        stopped = self.daemon.stopService()
        self.assertEqual((first.running, last.running), (True, False))
        last.stopped.errback(ZeroDivisionError())
        self.assertFalse(first.running)
        self.assertTrue(os.path.exists(self.home.socket))
        first.stopped.callback(None)
        self.reactor.advance(0)
        self.successResultOf(stopped)
        self.assertFalse(os.path.exists(self.home.socket))
        self.assertEqual(len(self.flushLoggedErrors(ZeroDivisionError)), 1)

    def test_a_host_application_waits_for_it_to_stop(self):
        stopped = self.application.stopService()
        self.assertNoResult(stopped)
        self.assertTrue(self.daemon.running)
        for part in self.parts:
            part.stopped.callback(None)
        self.successResultOf(stopped)
        self.assertFalse(self.daemon.running)

    def test_a_tick_puts_back_the_socket_the_lock_and_the_live_directory(self):
        paths = [self.home.socket, self.home.lock, os.path.dirname(self.home.pid_file)]
        os.unlink(self.home.socket)
        os.unlink(self.home.lock)
        os.rmdir(paths[-1])
        self.tick()
        self.assertTrue(all(map(os.path.exists, paths)))
        self.assertFalse(self.reactor.hasStopped)

    def test_what_cannot_be_put_back_is_logged_once(self):
        os.unlink(self.home.socket)
        os.mkdir(self.home.socket)
        with capturedLogs() as events:
            self.tick()
            self.tick()
        [event] = events
        self.assertIn("cannot create the lock file or the socket", formatEvent(event))

    def test_it_stops_when_its_home_is_gone(self):
        os.rename(self.home.path, self.home.path + ".old")
        self.tick()
        self.assertTrue(self.reactor.hasStopped)
        self.assertFalse(os.path.exists(self.home.path))


class EngineServiceTests(SynchronousTestCase):
    def test_it_has_stopped_once_its_runs_are_recorded_and_no_timer_is_left(self):
        world = World()
        engine = EngineService(world.engine)
        engine.startService()
        world.add(command="sleep 99")
        world.run_now()
        stopped = engine.stopService()
        world.advance(10)
        self.successResultOf(stopped)
        self.assertEqual([record.status for record in world.records()], ["interrupted"])
        self.assertFalse(world.clock.getDelayedCalls())

    def restart(self, world):
        """Return what a request waits for, while the first round waits for the disk."""
        world.crash()
        with patch.object(Engine, "start"):
            world.boot()
        self.patch(world.store, "read_recent_records", lambda job_ids: Deferred())
        engine = EngineService(world.engine)
        engine.startService()
        return Deferred.fromCoroutine(engine.when_recovered())

    def test_with_nothing_to_recover_no_request_waits(self):
        world = World()
        world.add()
        self.successResultOf(self.restart(world))

    def test_requests_wait_for_recovery_for_two_seconds_at_most(self):
        world = World()
        world.add(command="sleep 99")
        world.run_now()
        recovered = self.restart(world)
        world.advance(1.9)
        self.assertNoResult(recovered)
        world.advance(0.1)
        self.successResultOf(recovered)


class TimerReactor(ReactorBase):
    """Twisted's real timers, with no I/O."""

    def installWaker(self):
        """No thread needs to wake it."""


class ReactorTimerTests(SynchronousTestCase):
    def setUp(self):
        self.wall, self.awake, self.fired = 1_800_000_000, 500, []
        self.reactor = TimerReactor()
        self.reactor.seconds = lambda: self.wall
        self.patch(clock, "read_awake_seconds", lambda: self.awake)

    def set_timer(self, seconds):
        return self.reactor.callLater(seconds, self.fired.append, seconds)

    def advance(self, seconds):
        self.wall += seconds
        self.awake += seconds
        self.reactor.runUntilCurrent()

    def test_a_timer_that_was_already_set_keeps_its_delay(self):
        self.set_timer(10)
        self.advance(4)
        clock.count_awake_time(self.reactor)
        self.advance(5)
        self.assertEqual(self.fired, [])
        self.advance(1)
        self.assertEqual(self.fired, [10])

    def test_no_step_of_the_wall_clock_moves_a_timer(self):
        earlier = self.set_timer(1)
        clock.count_awake_time(self.reactor)
        self.set_timer(10)
        self.wall += 3600
        earlier.reset(10)
        self.advance(9)
        self.assertEqual(self.fired, [])
        self.wall -= 7200
        self.advance(1)
        self.assertCountEqual(self.fired, [1, 10])

    def test_the_engine_can_compare_its_clock_with_the_time_of_a_timer(self):
        clock.count_awake_time(self.reactor)
        system = clock.SystemClock(self.reactor)
        self.wall += 3600
        self.assertEqual(system.callLater(10, print).getTime(), system.seconds() + 10)


class AwakeClockTests(SynchronousTestCase):
    def test_macos_gets_the_clock_that_stops_in_sleep(self):
        """Its CLOCK_MONOTONIC goes on: see clock_gettime(3) there."""
        if not hasattr(time, "CLOCK_UPTIME_RAW"):
            time.CLOCK_UPTIME_RAW = 8
            self.addCleanup(delattr, time, "CLOCK_UPTIME_RAW")
        read_awake_seconds = runpy.run_path(clock.__file__)["read_awake_seconds"]
        self.patch(time, "clock_gettime", {time.CLOCK_UPTIME_RAW: 5.0}.get)
        self.assertEqual(read_awake_seconds(), 5.0)
