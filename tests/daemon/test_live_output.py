"""Whole output, with real files, small limits and a writer that is run by hand."""

import os
import random
import re
import shutil
from pathlib import Path

import pytest
from pytest_twisted import ensureDeferred
from twisted.internet import reactor
from twisted.internet.defer import Deferred, maybeDeferred
from twisted.internet.task import deferLater

from bosssched.daemon import live_output
from bosssched.daemon.descriptors import Descriptors
from bosssched.daemon.live_output import LiveOutput
from bosssched.daemon.process.runner import Runner
from bosssched.model.streams import STREAMS, Chunk
from bosssched.store import output as files
from bosssched.store.output import OutputWriter, Position, has_output_between
from tests.daemon.process.test_runner import launch

HEAD, TAIL = 1500, 100
CUT = rb"\n\[\.\.\. (\d+) bytes truncated \.\.\.\]\n"


def result_of(coroutine):
    results = []
    Deferred.fromCoroutine(coroutine).addBoth(results.append)
    return results[0]


def merged(chunks):
    """Return (stream, byte) pairs, so that the chunks' boundaries don't matter."""
    return [(chunk.stream, byte) for chunk in chunks for byte in chunk.data]


class Bench:
    def __init__(self, home):
        self.stem = os.path.join(home.output, "job", "r1")
        self.stuck = None  # A list of writes while the disk is stuck.
        self._writer = OutputWriter(self.stem, lambda: None)
        self.output = LiveOutput("job", self.stem, self._append, maybeDeferred)

    def _append(self, chunks):
        if self.stuck is None:
            return maybeDeferred(self._writer.append, chunks)
        self.stuck.append(Deferred().addCallback(lambda _: self._writer.append(chunks)))
        return self.stuck[-1]

    def unstick(self):
        writes, self.stuck = self.stuck or [], None
        for write in writes:
            write.callback(None)

    def followed(self, at=None):
        at, chunks = Position() if at is None else at, []
        while has_output_between(at, self.output.printed):
            chunks += result_of(self.output.read(at))
        return chunks

    def stored(self):
        at, end, chunks = Position(), files.find_end_position(self.stem), []
        while has_output_between(at, end):
            chunks += files.read_chunks(self.stem, at, end)
        return chunks

    def file(self, stream="stdout"):
        return Path(f"{self.stem}.{stream}").read_bytes()


@pytest.fixture
def bench(home, monkeypatch):
    monkeypatch.setattr(live_output, "HEAD_BYTES", HEAD)
    monkeypatch.setattr(live_output, "END_BYTES", TAIL)
    monkeypatch.setattr(files, "READ_BYTES", 64)
    return Bench(home)


def leave_free(monkeypatch, size):
    usage = shutil.disk_usage("/")._replace(free=files.RESERVED_DISK_BYTES + size)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage)


@pytest.mark.parametrize("seed", range(40))
def test_a_follower_and_a_later_reader_get_all_that_is_kept_in_order(bench, seed):
    dice, output = random.Random(seed), bench.output
    printed, followed, at = [], [], Position()
    for _ in range(dice.randrange(1, 120)):
        data = bytes(dice.choices(b"abcdefg", k=dice.randrange(1, 70)))
        printed.append(Chunk(dice.choice(STREAMS), data))
        output.write(printed[-1])
        if dice.random() < 0.2:
            bench.unstick()
            bench.stuck = dice.choice([None, []])
        if dice.random() < seed / 40:
            followed += result_of(output.read(at))
    output.close()
    bench.unstick()
    followed += bench.followed(at)
    whole = merged(printed)
    for chunks in (followed, bench.stored()):
        assert merged(chunks)[:HEAD] == whole[:HEAD]
        for stream in STREAMS:
            text = b"".join(chunk.data for chunk in chunks if chunk.stream == stream)
            pieces = re.split(CUT, text)
            pattern = b"".join(
                b".{%b}" % piece if n % 2 else piece for n, piece in enumerate(pieces)
            )
            true = b"".join(chunk.data for chunk in printed if chunk.stream == stream)
            assert re.fullmatch(pattern, true)
        # No notice has these letters. Each stream keeps half of the end.
        letters = [pair for pair in merged(chunks) if pair[1] in b"fg"]
        last = [pair for pair in whole[-TAIL // 2 :] if pair[1] in b"fg"]
        assert letters[len(letters) - len(last) :] == last


def test_the_head_is_written_as_it_comes_and_the_end_when_the_run_ends(bench):
    bench.output.write(Chunk("stdout", b"first"))
    assert bench.file() == b"first"
    bench.output.write(Chunk("stdout", b"x" * 2 * HEAD + b"last"))
    assert len(bench.file()) == HEAD
    assert bench.followed()[-1].data.endswith(b"xlast")
    bench.output.close()
    assert re.fullmatch(b"firstx{1495}" + CUT + b"x{96}last", bench.file())


def test_a_flood_on_one_stream_spares_the_end_of_the_other(bench):
    flood = Chunk("stdout", b"x" * 2 * HEAD)
    for chunk in (flood, Chunk("stderr", b"the cause"), flood):
        bench.output.write(chunk)
    bench.output.close()
    assert bench.file("stderr") == b"the cause"
    assert re.fullmatch(b"x{1500}" + CUT + b"x{91}", bench.file())


def test_a_run_that_prints_nothing_makes_no_file(bench, home):
    bench.output.close()
    assert not os.path.exists(home.output)


@pytest.mark.parametrize(
    ("limit", "most"), [("MAX_BACKLOG_BYTES", 15), ("MAX_BACKLOG_WRITES", 1)]
)
def test_a_run_that_is_far_ahead_of_the_disk_waits_for_it(
    bench, monkeypatch, limit, most
):
    monkeypatch.setattr(live_output, limit, most)
    bench.stuck, chunk = [], Chunk("stdout", b"0123456789")
    assert bench.output.write(chunk) is None
    ready = bench.output.write(chunk)
    assert not ready.called
    bench.unstick()
    assert (ready.called, bench.file()) == (True, 2 * chunk.data)


def test_a_disk_that_fills_leaves_no_hole_and_a_follower_still_gets_output(
    bench, monkeypatch
):
    bench.output.write(Chunk("stdout", b"first "))
    leave_free(monkeypatch, 5)
    bench.stuck = []
    for data in (b"too much ", b"fits"):
        bench.output.write(Chunk("stdout", data))
    bench.unstick()
    bench.output.close()
    assert bench.file() == b"first "
    assert b"".join(chunk.data for chunk in bench.followed()) == b"first too much fits"


@ensureDeferred
async def test_a_pipe_is_not_read_during_a_pause_and_nothing_is_lost(home):
    os.mkdir(os.path.dirname(home.pid_file))
    received, pauses = [], []

    def receive(chunk):
        received.append((len(chunk.data), all(pause.called for pause in pauses)))
        pauses.append(deferLater(reactor, 0.01))
        return pauses[-1]

    runner = Runner(reactor, home.pid_file, Descriptors(), 0o022)
    await runner.start(launch("head", "-c", "4000000", "/dev/zero"), receive).ended
    await pauses[-1]
    assert sum(size for size, _ in received) == 4_000_000
    assert all(waited for _, waited in received[:-1])  # The exit empties the pipe.
