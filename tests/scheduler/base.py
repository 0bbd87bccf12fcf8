"""The base class of the scheduler's trial test cases."""

from twisted.trial.unittest import SynchronousTestCase

from tests.scheduler.world import World


class SchedulerTestCase(SynchronousTestCase):
    """Gives each test ``self.world``, a new scheduler with a fake clock and no jobs.

    No reactor runs: time passes only when the test advances the world. Trial fails
    a test during which a failure is logged, so a test that expects one must take it
    with ``flushLoggedErrors``.
    """

    def setUp(self):
        self.world = World()

    def assert_starts_with(self, text, prefix):
        self.assertEqual(text[: len(prefix)], prefix)

    def assert_ends_with(self, text, suffix):
        self.assertEqual(text[-len(suffix) :], suffix)
