"""The store's threads: what comes in order, and what waits for nothing."""

import os
from threading import Event

from pytest_twisted import async_yield_fixture, ensureDeferred
from twisted.internet import reactor
from twisted.internet.defer import CancelledError
from twisted.internet.threads import deferToThread

from bosssched.daemon import store as module
from bosssched.daemon.store import ThreadedStore
from bosssched.model.streams import Chunk
from bosssched.store import tidying
from bosssched.store.files import FileStore
from bosssched.store.statefile import read_state
from tests.store.samples import build_snapshot, read_numbers_on_disk, record


@async_yield_fixture()
async def store(home):
    files = FileStore(home, read_state(home))
    store = ThreadedStore(reactor, files)
    store.files = files
    store.startService()
    await store.when_tidy()
    yield store
    if store.running:
        await store.stopService()


@ensureDeferred
async def test_a_record_is_not_shown_before_its_commit_has_returned(store):
    written, release = Event(), Event()
    commit = store.files.commit

    def slow_to_return(*changes):
        commit(*changes)
        written.set()
        release.wait()

    store.files.commit = slow_to_return
    done = store.commit(build_snapshot("job"), [record(1)], [])
    await deferToThread(written.wait)
    before = await store.read_recent_records(["job"])
    release.set()
    await done
    assert (before, await store.read_recent_records(["job"])) == (
        {"job": []},
        {"job": [record(1)]},
    )


@ensureDeferred
async def test_a_stop_leaves_no_archived_record_in_the_state_file(store, home):
    await store.commit(build_snapshot("job"), [record(1)], [])
    await store.stopService()
    assert (read_state(home).history, read_numbers_on_disk(home)) == ({}, [1])


@ensureDeferred
async def test_a_stop_gets_past_hundreds_of_jobs_that_wait_to_be_tidied(store, home):
    await store.commit(build_snapshot(), [record(n, f"job{n}") for n in range(400)], [])
    await store.stopService()
    assert len(os.listdir(home.history)) == 400


@ensureDeferred
async def test_a_removed_job_loses_its_output_and_its_live_run_writes_no_more(
    store, home
):
    output = store.open_output("job", "r1")
    output.write(Chunk("stdout", b"before"))
    await store.commit(build_snapshot(), [], ["job"])
    output.write(Chunk("stdout", b"after"))
    output.close()
    await store.when_written()
    assert (os.listdir(home.output), read_state(home).removed_job_ids) == ([], ())


@ensureDeferred
async def test_the_latest_one_shots_keep_their_history_however_old(store, monkeypatch):
    monkeypatch.setattr(tidying, "KEPT_ONE_SHOTS", 3)
    await store.commit(build_snapshot("dormant"), [record(0, "dormant")], [])
    ids = ["e", "a", "d", "b", "c"]
    for years, job_id in enumerate(ids, 1):
        last = record(years * 365 * 86_400, job_id)
        await store.commit(build_snapshot("dormant"), [last], [])
        await store.when_tidy()
    assert [*filter(store.has_history, ["dormant", *ids])] == ["dormant", "d", "b", "c"]


@ensureDeferred
async def test_tidying_delays_no_commit_and_spares_a_new_job_with_the_id(
    store, home, monkeypatch
):
    found, release = Event(), Event()

    def slowly(job):
        excess = tidying.find_excess(job)
        found.set()
        release.wait()
        return excess

    monkeypatch.setattr(tidying, "JOB_BYTES", 0)
    monkeypatch.setattr(module, "find_excess", slowly)
    await store.commit(build_snapshot("job"), [*map(record, range(400))], [])
    await deferToThread(found.wait)
    await store.commit(build_snapshot("job"), [record(900)], ["job"])
    await store.when_written()
    release.set()
    await store.when_tidy()
    assert read_numbers_on_disk(home) == [900]


@ensureDeferred
async def test_slow_reads_delay_no_commit_and_cancelled_ones_are_not_made(store, home):
    release, asked = Event(), []
    slow = [store.run_in_reader(release.wait) for _ in range(20)]
    unwanted = store.run_in_reader(asked.append, 1)
    unwanted.addErrback(lambda failure: failure.trap(CancelledError)).cancel()
    await store.commit(build_snapshot("job"), [record(1)], [])
    assert not any(read.called for read in slow)
    release.set()
    await store.stopService()
    assert asked == []
