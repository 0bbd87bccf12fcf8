"""The list of Deferreds that wait for one event."""

from twisted.internet.defer import CancelledError
from twisted.trial.unittest import SynchronousTestCase

from bosssched.scheduler.waiters import Waiters


class WaitersTests(SynchronousTestCase):
    def setUp(self) -> None:
        self.waiters: Waiters[str] = Waiters()

    def test_each_waiter_gets_the_result_in_order(self) -> None:
        seen: list[str] = []
        self.waiters.wait().addCallback(lambda result: seen.append(f"1 {result}"))
        self.waiters.wait().addCallback(lambda result: seen.append(f"2 {result}"))
        assert len(self.waiters) == 2
        self.waiters.fire("done")
        assert seen == ["1 done", "2 done"]
        assert not self.waiters

    def test_each_waiter_gets_the_error(self) -> None:
        first, second = self.waiters.wait(), self.waiters.wait()
        self.waiters.fail(KeyError())
        self.failureResultOf(first, KeyError)
        self.failureResultOf(second, KeyError)
        assert not self.waiters

    def test_a_result_is_not_remembered(self) -> None:
        self.waiters.fire("early")
        self.assertNoResult(self.waiters.wait())

    def test_cancelling_one_waiter_leaves_the_others(self) -> None:
        cancelled, other = self.waiters.wait(), self.waiters.wait()
        cancelled.cancel()
        self.failureResultOf(cancelled, CancelledError)
        assert len(self.waiters) == 1
        self.waiters.fire("done")
        assert self.successResultOf(other) == "done"

    def test_a_callback_may_cancel_a_later_waiter(self) -> None:
        first, second, third = (self.waiters.wait() for _ in range(3))
        first.addCallback(lambda _: second.cancel())
        self.waiters.fire("done")
        self.failureResultOf(second, CancelledError)
        assert self.successResultOf(third) == "done"

    def test_a_callback_that_waits_again_gets_the_next_result(self) -> None:
        again = self.waiters.wait().addCallback(lambda _: self.waiters.wait())
        self.waiters.fire("first")
        self.assertNoResult(again)
        self.waiters.fire("second")
        assert self.successResultOf(again) == "second"
