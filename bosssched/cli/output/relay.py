"""Passes a job's output on to this process's stdout and stderr.

A pipe or a file gets the text as it is. A terminal gets only safe escape sequences, and
its colour and cursor are reset before the CLI prints a line of its own.
"""

from __future__ import annotations

import sys

from bosssched.cli.output import phrases, terminal
from bosssched.cli.printing import print_stderr, write
from bosssched.text import escape_controls

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Self, TextIO

    from bosssched.reply_types import LiveRunReply, LogsEvent, RecordReply


class OutputRelay:
    """Writes a run's output as it comes.

    As a context manager, it resets the terminal even after Ctrl-C or an error. If a
    pipe's reader goes away it raises BrokenPipeError, unless *outlives_reader* is true.
    """

    def __init__(self, outlives_reader: bool = False) -> None:
        self._outlives_reader = outlives_reader
        self.has_written = False
        self._terminal = _TerminalState()
        # Whether the last text that went to a pipe or a file had no final newline.
        self._pipe_in_mid_line = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._terminal.restore()

    def on_event(self, event: LogsEvent) -> None:
        """Write the text of an ``output`` event, and ignore any other event."""
        if event["event"] == "output":
            self.write(event["stream"], event["text"])

    def write_stored_output(self, record: RecordReply | LiveRunReply) -> None:
        """Write the output in *record*, unless it has already come as events.

        If a killed run has no output at all, print a hint about buffering.
        """
        if not self.has_written:
            for stream in ("stdout", "stderr"):
                self.write(stream, record[stream])
        if self.has_written or record["status"] is None:
            return
        if hint := phrases.explain_empty_output(record):
            print_stderr(hint)

    def write(self, stream: str, text: str) -> None:
        """Write a chunk of output to *stream*, which is "stdout" or "stderr"."""
        if not text:
            return
        self.has_written = True
        if (file := _get_file(stream)).isatty():
            self._terminal.write(file, text)
        else:
            self._write_unfiltered(file, text)
            self._pipe_in_mid_line = not text.endswith("\n")

    def print_own_line(self, stream: str, line: str) -> None:
        """Print a line that is not the job's, on a fresh line and with no colour."""
        self._terminal.restore()
        start = "\n" * self._pipe_in_mid_line
        self._pipe_in_mid_line = False
        self._write_unfiltered(_get_file(stream), start + escape_controls(line) + "\n")

    def _write_unfiltered(self, file: TextIO, text: str) -> None:
        if not write(file, text) and not self._outlives_reader:
            raise BrokenPipeError


class _TerminalState:
    """Writes output to a terminal, and tracks what must be reset afterwards."""

    def __init__(self) -> None:
        # For each file written to, any unfinished sequence that ended its last chunk.
        self._unfinished: dict[TextIO, str] = {}
        self._is_coloured = self._in_mid_line = False

    def write(self, file: TextIO, text: str) -> None:
        """Write *text* safely, and buffer an unfinished escape sequence at its end."""
        text = self._unfinished.get(file, "") + text
        text, self._unfinished[file] = terminal.split_unfinished(text)
        self._write_and_track(file, terminal.sanitize_escapes(text))

    def restore(self) -> None:
        """Write what is buffered, reset the colour, and end an unfinished line."""
        files, self._unfinished = self._unfinished, {}
        for file, rest in files.items():
            self._write_and_track(file, escape_controls(rest))
            write(file, terminal.RESET * self._is_coloured + "\n" * self._in_mid_line)
            self._is_coloured = self._in_mid_line = False

    def _write_and_track(self, file: TextIO, text: str) -> None:
        # Update the state first, because Ctrl-C may come in the middle of the write.
        self._is_coloured |= terminal.has_colour(text)
        if plain_text := terminal.strip_escapes(text):
            self._in_mid_line = not plain_text.endswith("\n")
        write(
            file,
            terminal.reset_colour_at_truncations(text) if self._is_coloured else text,
        )


def _get_file(stream: str) -> TextIO:
    return sys.stdout if stream == "stdout" else sys.stderr
