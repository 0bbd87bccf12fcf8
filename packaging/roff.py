"""Formats plain text as roff, the markup of man pages."""

import re
import textwrap
from itertools import groupby

# Without these, roff may print typographic forms, which a shell would not understand.
_ESCAPES = {
    "\\": r"\e",
    "-": r"\-",
    "'": r"\(aq",
    '"': r"\(dq",
    "`": r"\(ga",
    "~": r"\(ti",
    "^": r"\(ha",
}
_SOURCE_WIDTH = 78  # mandoc's linter complains of source lines over 80 bytes.


def escape(text: str) -> str:
    """Escape *text*, so that roff prints it as it is. The result is ASCII."""
    return "".join(map(_escape_character, text))


def _escape_character(character: str) -> str:
    if character.isascii():
        return _ESCAPES.get(character, character)
    return rf"\[u{ord(character):04X}]"


def _escape_leading_dot(line: str) -> str:
    """Keep roff from reading a *line* that starts with a dot as a macro."""
    return rf"\&{line}" if line.startswith(".") else line


def format_bold(text: str) -> str:
    return rf"\fB{escape(text)}\fR"


def format_italic(text: str) -> str:
    return rf"\fI{escape(text)}\fR"


def format_prose(text: str) -> list[str]:
    """Return the lines for one paragraph, which roff fits to the reader's screen."""
    lines = textwrap.wrap(
        escape(" ".join(text.split())),
        _SOURCE_WIDTH,
        break_long_words=False,
        break_on_hyphens=False,
    )
    return [_escape_leading_dot(line) for line in lines]


def format_verbatim(text: str) -> list[str]:
    """Return the lines for an indented block that keeps its line breaks and spaces."""
    lines = textwrap.dedent(text).splitlines()
    escaped = [_escape_leading_dot(escape(line)) for line in lines]
    return [".RS 4", ".nf", *escaped, ".fi", ".RE"]


def format_paragraphs(text: str) -> list[str]:
    """Return the lines for *text*. Its indented lines are kept as they are."""
    lines = []
    for paragraph in re.split(r"\n\s*\n", text.strip("\n")):
        runs = groupby(paragraph.splitlines(), lambda line: line.startswith(" "))
        for is_indented, run in runs:
            format_run = format_verbatim if is_indented else format_prose
            lines += [".PP", *format_run("\n".join(run))]
    return lines


def format_entry(label: str, text: str) -> list[str]:
    """Return the lines for one entry of a list. *label* is roff, *text* is plain."""
    return [".TP", label, *format_prose(text)]


def format_section(title: str, body: list[str], macro: str = ".SH") -> list[str]:
    """Return the lines for a section, or for a subsection if *macro* is ``.SS``."""
    # A heading starts a paragraph by itself, and the linter objects to a second start.
    if body[:1] == [".PP"]:
        body = body[1:]
    return [f'{macro} "{escape(title)}"', *body]
