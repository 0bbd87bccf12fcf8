"""Reads commands, variables, zones and times as people type them.

What could mean two things is refused, such as shell syntax where there is no shell, or
a time that a clock change repeats. A wrong guess would show only when the job ran.
"""

import os
import re
from argparse import ArgumentTypeError
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from bosssched.cron import CronError
from bosssched.cron.zones import load_zone, local_zone_name
from bosssched.errors import SchedulerError
from bosssched.model.codec import parse_json
from bosssched.model.instant import Instant, from_datetime, parse_instant
from bosssched.text import quoted

Data = dict[str, Any]  # An object of JSON, or a table of TOML.
Options = Mapping[str, Any]  # The options that were given, by their keys in a file.

_DATE_AND_TIME = (
    r"(?a)(\d{4}-\d\d-\d\d)(?:T| +)(\d\d?:\d\d)(:\d\d(?:[.,]\d+)?)?"
    r" ?(Z|[+-]\d\d(?::?\d\d)?)?"
)
# This must not match "[ -d x ]", which is the test program and no array.
_JSON_ARRAY = r'\[(?!\s)|\[\s+(?:"[^"]*"\s*[,\]]|\])'
_PIECE = r"""'[^']*'|"(?:\\.|[^"\\])*"|\\.|[^\s'"\\]"""
_EXPANSION = r"`|\$[\w{(?@*#!$]"
_SHELL_SYNTAX = rf"[|&;<>()*\n]+|{_EXPANSION}\w*|(?<!\S)#|^\w+="


def variable(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        # The text is not quoted, since it may be a secret value.
        raise ArgumentTypeError("a variable is not written as NAME=VALUE")
    return name, value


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
        raise SchedulerError(f"{option}: {error}") from None


def from_midnight(text: str) -> str:
    """A date alone stands for the start of that day. Any other text is kept."""
    return re.sub(r"(?a)^\s*(\d{4}-\d\d-\d\d)\s*$", r"\1 00:00", text)


def has_offset(text: str) -> bool:
    parts = re.fullmatch(_DATE_AND_TIME, text.strip().upper())
    return bool(parts and parts[4])


def moment(option: str, text: str, zone: str | None) -> Instant:
    """RFC 3339, or a date and a time on the clocks of *zone*."""
    try:
        parts = re.fullmatch(_DATE_AND_TIME, text.strip().upper())
        if parts is None:
            raise ValueError(
                f"{quoted(text)} is not a date and a time, such as '2027-03-01 09:00', "
                "nor RFC 3339, such as 2027-03-01T09:00:00+01:00"
            )
        day, minute, seconds, offset = parts.groups()
        reading = f"{day}T{minute:0>5}{seconds or ':00'}"
        if offset:
            return parse_instant(reading + offset)
        if zone is None:
            tz = "--tz" if option.startswith("--") else "tz"
            raise ValueError(f"{quoted(text)} has no offset; add one, or give {tz}")
        return _on_the_clocks(reading, zone)
    except (ValueError, OverflowError) as error:
        raise SchedulerError(f"{option}: {error}") from None


def _on_the_clocks(text: str, zone: str) -> Instant:
    reading = datetime.fromisoformat(text)
    first = reading.replace(tzinfo=load_zone(zone))
    second = first.replace(fold=1)
    if first.astimezone(UTC) > second.astimezone(UTC):
        raise ValueError(f"{reading} does not exist in {zone}: a clock change skips it")
    if first.utcoffset() != second.utcoffset():
        raise ValueError(
            f"{reading} is ambiguous in {zone}: a clock change repeats it; "
            f"give {first.isoformat()} or {second.isoformat()}"
        )
    return from_datetime(first)
