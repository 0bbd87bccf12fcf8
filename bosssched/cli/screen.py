"""Tables and colour for people. Every text goes through printable."""

import os
import sys
from collections.abc import Iterable, Sequence

from attrs import frozen
from rich.console import Console
from rich.text import Text

from bosssched.cli.command import write
from bosssched.core.record import Status
from bosssched.text import printable

Cell = str | Text
_GAP = 2
_NARROWEST = 14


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
    """Nothing is cut: a first or last cell that is too long gets its own line."""
    console = _console()
    rows = [Row([Text(header, "bold") for header in headers]), *rows]
    grid = [[_text(cell) for cell in row.cells] for row in rows]
    *widths, last = (
        max(cell.cell_len for cell in column) + _GAP
        for column in zip(*grid, strict=True)
    )
    room = console.width - sum(widths[1:]) - min(last - _GAP, _NARROWEST)
    if widths[0] > room:
        firsts = (cells[0].cell_len + _GAP for cells in grid)
        widths[0] = max((each for each in firsts if each <= room), default=widths[0])
    lines: list[Text] = []
    for cells, row in zip(grid, rows, strict=True):
        lines += _laid_out(cells, widths, console)
        for note in row.notes:
            lines += _wrapped(Text(printable(note), "dim"), _GAP, console)
        lines += (Text("  | " + printable(each, keep="\t")) for each in row.output)
    _print(lines, console)


def print_fields(fields: Iterable[tuple[str, Cell]]) -> None:
    """Labels down the left. A label that is empty continues the one above."""
    console = _console()
    pairs = list(fields)
    margin = max(len(label) for label, _ in pairs) + _GAP
    lines = []
    for label, value in pairs:
        first, *rest = _wrapped(_text(value), margin, console)
        lines += [Text.assemble((label, "bold"), first[len(label) :]), *rest]
    _print(lines, console)


def print_paragraph(text: str) -> None:
    """Its later lines are indented."""
    console = _console()
    first, *rest = _wrapped(_text(text), _GAP, console)
    _print([first[_GAP:], *rest], console)


def _laid_out(cells: list[Text], widths: list[int], console: Console) -> list[Text]:
    lines, (first, *middle, last) = [], cells
    if first.cell_len + _GAP > widths[0]:
        lines, first = [first], Text()
    line = Text()
    for cell, width in zip([first, *middle], widths, strict=True):
        line += cell + " " * (width - cell.cell_len)
    if line.cell_len + last.cell_len <= console.width:
        return [*lines, line + last]
    line.rstrip()
    return [*lines, line, *_wrapped(last, _GAP, console)]


def _wrapped(text: Text, indent: int, console: Console) -> list[Text]:
    lines = text.wrap(console, max(_NARROWEST, console.width - indent))
    for line in lines:
        line.rstrip()
    return [Text(" " * indent) + line for line in lines]


def _print(lines: list[Text], console: Console) -> None:
    text = Text("\n").join(lines)
    if console.color_system is None:
        write(sys.stdout, text.plain + "\n")
        return
    with console.capture() as rendered:
        console.print(text, soft_wrap=True)
    write(sys.stdout, rendered.get())


def _console() -> Console:
    colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    return Console(color_system="auto" if colour else None)


def _text(cell: Cell) -> Text:
    return Text(printable(cell)) if isinstance(cell, str) else cell
