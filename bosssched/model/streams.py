"""A record has only the last 16 KiB of each stream, and says how much it cut.

So a run takes little memory, however much it prints.
"""

from attrs import define, field, frozen

KEPT_BYTES = 16_384
CUT_NOTICE = b"[... %d bytes truncated ...]\n"
STREAMS = ("stdout", "stderr")


@frozen
class Chunk:
    stream: str
    data: bytes


@define
class Tail:
    """The end of a stream, and a count of what came before."""

    limit: int = KEPT_BYTES
    _cut: int = 0
    _kept: bytearray = field(init=False, factory=bytearray)

    def write(self, data: bytes) -> None:
        self._cut += max(0, len(self._kept) + len(data) - self.limit)
        self._kept += data[-self.limit :]
        del self._kept[: -self.limit]

    def text(self) -> str:
        notice = CUT_NOTICE % self._cut if self._cut else b""
        return (notice + self._kept).decode(errors="replace")
