"""A record has only the last 16 KiB of each stream, and says how much it cut.

So a run takes little memory, however much it prints.
"""

from attrs import define, field, frozen

KEPT_BYTES = 16_384
STREAMS = ("stdout", "stderr")


def cut_notice(cut: int) -> bytes:
    """The line that stands for *cut* bytes, if any were cut."""
    return b"[... %d bytes truncated ...]\n" % cut if cut else b""


@frozen
class Chunk:
    stream: str
    data: bytes


@define
class Tail:
    """The end of a stream, and a count of what came before."""

    limit: int = KEPT_BYTES
    _cut: int = field(init=False, default=0)
    _kept: bytearray = field(init=False, factory=bytearray)

    def write(self, data: bytes) -> None:
        self._cut += max(0, len(self._kept) + len(data) - self.limit)
        self._kept += data[-self.limit :]
        del self._kept[: -self.limit]

    def text(self) -> str:
        return (cut_notice(self._cut) + self._kept).decode(errors="replace")
