"""Tests the store on a real disk: what it writes, and what a crash or damage leaves."""

import errno
import fcntl
import os
import shutil
from itertools import count
from pathlib import Path

import pytest

from bosssched.errors import WriteError
from bosssched.model.job import Job, Pause
from bosssched.model.record import Status
from bosssched.model.snapshot import HomeState, Snapshot
from bosssched.model.validation import parse_spec
from bosssched.store import files, state_writer
from bosssched.store.durable import sync
from bosssched.store.statefile import read_state
from tests.scheduler.world import build_job_data
from tests.store.samples import (
    Crash,
    build_snapshot,
    commit,
    fail_disk_calls_from,
    history,
    numbers,
    open_store,
    read_numbers_on_disk,
    record,
    save,
)

LARGE = 16_000


def read_run_numbers(home, job_id="job"):
    """Reopen the store, and return the numbers of the job's records, oldest first."""
    return numbers(history(open_store(home), job_id))


def test_a_record_leaves_the_state_file_at_the_commit_after_it_is_archived(home):
    store = open_store(home)
    save(store, record(1, size=LARGE))
    assert read_state(home).history == {"job": (record(1, size=LARGE),)}
    commit(store, record(2))
    assert (numbers(read_state(home).iter_records()), read_numbers_on_disk(home)) == (
        [2],
        [1],
    )
    commit(store)
    assert numbers(read_state(home).iter_records()) == [2]


def test_archiving_syncs_the_line_and_its_tails(home, monkeypatch):
    store, synced = open_store(home), set()
    commit(store, record(1, size=5, stderr="oh"))
    monkeypatch.setattr(os, "fsync", lambda file: synced.add(os.fstat(file).st_ino))
    store.archive_records()
    archived = [
        p for name in (home.history, home.output) for p in Path(name).glob("**/*")
    ]
    assert len(archived) == 5
    assert {path.stat().st_ino for path in archived} <= synced


@pytest.mark.parametrize("directory", ["history", "output"])
def test_records_stay_in_the_state_file_while_they_cannot_be_archived(home, directory):
    obstacle, warnings = Path(home.path, directory), []
    store, records = (
        open_store(home, warnings),
        [record(n, size=9) for n in range(60)],
    )
    obstacle.write_text("in the way")
    for new_record in records:
        save(store, new_record)
    assert list(read_state(home).iter_records()) == history(open_store(home)) == records
    assert warnings
    obstacle.unlink()
    save(store)
    save(store)
    assert list(read_state(home).iter_records()) == []
    assert (history(store), read_numbers_on_disk(home)) == (records, [*range(60)])


def test_records_that_cannot_be_archived_do_not_pile_up_and_the_log_names_them(
    home, monkeypatch
):
    monkeypatch.setattr(files, "MAX_UNARCHIVED_BYTES", 0)
    warnings = []
    store = open_store(home, warnings)
    Path(home.history).write_text("in the way")
    save(store, record(0, status=Status.FAILED))
    for number in range(1, 53):
        save(store, record(number))
    save(store)
    assert numbers(read_state(home).iter_records()) == [0, *range(3, 53)]
    assert [text.split()[3] for text in warnings if "record is lost" in text] == [
        "r1",
        "r2",
    ]


def test_while_output_is_unwritable_every_record_gets_a_correct_line(home, monkeypatch):
    monkeypatch.setattr(files, "MAX_UNARCHIVED_BYTES", 0)
    store, loud = open_store(home), "[... 900 bytes truncated ...]\n" + "x" * 16_384
    Path(home.output).write_text("in the way")
    for number in range(60):
        save(store, record(number, stdout=loud * (number % 2)))
    Path(home.output).unlink()
    save(store)
    assert [stored.stdout for stored in history(store)] == ["", None] * 5 + [
        "",
        loud,
    ] * 25


def test_ids_that_differ_by_case_or_are_no_file_names_keep_apart(home):
    ids = ["job", "JOB", "..", "a/b", "x" * 999]
    records = [record(n, job_id, LARGE) for n, job_id in enumerate(ids)]
    save(open_store(home), *records)
    assert [read_run_numbers(home, job_id) for job_id in ids] == [
        [0],
        [1],
        [2],
        [3],
        [4],
    ]
    assert len({name.lower() for name in os.listdir(home.history)}) == len(ids)


