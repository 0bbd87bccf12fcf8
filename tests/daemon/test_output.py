"""Whole output, with real files, small limits, a fake clock and threads run by hand."""

import os
import random
import re
import shutil
from pathlib import Path

import pytest
from pytest_twisted import ensureDeferred
from twisted.internet import reactor
from twisted.internet.defer import Deferred, maybeDeferred
from twisted.internet.task import Clock, deferLater

from bosssched.daemon import output as module
from bosssched.daemon.descriptors import Descriptors
from bosssched.daemon.output import Outputs
from bosssched.daemon.process.runner import Runner
from bosssched.model.record import Status
from bosssched.model.streams import STREAMS, Chunk
from bosssched.store import output as files_module
from bosssched.store.output import OutputFiles, Position
from tests.daemon.process.test_runner import launch
from tests.store.samples import open_store, record, save

HEAD, TAIL = 1500, 100
CUT = rb"\n\[\.\.\. (\d+) bytes truncated \.\.\.\]\n"


def result_of(coroutine):
    results = []
    Deferred.fromCoroutine(coroutine).addBoth(results.append)
    return results[0]


def merged(chunks):
    """So that where chunks were cut does not matter."""
    return [(each.stream, byte) for each in chunks for byte in each.data]


class Bench:
    def __init__(self, home):
        self.home, self.clock, self.store = home, Clock(), open_store(home)
        self.stuck = None  # A list of calls while the disk is stuck.
        self.restart()

    def restart(self):
        files = OutputFiles(self.home.output, self.store.archive, lambda: None)
        self.outputs = Outputs(
            files, self.clock, self._in_writer, maybeDeferred, maybeDeferred
        )

    def _in_writer(self, call, *args):
        if self.stuck is None:
            return maybeDeferred(call, *args)
        self.stuck.append(Deferred().addCallback(lambda _: call(*args)))
        return self.stuck[-1]

    def unstick(self):
        calls, self.stuck = self.stuck or [], None
        for call in calls:
            call.callback(None)

    def run(self, number, size, job_id="job", status=Status.SUCCESS):
        output = self.outputs.open(job_id, f"r{number}")
        output.write(Chunk("stdout", b"x" * size))
        output.close()
        save(self.store, record(number, job_id, status=status))
        self.outputs.note_record(job_id, f"r{number}")

    def read(self, output=None, at=None):
        output = output or result_of(self.outputs.find("job", "r1"))
        at, chunks = at or Position(), []
        while at.is_before(output.total):
            chunks += result_of(output.read(at))
        return chunks

    def runs(self, job_id="job"):
        files = Path(self.home.output).glob(f"{job_id}-*/*.stdout")
        return sorted(int(file.stem[1:]) for file in files)


@pytest.fixture
def bench(home, monkeypatch):
    monkeypatch.setattr(module, "HEAD_BYTES", HEAD)
    monkeypatch.setattr(module, "TAIL_BYTES", TAIL)
    monkeypatch.setattr(files_module, "READ_BYTES", 64)
    return Bench(home)


def leave_free(monkeypatch, size):
    usage = shutil.disk_usage("/")._replace(free=files_module.FREE_BYTES + size)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage)


@pytest.mark.parametrize("seed", range(40))
def test_a_follower_and_a_later_reader_get_all_that_is_kept_in_order(bench, seed):
    dice, output = random.Random(seed), bench.outputs.open("job", "r1")
    printed, followed, at = [], [], Position()
    for _ in range(dice.randrange(1, 120)):
        data = bytes(dice.choices(b"abcdefg", k=dice.randrange(1, 70)))
        printed.append(Chunk(dice.choice(STREAMS), data))
        output.write(printed[-1])
        if dice.random() < 0.2:
            bench.unstick()
            bench.stuck = dice.choice([None, []])
        bench.clock.advance(dice.choice([0, 0, 0.6]))
        if dice.random() < seed / 40:
            followed += result_of(output.read(at))
    output.close()
    bench.unstick()
    followed += bench.read(output, at)
    bench.restart()
    whole, stored = merged(printed), bench.read()
    for chunks in (followed, stored):
        assert merged(chunks)[:HEAD] == whole[:HEAD]
        for stream in STREAMS:
            text = b"".join(each.data for each in chunks if each.stream == stream)
            pieces = re.split(CUT, text)
            pattern = b"".join(
                b".{%b}" % piece if n % 2 else piece for n, piece in enumerate(pieces)
            )
            true = b"".join(each.data for each in printed if each.stream == stream)
            assert re.fullmatch(pattern, true)
    letters = [each for each in merged(stored)[HEAD:] if each[1] in b"fg"]
    assert letters == [each for each in whole[HEAD:][-TAIL:] if each[1] in b"fg"]


@pytest.mark.parametrize("size", [10, 2 * HEAD])
def test_what_was_printed_a_second_ago_outlives_the_daemon(bench, size):
    output = bench.outputs.open("job", "r1")
    for text in (b"x" * size, b"last words"):
        output.write(Chunk("stderr", text))
        bench.clock.pump([0.5, 0.5])
    assert bench.clock.getDelayedCalls() == []
    bench.restart()
    assert b"".join(each.data for each in bench.read()).endswith(b"xlast words")


