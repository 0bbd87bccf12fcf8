"""A short kill storm, and proof that a storm notices a broken daemon."""

import sys

import pytest

from tests.e2e.storm import Storm


def test_a_few_kills_break_no_promise(sandbox):
    assert "interrupted" in Storm(sandbox, seed=1).run(kills=10)


def test_a_daemon_that_does_not_look_for_stale_runs_is_caught(sandbox):
    broken = (
        "from bosssched.daemon import foreground\n"
        "from bosssched.daemon.process.runner import Runner\n"
        "Runner.recover = lambda self, traces: [None] * len(traces)\n"
        "foreground.run(None)"
    )
    with pytest.raises(AssertionError, match=r"orphans|two live runs"):
        Storm(sandbox, seed=1, argv=[sys.executable, "-c", broken]).run(kills=6)
