"""Filters the escape sequences in a job's output before it goes to a terminal.

A job may colour its text, and redraw its current line. No allowed sequence moves off
that line, so a job can't overwrite what the CLI has printed. All other controls are
shown escaped.
"""

import os
import re

from bosssched.text import escape_controls

RESET = "\x1b[0m"
# The limit of 64 characters bounds what is buffered while a sequence is unfinished.
_COLOUR = r"\x1b\[[0-9;:]{0,64}m"  # Such as ESC [1;31m.
_UNFINISHED = r"\x1b(?:\(|\[[0-9;:?]{0,64})?\Z"  # A sequence cut off by the text's end.
_RETURN = r"\r|\x1b\[[01]?G"  # Go to the start of the line.
_ERASE = r"\x1b\[[012]?K"  # Erase all or part of the line.
# These are common, so they are dropped and not shown escaped. Progress bars hide and
# show the cursor, and "tput sgr0" resets the character set along with the colours.
_DROPPED = r"\x1b\[\?25[hl]|\x1b\(B|\x0f"
_KNOWN_SEQUENCE = f"({_COLOUR}|{_RETURN}|{_ERASE}|{_DROPPED})"
# The daemon puts a line that begins like this where it has left output out.
_TRUNCATION_MARK = "\n[... "


def is_colour_allowed() -> bool:
    return not os.environ.get("NO_COLOR") and not _is_dumb()


def split_unfinished(text: str) -> tuple[str, str]:
    """Split *text* before an unfinished escape sequence at its end, if it has one."""
    found = re.search(_UNFINISHED, text)
    return (text[: found.start()], found[0]) if found else (text, "")


def sanitize_escapes(text: str) -> str:
    """Escape control sequences, except colours, returns and line erasing.

    The caller must reset the colours afterwards.
    """
    allowed = {"m": is_colour_allowed(), "K": not _is_dumb()}
    # Known sequences are at the odd indexes, and their last character is their kind:
    # "m" is a colour, "K" erases, and "G" is a return. Any other kind is dropped.
    parts = re.split(_KNOWN_SEQUENCE, text)
    parts[::2] = (escape_controls(plain, keep="\n\t") for plain in parts[::2])
    parts[1::2] = (
        "\r" if code[-1] in "\rG" else code if allowed.get(code[-1]) else ""
        for code in parts[1::2]
    )
    return "".join(parts)


def has_colour(text: str) -> bool:
    return re.search(_COLOUR, text) is not None


def reset_colour_at_truncations(text: str) -> str:
    """Reset the colour before each note of missing output, so the note is legible."""
    return text.replace(_TRUNCATION_MARK, RESET + _TRUNCATION_MARK)


def strip_escapes(text: str) -> str:
    """Return *text* without the sequences that colour and redraw it."""
    return re.sub(_KNOWN_SEQUENCE, "", text)


def extract_final_text(line: str) -> str:
    """Return what a redrawn line, such as a progress bar, showed last.

    The result has no sequence that could erase a margin printed before it.
    """
    drawings = re.sub(_ERASE, "", sanitize_escapes(line)).split("\r")
    last = next(filter(strip_escapes, reversed(drawings)), "")
    return last + RESET * has_colour(last)


def _is_dumb() -> bool:
    return os.environ.get("TERM") == "dumb"
