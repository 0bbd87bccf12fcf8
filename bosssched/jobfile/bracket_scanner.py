"""Finds the brackets and dots of TOML or JSON, in one pass and with no parser.

A parser needs hundreds of bytes for each table, so a text that is small enough to read
could still use up the memory. This refuses it first.
"""

import re
from collections.abc import Iterator

from bosssched.model.validation import LARGEST_JOB, MOST_JOBS

_MOST_TABLES = 40 * MOST_JOBS

# No pattern here gives back what it has taken, and a string need not be closed.
SHORT_STRING = r""""(?:[^"\\\n]++|\\.)*+"?+|'[^'\n]*+'?+"""
_LONG_STRING = (
    r'"""(?:[^"\\]++|\\(?s:.)|"(?!""))*+"{0,5}+'
    r"|'''(?:[^']++|'(?!''))*+'{0,5}+"
)
_PLAIN = rf"""[^][{{}}."'#\w]++|\w{{1,{LARGEST_JOB}}}+(?!\w)"""
_UP_TO_A_MARK = re.compile(rf"(?:{_PLAIN}|{_LONG_STRING}|{SHORT_STRING}|#.*+)*+(.?)")


def marks(text: str) -> Iterator[tuple[str, int]]:
    """Each bracket, brace and dot outside strings and comments, and its place."""
    tables = 0
    for found in _UP_TO_A_MARK.finditer(text):
        if not (mark := found[1]):
            return
        if mark not in "[]{}.":
            raise ValueError("a key or a number is longer than a job may be")
        tables += mark in "[{."
        if tables > _MOST_TABLES:
            raise ValueError(f"it has over {_MOST_TABLES:,} tables and arrays")
        yield mark, found.start(1)


def check(text: str) -> None:
    for _ in marks(text):
        pass
