"""Splits a command that the user typed as one string into words, by a shell's quoting.

The words will run without a shell, so any other shell syntax is an error here. In
contrast, ``shell_syntax.py`` reads scripts that a real shell will run, and so it must
accept anything.
"""

import os
import re
from argparse import ArgumentTypeError

from bosssched.model.shell_words import ASSIGNMENT
from bosssched.text import quoted

# What a shell never expands: a character after a backslash, or text in single quotes.
LITERAL_TEXT = r"\\.|'[^']*'"

_PIECE = rf"""{LITERAL_TEXT}|"(?:\\.|[^"\\])*"|[^\s'"\\]"""
_EXPANSION = r"`|\$[\w{(?@*#!$]"
# A first word with "=" and a slash may be a real path, so the daemon judges that.
_SHELL_SYNTAX = rf"[|&;<>()*\n]+|{_EXPANSION}\w*|(?<!\S)#|^{ASSIGNMENT.pattern}(?!\S*/)"


def split_words(text: str) -> list[str]:
    """Split as a shell would. Unlike shlex, this sees what was not in quotes."""
    words: list[str] = []
    word = f"(?s)(?:{_PIECE})+"
    if re.sub(_PIECE, "", text, flags=re.S | re.A).strip():
        raise ArgumentTypeError("a quote is not closed, or a backslash is at the end")
    if pasted := re.search(r"[^\S \t\n]|(?<!\S)[\u2018\u201c]", bare := _bare(text)):
        raise ArgumentTypeError(
            f"{pasted[0]!a} is not a plain space or a straight quote; type it again"
        )
    if syntax := re.search(_SHELL_SYNTAX, bare):
        raise ArgumentTypeError(
            f"{quoted(syntax[0])} is shell syntax, and there is no shell; use "
            "sh -c '...', or an array to pass it on as it is"
        )
    for typed in re.findall(word, text, re.A):
        tilde = re.match(r"~[\w.-]*(?=/|$)", typed)
        home = tilde[0] if tilde else ""
        if typed != "\\\n":
            rest = re.sub(_PIECE, _unquoted, typed[len(home) :], flags=re.S | re.A)
            words.append(os.path.expanduser(home) + rest)
    return words


def _bare(text: str) -> str:
    """What a shell would act on, with a dash for whatever quotes protect."""

    def exposed(piece: re.Match[str]) -> str:
        if piece[0][0] == '"':
            unescaped = re.sub(r"(?s)\\.", "", piece[0])
            return "".join(re.findall(_EXPANSION, unescaped)) or "-"
        return "-" if piece[0][0] in "'\\" else piece[0]

    return re.sub(_PIECE, exposed, text, flags=re.S | re.A)


def _unquoted(piece: re.Match[str]) -> str:
    text = piece[0]
    if text[0] == '"':
        return re.sub(r'\\(?:\n|([$`"\\]))', r"\1", text[1:-1])
    if text[0] == "\\":
        return text[1:].strip("\n")
    return text[1:-1] if text[0] == "'" else text
