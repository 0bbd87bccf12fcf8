"""Finds the last lines of a run's output, for ``logs --tail``.

Lines are counted over both streams together, as a terminal would have shown them.
"""

from collections import deque
from collections.abc import Iterable, Iterator

from attrs import Factory, define

from bosssched.model.streams import Chunk


def last_lines(data: bytes, count: int) -> bytes:
    """A last line counts even if it has no end yet."""
    lines = data.removesuffix(b"\n").rsplit(b"\n", min(count, len(data)))
    return data[len(lines[0]) + 1 :] if len(lines) > count else data


@define
class LastLines:
    """Takes output from its beginning, and holds little more than its last lines."""

    _count: int
    _held: deque[Chunk] = Factory(deque)
    _line_ends: int = 0

    def add(self, chunks: Iterable[Chunk]) -> None:
        for chunk in chunks:
            self._held.append(chunk)
            self._line_ends += chunk.data.count(b"\n")
        while self._held:
            later_ends = self._line_ends - self._held[0].data.count(b"\n")
            if later_ends <= self._count:
                break
            self._held.popleft()
            self._line_ends = later_ends

    def take(self) -> Iterator[Chunk]:
        """Give the lines away, so that a long follow does not hold them."""
        size = len(last_lines(b"".join(each.data for each in self._held), self._count))
        excess = sum(len(each.data) for each in self._held) - size
        while self._held:
            chunk = self._held.popleft()
            yield Chunk(chunk.stream, chunk.data[excess:])
            excess = max(0, excess - len(chunk.data))