def test_every_file_is_private_whatever_the_umask(home):
    umask = os.umask(0)
    try:
        Path(home.state + ".tmp").write_text("left by a crash, and open to all")
        save(open_store(home), record(1, size=LARGE))
    finally:
        os.umask(umask)
    assert [p for p in Path(home.path).rglob("*") if p.stat().st_mode & 0o077] == []


def test_data_is_synced_before_the_rename_and_the_directory_after(home, monkeypatch):
    calls = []
    for name in ("fsync", "replace"):
        real = getattr(os, name)
        monkeypatch.setattr(
            os, name, lambda *a, n=name, real=real: calls.append(n) or real(*a)
        )
    monkeypatch.setattr("sys.platform", "linux")
    open_store(home).commit(Snapshot(), [], [])
    assert calls == ["fsync", "replace", "fsync"]


@pytest.mark.parametrize("error", [Crash(), OSError(28, "No space left on device")])
def test_a_fault_at_any_call_leaves_the_old_state_or_the_new(home, monkeypatch, error):
    old = (["job", "gone"], [1, 2], [3])
    new = (["job"], [1, 2, 5], [])
    seen = []
    for number in count(1):
        shutil.rmtree(home.path)
        os.mkdir(home.path)
        store = open_store(home)
        save(store, record(1, size=LARGE), record(3, "gone", LARGE), jobs=old[0])
        save(store, record(2, size=LARGE), jobs=old[0])
        allowed = [new]
        with monkeypatch.context() as patch:
            broken = fail_disk_calls_from(patch, number, error)
            try:
                save(store, record(5, size=LARGE), removed_ids=["gone"])
            except Crash:
                allowed = [old, new]
            except WriteError as write_error:
                allowed = [old, new] if "unknown" in str(write_error) else [old]
        jobs = [job.id for job in read_state(home).jobs]
        seen.append((jobs, read_run_numbers(home), read_run_numbers(home, "gone")))
        assert seen[-1] in allowed, number
        assert {len(stored.stdout) for stored in history(open_store(home))} == {LARGE}
        if not broken:
            break
    assert seen[0] == old
    assert seen[-1] == new
    assert "gone" not in open_store(home).history
    assert len(os.listdir(home.output)) == 1


def test_the_backup_follows_the_specs_and_not_the_runs(home):
    store = open_store(home)
    save(store, jobs=["a", "b"])
    written = os.stat(home.backup).st_ino
    save(store, record(1, "a"), jobs=["a", "b"])
    assert os.stat(home.backup).st_ino == written
    save(store, jobs=["b"])
    shutil.copy(home.backup, home.state)
    assert [job.id for job in read_state(home).jobs] == ["b"]


def test_restoring_the_backup_does_not_reschedule_a_finished_one_shot(home):
    spec = parse_spec(build_job_data("2027-01-01T00:00:00Z"))
    for next_run_at in (spec.schedule.at, None):
        open_store(home).commit(
            Snapshot({"job": Job(spec).with_state(next_run_at=next_run_at)}), [], []
        )
        restored = Path(home.backup).read_bytes()
        Path(home.state).write_bytes(restored)
        assert read_state(home).jobs[0].state.next_run_at == next_run_at


def test_a_backup_that_outlived_the_state_file_is_not_overwritten(home):
    save(open_store(home))
    backup = Path(home.backup).read_bytes()
    os.unlink(home.state)
    warnings = []
    store = open_store(home, warnings)
    save(store, jobs=["new"])
    [renamed_backup] = Path(home.path).glob("jobs.backup.json.2*")
    assert renamed_backup.read_bytes() == backup
    assert str(renamed_backup) in warnings[0]


def test_one_jobs_failure_to_archive_does_not_block_other_jobs(home):
    store = open_store(home)
    save(store, record(1, "a", LARGE))
    [job_directory] = Path(home.history).iterdir()
    shutil.rmtree(job_directory)
    job_directory.write_text("in the way")
    save(store, record(2, "a"), record(3, "b", LARGE))
    save(store)
    assert list(read_state(home).history) == ["a"]


