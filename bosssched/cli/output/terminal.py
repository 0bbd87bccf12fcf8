"""Decides what a terminal may obey of a job's output.

A job may colour its text, and redraw the line that it is on. Nothing that gets through
leaves that line, so no job can reach a line of ours. All else is spelled out.
"""

import os
import re

from bosssched.text import printable

RESET = "\x1b[0m"
# The limit on length bounds what is held back while a sequence is unfinished.
_COLOUR = r"\x1b\[[0-9;:]{0,64}m"
_UNFINISHED = r"\x1b(?:\(|\[[0-9;:?]{0,64})?\Z"
_RETURN = r"\r|\x1b\[[01]?G"
_ERASE = r"\x1b\[[012]?K"
# Progress bars hide the cursor, and "tput sgr0" resets the character set as well.
_DROPPED = r"\x1b\[\?25[hl]|\x1b\(B|\x0f"
_KNOWN = f"({_COLOUR}|{_RETURN}|{_ERASE}|{_DROPPED})"
# The daemon puts a line that begins like this where it has left output out.
_GAP = "\n[... "


def wants_colour() -> bool:
    return not os.environ.get("NO_COLOR") and not _is_dumb()


def split_unfinished(text: str) -> tuple[str, str]:
    """Take off an end that the next chunk may complete as a sequence."""
    found = re.search(_UNFINISHED, text)
    return (text[: found.start()], found[0]) if found else (text, "")


def disarmed(text: str) -> str:
    """Whoever writes this must reset the colours afterwards."""
    allowed = {"m": wants_colour(), "K": not _is_dumb()}
    parts = re.split(_KNOWN, text)
    parts[::2] = (printable(each, keep="\n\t") for each in parts[::2])
    parts[1::2] = (
        "\r" if each[-1] in "\rG" else each if allowed.get(each[-1]) else ""
        for each in parts[1::2]
    )
    return "".join(parts)


def has_colour(text: str) -> bool:
    return re.search(_COLOUR, text) is not None


def with_plain_gaps(text: str) -> str:
    """A job's colour must not hide the line that says that output is missing."""
    return text.replace(_GAP, RESET + _GAP)


def letters_of(text: str) -> str:
    """What is left of *text* without its colours and its redrawing."""
    return re.sub(_KNOWN, "", text)


def last_drawn(line: str) -> str:
    """What a line was left as, for quoting after a margin that it must not erase."""
    drawings = re.sub(_ERASE, "", disarmed(line)).split("\r")
    last = next(filter(letters_of, reversed(drawings)), "")
    return last + RESET * has_colour(last)


def _is_dumb() -> bool:
    return os.environ.get("TERM") == "dumb"
