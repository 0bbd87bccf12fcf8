"""`FileStore`, which the daemon's one writer thread uses to change a home's files.

Writing state.json is the only commit point. Everything else (archiving, deleting,
migrating, backing up) is housekeeping that follows a commit. Housekeeping may fail or
be cut off by a crash, and is then redone from what state.json says.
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
from bosssched.store.migration import add_missing_health, migrate_job_history
from bosssched.store.state_writer import StateWriter
from bosssched.store.statefile import (
    FORMAT,
    EncodedJob,
    StateContents,
    format_state_file,
)
from bosssched.store.tidying import find_protected_run_ids
from bosssched.text import quote_text

# The most that one job's unarchived records may take. They stay in state.json while
# archiving fails, and every commit rewrites them all.
MAX_UNARCHIVED_BYTES = 1 << 20
_RECORD_OVERHEAD_BYTES = 500  # The rough size of a record without its tails.


class FileStore:
    """Commits snapshots to state.json, and keeps history/ and output/ in step with it.

    The attribute ``history`` is replaced at each change and never modified, so another
    thread may go on reading an earlier value.

    *contents* is state.json as it was loaded. *warn* logs a message. *has_home* returns
    whether the directory at the home's path is still the one that this daemon locked.
    """

    def __init__(
        self,
        home: Home,
        contents: StateContents,
        warn: Callable[[str], None] = lambda message: None,
        has_home: Callable[[], bool] = lambda: True,
    ) -> None:
        self._home, self._warn, self._has_home = home, warn, has_home
        self.state_writer = StateWriter(home.state, contents.checksum)
        self.history = History.open(
            home, contents.iter_records(), contents.removed_job_ids, warn
        )
        # The directory names of the histories that are in an earlier version's format.
        self._unmigrated_names = set() if contents.format else set(self.history.names)
        self._opened_old_format = bool(self._unmigrated_names)
        contents = add_missing_health(contents, self.history, time.time_ns())
        self._snapshot = contents.build_snapshot()
        self._encoded_jobs = {job.id: EncodedJob.from_job(job) for job in contents.jobs}
        # The job texts and home state last written to the backup, or None if unknown.
        # The first value describes an empty home, so that such a home gets no backup.
        self._last_backup: object = [], HomeState()
        self._state_has_archived_records = False
        self._last_warning = ""

    @property
    def snapshot(self) -> Snapshot:
        """The state as it was loaded, or as of the last commit."""
        return self._snapshot

    def open(self) -> None:
        """Finish the housekeeping that an earlier daemon or version left undone."""
        self._preserve_orphaned_backup()
        self._back_up()
        self.archive_records()
        self.drop_archived_records()

    def commit(
        self,
        snapshot: Snapshot,
        records: Sequence[Record],
        removed_ids: Collection[str],
    ) -> None:
        """Write *snapshot* and the new *records* to state.json, or raise WriteError.

        *removed_ids* has the ids of removed jobs whose history is to be deleted. The
        deleting, and the archiving of the records, are left to ``archive_records``.
        """
        self._save(snapshot, self.history.with_changes(records, removed_ids))
        self._back_up()

    def archive_records(self) -> None:
        """Bring history/ and output/ up to date with the last commit.

        This deletes the histories of removed jobs, migrates old histories, and archives
        records. A record that can't be archived stays in state.json for the next try.
        """
        self._delete_removed_histories()
        self._migrate()
        unarchived = {}
        for name, records in self.history.unarchived.items():
            job = self.history.for_directory(name)
            if job.owns_directories and self.try_housekeeping(job.archive):
                self._state_has_archived_records = True
            else:
                unarchived[name] = self._trim_unarchived(records)
        self.history = evolve(self.history, unarchived=unarchived)

    def drop_archived_records(self) -> None:
        """Rewrite state.json without the records that have been archived.

        Only a start and a stop need this, because any commit does the same.
        """
        if self._state_has_archived_records:
            self.try_housekeeping(self._save, self._snapshot, self.history)

    def can_tidy_after(self, record: Record) -> bool:
        """Return whether *record* may trigger the tidying of its job's history.

        In a home that this daemon migrated, only a new run may, so that an upgrade
        alone deletes nothing.
        """
        # An interrupted run may be one that the earlier version began.
        has_run = record.ran and record.status is not Status.INTERRUPTED
        return has_run or not self._opened_old_format

    def list_histories_without_job(self) -> list[str]:
        """Return the directory names of the histories whose job no longer exists.

        They are left by one-shots that deleted themselves.
        """
        return self.history.list_names_except(self._encoded_jobs)

    def delete_one_shot_history(self, name: str) -> None:
        """Delete the history that a one-shot left, unless a new job has its id."""
        job = self.history.for_directory(name)
        last_line = job.find_last_line()
        if (
            last_line is None
            or job.unarchived
            or last_line.record.job_id in self._encoded_jobs
        ):
            return
        if self.try_housekeeping(job.delete):
            self.history = evolve(self.history, names=self.history.names - {name})

    def try_housekeeping(self, task: Callable[..., object], *args: object) -> bool:
        """Call *task*, which no commit depends on, and return whether it worked.

        A failure is logged, unless it has the same cause as the last one.
        """
        try:
            self.check_home()
            task(*args)
        except (OSError, WriteError) as error:
            cause = error.cause if isinstance(error, WriteError) else str(error)
            if cause != self._last_warning:
                self._warn(
                    f"{cause}; jobs still run, and the daemon will try this again"
                )
            self._last_warning = cause
            return False
        return True

    def check_home(self) -> None:
        """Raise OSError if the home was removed or replaced.

        Call this before a write, since another daemon may own the directory that is now
        at the home's path.
        """
        if not self._has_home():
            raise OSError(errno.ENOENT, "the home was removed or replaced")

    def _trim_unarchived(self, records: tuple[Record, ...]) -> tuple[Record, ...]:
        """Return a job's unarchived records without the oldest that exceed the limit.

        The records that ``tidying`` protects always stay. Each dropped one is logged.
        """
        protected_ids, kept, bytes_left = (
            find_protected_run_ids(records[::-1]),
            [],
            MAX_UNARCHIVED_BYTES,
        )
        for record in reversed(records):
            bytes_left -= (
                _RECORD_OVERHEAD_BYTES + len(record.stdout) + len(record.stderr)
            )
            if bytes_left >= 0 or record.run_id in protected_ids:
                kept.append(record)
            else:
                self._warn(
                    f"job {quote_text(record.job_id)}: run {record.run_id} "
                    f"({record.status}) could not be written to the history files, "
                    "and its record is lost"
                )
        return tuple(reversed(kept))

    def _migrate(self) -> None:
        """Migrate each history that is still in an earlier version's format.

        One that fails, as on a full disk, is tried again whenever records are archived.
        """
        for name in sorted(self._unmigrated_names):
            job = self.history.for_directory(name)
            is_removed = name not in self.history.names
            if is_removed or self.try_housekeeping(
                migrate_job_history, job, self._warn
            ):
                self._unmigrated_names.remove(name)
                self._state_has_archived_records = True

    def _delete_removed_histories(self) -> None:
        """Delete the files of removed jobs, and save which are still to be deleted."""
        history = self.history
        undeleted = {
            name: job_id
            for name, job_id in history.pending_deletions.items()
            if not self.try_housekeeping(history.for_directory(name).delete)
        }
        if undeleted != history.pending_deletions:
            # Save at once. Otherwise a restart would delete the directory again, along
            # with the records that a new job with the same id has archived there.
            self.try_housekeeping(
                self._save, self._snapshot, evolve(history, pending_deletions=undeleted)
            )

    def _save(self, snapshot: Snapshot, history: History) -> None:
        """Write state.json, or raise WriteError.

        *snapshot* and *history* become the current ones only if the write succeeds.
        """
        jobs = {key: self._encode_job(job) for key, job in snapshot.jobs.items()}
        text = format_state_file(
            (encoded.text for encoded in jobs.values()),
            history.unarchived.values(),
            removed_runs=list(snapshot.removed_runs.values()),
            hooks=list(snapshot.hooks.values()),
            forgotten=sorted(history.pending_deletions.values()),
            **encode(snapshot.home),
            format=None if self._unmigrated_names else FORMAT,
        )
        was_using_spare = self.state_writer.is_using_spare
        self._write(self._home.state, partial(self.state_writer.write, text))
        if self.state_writer.is_using_spare and not was_using_spare:
            self._warn(
                "state.json was replaced, so the daemon's current jobs are saved in "
                f"{self.state_writer.spare_path}"
            )
        self._snapshot, self._encoded_jobs, self.history = snapshot, jobs, history
        self._state_has_archived_records = False

    def _encode_job(self, job: Job) -> EncodedJob:
        """Return the job's JSON text, reused from the last save if it is unchanged."""
        cached = self._encoded_jobs.get(job.id)
        return cached if cached and cached.job is job else EncodedJob.from_job(job)

    def _back_up(self) -> None:
        """Rewrite jobs.backup.json if the jobs or the home's settings have changed.

        The backup omits history and run state, so an ordinary run does not rewrite it.
        """
        if self.state_writer.is_using_spare:
            # Another program replaced state.json, and perhaps the backup too. Leave the
            # backup alone, and no longer assume what it contains.
            self._last_backup = None
            return
        home = self._snapshot.home
        home_settings = HomeState(notify=home.notify, paused=home.paused)
        texts = [encoded.backup_text for encoded in self._encoded_jobs.values()]
        if (texts, home_settings) != self._last_backup:
            text = format_state_file(texts, (), **encode(home_settings))
            path = self._home.backup
            if self.try_housekeeping(
                self._write, path, partial(durable.replace, path, text)
            ):
                self._last_backup = texts, home_settings

    def _preserve_orphaned_backup(self) -> None:
        """If state.json is missing, rename the backup and log how to restore it.

        The next commit would otherwise overwrite the only copy of the jobs.
        """
        home = self._home
        if os.path.exists(home.backup) and not os.path.lexists(home.state):
            new_path = f"{home.backup}.{time.strftime('%Y%m%dT%H%M%S')}"
            is_renamed = self.try_housekeeping(os.rename, home.backup, new_path)
            self._warn(
                f"{home.state} is missing; to get its jobs back, stop the daemon "
                f"and copy {new_path if is_renamed else home.backup} to it"
            )

    def _write(self, path: str, replace: Callable[[], None]) -> None:
        """Call *replace* to replace *path*, and sync the home, or raise WriteError.

        If only the sync fails, the new file may or may not survive a crash, so the
        error says that the outcome is unknown.
        """
        is_renamed = False
        try:
            self.check_home()
            replace()
            is_renamed = True
            durable.sync(self._home.path)
        except OSError as error:
            cause = f"cannot write {path}: {error.strerror}"
            raise WriteError(cause, outcome_unknown=is_renamed) from None
