"""The real clock and store pass the same tests as the fakes that stand in."""

import time

import pytest
from pytest_twisted import async_yield_fixture, ensureDeferred
from twisted.internet import reactor
from zope.interface.verify import verifyObject

from bosssched.daemon.clock import SystemClock
from bosssched.daemon.store import ThreadedStore
from bosssched.scheduler.interfaces import (
    IClock,
    IOutput,
    IStore,
)
from bosssched.store.files import FileStore
from bosssched.store.statefile import read_state
from tests.scheduler.fakes import Disk, FakeClock, FakeStore
from tests.store.samples import build_snapshot, numbers, record


@pytest.mark.parametrize("clock", [FakeClock(time.time_ns()), SystemClock(reactor)])
def test_a_clock_tells_the_time_of_day_in_nanoseconds(clock):
    verifyObject(IClock, clock)
    assert abs(clock.wall() - time.time_ns()) < 3600 * 10**9


@async_yield_fixture(params=["fake", "real"])
async def store(request, home):
    if request.param == "fake":
        yield FakeStore(Disk())
        return
    real = ThreadedStore(reactor, FileStore(home, read_state(home)))
    real.startService()
    yield real
    await real.stopService()


@pytest.fixture(params=[0, 30_000], ids=["small", "large"])
def size(request):
    return request.param


@ensureDeferred
async def test_a_store_keeps_the_last_fifty_records_oldest_first(store, size):
    verifyObject(IStore, store)
    for first in range(0, 60, 20):
        records = [record(number, size=size) for number in range(first, first + 20)]
        await store.commit(build_snapshot("job"), records, [])
    recent = await store.read_recent_records(["job", "other"])
    assert (numbers(recent["job"]), recent["other"]) == (list(range(10, 60)), [])


@ensureDeferred
async def test_a_store_forgets_before_it_adds(store, size):
    old = [record(n, job_id, size) for n, job_id in enumerate("aaabbb")]
    await store.commit(build_snapshot(), old, [])
    await store.commit(build_snapshot(), [record(9, "a")], ["a", "b"])
    assert await store.read_recent_records(["a", "b"]) == {
        "a": [record(9, "a")],
        "b": [],
    }
    assert (store.has_history("a"), store.has_history("b")) == (True, False)


def test_a_store_takes_output(store):
    verifyObject(IOutput, store.open_output("job", "r1"))
