"""Passes a job's output on to our own stdout and stderr.

On a terminal its control characters are spelled out, since a job may print anything.
"""

from __future__ import annotations

import sys

from bosssched.cli.command import write
from bosssched.text import printable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class Relay:
    """A pipe or a file gets the text as it is. A terminal gets nothing to obey."""

    def __init__(self, outlives_reader: bool = False) -> None:
        self._outlives_reader = outlives_reader
        self.has_written = self._in_mid_line = False

    def on_event(self, event: dict[str, Any]) -> None:
        if event["event"] == "output":
            self.write(event["stream"], event["text"])

    def catch_up(self, record: dict[str, Any]) -> None:
        """Write a record's output, unless it has come as events."""
        if not self.has_written:
            for stream in ("stdout", "stderr"):
                self.write(stream, record[stream])

    def write(self, stream: str, text: str) -> None:
        file = sys.stdout if stream == "stdout" else sys.stderr
        if file.isatty():
            text = printable(text.replace("\r\n", "\n").replace("\r", "\n"), "\n\t")
        if not write(file, text) and not self._outlives_reader:
            raise BrokenPipeError
        if text:
            self.has_written = True
            self._in_mid_line = not text.endswith("\n")

    def conclude(self, stream: str, line: str) -> None:
        """Write a line of our own."""
        self.write(stream, "\n" * self._in_mid_line + printable(line) + "\n")
