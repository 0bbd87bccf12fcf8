"""Tables and colour for people. Every text goes through printable."""

import os
import sys
import textwrap
from collections.abc import Iterable, Sequence

from attrs import frozen
from rich.console import Console
from rich.text import Text

from bosssched.core.record import Status
from bosssched.text import printable

Cell = str | Text
_GAP = 2
_NARROWEST = 10


@frozen
class Row:
    cells: Sequence[Cell]
    notes: Sequence[str] = ()  # Wrapped beneath the row.
    output: Sequence[str] = ()  # Beneath the notes, line for line.


def styled(text: str, status: Status | None) -> Text:
    """*text* in the colour of *status*."""
    colour = "red" if status and status.is_failure else "yellow"
    return Text(printable(text), "green" if status is Status.SUCCESS else colour)


def print_table(headers: Sequence[str], rows: Sequence[Row]) -> None:
    """One line to a row. Only the last column is cut to fit."""
    console = _console()
    grid = [[_text(cell) for cell in row.cells] for row in rows]
    grid.insert(0, [Text(header, "bold") for header in headers])
    widths = [max(cell.cell_len for cell in cells) for cells in zip(*grid, strict=True)]
    before_last = sum(widths[:-1]) + _GAP * (len(widths) - 1)
    widths[-1] = max(_NARROWEST, min(widths[-1], console.width - before_last))
    for cells, row in zip(grid, [Row(()), *rows], strict=True):
        for cell, width in zip(cells, widths, strict=True):
            cell.truncate(width, overflow="ellipsis", pad=cell is not cells[-1])
        lines = [Text(" " * _GAP).join(cells)]
        lines += [Text(each, "dim") for each in _wrapped(row.notes, console.width, 2)]
        lines += [Text("  | " + printable(each, keep="\t")) for each in row.output]
        console.print(Text("\n").join(lines))


def print_fields(fields: Iterable[tuple[str, Cell]]) -> None:
    """Labels down the left. A label that is empty continues the one above."""
    console = _console()
    pairs = list(fields)
    margin = max(len(label) for label, _ in pairs) + _GAP
    for label, value in pairs:
        lines = _text(value).wrap(console, max(_NARROWEST, console.width - margin))
        for number, line in enumerate(lines):
            line.rstrip()
            console.print(
                Text.assemble((("" if number else label).ljust(margin), "bold"), line)
            )


def print_paragraph(text: str, indent: int = 0) -> None:
    print(*_wrapped([text], _console().width, indent), sep="\n")


class _Console(Console):
    def on_broken_pipe(self) -> None:
        raise BrokenPipeError  # For main to handle, as for any other output.


def _console() -> Console:
    colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    return _Console(color_system="auto" if colour else None, soft_wrap=True)


def _text(cell: Cell) -> Text:
    return Text(printable(cell)) if isinstance(cell, str) else cell


def _wrapped(texts: Iterable[str], width: int, indent: int) -> list[str]:
    wrapper = textwrap.TextWrapper(
        width, " " * indent, " " * (indent + 2), break_on_hyphens=False
    )
    return [line for text in texts for line in wrapper.wrap(printable(text))]
