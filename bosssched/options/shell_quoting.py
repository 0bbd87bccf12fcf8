"""Splits a command that the user typed as one string into words, by a shell's quoting.

The words will run without a shell, so any other shell syntax is an error here. In
contrast, ``shell_syntax.py`` reads scripts that a real shell will run, and so it must
accept anything.
"""

import os
import re
from argparse import ArgumentTypeError

from bosssched.model.shell_words import ASSIGNMENT
from bosssched.text import quote_text

# What a shell never expands: a character after a backslash, or text in single quotes.
LITERAL_TEXT = r"\\.|'[^']*'"

# One piece of a word: literal text, text in double quotes, or one plain character.
_PIECE = rf"""{LITERAL_TEXT}|"(?:\\.|[^"\\])*"|[^\s'"\\]"""
# The start of a variable or a command substitution.
_EXPANSION = r"`|\$[\w{(?@*#!$]"
# An operator, a wildcard, an expansion, a comment, or an assignment as the first word.
# A first word with both "=" and a slash may be a real path, so the daemon checks it.
_SHELL_SYNTAX = rf"[|&;<>()*\n]+|{_EXPANSION}\w*|(?<!\S)#|^{ASSIGNMENT.pattern}(?!\S*/)"


def split_words(text: str) -> list[str]:
    """Split *text* into words as a shell would, removing quotes and expanding ``~``.

    Raises ArgumentTypeError for any other shell syntax. shlex can't do this job,
    because its result does not show which characters were in quotes.
    """
    words: list[str] = []
    word_pattern = f"(?s)(?:{_PIECE})+"
    # Only a stray quote or a final backslash is neither a space nor part of a piece.
    if re.sub(_PIECE, "", text, flags=re.S | re.A).strip():
        raise ArgumentTypeError("a quote is not closed, or a backslash is at the end")
    masked = _mask_quoted_text(text)
    # Text pasted from a web page may have no-break spaces or curly quotes.
    if lookalike := re.search(r"[^\S \t\n]|(?<!\S)[\u2018\u201c]", masked):
        raise ArgumentTypeError(
            f"{lookalike[0]!a} is not a plain space or a straight quote; type it again"
        )
    if syntax := re.search(_SHELL_SYNTAX, masked):
        raise ArgumentTypeError(
            f"{quote_text(syntax[0])} is shell syntax, but the command runs without a "
            "shell; wrap it in sh -c '...', or quote that text to pass it on as it is"
        )
    for raw_word in re.findall(word_pattern, text, re.A):
        tilde = re.match(r"~[\w.-]*(?=/|$)", raw_word)
        home_prefix = tilde[0] if tilde else ""
        if raw_word != "\\\n":  # This only continues the line.
            rest = re.sub(
                _PIECE, _unquote_piece, raw_word[len(home_prefix) :], flags=re.S | re.A
            )
            words.append(os.path.expanduser(home_prefix) + rest)
    return words


def _mask_quoted_text(text: str) -> str:
    """Return what a shell would interpret in *text*, with a dash for each quoted piece.

    A shell expands variables and substitutions inside double quotes, so the starts of
    those are kept.
    """

    def mask(piece: re.Match[str]) -> str:
        if piece[0][0] == '"':
            unescaped = re.sub(r"(?s)\\.", "", piece[0])
            return "".join(re.findall(_EXPANSION, unescaped)) or "-"
        return "-" if piece[0][0] in "'\\" else piece[0]

    return re.sub(_PIECE, mask, text, flags=re.S | re.A)


def _unquote_piece(piece: re.Match[str]) -> str:
    """Return the text that a match of ``_PIECE`` stands for, without its quoting."""
    text = piece[0]
    if text[0] == '"':
        # Here a backslash escapes only these four characters, or continues the line.
        return re.sub(r'\\(?:\n|([$`"\\]))', r"\1", text[1:-1])
    if text[0] == "\\":
        return text[1:].strip("\n")
    return text[1:-1] if text[0] == "'" else text
