"""Tests that counting similar records once gives the same report as counting each."""

import random
from zoneinfo import ZoneInfo

import pytest

from bosssched.daemon.control.report import SlotCounter
from bosssched.model.instant import DAY, SECOND, parse_instant
from bosssched.model.record import Cause, Status, Trigger, WaitReason
from bosssched.store.similar_records import SimilarRecordFinder
from tests.store.samples import commit, line_files, open_store, record, save

MINUTE = 60 * SECOND
# Each zone, with a time just after its clocks change. Havana's change at midnight, and
# Lord Howe's by half an hour.
CHANGES = [
    ("Europe/Berlin", "2027-03-29T10:00:00Z"),
    ("America/Havana", "2027-03-15T10:00:00Z"),
    ("America/Havana", "2027-11-08T10:00:00Z"),
    ("America/Santiago", "2027-04-05T10:00:00Z"),
    ("Australia/Lord_Howe", "2027-04-04T20:00:00Z"),
    ("Asia/Kathmandu", "2027-06-01T10:00:00Z"),
]
UNUSUAL = [
    {"status": Status.FAILED, "exit_code": 1},
    {"status": Status.INTERRUPTED},
    {"status": Status.SKIPPED, "exit_code": 75},
    {"status": Status.SKIPPED, "cause": Cause.TOO_LATE, "missed_slots": 3},
    {"status": Status.SKIPPED, "cause": Cause.CLOCK_WENT_BACK},
    {"missed_slots": 4, "waited_for": WaitReason.GROUP},
    {"dropped_slots": 2},
    {"slot": None, "missed_slots": 0, "trigger": Trigger.MANUAL},
]


def build_records(dice, now):
    """Build a run for each quarter of an hour, from four days ago to two days ahead."""
    for number, slot in enumerate(range(now - 4 * DAY, now + 2 * DAY, 15 * MINUTE)):
        started_at = slot + dice.choice([0, 1000, SECOND // 2, 20 * MINUTE])
        fields = {
            "trigger": Trigger.SCHEDULE,
            "slot": slot,
            "missed_slots": 1,
            "started_at": started_at,
            "finished_at": started_at + dice.choice([0, 1000, SECOND, 20 * MINUTE]),
            "duration_seconds": dice.random(),
        }
        unusual = dice.choice(UNUSUAL) if dice.random() < 0.05 else {}
        yield record(number, **fields | unusual)


@pytest.mark.parametrize("is_damaged", [False, True])
@pytest.mark.parametrize(("zone", "time"), CHANGES)
def test_the_report_is_that_of_each_record_by_itself(home, zone, time, is_damaged):
    dice, now = random.Random(f"{time}{is_damaged}"), parse_instant(time)
    *archived, unarchived = build_records(dice, now)
    store = open_store(home)
    save(store, *archived)
    commit(store, unarchived)
    if is_damaged:
        file = line_files(home)[1]
        file.write_bytes(file.read_bytes().replace(b"success", b"fine", 1) + b"\n[]\n")
    job = store.history.for_job("job")

    for _ in range(8):
        since = dice.choice(archived[:380]).slot + dice.choice([0, 1, 1000, SECOND])
        by_sets, singly = (SlotCounter(since, now, ZoneInfo(zone)) for _ in range(2))
        finder = SimilarRecordFinder(by_sets.list_boundaries())
        for similar, times in job.iter_similar_records(since, finder):
            by_sets.add(similar, times)
        for line in job.iter_lines(since):
            singly.add(line.record)
        assert by_sets.summarize() == singly.summarize()


def test_records_that_differ_only_in_ids_and_times_make_one_set_in_each_span(home):
    store = open_store(home)
    save(store, *(record(n, size=n, duration_seconds=n / 2) for n in range(10)))
    finder = SimilarRecordFinder([0, 4 * SECOND])
    sets = store.history.for_job("job").iter_similar_records(0, finder)
    assert [(r.run_id, count) for r, count in sets] == [("r9", 6), ("r3", 4)]


@pytest.mark.parametrize(
    "row",
    [b"rubbish", b"[]", b"5", b"{}", b'{"run_id":[]}', b'{"run_id":"r","slot":5}'],
)
def test_a_damaged_row_is_reported_and_the_others_are_counted(home, row):
    save(open_store(home), *map(record, range(10)))
    [file] = line_files(home)
    file.write_bytes(row + b"\n" + file.read_bytes())
    history = open_store(home).history
    sets = history.for_job("job").iter_similar_records(0, SimilarRecordFinder([0]))
    assert sum(count for _, count in sets) == 10
    assert history.damage.causes == {str(file): "line 1 is not a valid record"}


@pytest.mark.parametrize("time", [b"T00:x0:00Z", b"T00:61:00Z", b"T00:00:00", b"T0Z"])
def test_a_row_with_a_damaged_time_does_not_hide_among_similar_ones(home, time):
    save(open_store(home), *map(record, range(10)))
    open_store(home)  # So that state.json no longer has the records.
    [file] = line_files(home)
    file.write_bytes(file.read_bytes().replace(b"T00:00:05Z", time, 1))
    history = open_store(home).history
    sets = history.for_job("job").iter_similar_records(0, SimilarRecordFinder([0]))
    assert sum(count for _, count in sets) == 9
    assert history.damage.causes == {str(file): "line 6 is not a valid record"}
