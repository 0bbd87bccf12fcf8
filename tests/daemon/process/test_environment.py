"""What a spawn waits for when systemd is quick, slow or silent, on a fake clock."""

import os
import subprocess

from twisted.internet.defer import Deferred
from twisted.internet.task import Clock
from twisted.trial.unittest import SynchronousTestCase

from bosssched.daemon.process import environment

SLOT = 1_800_000_000 * 10**9


class ServiceTests(SynchronousTestCase):
    def setUp(self):
        self.clock, self.calls = Clock(), []
        given = {"SYSTEMD_EXEC_PID": str(os.getpid()), "XAUTHORITY": "/given"}
        self.patch(environment, "read_environment", lambda pid: given)
        self.environment = environment.Environment(self.clock, pool=self)
        self.clock.advance(0)

    def run_shared(self, function):
        self.calls.append((function, Deferred()))
        return self.calls[-1][1]

    def answer(self, display, after=0.01):
        def run(command, **options):
            self.clock.advance(after)
            return subprocess.CompletedProcess(command, 0, b"DISPLAY=" + display)

        self.patch(subprocess, "run", run)
        [(function, call)], self.calls = self.calls, []
        call.callback(function())

    def display(self, has_slot=True):
        current = Deferred.fromCoroutine(self.environment.get_current(has_slot))
        return current.addCallback(lambda variables: variables.get("DISPLAY"))

    def test_with_no_slot_near_it_is_asked_for_each_spawn_and_at_no_other_time(self):
        self.answer(b":0", after=0.01)
        display = self.display()
        self.answer(b":1", after=0.01)
        self.assertEqual(self.successResultOf(display), ":1")
        self.assertEqual(self.clock.getDelayedCalls(), [])

    def variables_after(self, answer):
        current = Deferred.fromCoroutine(self.environment.get_current(has_slot=True))
        self.answer(answer)
        return self.successResultOf(current)

    def test_a_variable_that_it_gave_us_and_has_dropped_is_gone(self):
        self.answer(b":0\nXAUTHORITY=/given")
        self.assertNotIn("XAUTHORITY", self.variables_after(b":0"))

    def test_a_variable_of_the_unit_itself_stays(self):
        self.answer(b":0\nXAUTHORITY=/login")
        self.assertEqual(self.variables_after(b":0")["XAUTHORITY"], "/given")

    def test_a_spawn_gives_up_on_a_silent_one_and_takes_the_last_answer(self):
        self.answer(b":0")
        display = self.display()
        self.clock.advance(0.39)
        self.assertNoResult(display)
        self.clock.advance(0.01)
        self.assertEqual(self.successResultOf(display), ":0")

    def test_it_is_asked_just_before_a_slot_whose_run_then_does_not_wait(self):
        self.answer(b":0")
        self.environment.expect_slot(SLOT, 30)
        self.clock.advance(27.9)
        self.assertEqual(self.calls, [])
        self.clock.advance(0.1)
        self.answer(b":1", after=0.3)
        self.clock.advance(1.7)
        self.assertEqual(self.successResultOf(self.display()), ":1")
        self.assertEqual(self.calls, [])

    def test_a_slot_does_not_wait_for_a_silent_one(self):
        self.answer(b":0")
        self.environment.expect_slot(SLOT, 30)
        self.clock.pump([28, 0.4, 1.6])
        self.assertEqual(self.successResultOf(self.display()), ":0")

    def test_a_slot_takes_an_answer_that_was_slow_but_came_in_time(self):
        self.answer(b":0")
        self.environment.expect_slot(SLOT, 30)
        self.clock.advance(28)
        self.answer(b":1", after=1.5)
        self.assertEqual(self.successResultOf(self.display()), ":1")

    def test_a_spawn_well_after_the_slot_asks_again(self):
        self.answer(b":0")
        self.environment.expect_slot(SLOT, 30)
        self.clock.advance(28)
        self.answer(b":1")
        self.clock.advance(4)
        self.assertEqual(self.variables_after(b":2")["DISPLAY"], ":2")

    def test_a_run_by_hand_asks_again_even_just_before_a_slot(self):
        self.answer(b":0")
        self.environment.expect_slot(SLOT, 30)
        self.clock.advance(28)
        self.answer(b":1")
        display = self.display(has_slot=False)
        self.answer(b":2")
        self.assertEqual(self.successResultOf(display), ":2")

    def list_delays(self):
        now = self.clock.seconds()
        return [round(c.getTime() - now, 3) for c in self.clock.getDelayedCalls()]

    def test_only_the_next_slot_has_a_timer_and_only_once_it_is_near(self):
        self.answer(b":0")
        self.environment.expect_slot(SLOT, 3600)
        self.assertEqual(self.list_delays(), [])
        self.environment.expect_slot(SLOT, 50)
        self.assertEqual(self.list_delays(), [48])
        self.environment.expect_slot(SLOT - 1, 1)
        self.assertEqual(self.list_delays(), [0.5])

    def test_a_short_sleep_brings_the_timer_forward_and_nothing_puts_it_back(self):
        self.answer(b":0")
        self.environment.expect_slot(SLOT, 59)
        self.environment.expect_slot(SLOT, 18)
        self.assertEqual(self.list_delays(), [16])
        self.clock.advance(15.5)
        self.environment.expect_slot(SLOT, 2.5)
        self.assertEqual(self.list_delays(), [0.5])

    def test_it_is_asked_once_for_a_slot_however_many_rounds_come_first(self):
        self.answer(b":0")
        self.environment.expect_slot(SLOT, 30)
        self.clock.advance(28)
        self.answer(b":1")
        self.environment.expect_slot(SLOT, 1.9)
        self.assertEqual(self.list_delays(), [])

    def test_a_terminals_daemon_is_no_service_even_once_systemd_adopts_it(self):
        self.answer(b":0")
        given = {"MANAGERPID": "7", "DISPLAY": ":5"}
        self.patch(environment, "read_environment", lambda pid: given)
        self.patch(os, "getppid", lambda: 8)
        self.environment = environment.Environment(self.clock, pool=self)
        self.patch(os, "getppid", lambda: 7)
        self.environment.expect_slot(SLOT, 30)
        self.clock.advance(30)
        self.assertEqual(self.successResultOf(self.display()), ":5")
        self.assertEqual(self.calls, [])
