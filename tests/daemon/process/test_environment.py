"""What a spawn waits for when systemd is quick, slow or silent, on a fake clock."""

import os
import subprocess

from twisted.internet.defer import Deferred
from twisted.internet.task import Clock
from twisted.trial.unittest import SynchronousTestCase

from bosssched.daemon.process import environment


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

    def test_while_it_is_quick_it_is_asked_for_each_spawn_and_at_no_other_time(self):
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

    def test_while_it_is_slow_a_slot_does_not_wait(self):
        self.answer(b":0", after=0.3)
        self.assertEqual(self.successResultOf(self.display()), ":0")

    def test_a_slot_does_not_wait_for_one_that_has_never_answered(self):
        self.clock.advance(0.4)
        self.assertIsNone(self.successResultOf(self.display()))

    def test_what_has_no_slot_to_be_late_for_still_waits(self):
        self.answer(b":0", after=0.3)
        display = self.display(has_slot=False)
        self.answer(b":1", after=0.3)
        self.assertEqual(self.successResultOf(display), ":1")

    def test_a_slow_one_is_asked_in_advance_until_it_is_quick_again(self):
        self.answer(b":0", after=0.3)
        self.clock.advance(5)
        self.answer(b":1", after=0.3)
        self.assertEqual(self.successResultOf(self.display()), ":1")
        self.answer(b":1", after=0.3)
        self.clock.advance(5)
        self.answer(b":2", after=0.01)
        self.assertEqual(self.clock.getDelayedCalls(), [])
        self.assertNoResult(self.display())

    def test_a_terminals_daemon_is_no_service_even_once_systemd_adopts_it(self):
        self.answer(b":0")
        given = {"MANAGERPID": "7", "DISPLAY": ":5"}
        self.patch(environment, "read_environment", lambda pid: given)
        self.patch(os, "getppid", lambda: 8)
        self.environment = environment.Environment(self.clock, pool=self)
        self.patch(os, "getppid", lambda: 7)
        display = self.display()
        self.clock.advance(0.4)
        self.assertEqual(self.successResultOf(display), ":5")
        self.assertEqual(self.calls, [])
