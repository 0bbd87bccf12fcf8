"""Lays out tables and paragraphs, with colour on a terminal.

Every text goes through ``escape_controls``, because escape sequences in a job's name or
output could otherwise control the terminal. Text is wrapped and never cut, so that ids
and paths can be copied.
"""

import os
import re
import sys
from collections.abc import Iterable, Sequence
from unicodedata import category, east_asian_width

from bosssched.cli.output import terminal
from bosssched.cli.printing import write
from bosssched.text import escape_controls

# The ANSI code of each style.
_STYLE_CODES = {
    "bold": 1,
    "dim": 2,
    **dict.fromkeys(["trouble", "failed", "timeout", "spawn_error"], 31),
    **dict.fromkeys(["ok", "success"], 32),
    **dict.fromkeys(["waiting", "paused", "skipped", "interrupted"], 33),
    **dict.fromkeys(["disabled", "done"], 2),
}
_GAP = 2  # Spaces between columns, and before a note.
_MAX_LINES_IN_CELL = 2
_MIN_LAST_COLUMN = 14  # The width that long ids must leave for a table's last column.


class _SafeText(str):
    """Text that needs no escaping: its only controls are colours added here."""


class _UnwrappableText(_SafeText):
    """Safe text that is printed on one line, however long it is."""


class Row:
    """A row of a table.

    *notes* are wrapped beneath the cells. *output* is lines of a job's output, which
    follow the notes unwrapped.
    """

    def __init__(
        self,
        cells: Sequence[str],
        notes: Sequence[str] = (),
        output: Sequence[str] = (),
    ) -> None:
        self.cells, self.notes, self.output = [*map(_make_safe, cells)], notes, output


def apply_style(text: str, style: str | None) -> str:
    """Escape *text*, and give it the colour of *style* if stdout shows colours.

    *style* is a record's status, a state of health, "bold" or "dim".
    """
    if style in _STYLE_CODES and sys.stdout.isatty() and terminal.is_colour_allowed():
        return _SafeText(f"\x1b[{_STYLE_CODES[style]}m{escape_controls(text)}\x1b[0m")
    return _make_safe(text)


def join_styled(*texts: str) -> str:
    """Join texts and keep their colours. After ``+``, the colours would be escaped."""
    return _SafeText("".join(map(_make_safe, texts)))


def measure_width(text: str) -> int:
    """Return how many columns of a terminal *text* takes."""
    if "\x1b" in text:
        text = re.sub(r"\x1b\[\d+m", "", text)
    return len(text) if text.isascii() else sum(map(_measure_character, text))


def print_table(headers: Sequence[str], rows: Sequence[Row]) -> None:
    """Print a table that fits the terminal's width.

    A row's last cell wraps, and a first cell that is too long gets a line of its own.
    """
    columns = _get_terminal_width()
    rows = [Row([apply_style(header, "bold") for header in headers]), *rows]
    *widths, last_width = (
        max(map(measure_width, column)) + _GAP
        for column in zip(*(row.cells for row in rows), strict=True)
    )
    # The first column is as wide as its widest cell that leaves space for the others.
    max_first_width = (
        columns - sum(widths[1:]) - min(last_width - _GAP, _MIN_LAST_COLUMN)
    )
    first_widths = [measure_width(row.cells[0]) + _GAP for row in rows]
    widths[0] = max(
        (size for size in first_widths if size <= max_first_width),
        default=first_widths[0],
    )
    lines = []
    for row in rows:
        lines += _lay_out_row(row.cells, widths, columns)
        for note in row.notes:
            note = note if isinstance(note, _SafeText) else apply_style(note, "dim")
            lines += _wrap(" " * _GAP, note, _GAP, columns)
        lines += ("  " + quote_output_line(line) for line in row.output)
    _print_lines(lines)


def print_fields(fields: Iterable[tuple[str, str]]) -> None:
    """Print pairs of a label and a value. An empty label continues the one above."""
    pairs, columns, lines = list(fields), _get_terminal_width(), []
    margin = max(len(label) for label, _ in pairs) + _GAP
    for label, value in pairs:
        start = apply_style(label, "bold") + " " * (margin - len(label))
        lines += _wrap(start, _make_safe(value), margin, columns)
    _print_lines(lines)


def print_paragraph(text: str, indent: int = 0) -> None:
    """Print *text* wrapped, with the lines after the first indented.

    *indent* is the number of spaces before the first line.
    """
    _print_lines(_wrap(" " * indent, _make_safe(text), _GAP, _get_terminal_width()))


def prevent_wrapping(line: str) -> str:
    """Escape *line*, and mark it as never to be wrapped, so that it can be pasted."""
    return _UnwrappableText(escape_controls(line))


def quote_output_line(line: str) -> str:
    """Format a line of a job's output, behind a bar that marks it as a quotation."""
    if sys.stdout.isatty():
        return _UnwrappableText("| " + terminal.extract_final_text(line))
    return _UnwrappableText("| " + escape_controls(line, keep="\t"))


def _lay_out_row(cells: list[str], widths: list[int], columns: int) -> list[str]:
    """Return the lines of one row. *widths* are those of all columns but the last.

    The last cell wraps within its column. It moves below the row if it would take many
    lines there, or if one of its words does not fit.
    """
    lines, (first, *middle, last) = [], cells
    if measure_width(first) + _GAP > widths[0]:
        lines, first = [first], ""
    start = "".join(
        cell + " " * (cell_width - measure_width(cell))
        for cell, cell_width in zip([first, *middle], widths, strict=True)
    )
    margin = sum(widths)
    in_column = _wrap(start, last, margin, columns)
    words_fit = margin + max(map(measure_width, last.split(" "))) <= columns
    if words_fit and len(in_column) <= _MAX_LINES_IN_CELL:
        return lines + in_column
    return [*lines, start, *_wrap(" " * _GAP, last, _GAP, columns)]


def _wrap(start: str, text: str, indent: int, columns: int) -> list[str]:
    """Return *text* as lines of at most *columns*, the first of them after *start*.

    The other lines are indented by *indent*. Lines break only at spaces, so that a path
    or an id can be copied, and a word that is too long makes its line too long.
    """
    first, *words = [text] if isinstance(text, _UnwrappableText) else text.split(" ")
    lines = [start + first]
    used = measure_width(lines[0])
    for word in words:
        used += 1 + measure_width(word)
        if used <= columns or not word:  # Repeated spaces never start a line.
            lines[-1] += " " + word
        else:
            lines.append(" " * indent + word)
            used = indent + measure_width(word)
    return lines


def _print_lines(lines: list[str]) -> None:
    write(sys.stdout, "".join(line.rstrip(" ") + "\n" for line in lines))


def _get_terminal_width() -> int:
    """Return the width to print in: $COLUMNS, else the terminal's, else 80."""
    # shutil can measure the terminal too, but importing it would slow every table.
    given = os.environ.get("COLUMNS", "")
    if given.isdecimal() and int(given):
        return int(given)
    try:
        return os.get_terminal_size(sys.stdout.fileno()).columns or 80
    except OSError:
        return 80


def _measure_character(character: str) -> int:
    """Return the columns that a character takes: 0 if it combines, 2 if it is wide."""
    if category(character) in ("Mn", "Me", "Cf"):
        return 0
    return 2 if east_asian_width(character) in "WF" else 1


def _make_safe(text: str) -> str:
    return text if isinstance(text, _SafeText) else _SafeText(escape_controls(text))
