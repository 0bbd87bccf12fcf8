"""Keeps the store's blocking calls off the reactor's thread.

One thread does all the writing, in the order in which it was asked for: a run's
output, then the commit of its record, then the filing of that record. So nothing on
disk needs a lock. A small pool answers questions, from the history of the last commit.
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
from bosssched.store.output import OutputWriter, Position
from bosssched.store.tidying import BLOCK_BYTES, excess_of, find_surplus_one_shots

T = TypeVar("T")
TIDY_BYTES = 2 << 20  # A job is tidied at its first record, and at this much growth.
_READERS = 16  # Enough that a few long reports leave room for quick questions.
_log = Logger()


@implementer(IStore)
class ThreadedStore(Service):
    """*outputs* has each live run's output, by the run's id."""

    def __init__(self, reactor: Any, files: FileStore) -> None:
        self._reactor, self._files = reactor, files
        self.history = files.history
        self.outputs: dict[str, LiveOutput] = {}
        self._writer = ThreadPool(1, 1, "writer")
        self._readers = ThreadPool(1, _READERS, "readers")
        self._is_open = False
        self._tidying = DeferredLock()
        self._until_tidy: Counter[str] = Counter()  # Bytes, by job id.
        self._removals = 0

    def startService(self) -> None:
        super().startService()
        self._writer.start()
        self._readers.start()
        opened = self._chore(self._files.open)
        opened.addCallback(lambda _: setattr(self, "_is_open", True))

    def stopService(self) -> Deferred[None]:
        super().stopService()
        return Deferred.fromCoroutine(self._stop())

    def commit(
        self, snapshot: Snapshot, records: Sequence[Record], forgotten: Collection[str]
    ) -> Deferred[None]:
        def follow_up(_: None) -> None:
            self._removals += len(forgotten)
            for run_id, output in list(self.outputs.items()):
                if output.job_id in forgotten:
                    output.stop_writing()
                    del self.outputs[run_id]
            if records or forgotten:
                self._chore(self._files.file_records)
            if any(record.job_id not in snapshot.jobs for record in records):
                self._tidy_soon(self._tidy_one_shots)  # One has just removed itself.
            for record in records:
                self._note_growth(record, self.outputs.pop(record.run_id, None))

        saved = self._write(self._files.commit, snapshot, records, forgotten)
        return saved.addCallback(follow_up)

    def has_history(self, job_id: str) -> bool:
        return job_id in self.history

    def is_replaced(self) -> bool:
        return self._files.state_writer.is_replaced()

    def recent(self, job_ids: Collection[str]) -> Deferred[dict[str, list[Record]]]:
        def read(history: History) -> dict[str, list[Record]]:
            found = {key: history.of(key).recent() for key in job_ids}
            return {key: [line.record for line in found[key][::-1]] for key in found}

        if not any(map(self.has_history, job_ids)):
            return succeed({key: [] for key in job_ids})
        return Deferred.fromCoroutine(self.ask(read))

    def open_output(self, job_id: str, run_id: str) -> LiveOutput:
        stem = self.history.of(job_id).stem(run_id)
        writer = OutputWriter(stem, self._files.check_home)

        def append(chunks: list[Chunk]) -> Deferred[Position]:
            return self._write(writer.append, chunks)

        self.outputs[run_id] = LiveOutput(job_id, stem, append, self.read)
        return self.outputs[run_id]

    async def ask(self, question: Callable[..., T], *args: Any) -> T:
        """Put a question to the history, which comes as its first argument."""
        if not self._is_open:
            await self.when_written()
        return await self.read(question, self.history, *args)

    def read(self, call: Callable[..., T], *args: Any) -> Deferred[T]:
        """In a reader's thread, unless it is cancelled before its turn."""

        def unless_cancelled() -> Any:
            return None if result.called else call(*args)

        def explain(failure: Failure) -> NoReturn:
            if not isinstance(error := failure.value, OSError):
                failure.raiseException()
            message = f"cannot read {error.filename}: {error.strerror}"
            raise SchedulerError(message, "cannot_read")

        result: Deferred[T] = Deferred()
        deferToThreadPool(self._reactor, self._readers, unless_cancelled).chainDeferred(
            result
        )
        return result.addErrback(explain)

    def when_written(self) -> Deferred[None]:
        """Until the writer has done all that it has been given so far."""
        return self._write(lambda: None)

    async def when_tidy(self) -> None:
        await self._tidying.run(self.when_written)

    async def _stop(self) -> None:
        await self.when_tidy()
        await self._chore(self._files.shed_filed_records)
        self._readers.stop()
        self._writer.stop()

    def _note_growth(self, record: Record, output: LiveOutput | None) -> None:
        """It guesses high: a block for the line, and one for each file of output."""
        printed = output.printed.total() if output else 0
        self._until_tidy[record.job_id] -= printed + (4 if printed else 1) * BLOCK_BYTES
        if self._until_tidy[record.job_id] < 0 and self._files.may_tidy_after(record):
            self._until_tidy[record.job_id] = TIDY_BYTES
            self._tidy_soon(self._tidy, record.job_id)

    def _tidy_soon(self, tidy: Callable[..., Any], *args: object) -> None:
        self._tidying.run(tidy, *args).addErrback(
            lambda failure: _log.failure("could not tidy history", failure)
        )

    async def _tidy(self, job_id: str) -> None:
        while True:
            # This wait comes first: a DeferredLock recurses for each holder that
            # returns at once, and at a stop there may be hundreds.
            await self.when_written()
            if not self.running:
                return
            removals = self._removals
            excess = await self.read(excess_of, self.history.of(job_id))
            # After a removal, the same paths may be those of a new job with the id.
            if removals == self._removals:
                await self._chore(self._files.attempt, excess.remove)
                return

    async def _tidy_one_shots(self) -> None:
        """Delete their surplus histories one at a time, so that commits go on."""
        names = await self._write(self._files.without_job)
        if not self.running:
            return
        for name in await self.read(find_surplus_one_shots, self.history, names):
            if self.running:
                await self._chore(self._files.delete_one_shot, name)

    def _chore(self, call: Callable[..., object], *args: Any) -> Deferred[Any]:
        return self._write(call, *args).addErrback(
            lambda failure: _log.failure("could not keep history", failure)
        )

    def _write(self, call: Callable[..., T], *args: Any) -> Deferred[T]:
        def write() -> tuple[T, History]:
            return call(*args), self._files.history

        # Only on the reactor, so that no answer shows a record before its job's state.
        def publish(written: tuple[T, History]) -> T:
            result, self.history = written
            return result

        return deferToThreadPool(self._reactor, self._writer, write).addCallback(
            publish
        )
