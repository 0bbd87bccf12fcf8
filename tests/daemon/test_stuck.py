"""A file system that does not answer, at the points that a file lease can't reach."""

import os
from concurrent.futures import Future
from threading import Event

import pytest

from bosssched.daemon import probes
from bosssched.daemon.slow_start import SlowStart
from bosssched.errors import SchedulerError
from tests.core.fakes import FakeClock, FakeProcess, Life
from tests.core.world import result_of
from tests.daemon.test_interfaces import launch


def test_a_probe_that_hangs_is_not_tried_again_and_spoils_no_other(monkeypatch):
    mounted, asked, isdir = Event(), [], os.path.isdir

    def hanging(path):
        asked.append(path)
        return mounted.wait() if path == "/mount" else isdir(path)

    monkeypatch.setattr(os.path, "isdir", hanging)
    prober = probes.Probes()
    for _ in range(2):
        with pytest.raises(SchedulerError, match="'/mount' does not answer"):
            prober.is_directory("/mount")
    assert prober.is_directory("/")
    assert asked == ["/mount", "/"]
    mounted.set()


@pytest.mark.parametrize("returns_after", [5, 50])
def test_a_spawn_that_hangs_after_its_fork_is_stopped_when_it_returns(returns_after):
    clock, spawning, children = FakeClock(0), Future(), []
    clock.callFromThread = lambda call: clock.callLater(0, call)

    def watch():
        children.append(FakeProcess(launch("sleep"), clock, Life(), print))
        return children[0]

    spawning.set_running_or_notify_cancel()
    run = SlowStart(clock, launch("sleep", timeout=1), spawning, watch)
    clock.run_for(100)
    assert not run.ended.called, "while it may yet run, the job must not run again"
    run.stop("because", 10)
    clock.run_for(returns_after)
    spawning.set_result(None)
    clock.run_for(0)
    assert not children[0].alive
    assert ("could not be ended" in result_of(run.ended).detail) == (returns_after > 10)
