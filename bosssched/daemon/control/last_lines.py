"""Finds the last lines of a run's output, for ``logs --tail``.

Lines are counted over both streams together, as a terminal would have shown them.
"""

from collections import deque
from collections.abc import Iterable, Iterator

from attrs import Factory, define

from bosssched.model.streams import Chunk


def take_last_lines(data: bytes, count: int) -> bytes:
    """Return the last *count* lines of *data*. The very last needs no newline."""
    # lines[0] is all that comes before the wanted lines. The min() is there because
    # rsplit rejects a huge count.
    lines = data.removesuffix(b"\n").rsplit(b"\n", min(count, len(data)))
    return data[len(lines[0]) + 1 :] if len(lines) > count else data


@define
class LastLines:
    """Collects the last *count* lines of output that comes in chunks.

    It keeps little more than those lines in memory.
    """

    _count: int
    _chunks: deque[Chunk] = Factory(deque)
    _line_ends: int = 0  # The number of newlines in those chunks.

    def add(self, chunks: Iterable[Chunk]) -> None:
        """Append *chunks*, and drop the oldest chunks that are no longer needed."""
        for chunk in chunks:
            self._chunks.append(chunk)
            self._line_ends += chunk.data.count(b"\n")
        while self._chunks:
            later_ends = self._line_ends - self._chunks[0].data.count(b"\n")
            if later_ends <= self._count:
                break
            self._chunks.popleft()
            self._line_ends = later_ends

    def take(self) -> Iterator[Chunk]:
        """Yield the last lines as chunks, and forget them to free their memory."""
        size = len(
            take_last_lines(b"".join(chunk.data for chunk in self._chunks), self._count)
        )
        excess = sum(len(chunk.data) for chunk in self._chunks) - size
        while self._chunks:
            chunk = self._chunks.popleft()
            yield Chunk(chunk.stream, chunk.data[excess:])
            excess = max(0, excess - len(chunk.data))
