"""Finds the brackets and dots in TOML or JSON, in one pass and without a parser.

A parser needs hundreds of bytes for each table, so even a file within the size limit
could use up the memory. This scan rejects such a file before it is parsed.
"""

import re
from collections.abc import Iterator

from bosssched.model.validation import MAX_JOB_BYTES, MAX_JOBS

# The most tables and arrays in a file. A dot counts too, since "a.b" makes a table.
_MAX_TABLES = 40 * MAX_JOBS

# The patterns are possessive and accept an unclosed string, so they never backtrack.
SHORT_STRING = r""""(?:[^"\\\n]++|\\.)*+"?+|'[^'\n]*+'?+"""
_LONG_STRING = (
    r'"""(?:[^"\\]++|\\(?s:.)|"(?!""))*+"{0,5}+'
    r"|'''(?:[^']++|'(?!''))*+'{0,5}+"
)
# Spaces, separators, or a bare key or number that is no longer than a job may be.
_OTHER_TEXT = rf"""[^][{{}}."'#\w]++|\w{{1,{MAX_JOB_BYTES}}}+(?!\w)"""
# Group 1 is the next bracket, brace or dot, or the start of a word that is too long.
_UP_TO_PUNCTUATION = re.compile(
    rf"(?:{_OTHER_TEXT}|{_LONG_STRING}|{SHORT_STRING}|#.*+)*+(.?)"
)


def scan_punctuation(text: str) -> Iterator[tuple[str, int]]:
    """Yield each bracket, brace and dot outside strings and comments, with its offset.

    Raises ValueError if *text* has too many tables and arrays, or too long a key or
    number.
    """
    table_count = 0
    for found in _UP_TO_PUNCTUATION.finditer(text):
        if not (character := found[1]):
            return
        if character not in "[]{}.":
            raise ValueError(
                "a key or a number is longer than the size limit for a whole job"
            )
        table_count += character in "[{."
        if table_count > _MAX_TABLES:
            raise ValueError(f"it has over {_MAX_TABLES:,} tables and arrays")
        yield character, found.start(1)


def check_limits(text: str) -> None:
    """Raise ValueError if parsing *text* could take too much memory."""
    for _ in scan_punctuation(text):
        pass
