"""Parses just enough of a shell's syntax to find the commands in a script.

It works by masking: text that the shell takes as one piece, such as a quoted string, is
overwritten with underscores. Every position stays the same, so a match in the masked
text gives a slice of the original.

A real shell will run these scripts, so nothing here is an error. In contrast,
``shell_quoting.py`` splits a command that will run without a shell, and rejects all
syntax except quoting.
"""

import re
import shlex
from collections.abc import Iterator
from contextlib import suppress

from bosssched.options.shell_quoting import LITERAL_TEXT

# Quoted or escaped text, `...`, ${...}, or a comment.
_QUOTED_OR_COMMENT = re.compile(
    LITERAL_TEXT + r"""|"(?:\\.|\$\([^()]*\)|[^"\\])*+"|`[^`]*`|\$\{[^{}]*\}"""
    r"|(?<![^\s;&|])#.*"
)
# A whole [[ test ]], an operator, a parenthesis or a word.
_TOKEN = re.compile(r"\[\[ .*? \]\]|&&|\|[|&]|[<>][&|]|&>|[;&|()\n]|[^\s;&|()<>]+")
_OPERATORS = ("&&", "||", "|", "|&", ";", "&", "\n")
_BLOCK_OPENERS = ("{", "if", "for", "while", "until", "case")
_BLOCK_CLOSERS = ("}", "fi", "done", "esac")
_TOKENS_BEFORE_COMMAND = (*_OPERATORS, *_BLOCK_OPENERS, "(", "!", "then", "do", "else")
# An unquoted URL, or an '&' inside a word such as a password. A shell would start a new
# command after that '&', but the user did not mean one.
_URL_OR_STRAY_AMPERSAND = re.compile(
    r"://[^\s|()<>]*[^\s;&|()<>]|(?<=[^\s&<>|])&(?=\w)"
)
# The "start)" of "start) command". A ")" before a redirection ends a subshell instead.
_CASE_PATTERN = re.compile(r"[^)]*\)(?=\s*+[^0-9&<>)])")
# A word. If it is the target of a redirection, group 1 is the redirection's operator.
_WORD = re.compile(r"([0-9&]?[<>]+[&|]?\s*)?[^\s()<>&]+")


def mask_quotes_and_comments(line: str) -> str:
    """Return *line* with underscores over quoted text, and spaces over comments."""
    return _QUOTED_OR_COMMENT.sub(
        lambda found: (" " if found[0][0] == "#" else "_") * len(found[0]), line
    )


def mask_nested_commands(line: str, keep_groups: bool = False) -> str:
    """Mask the substitutions, parentheses, braces, ifs and loops in *line*.

    The quoted text in *line* must be masked already. With *keep_groups*, only
    substitutions such as ``$(...)`` are masked.
    """
    characters, previous = list(line), ";"
    depth, start = 0, 0  # How many masked blocks are open, and where the first began.
    for token in _TOKEN.finditer(line):
        word, starts_command = token[0], previous in _TOKENS_BEFORE_COMMAND
        if word == "(" or (starts_command and word in _BLOCK_OPENERS):
            is_substitution = line.endswith(("$(", "<(", ">(", "=("), 0, token.end())
            start = start if depth else token.start()
            if depth or is_substitution or not keep_groups:
                depth += 1
        elif depth and (word == ")" or (starts_command and word in _BLOCK_CLOSERS)):
            depth -= 1
            if not depth:
                characters[start : token.end()] = "_" * (token.end() - start)
        previous = word
    return "".join(characters)


def split_at_operators(line: str) -> Iterator[tuple[str, str, int]]:
    """Split a masked *line* at operators such as ``&&``, ``|`` and ``;``.

    Yields each command's text, the operator after it, and its offset in *line*.
    """
    start = 0
    for token in _TOKEN.finditer(line):
        if token[0] in _OPERATORS:
            yield line[start : token.start()], token[0], start
            start = token.end()
    if line[start:].strip():
        yield line[start:], "", start


def split_simple_commands(line: str) -> Iterator[tuple[str, list[str]]]:
    """Yield each command in *line*, as the operator before it and a list of its words.

    Quotes and redirections are removed from the words.
    """
    operator_before = ""
    masked = _URL_OR_STRAY_AMPERSAND.sub(
        lambda found: "_" * len(found[0]), mask_quotes_and_comments(line)
    )
    for command, operator_after, start in split_at_operators(
        mask_nested_commands(masked, keep_groups=True)
    ):
        case_pattern = _CASE_PATTERN.match(command)
        matches = _WORD.finditer(command, case_pattern.end() if case_pattern else 0)
        words = [
            _remove_quotes(line[start + match.start() : start + match.end()])
            for match in matches
            if not match[1]
        ]
        yield operator_before, words
        operator_before = operator_after


def _remove_quotes(word: str) -> str:
    """Return *word* without its quotes, or unchanged if a quote is not closed.

    shlex splits a word such as ``$(cat "a file")`` at its unquoted spaces, so the
    pieces are joined again.
    """
    with suppress(ValueError):
        if re.search(r"""['"\\]""", word):
            return " ".join(shlex.split(word))
    return word
