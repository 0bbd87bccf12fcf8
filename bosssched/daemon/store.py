"""Runs the store's blocking calls in threads, off the reactor's thread.

One thread does all the writing, in the order in which it was asked for: a run's output,
then the commit of its record, then the archiving of that record. So nothing on disk
needs a lock. A small pool of threads answers queries, from the history as of the last
commit.
"""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from typing import Any, NoReturn, TypeVar

from twisted.application.service import Service
from twisted.internet.defer import Deferred, DeferredLock, succeed
from twisted.internet.threads import deferToThreadPool
from twisted.logger import Logger
from twisted.python.failure import Failure
from zope.interface import implementer

from bosssched.daemon.live_output import LiveOutput
from bosssched.daemon.threads import ThreadPool
from bosssched.errors import SchedulerError
from bosssched.model.record import Record
from bosssched.model.snapshot import Snapshot
from bosssched.model.streams import Chunk
from bosssched.scheduler.interfaces import IStore
from bosssched.store.files import FileStore
from bosssched.store.history import History
from bosssched.store.output import OutputWriter, Position, find_readable_files
from bosssched.store.tidying import BLOCK_BYTES, find_excess, find_surplus_one_shots

T = TypeVar("T")
# To tidy a job is to delete the history and output that are over its limits. That is
# done at its first record since the start, and then whenever it has grown by this much.
TIDY_BYTES = 2 << 20
_MAX_READERS = 16  # Enough that a few long reports leave room for quick queries.
_log = Logger()


