"""Parses the option values that are commands, environment variables or time zones.

Ambiguous input is rejected, such as shell syntax in a command that has no shell,
because a wrong guess would show only when the job ran.
"""

import os
import re
from argparse import ArgumentTypeError
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import tzinfo
from typing import Any

from bosssched.cron import CronError
from bosssched.cron.zones import find_local_zone_name, load_zone
from bosssched.errors import UsageError
from bosssched.model.json_text import parse_json
from bosssched.text import did_you_mean

JsonObject = dict[str, Any]  # A JSON object, or a TOML table.
Options = Mapping[str, Any]  # The values of the given options, by their TOML keys.

# The start of ["a"], [ "a", "b" ] or [ ]. This must not match "[ -d x ]", which runs
# the test program and is not an array.
_JSON_ARRAY_START = r'\[(?!\s)|\[\s+(?:"[^"]*"\s*[,\]]|\])'


def parse_variable(text: str) -> tuple[str, str]:
    """Parse ``NAME=VALUE`` into a name and a value.

    ``NAME`` alone takes its value from the environment of this process.
    """
    name, equals, value = text.partition("=")
    if equals:
        return name, value
    if name not in os.environ:
        # The message leaves out the text, which may be a secret value.
        raise ArgumentTypeError(
            "it is not NAME=VALUE, nor the name of a variable that this shell exports"
            + did_you_mean(name, os.environ)
        )
    return name, os.environ[name]


def parse_command(text: str) -> list[str]:
    """Parse a command that is written as shell words or as a JSON array of strings."""
    from bosssched.options.shell_quoting import split_words  # Few commands need it.

    text = text.strip(" \t\n")
    command = (
        _parse_json_array(text)
        if re.match(_JSON_ARRAY_START, text)
        else split_words(text)
    )
    if not command:
        raise ArgumentTypeError("the command is empty")
    return command


def _parse_json_array(text: str) -> list[str]:
    try:
        words: list[str] = parse_json(text)
    except ValueError as error:
        raise ArgumentTypeError(str(error)) from None
    if not all(isinstance(word, str) for word in words):
        raise ArgumentTypeError("each word of a JSON array must be a string")
    return words


def parse_zone_name(text: str, option: str = "--tz") -> str:
    """Return the IANA name of the zone *text*, where ``local`` is the machine's zone.

    Raises UsageError, with *option* in its message, if there is no such zone.
    """
    try:
        return find_local_zone_name() if text == "local" else load_zone(text).key
    except CronError as error:
        raise UsageError(f"{option}: {error}") from None


def parse_zone(text: str, option: str) -> tzinfo:
    """Load the zone *text*, which is an IANA name or ``local``, given for *option*."""
    return load_zone(parse_zone_name(text, option))


@contextmanager
def name_option_in_errors(option: str) -> Iterator[None]:
    """Turn an ArgumentTypeError in the block into a UsageError that names *option*."""
    try:
        yield
    except ArgumentTypeError as cause:
        raise UsageError(f"{option}: {cause}") from None
