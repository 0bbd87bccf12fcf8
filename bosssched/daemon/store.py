"""Keeps the store's blocking calls off the reactor's thread."""

from collections.abc import Callable, Collection, Sequence
from typing import Any, TypeVar

from twisted.application.service import Service
from twisted.internet.defer import Deferred, succeed
from twisted.internet.threads import deferToThreadPool
from twisted.logger import Logger
from twisted.python.failure import Failure
from twisted.python.threadpool import ThreadPool
from zope.interface import implementer

from bosssched.core.instant import Instant
from bosssched.core.interfaces import IStore
from bosssched.core.record import Record
from bosssched.core.snapshot import Snapshot
from bosssched.daemon.memory import return_free_memory
from bosssched.store.files import FileStore

T = TypeVar("T")
_log = Logger()


@implementer(IStore)
class ThreadedStore(Service):
    """One thread writes. Another reads, so that no client can hold up a commit."""

    def __init__(self, reactor: Any, files: FileStore) -> None:
        self._reactor = reactor
        self.files = files
        self._in_commit: set[str] = set()  # Run ids.
        self._readers: list[Deferred[None]] = []
        self._tidying = False
        self._has_large_start = files.is_untidy
        self._writer = ThreadPool(0, 1, "store-writer")
        self._reader = ThreadPool(0, 1, "store-reader")

    def startService(self) -> None:
        super().startService()
        self._writer.start()
        self._reader.start()
        self._writer.callInThread(self.files.spare_the_backup)
        self._tidy()

    def stopService(self) -> None:
        super().stopService()
        self._writer.stop()
        self._reader.stop()

    def commit(
        self, snapshot: Snapshot, records: Sequence[Record], forgotten: Collection[str]
    ) -> Deferred[None]:
        done = self._call(self._writer, self.files.commit, snapshot, records, forgotten)
        if not records:
            return done
        self._in_commit = {record.run_id for record in records}
        done.addBoth(self._end_commit)
        return done.addCallback(self._tidy_if_needed)

    def history(
        self, job_id: str | None, limit: int, failed: bool
    ) -> Deferred[list[Record]]:
        read = self._call(self._reader, self.files.history, job_id, limit, failed)
        return read.addCallback(self._hold_back)

    def has_history(self, job_id: str) -> bool:
        return self.files.has_history(job_id)

    def has_run(self, job_id: str, slot: Instant) -> bool:
        return self.files.has_run(job_id, slot)

    def _hold_back(self, records: list[Record]) -> Deferred[list[Record]]:
        """A record must not be seen before the state that was committed with it."""
        if self._in_commit.isdisjoint(record.run_id for record in records):
            return succeed(records)
        self._readers.append(Deferred())
        return self._readers[-1].addCallback(lambda _: records)

    def _end_commit(self, result: T) -> T:
        self._in_commit = set()
        while self._readers:
            self._reactor.callLater(0, self._readers.pop().callback, None)
        return result

    def _tidy_if_needed(self, _: None) -> None:
        if not self._tidying and self.files.is_untidy:
            self._tidy()

    def _tidy(self, more: bool = True) -> None:
        """A step at a time, so that commits get their turn in between."""
        self._tidying = bool(more and self.running)
        if self._tidying:
            step = self._call(self._writer, self.files.tidy)
            step.addCallback(self._tidy).addErrback(self._tidy_failed)
        elif self._has_large_start:
            self._has_large_start = False
            return_free_memory()

    def _tidy_failed(self, failure: Failure) -> None:
        self._tidying = False
        _log.failure("could not tidy", failure)

    def _call(
        self, pool: ThreadPool, call: Callable[..., T], *args: Any
    ) -> Deferred[T]:
        return deferToThreadPool(self._reactor, pool, call, *args)