def test_a_run_that_prints_nothing_makes_no_file(bench):
    bench.run(1, 0)
    assert not os.path.exists(bench.home.output)


def test_a_run_waits_a_moment_for_the_writer_but_not_for_a_slow_disk(
    bench, monkeypatch
):
    monkeypatch.setattr(module, "_WRITE_BYTES", 5)
    monkeypatch.setattr(module, "_BEHIND_BYTES", 15)
    output, chunk = bench.outputs.open("job", "r1"), Chunk("stdout", b"0123456789")
    for go_on in (bench.unstick, lambda: bench.clock.advance(0.05)):
        bench.stuck = []
        assert output.write(chunk) is None
        ready = output.write(chunk)
        assert not ready.called
        go_on()
        assert ready.called
    assert output.write(chunk) is None


def test_only_a_run_past_its_head_gives_way_and_only_for_a_moment(bench):
    flood, quiet = bench.outputs.open("job", "r1"), bench.outputs.open("other", "r2")
    chunk = Chunk("stdout", b"x" * HEAD)
    assert flood.write(chunk) is flood.write(chunk) is None
    bench.outputs.give_way()
    assert quiet.write(chunk) is None
    ready = flood.write(chunk)
    assert not ready.called
    bench.clock.advance(0.003)
    bench.outputs.give_way()  # However many commits follow, it gets its turn.
    bench.clock.advance(0.003)
    assert ready.called
    bench.clock.advance(0.003)
    assert flood.write(chunk) is None


def test_a_stuck_disk_loses_no_more_than_a_quick_one(bench):
    bench.stuck = []
    output = bench.outputs.open("job", "r1")
    for _ in range(100):
        output.write(Chunk("stdout", b"x" * 100))
    output.close()
    bench.unstick()
    assert b" 8400 bytes truncated" in Path(output.stem + ".stdout").read_bytes()


def test_the_head_gives_way_to_the_end_as_the_disk_fills(bench, monkeypatch):
    output = bench.outputs.open("job", "r1")
    output.write(Chunk("stdout", b"first"))
    bench.clock.advance(1)
    leave_free(monkeypatch, 2 * TAIL)
    output.write(Chunk("stdout", b"x" * 900 + b"last"))
    output.close()
    text = Path(output.stem + ".stdout").read_bytes()
    assert re.fullmatch(b"first" + CUT + b"x{96}last", text)


def test_with_no_room_there_are_no_files_and_a_follower_still_hears(bench, monkeypatch):
    leave_free(monkeypatch, 0)
    output = bench.outputs.open("job", "r1")
    output.write(Chunk("stdout", b"hello"))
    output.close()
    assert bench.runs() == []
    assert bench.read(output) == [Chunk("stdout", b"hello")]


def test_output_goes_when_its_record_does(bench):
    bench.run(0, 5, status=Status.FAILED)
    for number in range(1, 60):
        bench.run(number, 5 if number < 58 else 0)
    assert bench.runs() == [0, *range(10, 58)]


def test_the_job_that_holds_most_gives_way_and_its_last_failure_last(
    bench, monkeypatch
):
    monkeypatch.setattr(files_module, "HOME_BYTES", 4000)
    for number in range(3):
        bench.run(number, 100, "small")
    bench.run(10, 1000, status=Status.FAILED)
    bench.run(11, 1000)
    bench.restart()
    for number in range(12, 20):
        bench.run(number, 1000, status=Status.SKIPPED)
    assert (bench.runs("small"), bench.runs()) == ([0, 1, 2], [10, 11, 19])


def test_a_removed_job_loses_its_output_and_its_live_run_writes_no_more(bench):
    bench.run(1, 5)
    output = bench.outputs.open("job", "r2")
    output.write(Chunk("stdout", b"before"))
    bench.outputs.forget({"job"})
    output.write(Chunk("stdout", b"after"))
    output.close()
    assert os.listdir(bench.home.output) == []


def test_output_that_a_crash_left_with_no_job_and_no_history_is_deleted(bench):
    for job_id in ("gone", "reminder"):
        bench.run(1, 5, job_id)
    save(bench.store, forgotten=["gone"])
    bench.restart()
    bench.outputs.files.drop_strays([])
    assert (bench.runs("gone"), bench.runs("reminder")) == ([], [1])


@ensureDeferred
async def test_a_pipe_is_not_read_during_a_pause_and_nothing_is_lost(home):
    os.mkdir(os.path.dirname(home.pids))
    heard, pauses = [], []

    def hear(chunk):
        heard.append((len(chunk.data), all(each.called for each in pauses)))
        pauses.append(deferLater(reactor, 0.01))
        return pauses[-1]

    runner = Runner(reactor, home.pids, Descriptors(), 0o022)
    await runner.start(launch("head", "-c", "4000000", "/dev/zero"), hear).ended
    await pauses[-1]
    assert sum(size for size, _ in heard) == 4_000_000
    assert all(waited for _, waited in heard[:-1])  # The exit empties the pipe.
