"""Tests lines and tails: what is archived, what a query reads, and damaged lines."""

import os
import shutil
from pathlib import Path

import pytest

from bosssched.model.instant import SECOND
from bosssched.model.record import Status
from bosssched.store import lines
from bosssched.store.files import FileStore
from bosssched.store.history import FAILURES
from bosssched.store.inspection import inspect_home
from bosssched.store.statefile import read_state
from tests.store.samples import (
    commit,
    history,
    line_files,
    numbers,
    open_store,
    read_numbers_on_disk,
    record,
    save,
    stream_file,
    tail,
)

PRINTED = b"".join(b"%d\n" % number for number in range(9000))


def newest(store, limit=99, since=None, statuses=()):
    found = store.history.find_newest_lines(limit, since and since * SECOND, statuses)
    return numbers(line.record for line in found)[::-1]


@pytest.fixture
def reads(monkeypatch):
    """The line files that have been read."""
    paths, real = [], lines.read_text
    monkeypatch.setattr(lines, "read_text", lambda *a: paths.append(a[0]) or real(*a))
    return paths


def test_every_record_gets_one_line_and_keeps_its_tails(home):
    records = [record(n, size=n % 3, stderr="é" * (n % 2)) for n in range(400)]
    save(open_store(home), *records)
    store = open_store(home)
    assert read_numbers_on_disk(home) == list(range(400))
    assert b"xx" not in line_files(home)[0].read_bytes()
    assert history(store) == records
    assert numbers(history(store, since=120)) == list(range(120, 400))
    assert store.history.for_job("job").find_complete_since() is None


@pytest.mark.parametrize(
    "printed",
    [
        PRINTED,
        b"\xff\xfe" * 9000,
        "€".encode() * 9000,
        b"[... 5 bytes truncated ...]\n",
    ],
    ids=["text", "binary", "cut in a character", "like a notice"],
)
@pytest.mark.parametrize("share", [0, 0.1, 0.99, 1])
def test_a_tail_is_whole_however_little_of_its_stream_reached_the_disk(
    home, printed, share
):
    store, written = open_store(home), printed[: int(len(printed) * share)]
    (file := stream_file(store, 1)).write_bytes(written)
    save(store, record(1, stdout=tail(printed)))
    archived = file.read_bytes()
    assert history(open_store(home)) == [record(1, stdout=tail(printed))]
    assert file.read_bytes() == archived  # Opening the store archived it again.
    assert archived.startswith(written)
    assert share < 1 or archived == printed


def test_a_stream_that_lost_its_end_says_how_much_is_missing(home):
    store = open_store(home)
    for number, size in [(1, 100), (2, 40_000)]:
        stream_file(store, number).write_bytes(PRINTED[:size])
        save(store, record(number, stdout=tail(PRINTED)))
    notice = b"\n[... %d bytes truncated ...]\n" % (len(PRINTED) - 100 - 16_384)
    gapped = PRINTED[:100] + notice + PRINTED[-16_384:]
    assert [stream_file(store, n).read_bytes() for n in (1, 2)] == [gapped, PRINTED]


def test_a_gap_that_has_its_notice_gets_no_second(home):
    store, written = open_store(home), b"head\n[... 43886 bytes truncated ...]\n"
    stream_file(store, 1).write_bytes(written)
    save(store, record(1, stdout=tail(PRINTED)))
    assert stream_file(store, 1).read_bytes() == written + PRINTED[-16_384:]


def test_deleted_output_is_distinguished_from_no_output(home):
    save(open_store(home), record(1, size=5), record(2))
    store = open_store(home)
    stream_file(store, 1).unlink()
    assert [stored.stdout for stored in history(store)] == [None, ""]


def test_all_jobs_are_merged_by_time_and_failures_can_be_picked_out(home):
    statuses = [Status.TIMEOUT, Status.SUCCESS, Status.SKIPPED]
    store = open_store(home)
    commit(store, *(record(n, "abc"[n % 7 % 3], 0, statuses[n % 3]) for n in range(14)))
    for opened_store in (store, open_store(home)):
        for limit in range(16):
            assert newest(opened_store, limit) == list(range(14))[::-1][:limit][::-1]
        assert newest(opened_store, statuses=FAILURES) == [0, 3, 6, 9, 12]
        assert newest(opened_store, since=5, statuses=FAILURES) == [6, 9, 12]


def test_a_status_word_in_a_detail_does_not_match_a_status_filter(home):
    save(open_store(home), record(1, detail="failed"))
    assert history(open_store(home), failed=True) == []


def test_a_clock_that_stepped_back_hides_no_run_and_changes_no_order(home):
    times = [*range(1000, 1200), *range(5, 65), 1200]
    save(open_store(home), *map(record, times))
    assert numbers(history(open_store(home))) == times
    assert numbers(history(open_store(home), since=1000)) == list(range(1000, 1201))


def test_a_query_reads_only_the_files_that_its_time_range_needs(home, reads):
    save(open_store(home), *map(record, range(2000)))
    store = open_store(home)
    assert len(line_files(home)) > 10
    for query in (
        store.history.for_job("job").read_recent_lines,
        lambda: newest(store, since=1950),
    ):
        reads.clear()
        assert len(query()) == 50
        assert len(reads) <= 3


