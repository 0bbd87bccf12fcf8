"""Types for a run's stdout and stderr.

A record keeps only the last 16 KiB of each stream, and says how much was dropped. A run
therefore takes little memory, however much it prints.
"""

from attrs import define, field, frozen

KEPT_BYTES = 16_384  # How much of the end of each stream a record keeps.
STREAMS = ("stdout", "stderr")


def format_truncation_notice(dropped_bytes: int) -> bytes:
    """Return the line that replaces truncated output, or b"" if nothing was dropped."""
    return b"[... %d bytes truncated ...]\n" % dropped_bytes if dropped_bytes else b""


@frozen
class Chunk:
    """A piece of a process's output."""

    stream: str  # "stdout" or "stderr".
    data: bytes


@define
class Tail:
    """A buffer that keeps the last *limit* bytes of a stream, and counts the rest."""

    limit: int = KEPT_BYTES
    _dropped_bytes: int = field(init=False, default=0)
    _kept: bytearray = field(init=False, factory=bytearray)

    def write(self, data: bytes) -> None:
        self._dropped_bytes += max(0, len(self._kept) + len(data) - self.limit)
        self._kept += data[-self.limit :]
        del self._kept[: -self.limit]

    def text(self) -> str:
        """Return the kept bytes as text, after a notice if any were dropped."""
        return (format_truncation_notice(self._dropped_bytes) + self._kept).decode(
            errors="replace"
        )
