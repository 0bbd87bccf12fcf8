"""The store as the one thread that writes sees it.

state.json is the one commit point. All else is a chore that follows a commit: it may
fail, or be cut off by a crash, and is then done again from what state.json says.
"""

import errno
import os
import time
from collections.abc import Callable, Collection, Sequence
from functools import partial

from attrs import evolve

from bosssched.errors import WriteError
from bosssched.home import Home
from bosssched.model.codec import encode
from bosssched.model.job import Job
from bosssched.model.record import Record, Status
from bosssched.model.snapshot import HomeState, Snapshot
from bosssched.store import durable
from bosssched.store.history import History
from bosssched.store.migration import migrate
from bosssched.store.state_writer import StateWriter
from bosssched.store.statefile import FORMAT, Contents, EncodedJob, document
from bosssched.store.tidying import protected
from bosssched.text import quoted

# Each commit rewrites the records that can't be filed, so a job may hold only so much.
HELD_BYTES = 1 << 20
_RECORD_BYTES = 500  # About what one takes without its tails.


class FileStore:
    """*history* is replaced at each change, so a reader may keep the one it has."""

    def __init__(
        self,
        home: Home,
        contents: Contents,
        complain: Callable[[str], None] = lambda message: None,
        has_home: Callable[[], bool] = lambda: True,
    ) -> None:
        self._home, self._complain, self._has_home = home, complain, has_home
        self.state_writer = StateWriter(home.state, contents.checksum)
        self.history = History.open(
            home, contents.records(), contents.forgotten, complain
        )
        self._unmigrated = set() if contents.format else set(self.history.names)
        self._opened_old_format = bool(self._unmigrated)
        self._snapshot = contents.snapshot()
        self._jobs = {job.id: EncodedJob.of(job) for job in contents.jobs}
        self._backed_up: object = [], HomeState()  # An empty home needs no backup.
        self._has_filed = False  # Whether state.json has records that have been filed.
        self._last_complaint = ""

    def open(self) -> None:
        """Finish whatever an earlier daemon, or an earlier version, has left to do."""
        self._spare_the_backup()
        self._back_up()
        self.file_records()
        self.shed_filed_records()

    def commit(
        self, snapshot: Snapshot, records: Sequence[Record], forgotten: Collection[str]
    ) -> None:
        self._save(snapshot, self.history.after(records, forgotten))
        self._back_up()

    def file_records(self) -> None:
        """Bring history/ and output/ in line with the last commit."""
        self._delete_forgotten()
        self._migrate()
        held = {}
        for name, records in self.history.held.items():
            job = self.history.named(name)
            if job.has_files and self.attempt(job.file):
                self._has_filed = True
            else:
                held[name] = self._within_limit(records)
        self.history = evolve(self.history, held=held)

    def shed_filed_records(self) -> None:
        """Drop filed records from state.json. Between runs, the next commit does so."""
        if self._has_filed:
            self.attempt(self._save, self._snapshot, self.history)

    def may_tidy_after(self, record: Record) -> bool:
        """Whether to tidy its job. The start that migrates a home deletes nothing."""
        # An interrupted run may be one that the earlier version began.
        has_run = record.ran and record.status is not Status.INTERRUPTED
        return has_run or not self._opened_old_format

    def without_job(self) -> list[str]:
        """The names of the histories that one-shots have left."""
        return self.history.without(self._jobs)

    def delete_one_shot(self, name: str) -> None:
        """Delete the history that a one-shot left, unless a job has its id again."""
        job = self.history.named(name)
        last = job.last()
        if last is None or job.held or last.record.job_id in self._jobs:
            return
        if self.attempt(job.delete):
            self.history = evolve(self.history, names=self.history.names - {name})

    def attempt(self, chore: Callable[..., object], *args: object) -> bool:
        """Do what no commit depends on, and say whether it worked."""
        try:
            self.check_home()
            chore(*args)
        except (OSError, WriteError) as error:
            cause = error.cause if isinstance(error, WriteError) else str(error)
            if cause != self._last_complaint:
                self._complain(f"{cause}; jobs go on, and it will be tried again")
            self._last_complaint = cause
            return False
        return True

    def check_home(self) -> None:
        """Another daemon may own what is now at the home's path."""
        if not self._has_home():
            raise OSError(errno.ENOENT, "the home was removed or replaced")

    def _within_limit(self, records: tuple[Record, ...]) -> tuple[Record, ...]:
        """Each commit writes held records again, so the oldest give way at a limit."""
        must_stay, kept, room = protected(records[::-1]), [], HELD_BYTES
        for record in reversed(records):
            room -= _RECORD_BYTES + len(record.stdout) + len(record.stderr)
            if room >= 0 or record.run_id in must_stay:
                kept.append(record)
            else:
                self._complain(
                    f"job {quoted(record.job_id)}: run {record.run_id} "
                    f"({record.status}) could not be filed, and is no longer held"
                )
        return tuple(reversed(kept))

    def _migrate(self) -> None:
        """A job whose migration fails, as on a full disk, is tried at each filing."""
        for name in sorted(self._unmigrated):
            job = self.history.named(name)
            is_removed = name not in self.history.names
            if is_removed or self.attempt(migrate, job, self._complain):
                self._unmigrated.remove(name)
                self._has_filed = True

    def _delete_forgotten(self) -> None:
        history = self.history
        left = {
            name: job_id
            for name, job_id in history.forgotten.items()
            if not self.attempt(history.named(name).delete)
        }
        if left != history.forgotten:
            # Saved at once, or a restart would delete what a new job with the id files.
            self.attempt(self._save, self._snapshot, evolve(history, forgotten=left))

    def _save(self, snapshot: Snapshot, history: History) -> None:
        jobs = {key: self._encoded(job) for key, job in snapshot.jobs.items()}
        text = document(
            (each.text for each in jobs.values()),
            history.held.values(),
            removed_runs=list(snapshot.removed_runs.values()),
            hooks=list(snapshot.hooks.values()),
            forgotten=sorted(history.forgotten.values()),
            **encode(snapshot.home),
            format=None if self._unmigrated else FORMAT,
        )
        was_using_spare = self.state_writer.is_using_spare
        self._write(self._home.state, partial(self.state_writer.write, text))
        if self.state_writer.is_using_spare and not was_using_spare:
            self._complain(
                f"the current jobs are saved in {self.state_writer.spare_path}"
            )
        self._snapshot, self._jobs, self.history = snapshot, jobs, history
        self._has_filed = False

    def _encoded(self, job: Job) -> EncodedJob:
        known = self._jobs.get(job.id)
        return known if known and known.job is job else EncodedJob.of(job)

    def _back_up(self) -> None:
        if self.state_writer.is_using_spare:
            self._backed_up = None  # The backup may have been replaced as well.
            return
        home = self._snapshot.home
        lasting = HomeState(notify=home.notify, paused=home.paused)
        texts = [each.backup_text for each in self._jobs.values()]
        if (texts, lasting) != self._backed_up:
            text = document(texts, (), **encode(lasting))
            path = self._home.backup
            if self.attempt(self._write, path, partial(durable.replace, path, text)):
                self._backed_up = texts, lasting

    def _spare_the_backup(self) -> None:
        """If state.json is gone, keep the backup from being overwritten, and say so."""
        home = self._home
        if os.path.exists(home.backup) and not os.path.lexists(home.state):
            spare = f"{home.backup}.{time.strftime('%Y%m%dT%H%M%S')}"
            is_spared = self.attempt(os.rename, home.backup, spare)
            self._complain(
                f"{home.state} is missing; to get its jobs back, stop the daemon "
                f"and copy {spare if is_spared else home.backup} to it"
            )

    def _write(self, path: str, replace: Callable[[], None]) -> None:
        """Call *replace* to give *path* new contents durably, or raise WriteError."""
        is_renamed = False
        try:
            self.check_home()
            replace()
            is_renamed = True
            durable.sync(self._home.path)
        except OSError as error:
            cause = f"cannot write {path}: {error.strerror}"
            raise WriteError(cause, outcome_unknown=is_renamed) from None
