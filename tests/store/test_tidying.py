"""What a job keeps: 90 days within its limit, and always the tails of the latest."""

import os
from pathlib import Path

import pytest

from bosssched.model.instant import SECOND
from bosssched.model.record import Status
from bosssched.store import tidying
from bosssched.store.lines import FILE_BYTES
from tests.store.samples import (
    history,
    line_files,
    numbers,
    on_disk,
    open_store,
    record,
    save,
    stream_file,
    tail,
)

DAY = 86_400
LOUD = b"0123456789" * 10_000


@pytest.fixture
def store(home):
    return open_store(home)


def tidy(store, job_id="job"):
    tidying.excess_of(store.history.of(job_id)).remove()


def run_loudly(store, number, status=Status.SUCCESS):
    stream_file(store, number).write_bytes(LOUD)
    save(store, record(number, status=status, stdout=tail(LOUD)))


def with_output(store):
    return numbers(each for each in history(store) if each.stdout)


def whole(store):
    return [n for n in with_output(store) if stream_file(store, n).read_bytes() == LOUD]


def size(home):
    files = [*Path(home.history).glob("*/*"), *Path(home.output).glob("*/*")]
    return sum(max(4096, file.stat().st_size) for file in files)


def test_lines_and_output_go_ninety_days_before_the_newest_record(home, store):
    save(store, *(record(n * DAY, size=5) for n in range(600)))
    tidy(store)
    assert with_output(store) == [n * DAY for n in range(509, 600)]
    days = [each // DAY for each in on_disk(home)]
    assert 350 < days[0] <= 509
    assert days == list(range(days[0], 600))
    assert store.history.of("job").complete_from() == days[0] * DAY * SECOND


def test_the_last_fifty_the_last_success_and_the_last_failure_outlive_that(home, store):
    statuses = [Status.SUCCESS, Status.TIMEOUT] * 2 + [Status.INTERRUPTED] * 500
    save(
        store, *(record(n * 9 * DAY, "job", 5, each) for n, each in enumerate(statuses))
    )
    tidy(store)
    assert with_output(store) == [n * 9 * DAY for n in (2, 3, *range(454, 504))]
    assert 250 * 9 * DAY not in on_disk(home)
    assert store.history.of("job").complete_from() > 250 * 9 * DAY * SECOND


def test_over_the_limit_the_oldest_output_goes_and_recent_runs_keep_tails(
    home, store, monkeypatch
):
    monkeypatch.setattr(tidying, "JOB_BYTES", 2 << 20)
    run_loudly(store, 0, Status.FAILED)
    for number in range(1, 70):
        run_loudly(store, number)
        tidy(store)
        assert size(home) <= 2 << 20
    assert with_output(store) == [0, *range(20, 70)]
    assert {each.stdout for each in history(store)} == {tail(LOUD), None}
    assert whole(store) == [0, *range(70 - len(whole(store)) + 1, 70)]
    assert len(whole(store)) > 10
    assert stream_file(store, 20).read_text() == tail(LOUD)
    assert on_disk(home) == list(range(70))


def test_each_file_counts_as_a_block(home, store, monkeypatch):
    monkeypatch.setattr(tidying, "JOB_BYTES", 100 * 4096)
    save(store, *(record(n, size=1) for n in range(150)))
    tidy(store)
    assert 80 < len(with_output(store)) < 100
    assert size(home) <= 100 * 4096


def test_lines_go_only_after_output_and_never_for_the_newest_run(
    home, store, monkeypatch
):
    monkeypatch.setattr(tidying, "JOB_BYTES", 5 * FILE_BYTES)
    save(store, *(record(n, "rare", size=1) for n in range(3)))
    save(store, *(record(n, size=n < 9) for n in range(2000)))
    run_loudly(store, 2000)
    tidy(store)
    assert with_output(store) == whole(store) == [2000]
    assert len(line_files(home)) == 5
    assert on_disk(home) == list(range(on_disk(home)[0], 2001))
    assert [each.stdout for each in history(store, "rare")] == ["x"] * 3


def test_the_output_of_a_run_that_has_no_record_yet_is_left_alone(store, monkeypatch):
    monkeypatch.setattr(tidying, "JOB_BYTES", 0)
    run_loudly(store, 1)
    stream_file(store, 2).write_bytes(LOUD)
    tidy(store)
    assert stream_file(store, 2).read_bytes() == LOUD


def test_output_that_has_lost_its_line_goes_by_the_age_of_its_file(store):
    for number in (1, 20):
        stream_file(store, number).write_bytes(LOUD)
        os.utime(stream_file(store, number), (number * DAY, number * DAY))
    save(store, record(100 * DAY))
    tidy(store)
    assert [stream_file(store, number).exists() for number in (1, 20)] == [False, True]


def test_what_a_one_shot_left_expires_and_a_dormant_job_keeps_its_own(home, store):
    times = {"job": 0, "old": 0, "young": 2 * DAY}
    save(store, *(record(at, job_id, size=5) for job_id, at in times.items()))
    for name in store.history.names:
        store.expire(name, 91 * DAY * SECOND)
    assert [job_id in store.history for job_id in times] == [True, False, True]
    assert len(os.listdir(home.history)) == len(os.listdir(home.output)) == 2