def test_going_back_to_the_backup_keeps_the_notifier_and_every_pause(home):
    snapshot, pause = build_snapshot("paused", "free"), Pause(since=5, until=None)
    spec = parse_spec(build_job_data("2027-01-01T00:00:00Z", id="once"))
    snapshot.jobs["once"] = Job(spec).with_state(next_run_at=spec.schedule.at)
    store = open_store(home)
    store.commit(snapshot, [], [])
    for key in ("paused", "once"):
        snapshot.jobs[key] = snapshot.jobs[key].with_state(paused=pause)
    snapshot.home = HomeState(notify=("tell", "me"), paused=pause, boot="long ago")
    store.commit(snapshot, [], [])
    shutil.copy(home.backup, home.state)
    restored = read_state(home).build_snapshot()
    assert restored.jobs == snapshot.jobs
    assert restored.home == HomeState(notify=("tell", "me"), paused=pause)


def test_a_job_added_again_gets_none_of_a_history_that_could_not_be_deleted(
    home, monkeypatch
):
    store = open_store(home)
    save(store, record(1, size=LARGE))
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "rmtree", lambda path: os.rmdir(path))
        save(store, record(2, size=LARGE), removed_ids=["job"])
        assert numbers(history(store)) == read_run_numbers(home) == [2]
    assert read_run_numbers(home) == [2]
    assert read_numbers_on_disk(home) == [2]


@pytest.mark.parametrize("number", [errno.ENOTSUP, errno.EINVAL, errno.EIO])
def test_on_a_mac_only_a_full_sync_that_is_unsupported_falls_back(
    home, monkeypatch, number
):
    def refuse(descriptor, command):
        raise OSError(number, os.strerror(number))

    synced = []
    monkeypatch.setattr("sys.platform", "darwin")
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", refuse)
    monkeypatch.setattr(os, "fsync", synced.append)
    if number == errno.EIO:
        with pytest.raises(OSError, match="Input/output"):
            sync(home.path)
    else:
        sync(home.path)
    assert len(synced) == (number != errno.EIO)


def test_a_state_file_that_appears_after_the_read_is_not_overwritten(home):
    contents = read_state(home)
    Path(home.state).write_text("theirs")
    save(store := files.FileStore(home, contents), record(1))
    assert (Path(home.state).read_text(), read_numbers_on_disk(home)) == ("theirs", [1])
    assert '"job"' in Path(store.state_writer.spare_path).read_text()


def test_a_state_file_that_lands_during_the_sync_is_not_overwritten(home, monkeypatch):
    save(store := open_store(home))
    monkeypatch.setattr(os, "fsync", lambda _: Path(home.state).write_text("theirs"))
    commit(store, jobs=["new"])
    assert Path(home.state).read_text() == "theirs"


def test_a_copy_of_the_same_contents_is_no_replacement(home):
    save(store := open_store(home))
    os.replace(shutil.copy(home.state, home.state + ".copy"), home.state)
    assert not store.state_writer.is_replaced()
    commit(store, jobs=["new"])
    assert [job.id for job in read_state(home).jobs] == ["new"]


def test_a_state_file_that_we_may_not_read_is_another_users(home, monkeypatch):
    def refuse(path, mode):
        raise PermissionError(errno.EACCES, "Permission denied")

    save(store := open_store(home))
    Path(home.state).write_text("root's")
    monkeypatch.setattr(state_writer, "open", refuse, raising=False)
    assert store.state_writer.is_replaced()
    commit(store, jobs=["new"])
    assert Path(home.state).read_text() == "root's"


def test_an_untouched_state_file_is_not_read_at_every_check(home, monkeypatch):
    save(open_store(home))
    writer, checksums = open_store(home).state_writer, []
    real = state_writer.crc32
    monkeypatch.setattr(state_writer, "crc32", lambda t: checksums.append(t) or real(t))
    assert [writer.is_replaced() for _ in range(3)] == [False] * 3
    assert len(checksums) == 1
    Path(home.state).write_text("theirs")
    assert writer.is_replaced()
