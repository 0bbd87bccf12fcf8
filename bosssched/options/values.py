"""Reads commands, variables and zones as people type them.

What could mean two things is refused, such as shell syntax where there is no shell. A
wrong guess would show only when the job ran.
"""

import os
import re
from argparse import ArgumentTypeError
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import tzinfo
from typing import Any

from bosssched.cron import CronError
from bosssched.cron.zones import load_zone, local_zone_name
from bosssched.errors import BadRequest, SchedulerError
from bosssched.model.codec import parse_json
from bosssched.text import did_you_mean, quoted

Data = dict[str, Any]  # An object of JSON, or a table of TOML.
Options = Mapping[str, Any]  # The options that were given, by their keys in a file.

# This must not match "[ -d x ]", which is the test program and no array.
_JSON_ARRAY = r'\[(?!\s)|\[\s+(?:"[^"]*"\s*[,\]]|\])'
_PIECE = r"""'[^']*'|"(?:\\.|[^"\\])*"|\\.|[^\s'"\\]"""
_EXPANSION = r"`|\$[\w{(?@*#!$]"
# A first word with "=" and a slash may be a real path, so the daemon judges that.
_SHELL_SYNTAX = rf"[|&;<>()*\n]+|{_EXPANSION}\w*|(?<!\S)#|^\w+=(?!\S*/)"


class BadValue(SchedulerError):
    """An option has a value that can't be used."""

    code = BadRequest.code


def variable(text: str) -> tuple[str, str]:
    """A name with no value takes the one that it has in this shell."""
    name, equals, value = text.partition("=")
    if equals:
        return name, value
    if name not in os.environ:
        # The text is not quoted, since it may be a secret value.
        raise ArgumentTypeError(
            "it is not NAME=VALUE, nor the name of a variable that this shell exports"
            + did_you_mean(name, os.environ)
        )
    return name, os.environ[name]


def argv(text: str) -> list[str]:
    """A command, from words or from a JSON array of strings."""
    text = text.strip(" \t\n")
    command = _json_array(text) if re.match(_JSON_ARRAY, text) else _words(text)
    if not command:
        raise ArgumentTypeError("the command is empty")
    return command


def _json_array(text: str) -> list[str]:
    try:
        words: list[str] = parse_json(text)
    except ValueError as error:
        raise ArgumentTypeError(str(error)) from None
    if not all(isinstance(word, str) for word in words):
        raise ArgumentTypeError("each word of a JSON array must be a string")
    return words


def _words(text: str) -> list[str]:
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


def zone_name(text: str, option: str = "--tz") -> str:
    """An IANA name, with ``local`` for the one that the machine has now."""
    try:
        return local_zone_name() if text == "local" else load_zone(text).key
    except CronError as error:
        raise BadValue(f"{option}: {error}") from None


def zone(text: str, option: str) -> tzinfo:
    return load_zone(zone_name(text, option))


@contextmanager
def of_option(option: str, error: type[Exception] = BadValue) -> Iterator[None]:
    """Name the option in the refusal of a value that is read in here."""
    try:
        yield
    except ArgumentTypeError as refusal:
        raise error(f"{option}: {refusal}") from None
