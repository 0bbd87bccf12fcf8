"""Homes of earlier versions lose nothing, even if their migration is interrupted."""

import json
import shutil
from itertools import count
from pathlib import Path

import pytest

from bosssched.model.codec import decode, encode
from bosssched.model.record import Cause, Record, Status
from bosssched.store.history import make_directory_name
from bosssched.store.statefile import read_state
from tests.store.samples import (
    Crash,
    fail_disk_calls_from,
    history,
    numbers,
    open_store,
    read_numbers_on_disk,
    record,
    save,
    tail,
)

HOMES = Path(__file__).parent / "homes"
TEXTS = ["", "plain\n", tail(b"0123456789" * 5000), tail(b"\xff\x00" * 9000)]


def write_home(home, inline=(), in_files=(), lines=()):
    """Write a home as 0.1 did, or with record files (0.2), or with lines too (0.3)."""
    state = {"version": 1, "jobs": [], "history": {"job": encode(list(inline))}}
    Path(home.state).write_text(json.dumps(state))
    directory = Path(home.history, make_directory_name("job"))
    if in_files or lines:
        directory.mkdir(parents=True)
    for number, item in enumerate(in_files):
        file = directory / f"{number:010}-{make_directory_name(item.run_id)}.json"
        file.write_text(json.dumps(encode(item)))
    if lines:
        data = ({k: v for k, v in encode(x).items() if k[:3] != "std"} for x in lines)
        text = "".join(json.dumps(item) + "\n" for item in data)
        (directory / "runs-00000003.jsonl").write_text(text)
    return directory


def files_in(home):
    found = (path for path in Path(home.path).glob("*/*/*") if path.suffix != ".tmp")
    return {path: path.read_bytes() for path in found}


@pytest.mark.parametrize(("in_files", "in_lines"), [(0, 0), (5, 0), (5, 7), (5, 8)])
def test_every_record_keeps_its_place_and_its_tails(home, in_files, in_lines):
    records = [record(n, stdout=TEXTS[n % 4], stderr=TEXTS[n % 3]) for n in range(8)]
    # A crash could leave a record both in its file and in state.json.
    write_home(
        home, records[max(0, in_files - 1) :], records[:in_files], records[:in_lines]
    )
    for _ in range(2):
        assert history(open_store(home)) == records
    assert read_numbers_on_disk(home) == list(range(8))
    assert list(Path(home.history).glob("*/*.json")) == []
    assert read_state(home).history == {}


def test_a_record_that_outlived_its_line_comes_first_and_a_bare_line_says_so(home):
    failure, last = record(1, size=5, status=Status.FAILED), record(9)
    write_home(home, in_files=[failure, last], lines=[record(8), last])
    store = open_store(home)
    assert numbers(history(store)) == read_numbers_on_disk(home) == [1, 8, 9]
    assert [item.stdout for item in history(store)] == ["xxxxx", None, ""]
    assert store.history.for_job("job").find_complete_since() == record(8).finished_at


def test_the_whole_output_of_a_flood_stays_as_it_was(home):
    kept = b"head\n[... 99999 bytes truncated ...]\n" + b"0123456789" * 2000
    flood = record(1, stdout=tail(b"x" * 100_003 + b"0123456789" * 2000))
    write_home(home, in_files=[flood], lines=[flood])
    file = Path(home.output, make_directory_name("job"), "r1.stdout")
    file.parent.mkdir(parents=True)
    file.write_bytes(kept)
    assert (history(open_store(home)), file.read_bytes()) == ([flood], kept)


@pytest.mark.parametrize(
    ("status", "detail", "fields"),
    [
        (
            Status.SKIPPED,
            "skipped: too late (70s past slot, max_lateness 60s); it was waiting",
            {
                "cause": Cause.TOO_LATE,
                "late_seconds": 70,
                "limit_seconds": 60,
                "note": "it was waiting",
            },
        ),
        (
            Status.SKIPPED,
            "skipped: the job was disabled before",
            {"cause": Cause.DISABLED},
        ),
        (Status.INTERRUPTED, "stopped on request; process", {"cause": Cause.STOPPED}),
        (Status.TIMEOUT, "timed out after 90s", {"limit_seconds": 90}),
        (Status.FAILED, "timed out after 90s", {}),
    ],
)
def test_what_only_a_detail_said_becomes_fields(home, status, detail, fields):
    write_home(home, lines=[record(1, status=status, detail=detail)])
    [line] = open_store(home).history.for_job("job").iter_lines()
    assert line.record == record(1, status=status, detail=detail, **fields)


