"""Tests what a job keeps: all that fits its limit, and always the latest tails."""

import os
from pathlib import Path

import pytest

from bosssched.model.instant import SECOND
from bosssched.model.record import Status
from bosssched.store import tidying
from bosssched.store.lines import ROLLOVER_BYTES
from tests.store.samples import (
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

DAY = 86_400
LARGE_OUTPUT = b"0123456789" * 10_000


@pytest.fixture
def store(home):
    return open_store(home)


def tidy(store, job_id="job"):
    tidying.find_excess(store.history.for_job(job_id)).remove()


def save_run_with_large_output(store, number, status=Status.SUCCESS):
    stream_file(store, number).write_bytes(LARGE_OUTPUT)
    save(store, record(number, status=status, stdout=tail(LARGE_OUTPUT)))


def list_runs_with_output(store):
    return numbers(stored for stored in history(store) if stored.stdout)


def list_runs_with_whole_output(store):
    return [
        n
        for n in list_runs_with_output(store)
        if stream_file(store, n).read_bytes() == LARGE_OUTPUT
    ]


def size(home):
    files = [*Path(home.history).glob("*/*"), *Path(home.output).glob("*/*")]
    return sum(max(4096, file.stat().st_size) for file in files)


def test_a_record_from_a_clock_that_is_years_ahead_costs_no_history(home, store):
    times = [*(n * DAY for n in range(600)), 9000 * DAY]
    save(store, *(record(at, size=5) for at in times))
    tidy(store)
    assert list_runs_with_output(store) == read_numbers_on_disk(home) == times
    assert store.history.for_job("job").find_complete_since() is None


def test_the_last_fifty_the_last_success_and_the_last_failure_outlive_the_limit(
    home, store, monkeypatch
):
    monkeypatch.setattr(tidying, "JOB_BYTES", 0)
    statuses = [Status.SUCCESS, Status.TIMEOUT] * 2 + [Status.INTERRUPTED] * 500
    save(store, *(record(n, "job", 5, status) for n, status in enumerate(statuses)))
    tidy(store)
    assert list_runs_with_output(store) == [2, 3, *range(454, 504)]
    assert 250 not in read_numbers_on_disk(home)
    assert store.history.for_job("job").find_complete_since() > 250 * SECOND


def test_over_the_limit_the_oldest_output_goes_and_recent_runs_keep_tails(
    home, store, monkeypatch
):
    monkeypatch.setattr(tidying, "JOB_BYTES", 2 << 20)
    save_run_with_large_output(store, 0, Status.FAILED)
    for number in range(1, 70):
        save_run_with_large_output(store, number)
        tidy(store)
        assert size(home) <= 2 << 20
    assert list_runs_with_output(store) == [0, *range(20, 70)]
    assert {stored.stdout for stored in history(store)} == {tail(LARGE_OUTPUT), None}
    assert list_runs_with_whole_output(store) == [
        0,
        *range(70 - len(list_runs_with_whole_output(store)) + 1, 70),
    ]
    assert len(list_runs_with_whole_output(store)) > 10
    assert stream_file(store, 20).read_text() == tail(LARGE_OUTPUT)
    assert read_numbers_on_disk(home) == list(range(70))


def test_each_file_counts_as_a_block(home, store, monkeypatch):
    monkeypatch.setattr(tidying, "JOB_BYTES", 100 * 4096)
    save(store, *(record(n, size=1) for n in range(150)))
    tidy(store)
    assert 80 < len(list_runs_with_output(store)) < 100
    assert size(home) <= 100 * 4096


def test_lines_go_only_after_output_and_never_for_the_newest_run(
    home, store, monkeypatch
):
    monkeypatch.setattr(tidying, "JOB_BYTES", 5 * ROLLOVER_BYTES)
    save(store, *(record(n, "rare", size=1) for n in range(3)))
    save(store, *(record(n, size=n < 9) for n in range(2000)))
    save_run_with_large_output(store, 2000)
    tidy(store)
    assert list_runs_with_output(store) == list_runs_with_whole_output(store) == [2000]
    assert len(line_files(home)) == 5
    assert read_numbers_on_disk(home) == list(
        range(read_numbers_on_disk(home)[0], 2001)
    )
    assert [stored.stdout for stored in history(store, "rare")] == ["x"] * 3


def test_the_output_of_a_run_that_has_no_record_yet_is_left_alone(store, monkeypatch):
    monkeypatch.setattr(tidying, "JOB_BYTES", 0)
    save_run_with_large_output(store, 1)
    stream_file(store, 2).write_bytes(LARGE_OUTPUT)
    tidy(store)
    assert stream_file(store, 2).read_bytes() == LARGE_OUTPUT


def test_output_that_has_lost_its_line_is_left_alone_however_old(store, monkeypatch):
    monkeypatch.setattr(tidying, "JOB_BYTES", 0)
    stream_file(store, 1).write_bytes(LARGE_OUTPUT)
    os.utime(stream_file(store, 1), (DAY, DAY))
    save(store, record(100 * DAY))
    tidy(store)
    assert stream_file(store, 1).exists()


def test_a_job_that_has_a_one_shots_id_again_keeps_that_history(home, store):
    save(store, record(1, "job", size=5), record(2, "gone", size=5))
    for name in store.history.names:
        store.delete_one_shot_history(name)
    assert ("job" in store.history, "gone" in store.history) == (True, False)
    assert len(os.listdir(home.history)) == len(os.listdir(home.output)) == 1