@pytest.mark.parametrize("size", [0, 9])
@pytest.mark.parametrize("later", [3, 400])
def test_an_older_state_file_put_back_loses_and_doubles_no_record(home, size, later):
    store = open_store(home)
    save(store, record(0, size=size), record(1, size=size))
    older = Path(home.state).read_bytes()
    for n in range(2, later):
        save(store, record(n, size=size))
    Path(home.state).write_bytes(older)
    assert numbers(history(FileStore(home, read_state(home)))) == list(range(later))
    save(open_store(home), record(later, size=size))
    assert read_numbers_on_disk(home) == list(range(later + 1))
    assert history(open_store(home)) == [record(n, size=size) for n in range(later + 1)]


@pytest.mark.parametrize(
    "tear", [b"", b'{"run_id":"r2","job', b'{"run_id":"r2","tails":{}', b"\0" * 900]
)
def test_a_line_that_a_crash_lost_or_tore_is_written_again(home, tear):
    store = open_store(home)
    save(store, record(1))
    commit(store, record(2))
    with line_files(home)[0].open("ab") as file:
        file.write(tear)
    assert history(FileStore(home, read_state(home)))[-1] == record(2)
    warnings = []
    open_store(home, warnings)
    assert (read_numbers_on_disk(home), warnings) == ([1, 2], [])


@pytest.mark.parametrize(
    "edit",
    [
        lambda text: text.rstrip(),
        lambda text: b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n"),
        lambda text: text.replace(b'":', b'": ').replace(b"\n", b"\n\n"),
    ],
)
def test_lines_as_an_editor_saves_them_are_read_and_added_to(home, edit):
    warnings = []
    store = open_store(home, warnings)
    save(store, record(1), record(2))
    [file] = line_files(home)
    file.write_bytes(edit(file.read_bytes()))
    save(store, record(3))
    assert numbers(history(open_store(home, warnings))) == [1, 2, 3]
    assert warnings == []


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b"{", b"<"),
        (b'"success"', b'"fine"'),
        (b'"missed_slots":0', b'"missed_slots":"0"'),
        (b'"started_at":"1', b'"started_at":"x'),
        (b'"tails":{}', b'"tails":{"stdout":5}'),
        (b'"tails":{}', b'"tails":[]'),
        (b'"job_id"', b'"\xff"'),
    ],
)
def test_a_damaged_line_affects_no_other_and_is_reported_until_repaired(home, old, new):
    save(open_store(home), *map(record, range(60)))
    [file] = line_files(home)
    whole = file.read_bytes()
    open_store(home)  # So that state.json no longer has the record.
    file.write_bytes(whole.replace(old, new, 1))
    store = open_store(home)
    assert numbers(history(store, since=0)) == list(range(1, 60))
    assert list(store.history.damage.causes) == [str(file)]
    assert inspect_home(home).damaged == {str(file): "line 1 is not a valid record"}
    file.write_bytes(whole)
    store.history.damage.forget_repaired()
    assert store.history.damage.causes == {}


@pytest.fixture
def old_file(home):
    """The first of a job's several line files, with none of its latest lines."""
    save(open_store(home), *map(record, range(900)))
    open_store(home)  # So that state.json no longer has the records.
    files = line_files(home)
    assert len(files) > 3
    for seconds, file in enumerate(files):
        os.utime(file, (seconds, seconds))
    return files[0]


def test_doctor_parses_no_old_line_of_a_sound_history(home, old_file, monkeypatch):
    rows, parse = [], lines.Line.parse
    monkeypatch.setattr(lines.Line, "parse", lambda row: rows.append(row) or parse(row))
    inspection = inspect_home(home)
    assert inspection.damaged == {}
    assert numbers(inspection.recent["job"]) == list(range(850, 900))
    assert rows
    assert set(rows).isdisjoint(old_file.read_bytes().splitlines())


@pytest.mark.parametrize(
    ("old", "new"),
    [(b"manual", b"\0" * 6), (b"manual", b"man\xffal"), (b"{", b"<"), (b"{}}", b"")],
)
def test_doctor_finds_what_a_disk_did_to_an_old_file(home, old_file, old, new):
    old_file.write_bytes(old_file.read_bytes().replace(old, new, 1))
    os.utime(old_file, (0, 0))
    assert inspect_home(home).damaged == {str(old_file): "line 1 is not a valid record"}


def test_doctor_finds_a_bad_edit_of_an_old_file(home, old_file):
    old_file.write_bytes(old_file.read_bytes().replace(b"success", b"fine", 1))
    assert inspect_home(home).damaged == {str(old_file): "line 1 is not a valid record"}


def test_doctor_finds_bad_edits_of_two_old_files_in_a_row(home, old_file):
    files = line_files(home)[:2]
    for seconds, file in enumerate(files, 100):
        file.write_bytes(file.read_bytes().replace(b"success", b"fine", 1))
        os.utime(file, (seconds, seconds))
    assert list(inspect_home(home).damaged) == list(map(str, files))


def test_history_that_is_deleted_under_the_store_is_begun_again(home):
    store = open_store(home)
    save(store, record(1, size=9))
    shutil.rmtree(home.history)
    save(store, record(2, size=9))
    assert numbers(history(store)) == numbers(history(open_store(home))) == [2]
