"""Lays out tables and paragraphs, with colour on a terminal.

Every text goes through ``printable``, because a job's name or output could otherwise
drive the terminal. Text is wrapped and never cut, so that ids and paths can be copied.
"""

import os
import re
import sys
from collections.abc import Iterable, Sequence
from unicodedata import category, east_asian_width

from bosssched.cli.output import terminal
from bosssched.cli.printing import write
from bosssched.text import printable

_CODES = {
    "bold": 1,
    "dim": 2,
    **dict.fromkeys(["trouble", "failed", "timeout", "spawn_error"], 31),
    **dict.fromkeys(["ok", "success"], 32),
    **dict.fromkeys(["waiting", "paused", "skipped", "interrupted"], 33),
    **dict.fromkeys(["disabled", "done"], 2),
}
_GAP = 2
_NARROWEST = 14


class _Safe(str):
    """Text whose only control characters are our own colours."""


class _Whole(_Safe):
    """Text that we don't wrap."""


class Row:
    """*notes* are wrapped beneath the cells, and *output* follows line for line."""

    def __init__(
        self,
        cells: Sequence[str],
        notes: Sequence[str] = (),
        output: Sequence[str] = (),
    ) -> None:
        self.cells, self.notes, self.output = [*map(_safe, cells)], notes, output


def styled(text: str, style: str | None) -> str:
    """*style* is a record's status, a state of health, "bold" or "dim"."""
    if style in _CODES and sys.stdout.isatty() and terminal.wants_colour():
        return _Safe(f"\x1b[{_CODES[style]}m{printable(text)}\x1b[0m")
    return _safe(text)


def joined(*texts: str) -> str:
    """Join texts and keep their colours, which ``+`` would have spelled out."""
    return _Safe("".join(map(_safe, texts)))


def width(text: str) -> int:
    """How many columns of a terminal *text* takes."""
    if "\x1b" in text:
        text = re.sub(r"\x1b\[\d+m", "", text)
    return len(text) if text.isascii() else sum(map(_columns_of, text))


def print_table(headers: Sequence[str], rows: Sequence[Row]) -> None:
    """A row's last cell wraps, and a first cell that is too long gets its own line."""
    columns = _columns()
    rows = [Row([styled(header, "bold") for header in headers]), *rows]
    *widths, last = (
        max(map(width, column)) + _GAP
        for column in zip(*(row.cells for row in rows), strict=True)
    )
    room = columns - sum(widths[1:]) - min(last - _GAP, _NARROWEST)
    firsts = [width(row.cells[0]) + _GAP for row in rows]
    widths[0] = max((each for each in firsts if each <= room), default=firsts[0])
    lines = []
    for row in rows:
        lines += _laid_out(row.cells, widths, columns)
        for note in row.notes:
            note = note if isinstance(note, _Safe) else styled(note, "dim")
            lines += _wrapped(" " * _GAP, note, _GAP, columns)
        lines += ("  " + excerpt(each) for each in row.output)
    _print(lines)


def print_fields(fields: Iterable[tuple[str, str]]) -> None:
    """Labels down the left. A label that is empty continues the one above."""
    pairs, columns, lines = list(fields), _columns(), []
    margin = max(len(label) for label, _ in pairs) + _GAP
    for label, value in pairs:
        start = styled(label, "bold") + " " * (margin - len(label))
        lines += _wrapped(start, _safe(value), margin, columns)
    _print(lines)


def print_paragraph(text: str) -> None:
    """Wrap *text*, and indent the lines after the first."""
    _print(_wrapped("", _safe(text), _GAP, _columns()))


def unbroken(line: str) -> str:
    """A line to be pasted, which only the terminal may break."""
    return _Whole(printable(line))


def excerpt(line: str) -> str:
    """A line of a job's output, behind a bar that sets it apart from ours."""
    if sys.stdout.isatty():
        return _Whole("| " + terminal.last_drawn(line))
    return _Whole("| " + printable(line, keep="\t"))


def _laid_out(cells: list[str], widths: list[int], columns: int) -> list[str]:
    lines, (first, *middle, last) = [], cells
    if width(first) + _GAP > widths[0]:
        lines, first = [first], ""
    start = "".join(
        cell + " " * (room - width(cell))
        for cell, room in zip([first, *middle], widths, strict=True)
    )
    margin = sum(widths)
    if margin + max(map(width, last.split(" "))) <= columns:
        return lines + _wrapped(start, last, margin, columns)
    return [*lines, start, *_wrapped(" " * _GAP, last, _GAP, columns)]


def _wrapped(start: str, text: str, indent: int, columns: int) -> list[str]:
    """Wrap *text* only at spaces, so that a path or an id can be copied."""
    first, *words = [text] if isinstance(text, _Whole) else text.split(" ")
    lines = [start + first]
    used = width(lines[0])
    for word in words:
        used += 1 + width(word)
        if used <= columns or not word:
            lines[-1] += " " + word
        else:
            lines.append(" " * indent + word)
            used = indent + width(word)
    return lines


def _print(lines: list[str]) -> None:
    write(sys.stdout, "".join(line.rstrip(" ") + "\n" for line in lines))


def _columns() -> int:
    # shutil can measure the terminal too, but importing it would slow every table.
    given = os.environ.get("COLUMNS", "")
    if given.isdecimal() and int(given):
        return int(given)
    try:
        return os.get_terminal_size(sys.stdout.fileno()).columns or 80
    except OSError:
        return 80


def _columns_of(character: str) -> int:
    if category(character) in ("Mn", "Me", "Cf"):
        return 0
    return 2 if east_asian_width(character) in "WF" else 1


def _safe(text: str) -> str:
    return text if isinstance(text, _Safe) else _Safe(printable(text))
