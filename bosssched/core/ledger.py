"""Takes changes in order, commits them in batches, and only then lets them be seen."""

from collections.abc import Awaitable, Callable
from typing import Any, Protocol, TypeVar

from attrs import frozen
from twisted.internet.defer import Deferred, succeed
from twisted.logger import Logger
from twisted.python.failure import Failure

from bosssched.core.draft import Draft
from bosssched.core.interfaces import IStore
from bosssched.core.snapshot import Snapshot
from bosssched.errors import SchedulerError, WriteError

T = TypeVar("T")
_MOST_QUEUED = 10_000
_log = Logger()


class Owner(Protocol):
    """What the ledger asks for in each round."""

    def open_draft(self) -> Awaitable[Draft]:
        """Start a draft from the ledger's snapshot."""

    def close_draft(self, draft: Draft) -> None:
        """Add to a draft that has every queued change in it."""

    def act(self, draft: Draft) -> Awaitable[None]:
        """The draft is on disk: do what it calls for. It is answered for after."""

    def rest(self) -> None:
        """No round is wanted for now."""


@frozen
class _Entry:
    change: Callable[[Draft], Any]
    answer: Deferred[Any]
    is_fact: bool


class Ledger:
    def __init__(self, snapshot: Snapshot, store: IStore, owner: Owner) -> None:
        self.snapshot = snapshot
        self.error: str | None = None  # Why the last round failed.
        self.amended = False  # The snapshot holds something that the store lacks.
        self._store = store
        self._owner = owner
        self._queue: list[_Entry] = []
        self._wanted = self._busy = self._must_commit = False
        self._waiting: list[Deferred[None]] = []

    def request(self, change: Callable[[Draft], T]) -> Deferred[T]:
        """Make a change. The result fires once it is on disk, or fails."""
        if len(self._queue) >= _MOST_QUEUED:
            raise SchedulerError("too many changes are waiting for the disk")
        return self._submit(change, is_fact=False)

    def record(self, fact: Callable[[Draft], T]) -> Deferred[T]:
        """Save something that has happened, however many rounds that takes."""
        return self._submit(fact, is_fact=True)

    def turn(self, must_commit: bool = False) -> None:
        """Have a round: now, or after the one that is under way."""
        self._wanted = True
        self._must_commit |= must_commit
        if not self._busy:
            self._busy = True
            Deferred.fromCoroutine(self._work())

    def when_idle(self) -> Deferred[None]:
        if not self._busy:
            return succeed(None)
        self._waiting.append(Deferred())
        return self._waiting[-1]

    def abandon(self) -> None:
        """Give up on the facts that could not be saved."""
        abandoned, self._queue = self._queue, []
        for entry in abandoned:
            entry.answer.errback(WriteError(str(self.error), outcome_unknown=True))

    def _submit(self, change: Callable[[Draft], T], is_fact: bool) -> Deferred[T]:
        entry = _Entry(change, Deferred(), is_fact)
        self._queue.append(entry)
        self.turn()
        return entry.answer

    async def _work(self) -> None:
        while self._wanted:
            self._wanted = False
            await self._round()
        self._busy = False
        self._owner.rest()
        waiting, self._waiting = self._waiting, []
        for waiter in waiting:
            waiter.callback(None)

    async def _round(self) -> None:
        batch: list[_Entry] = []
        results: list[object] = []
        try:
            try:
                draft = await self._owner.open_draft()
            finally:
                batch, self._queue = self._queue, []
            for entry in batch:
                draft, result = _attempt(draft, entry)
                results.append(result)
            self._owner.close_draft(draft)
            if draft.changed or self._must_commit or self.error:
                self._must_commit = False
                await self._store.commit(draft.snapshot, draft.records, draft.forgotten)
                self.amended = False
        except Exception as error:
            self._fail(batch, error)
            return
        if self.error:
            _log.info("the store works again")
        self.snapshot, self.error = draft.snapshot, None
        try:
            await self._owner.act(draft)
        except Exception:
            _log.failure("could not act on a commit")
        for entry, result in zip(batch, results, strict=True):
            if entry.answer.called:
                continue
            if isinstance(result, Failure):
                entry.answer.errback(result)
            else:
                entry.answer.callback(result)

    def _fail(self, batch: list[_Entry], error: Exception) -> None:
        if not isinstance(error, WriteError):
            _log.failure("could not commit")
            error = WriteError(f"internal error: {error!r}", outcome_unknown=True)
        if error.cause != self.error:
            _log.error(
                "{cause}; nothing starts until that is mended", cause=error.cause
            )
        self.error = error.cause
        open_entries = [entry for entry in batch if not entry.answer.called]
        self._queue[:0] = [entry for entry in open_entries if entry.is_fact]
        for entry in open_entries:
            if not entry.is_fact:
                entry.answer.errback(error)


def _attempt(draft: Draft, entry: _Entry) -> tuple[Draft, object]:
    """The draft with the change, and its result; or without, and its failure."""
    fork = draft.fork()
    try:
        return fork, entry.change(fork)
    except SchedulerError:
        refusal = Failure()
        if not draft.changed:
            # It rests on nothing that could yet fail to be saved.
            entry.answer.errback(refusal)
        return draft, refusal
    except Exception:
        return draft, Failure()
