from threading import Event

from pytest_twisted import ensureDeferred
from twisted.internet import reactor
from twisted.internet.threads import deferToThread

from bosssched.daemon.store import ThreadedStore
from bosssched.store.files import FileStore
from bosssched.store.statefile import read_state
from tests.store.samples import numbers, record, snapshot_of


@ensureDeferred
async def test_a_record_is_not_shown_before_its_commit_has_returned(home):
    written, release, order = Event(), Event(), []

    class SlowToReturn(FileStore):
        def commit(self, *changes):
            super().commit(*changes)
            written.set()
            release.wait()

    store = ThreadedStore(reactor, SlowToReturn(home, read_state(home)))
    store.startService()
    store.commit(snapshot_of("job"), [record(1)], []).addCallback(order.append)
    await deferToThread(written.wait)
    read = store.history("job", 9, False).addCallback(numbers).addCallback(order.append)
    await store.history("other", 9, False)  # It is answered meanwhile.
    release.set()
    await read
    store.stopService()
    assert order == [None, [1]]
