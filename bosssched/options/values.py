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
from bosssched.text import did_you_mean

Data = dict[str, Any]  # An object of JSON, or a table of TOML.
Options = Mapping[str, Any]  # The options that were given, by their keys in a file.

# This must not match "[ -d x ]", which is the test program and no array.
_JSON_ARRAY = r'\[(?!\s)|\[\s+(?:"[^"]*"\s*[,\]]|\])'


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
    from bosssched.options.shell_quoting import split_words  # Few commands need it.

    text = text.strip(" \t\n")
    command = _json_array(text) if re.match(_JSON_ARRAY, text) else split_words(text)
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
