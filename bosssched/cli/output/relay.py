"""Passes a job's output on to our own stdout and stderr.

A pipe or a file gets the text as it is. A terminal gets only what is safe to obey, and
is put back in order before any line of ours.
"""

from __future__ import annotations

import sys

from bosssched.cli.output import phrases, terminal
from bosssched.cli.printing import print_stderr, write
from bosssched.text import printable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Self, TextIO

    from bosssched.reply_types import LiveRunReply, LogsEvent, RecordReply


class Relay:
    """As a context manager, it puts the terminal in order after Ctrl-C or an error."""

    def __init__(self, outlives_reader: bool = False) -> None:
        self._outlives_reader = outlives_reader
        self.has_written = False
        self._terminal = _Terminal()
        self._pipe_in_mid_line = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._terminal.restore()

    def on_event(self, event: LogsEvent) -> None:
        if event["event"] == "output":
            self.write(event["stream"], event["text"])

    def catch_up(self, record: RecordReply | LiveRunReply) -> None:
        """Write a record's output unless it came as events, or explain its silence."""
        if not self.has_written:
            for stream in ("stdout", "stderr"):
                self.write(stream, record[stream])
        if self.has_written or record["status"] is None:
            return
        if why := phrases.why_silent(record):
            print_stderr(why)

    def write(self, stream: str, text: str) -> None:
        if not text:
            return
        self.has_written = True
        if (file := _file(stream)).isatty():
            self._terminal.write(file, text)
        else:
            self._write_as_it_is(file, text)
            self._pipe_in_mid_line = not text.endswith("\n")

    def conclude(self, stream: str, line: str) -> None:
        """Write a line of our own."""
        self._terminal.restore()
        start = "\n" * self._pipe_in_mid_line
        self._pipe_in_mid_line = False
        self._write_as_it_is(_file(stream), start + printable(line) + "\n")

    def _write_as_it_is(self, file: TextIO, text: str) -> None:
        if not write(file, text) and not self._outlives_reader:
            raise BrokenPipeError


class _Terminal:
    """The state in which a job's output has left the terminal."""

    def __init__(self) -> None:
        # For each file that was written, the sequence that its last chunk began.
        self._unfinished: dict[TextIO, str] = {}
        self._is_coloured = self._in_mid_line = False

    def write(self, file: TextIO, text: str) -> None:
        text = self._unfinished.get(file, "") + text
        text, self._unfinished[file] = terminal.split_unfinished(text)
        self._show(file, terminal.disarmed(text))

    def restore(self) -> None:
        """Leave it with no colour, and at the start of a line."""
        files, self._unfinished = self._unfinished, {}
        for file, rest in files.items():
            self._show(file, printable(rest))
            write(file, terminal.RESET * self._is_coloured + "\n" * self._in_mid_line)
            self._is_coloured = self._in_mid_line = False

    def _show(self, file: TextIO, text: str) -> None:
        # The state is noted first, because Ctrl-C may come in the middle of the write.
        self._is_coloured |= terminal.has_colour(text)
        if letters := terminal.letters_of(text):
            self._in_mid_line = not letters.endswith("\n")
        write(file, terminal.with_plain_gaps(text) if self._is_coloured else text)


def _file(stream: str) -> TextIO:
    return sys.stdout if stream == "stdout" else sys.stderr