@pytest.mark.parametrize("damage", [lambda f: f.write_text("{"), Path.mkdir])
def test_damage_is_left_in_place_and_costs_nothing_else(home, damage):
    records = [record(n, size=5) for n in range(3)]
    directory = write_home(home, in_files=records, lines=records)
    [file, *_], [lines] = sorted(directory.glob("*.json")), directory.glob("*.jsonl")
    file.unlink()
    damage(file)
    lines.write_text("rubbish\n" + lines.read_text())
    warnings = []
    stdouts = [item.stdout for item in history(open_store(home, warnings))]
    assert stdouts == [None, "xxxxx", "xxxxx"]
    assert (file.exists(), lines.read_text()[:8]) == (True, "rubbish\n")
    assert str(file) in warnings[0]


@pytest.mark.parametrize("restarts", [False, True])
def test_a_migration_that_fails_stops_no_job_and_is_finished_later(home, restarts):
    records = [record(n, size=5) for n in range(1, 5)]
    write_home(home, records[2:3], records[:2])
    Path(home.output).write_text("in the way")
    save(store := open_store(home), records[3])
    Path(home.output).unlink()
    save(store := open_store(home) if restarts else store)
    assert history(store) == records


def test_a_damaged_line_that_was_read_meanwhile_holds_up_no_second_try(home):
    records = [record(n, size=5) for n in range(2)]
    [lines] = write_home(home, in_files=records, lines=records).glob("*.jsonl")
    lines.write_text("rubbish\n" + lines.read_text())
    Path(home.output).write_text("in the way")
    store = open_store(home)
    assert numbers(history(store)) == [0, 1]
    Path(home.output).unlink()
    save(store)
    assert history(store) == records


def test_the_start_that_migrates_tidies_no_job_until_it_has_run(home):
    write_home(home, [record(1, size=5)])
    store = open_store(home)
    statuses = (Status.SUCCESS, Status.INTERRUPTED, Status.SKIPPED)
    records = [record(2, status=status) for status in statuses]
    assert [*map(store.can_tidy_after, records)] == [True, False, False]
    assert all(map(open_store(home).can_tidy_after, records))


def test_the_time_of_a_migration_that_version_0_4_stored_is_ignored(home):
    state = {"version": 1, "jobs": [], "format": 3}
    state["migrated_at"] = "2027-01-01T00:00:00Z"
    Path(home.state).write_text(json.dumps(state))
    assert read_state(home).format == 3


@pytest.mark.parametrize("error", [Crash(), OSError(28, "No space left on device")])
@pytest.mark.parametrize("version", ["0.2.0", "0.3.0"])
def test_a_fault_at_any_call_leaves_a_home_that_migrates_to_the_same(
    home, monkeypatch, version, error
):
    def reset_home():
        shutil.rmtree(home.path)
        shutil.copytree(HOMES / version, home.path)

    monkeypatch.setattr("os.fsync", lambda descriptor: None)  # It is only slow here.
    reset_home()
    in_files = (json.loads(f.read_text()) for f in Path(home.history).glob("*/*.json"))
    stored = [
        *read_state(home).iter_records(),
        *(decode(item, Record) for item in in_files),
    ]
    store = open_store(home)
    for item in stored:
        [found] = [r for r in history(store, item.job_id) if r.run_id == item.run_id]
        assert encode(item).items() <= encode(found).items()
    migrated = files_in(home)
    for number in count(1):
        reset_home()
        with monkeypatch.context() as patch:
            broken = fail_disk_calls_from(patch, number, error)
            try:
                open_store(home)
            except Crash:
                assert broken
        open_store(home)
        assert files_in(home) == migrated, number
        assert read_state(home).history == {}
        if not broken:
            break
    assert number > 50
