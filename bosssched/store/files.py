"""The store: state.json as the one commit point, with history/ behind it."""

import heapq
import os
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from itertools import accumulate, chain, islice

from attrs import evolve, frozen

from bosssched.core.instant import Instant
from bosssched.core.record import KEPT_RECORDS, Record
from bosssched.core.snapshot import Hook, RemovedRun, Snapshot
from bosssched.errors import WriteError
from bosssched.home import Home
from bosssched.store.archive import Archive, file_name
from bosssched.store.durable import stage, sync
from bosssched.store.statefile import (
    Contents,
    EncodedJob,
    EncodedRecord,
    document,
)

INLINE_BYTES = 64 * 1024
_RECORDS_PER_TIDY = 8  # A commit may have to wait for this many to be synced.


@frozen
class _Saved:
    """What state.json holds. Replaced whole, so that readers need no lock."""

    jobs: dict[str, EncodedJob]
    history: dict[str, tuple[EncodedRecord, ...]]
    removed_runs: list[RemovedRun]
    hooks: list[Hook]
    forgotten: frozenset[str]

    def history_exceeds(self, size: int) -> bool:
        sizes = (len(each.text) for kept in self.history.values() for each in kept)
        return any(total > size for total in accumulate(sizes))


class FileStore:
    """One thread may commit and tidy while others read."""

    def __init__(
        self,
        home: Home,
        contents: Contents,
        complain: Callable[[str], None] = lambda message: None,
        may_write: Callable[[], bool] = lambda: True,
    ) -> None:
        self._home = home
        self._complain, self._may_write = complain, may_write
        self._archive = Archive(home.history, self._note_damage)
        self._damaged: set[str] = set()
        self._last_complaint = ""
        self._shrinks = False
        self._moving: list[str] = []  # Jobs whose records are on their way out.
        self._backed_up: list[tuple[bytes, bool]] | None = None
        self._saved = _Saved(
            {job.id: EncodedJob.of(job, None) for job in contents.jobs},
            {
                job_id: tuple(map(EncodedRecord, records))
                for job_id, records in contents.history.items()
                if records
            },
            list(contents.removed_runs),
            list(contents.hooks),
            frozenset(contents.forgotten),
        )

    def spare_the_backup(self) -> None:
        """If state.json is gone, keep the backup from being overwritten, and say so."""
        home = self._home
        if os.path.exists(home.backup) and not os.path.lexists(home.state):
            spare = f"{home.backup}.{time.strftime('%Y%m%dT%H%M%S')}"
            self._attempt(lambda: os.rename(home.backup, spare))
            self._complain(
                f"{home.state} is missing; to get its jobs back, stop the daemon "
                f"and copy {spare if os.path.exists(spare) else home.backup} to it"
            )

    def commit(
        self, snapshot: Snapshot, records: Sequence[Record], forgotten: Collection[str]
    ) -> None:
        old = self._saved
        jobs = {}
        for job_id, job in snapshot.jobs.items():
            known = old.jobs.get(job_id)
            if known is None or known.job is not job:
                known = EncodedJob.of(job, known)
            jobs[job_id] = known
        history = old.history.copy()
        for job_id in forgotten:
            history.pop(job_id, None)
        for record in records:
            kept = (*history.get(record.job_id, ()), EncodedRecord(record))
            history[record.job_id] = kept[-KEPT_RECORDS:]
        self._write(
            _Saved(
                jobs,
                history,
                list(snapshot.removed_runs.values()),
                list(snapshot.hooks.values()),
                old.forgotten.union(filter(self._archive.has, forgotten)),
            )
        )
        self._attempt(self._back_up)
        self._attempt(self._forget)

    @property
    def is_untidy(self) -> bool:
        return self._saved.history_exceeds(INLINE_BYTES)

    def tidy(self) -> bool:
        """Do a little of what no commit needs to wait for; true if there is more.

        It can fail without harm.
        """
        if self._backed_up is None and self._saved.jobs:
            self._attempt(self._back_up)
        self._attempt(self._forget)
        if not self._moving and self.is_untidy and self._may_write():
            self._moving = list(self._saved.history)
            # The next commit drops what has moved. Write sooner only to halve the file.
            jobs = self._saved.jobs.values()
            self._shrinks = self._saved.history_exceeds(sum(len(j.spec) for j in jobs))
        if self._moving:
            self._move_some_history_out()
            if not self._moving and self._shrinks:
                self._attempt(lambda: self._write(self._saved))
        return bool(self._moving)

    def history(self, job_id: str | None, limit: int, failed: bool) -> list[Record]:
        saved = self._saved
        if job_id is not None:
            newest = self._newest_first(saved, job_id)
        else:
            known = {*saved.history, *saved.forgotten}
            others = set(self._archive.shelves()).difference(map(file_name, known))
            newest = heapq.merge(
                *(self._newest_first(saved, each) for each in sorted(known)),
                *(self._archive.newest_first(shelf, ()) for shelf in sorted(others)),
                key=lambda record: record.finished_at,
                reverse=True,
            )
        wanted = (each for each in newest if each.status.is_failure or not failed)
        return list(islice(wanted, limit))[::-1]

    def has_history(self, job_id: str) -> bool:
        saved = self._saved
        return job_id in saved.history or (
            job_id not in saved.forgotten and self._archive.has(job_id)
        )

    def has_run(self, job_id: str, slot: Instant) -> bool:
        records = self._newest_first(self._saved, job_id)
        return any(record.slot == slot and record.ran for record in records)

    def damaged_files(self) -> list[str]:
        """Those found so far that are still there."""
        return [path for path in sorted(self._damaged) if os.path.lexists(path)]

    def _newest_first(self, saved: _Saved, job_id: str) -> Iterator[Record]:
        held = [each.record for each in saved.history.get(job_id, ())]
        if job_id in saved.forgotten:
            return reversed(held)
        return chain(
            reversed(held), self._archive.newest_first(file_name(job_id), held)
        )

    def _write(self, new: _Saved) -> None:
        parts = document(
            (each.spec + each.state for each in new.jobs.values()),
            new.history,
            removed_runs=new.removed_runs,
            hooks=new.hooks,
            forgotten=sorted(new.forgotten),
        )
        self._replace(self._home.state, parts)
        self._saved = new

    def _replace(self, path: str, parts: Iterator[bytes]) -> None:
        if not self._may_write():
            raise WriteError(f"cannot write {path}: the home was removed or replaced")
        renamed = False
        try:
            os.replace(stage(path, parts), path)
            renamed = True
            sync(self._home.path)
        except OSError as error:
            cause = f"cannot write {path}: {error.strerror}"
            raise WriteError(cause, outcome_unknown=renamed) from None

    def _back_up(self) -> None:
        jobs = self._saved.jobs.values()
        specs = [(each.spec, each.job.is_spent) for each in jobs]
        if specs != (self._backed_up or []):
            self._replace(self._home.backup, document(e.for_backup() for e in jobs))
            self._backed_up = specs

    def _forget(self) -> None:
        if self._saved.forgotten and self._may_write():
            for job_id in self._saved.forgotten:
                self._archive.forget(job_id)
            self._write(evolve(self._saved, forgotten=frozenset()))

    def _move_some_history_out(self) -> None:
        saved, moved = self._saved, 0
        history = saved.history.copy()

        def move(job_id: str) -> None:
            self._archive.add(job_id, [each.record for each in history[job_id]])
            del history[job_id]

        while self._moving and moved < _RECORDS_PER_TIDY:
            job_id = self._moving.pop()
            if job_id in history and job_id not in saved.forgotten:
                moved += len(history[job_id])
                self._attempt(partial(move, job_id))
        # Until its next write state.json has these records too, which is harmless.
        self._saved = evolve(saved, history=history)

    def _attempt(self, chore: Callable[[], None]) -> None:
        try:
            chore()
        except (OSError, WriteError) as error:
            cause = error.cause if isinstance(error, WriteError) else str(error)
            if cause != self._last_complaint:
                self._complain(f"{cause}; no job or record is lost")
            self._last_complaint = cause

    def _note_damage(self, path: str, cause: str) -> None:
        if path not in self._damaged:
            self._damaged.add(path)
            self._complain(f"damaged history, left as it is: {path}: {cause}")
