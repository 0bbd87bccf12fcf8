"""Writes jobs as the TOML that a person would have written for them.

Each job gets the fewest keys that define it, since people keep these files and read
them. Control characters are escaped, so the text is safe to print on a terminal.
"""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from bosssched.model.fields import ValueKind
from bosssched.model.spec import ARGV_FIELDS, SETTINGS
from bosssched.model.validation import MAX_JOB_BYTES
from bosssched.options.job_options import (
    DEFAULTS,
    KEY_BY_FIELD,
    TIMING_FIELDS,
    build_default_limits,
    has_relative_program,
    is_boot_only,
)
from bosssched.options.schedule_options import find_equivalent_options
from bosssched.options.value_parsing import JsonObject
from bosssched.text import escape_controls, format_exact_duration

_LINE_WIDTH = 88
# A word that needs no quotes in a command that is written as one string.
_PLAIN_WORD = re.compile(r"[\w@%+:,./-][\w@%+:,./=-]*")


def format_job_file(
    specs: Sequence[JsonObject],
    comments: Mapping[str, Sequence[str]] = {},
    notify: str | Sequence[str] | None = None,
) -> str:
    """Return the text of a job file that defines exactly the jobs in *specs*.

    Each spec needs an id, and may leave out fields that have their defaults. *comments*
    has the lines to put above each job's table, by its id.
    """
    parts = [] if notify is None else [f"notify = {_format_value(notify)}\n"]
    for spec in specs:
        lines = (f"# {escape_controls(line)}" for line in comments.get(spec["id"], ()))
        parts.append(
            "".join(f"{line.rstrip()}\n" for line in lines) + format_table(spec)
        )
    return "\n".join(parts)


def format_table(spec: JsonObject, default_keys: Iterable[str] = ()) -> str:
    """Return a job's TOML table, for a file whose ``[defaults]`` has *default_keys*."""
    keys = build_toml_keys(spec)
    # Where the job has no key, it must not inherit the file's default. Writing false
    # cancels a default, but a flag whose built-in default is true needs true.
    implied = {KEY_BY_FIELD[field]: value for field, value in DEFAULTS.items()}
    implied["persistent"] = True
    keys |= {key: implied.get(key) is True for key in default_keys if key not in keys}
    return "".join(f"{line}\n" for line in _format_table_lines(spec["id"], keys))


def build_toml_keys(spec: JsonObject) -> JsonObject:
    """Return the fewest TOML keys, with their values, that define the job *spec*."""
    spec = DEFAULTS | {"name": spec["id"]} | spec
    _, options = next(find_equivalent_options(spec["schedule"]))
    schedule = {key: _unwrap_single_item(value) for key, value in options.items()}
    if is_boot_only(spec):
        schedule = {}  # at_boot alone says that there is no other schedule.
    # Start from the usual limits or the strict ones, whichever needs fewer keys.
    usual = _select_settings(spec, build_default_limits(spec))
    strict = _select_settings(spec, build_default_limits(spec, is_strict=True))
    settings = min(usual, {"persistent": False} | strict, key=len)
    name = {} if spec["name"] == spec["id"] else {"name": spec["name"]}
    timing = {field: spec[field] for field in TIMING_FIELDS if spec[field]}
    disabled = {} if spec.get("enabled", True) else {"disabled": True}
    command = {"command": list(spec["command"])}
    return name | disabled | schedule | timing | settings | command


def _format_value(value: Any) -> str:
    """Format *value* as TOML. A long array gets a line for each item."""
    if isinstance(value, str):
        return _format_string(value)
    if isinstance(value, dict):
        pairs = ", ".join(_format_pair(*item) for item in value.items())
        return f"{{ {pairs} }}"
    if isinstance(value, list | tuple):
        items = [_format_value(item) for item in value]
        line = f"[{', '.join(items)}]"
        # Leave room for a long key before the array.
        if len(line) + len("on_failure = ") <= _LINE_WIDTH or len(items) == 1:
            return line
        return "[\n" + "".join(f"    {item},\n" for item in items) + "]"
    return json.dumps(value)


def _select_settings(spec: JsonObject, limits: JsonObject) -> JsonObject:
    """Return the keys and values of the settings that differ from their defaults.

    *limits* replace the built-in defaults of their fields.
    """
    keys: JsonObject = {}
    if spec["cwd"] is None and any(
        has_relative_program(spec[name]) for name in ARGV_FIELDS
    ):
        # Otherwise the program's path would start at the file's directory.
        keys["cwd"] = False
    for field, default in (DEFAULTS | limits).items():
        value, value_kind = spec[field], SETTINGS[field].value_kind
        if value == default or field in TIMING_FIELDS:
            continue
        if value_kind is ValueKind.DURATION:
            value = format_exact_duration(value)
        elif value_kind is ValueKind.ARGV:
            value = _try_join_words(value) or value
        elif value_kind is ValueKind.NUMBERS:
            value = _unwrap_single_item(value)
        keys[KEY_BY_FIELD[field]] = value
    return keys


def _unwrap_single_item(value: Any) -> Any:
    """Return the item of a one-item list, unless it is a table; else *value* itself."""
    is_single = isinstance(value, list) and len(value) == 1
    return value[0] if is_single and not isinstance(value[0], dict) else value


def _try_join_words(argv: list[str]) -> str | None:
    """Return a command as one string, or None if it needs quotes or is too long.

    Paths in the home directory are written with ``~/``, since the reader expands that
    in every word of a command that is one string.
    """
    # A first word with "=" would be read back as an assignment.
    if "=" in argv[0] or not all(map(_PLAIN_WORD.fullmatch, argv)):
        return None
    if len(" ".join(argv)) > MAX_JOB_BYTES:  # The reader rejects a string this long.
        return None
    home = os.path.expanduser("~/")
    return " ".join(
        "~/" + word.removeprefix(home) if word.startswith(home) else word
        for word in argv
    )


def _format_table_lines(job_id: str, keys: JsonObject) -> Iterator[str]:
    """Yield the lines of a job's table. A long ``env`` becomes a table of its own."""
    header, env = f"jobs.{_format_key(job_id)}", keys.get("env") or {}
    is_env_long = len(_format_pair("env", env)) > _LINE_WIDTH or "\n" in "".join(
        env.values()
    )
    yield f"[{header}]"
    for key, value in keys.items():
        if not (key == "env" and is_env_long):
            yield _format_pair(key, value)
    if is_env_long:
        yield f"\n[{header}.env]"
        yield from (_format_pair(*item) for item in env.items())


def _format_pair(key: str, value: object) -> str:
    return f"{_format_key(key)} = {_format_value(value)}"


def _format_key(key: str) -> str:
    return key if re.fullmatch(r"[A-Za-z0-9_-]+", key) else _format_escaped_string(key)


def _format_string(text: str) -> str:
    """Format *text* as a TOML string, with as few backslashes as possible."""
    # Single quotes need no escapes, but can't hold control characters.
    if escape_controls(text, keep="\n") == text and re.search(r'["\\\n]', text):
        if not re.search(r"['\n]", text):
            return f"'{text}'"
        if "'''" not in text and not text.endswith("'"):
            # TOML drops a newline that directly follows the opening quotes.
            return "'''" + "\n" * ("\n" in text) + text + "'''"
    return _format_escaped_string(text)


def _format_escaped_string(text: str) -> str:
    """Format *text* as a TOML string in double quotes, escaping control characters."""
    return escape_controls(json.dumps(text, ensure_ascii=False), quote=json.dumps)