@implementer(IStore)
class ThreadedStore(Service):
    """The scheduler's ``IStore``, as a service that wraps a ``FileStore``.

    ``history`` is every job's history as of the last write, and ``outputs`` maps the id
    of each live run to its output. ``IStore`` documents the methods that it declares.
    """

    def __init__(self, reactor: Any, files: FileStore) -> None:
        self._reactor, self._files = reactor, files
        self.history = files.history
        self.outputs: dict[str, LiveOutput] = {}
        self._writer = ThreadPool(1, 1, "writer")
        self._readers = ThreadPool(1, _MAX_READERS, "readers")
        self._is_open = False  # True once the work left by earlier daemons is done.
        self._tidy_lock = DeferredLock()
        self._bytes_until_tidy: Counter[str] = Counter()  # By job id.
        self._removal_count = 0  # How many jobs' histories were removed: see _tidy_job.

    def startService(self) -> None:
        super().startService()
        self._writer.start()
        self._readers.start()
        opened = self._run_housekeeping(self._files.open)
        opened.addCallback(lambda _: setattr(self, "_is_open", True))

    def stopService(self) -> Deferred[None]:
        super().stopService()
        return Deferred.fromCoroutine(self._stop())

    def commit(
        self,
        snapshot: Snapshot,
        records: Sequence[Record],
        removed_ids: Collection[str],
    ) -> Deferred[None]:
        def after_commit(_: None) -> None:
            self._removal_count += len(removed_ids)
            for run_id, output in list(self.outputs.items()):
                if output.job_id in removed_ids:
                    output.stop_writing()
                    del self.outputs[run_id]
            if records or removed_ids:
                self._run_housekeeping(self._files.archive_records)
            # A record without a job may be from a one-shot that has removed itself.
            if any(record.job_id not in snapshot.jobs for record in records):
                self._queue_tidying(self._tidy_one_shots)
            for record in records:
                self._count_growth(record, self.outputs.pop(record.run_id, None))

        saved = self._write(self._files.commit, snapshot, records, removed_ids)
        return saved.addCallback(after_commit)

    def has_history(self, job_id: str) -> bool:
        return job_id in self.history

    def is_replaced(self) -> bool:
        return self._files.state_writer.is_replaced()

    def read_recent_records(
        self, job_ids: Collection[str]
    ) -> Deferred[dict[str, list[Record]]]:
        def read(history: History) -> dict[str, list[Record]]:
            found = {
                job_id: history.for_job(job_id).read_recent_lines()
                for job_id in job_ids
            }
            return {
                job_id: [line.record for line in found[job_id][::-1]]
                for job_id in found
            }

        if not any(map(self.has_history, job_ids)):
            return succeed({job_id: [] for job_id in job_ids})
        return Deferred.fromCoroutine(self.query_history(read))

    def open_output(self, job_id: str, run_id: str) -> LiveOutput:
        stem = self.history.for_job(job_id).get_output_stem(run_id)
        writer = OutputWriter(stem, self._files.check_home)

        def append(chunks: list[Chunk]) -> Deferred[Position]:
            return self._write(writer.append, chunks)

        self.outputs[run_id] = LiveOutput(job_id, stem, append, self.run_in_reader)
        return self.outputs[run_id]

    def find_output_files(self, job_id: str, run_id: str) -> Deferred[dict[str, str]]:
        stem = self.history.for_job(job_id).get_output_stem(run_id)
        # Ask in the writer thread, so that the record is archived first. On a nearly
        # full disk, only archiving writes the output.
        return self._write(find_readable_files, stem)

    async def query_history(self, query: Callable[..., T], *args: Any) -> T:
        """Return ``query(history, *args)``, called in a reader thread."""
        if not self._is_open:
            await self.when_written()
        return await self.run_in_reader(query, self.history, *args)

    def run_in_reader(self, call: Callable[..., T], *args: Any) -> Deferred[T]:
        """Call ``call(*args)`` in a reader thread, unless it is cancelled first.

        An OSError becomes a SchedulerError that can be sent to a client.
        """

        def call_unless_cancelled() -> Any:
            return None if result.called else call(*args)

        def convert_os_error(failure: Failure) -> NoReturn:
            if not isinstance(error := failure.value, OSError):
                failure.raiseException()
            message = f"cannot read {error.filename}: {error.strerror}"
            raise SchedulerError(message, "cannot_read")

        result: Deferred[T] = Deferred()
        called = deferToThreadPool(self._reactor, self._readers, call_unless_cancelled)
        called.chainDeferred(result)
        return result.addErrback(convert_os_error)

    def when_written(self) -> Deferred[None]:
        """Fire when the writer thread has done all that it has been given so far."""
        return self._write(lambda: None)

    async def when_tidy(self) -> None:
        """Wait until all the tidying and writing queued so far is done."""
        await self._tidy_lock.run(self.when_written)

    async def _stop(self) -> None:
        """Finish the queued work, drop archived records from state.json, and stop."""
        await self.when_tidy()
        await self._run_housekeeping(self._files.drop_archived_records)
        self._readers.stop()
        self._writer.stop()

    def _count_growth(self, record: Record, output: LiveOutput | None) -> None:
        """Count the disk space that a run has added, and tidy its job if that is due.

        The estimate is high: all that was printed, plus one block for the record's line
        and one for each of the three output files.
        """
        printed = output.printed.total() if output else 0
        blocks, job_id = 4 if printed else 1, record.job_id
        self._bytes_until_tidy[job_id] -= printed + blocks * BLOCK_BYTES
        if self._bytes_until_tidy[job_id] < 0 and self._files.can_tidy_after(record):
            self._bytes_until_tidy[job_id] = TIDY_BYTES
            self._queue_tidying(self._tidy_job, job_id)

    def _queue_tidying(self, tidy: Callable[..., Any], *args: object) -> None:
        """Call *tidy* after any earlier tidying has finished, and log a failure."""
        self._tidy_lock.run(tidy, *args).addErrback(
            lambda failure: _log.failure("could not delete old history", failure)
        )

    async def _tidy_job(self, job_id: str) -> None:
        """Delete the history and output that put a job over its limits.

        The slow search runs in a reader thread, so that it delays no commit.
        """
        while True:
            # Wait before returning for any reason. A DeferredLock recurses for each
            # holder that returns without waiting, and at a stop hundreds may be queued.
            await self.when_written()
            if not self.running:
                return
            removal_count = self._removal_count
            excess = await self.run_in_reader(find_excess, self.history.for_job(job_id))
            # If a job was removed meanwhile, the paths may belong to a new job with
            # the same id, so look again.
            if removal_count == self._removal_count:
                await self._run_housekeeping(
                    self._files.try_housekeeping, excess.remove
                )
                return

    async def _tidy_one_shots(self) -> None:
        """Delete the oldest histories of removed one-shots, beyond the number kept.

        They are deleted one at a time, so that commits can come in between.
        """
        names = await self._write(self._files.list_histories_without_job)
        if not self.running:
            return
        for name in await self.run_in_reader(
            find_surplus_one_shots, self.history, names
        ):
            if self.running:
                await self._run_housekeeping(self._files.delete_one_shot_history, name)

    def _run_housekeeping(
        self, call: Callable[..., object], *args: Any
    ) -> Deferred[Any]:
        """Call *call* in the writer thread, and only log a failure."""
        return self._write(call, *args).addErrback(
            lambda failure: _log.failure("could not update the history files", failure)
        )

    def _write(self, call: Callable[..., T], *args: Any) -> Deferred[T]:
        """Call *call* in the writer thread, and then update ``history``."""

        def write() -> tuple[T, History]:
            return call(*args), self._files.history

        # ``history`` changes on the reactor's thread, in the same turn as the engine's
        # snapshot, so that no reply shows a record before its job's new state.
        def publish(written: tuple[T, History]) -> T:
            result, self.history = written
            return result

        return deferToThreadPool(self._reactor, self._writer, write).addCallback(
            publish
        )
