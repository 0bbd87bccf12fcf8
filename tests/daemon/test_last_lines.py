"""The last lines of output, however it comes in chunks."""

import pytest

from bosssched.daemon.control.last_lines import LastLines, take_last_lines
from bosssched.model.streams import Chunk


@pytest.mark.parametrize("data", [b"", b"\n", b"a", b"a\n\nbb\nc\n", b"\na\nb\nno end"])
@pytest.mark.parametrize("count", [0, 1, 2, 3, 4, 10**20])
def test_they_are_those_of_tail(data, count):
    expected = b"".join(data.splitlines(keepends=True)[-count:]) if count else b""
    assert take_last_lines(data, count) == expected
    for size in (1, 2, 3, 100):
        last = LastLines(count)
        for at in range(0, len(data), size):
            last.add([Chunk("stdout", data[at : at + size])])
        assert b"".join(chunk.data for chunk in last.take()) == expected


def test_both_streams_count_and_each_line_keeps_its_own():
    last = LastLines(2)
    last.add([Chunk("stdout", b"a\n"), Chunk("stderr", b"b\nc\n")])
    last.add([Chunk("stdout", b"d\n")])
    kept = [chunk for chunk in last.take() if chunk.data]
    assert kept == [Chunk("stderr", b"c\n"), Chunk("stdout", b"d\n")]
