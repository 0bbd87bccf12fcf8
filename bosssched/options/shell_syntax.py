"""Reads just enough of a shell's syntax to find the commands in a line.

It blanks out what the shell takes as one piece, and keeps every position, so that a
match in the blanked text is a slice of the line.
"""

import re
import shlex
from collections.abc import Iterator
from contextlib import suppress

from bosssched.model.shell_words import BOURNE
from bosssched.options.shell_quoting import LITERAL_TEXT

__all__ = ["BOURNE", "bare", "flat", "simple_commands", "steps"]

_QUOTED = re.compile(
    LITERAL_TEXT + r"""|"(?:\\.|\$\([^()]*\)|[^"\\])*+"|`[^`]*`|\$\{[^{}]*\}"""
    r"|(?<![^\s;&|])#.*"
)
_TOKEN = re.compile(r"\[\[ .*? \]\]|&&|\|[|&]|[<>][&|]|&>|[;&|()\n]|[^\s;&|()<>]+")
_OPERATORS = ("&&", "||", "|", "|&", ";", "&", "\n")
_OPENERS = ("{", "if", "for", "while", "until", "case")
_CLOSERS = ("}", "fi", "done", "esac")
_BEFORE_A_COMMAND = (*_OPERATORS, *_OPENERS, "(", "!", "then", "do", "else")
# In an unquoted address or password, what follows an '&' was not meant as a command.
_STRAY = re.compile(r"://[^\s|()<>]*[^\s;&|()<>]|(?<=[^\s&<>|])&(?=\w)")
_CASE_PATTERN = re.compile(r"[^)]*\)(?=\s*+[^0-9&<>)])")
_WORD = re.compile(r"([0-9&]?[<>]+[&|]?\s*)?[^\s()<>&]+")


def bare(line: str) -> str:
    """*line* with quoted text and its comment blanked out."""
    return _QUOTED.sub(
        lambda found: (" " if found[0][0] == "#" else "_") * len(found[0]), line
    )


def flat(line: str, but_groups: bool = False) -> str:
    """A bare *line* with substitutions, parentheses, braces, ifs and loops blanked out.

    *but_groups* leaves in all of these except substitutions.
    """
    text, depth, start, previous = list(line), 0, 0, ";"
    for token in _TOKEN.finditer(line):
        word, is_command = token[0], previous in _BEFORE_A_COMMAND
        if word == "(" or (is_command and word in _OPENERS):
            is_substitution = line.endswith(("$(", "<(", ">(", "=("), 0, token.end())
            start = start if depth else token.start()
            depth += bool(depth or is_substitution or not but_groups)
        elif depth and (word == ")" or (is_command and word in _CLOSERS)):
            depth -= 1
            if not depth:
                text[start : token.end()] = "_" * (token.end() - start)
        previous = word
    return "".join(text)


def steps(line: str) -> Iterator[tuple[str, str, int]]:
    """Each command of a blanked *line*, the operator after it, and where it starts."""
    start = 0
    for token in _TOKEN.finditer(line):
        if token[0] in _OPERATORS:
            yield line[start : token.start()], token[0], start
            start = token.end()
    if line[start:].strip():
        yield line[start:], "", start


def simple_commands(line: str) -> Iterator[tuple[str, list[str]]]:
    """The operator before each command, and its words, less quotes and redirections."""
    before = ""
    text = _STRAY.sub(lambda found: "_" * len(found[0]), bare(line))
    for step, after, start in steps(flat(text, but_groups=True)):
        pattern = _CASE_PATTERN.match(step)
        words = _WORD.finditer(step, pattern.end() if pattern else 0)
        spans = (word.span() for word in words if not word[1])
        yield before, [_unquoted(line[start + a : start + b]) for a, b in spans]
        before = after


def _unquoted(word: str) -> str:
    with suppress(ValueError):  # The shell would refuse an unclosed quote as well.
        if re.search(r"""['"\\]""", word):
            return " ".join(shlex.split(word))
    return word
