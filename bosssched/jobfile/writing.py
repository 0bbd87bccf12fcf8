"""Writes jobs as the TOML that a person would have written for them.

Each job gets the fewest keys that give it, since people keep these files and read
them. No character that a terminal would obey is left bare.
"""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from bosssched.model.fields import Form
from bosssched.model.spec import ARGV_FIELDS, SETTINGS
from bosssched.model.validation import LARGEST_JOB
from bosssched.options.job_options import (
    DEFAULTS,
    KEY_OF,
    default_limits,
    is_boot_only,
    is_relative,
)
from bosssched.options.schedule_options import spellings
from bosssched.options.values import Data
from bosssched.text import exact_span, printable

_WIDTH = 88
_PLAIN_WORD = re.compile(r"[\w@%+:,./-][\w@%+:,./=-]*")


def render(
    specs: Sequence[Data],
    comments: Mapping[str, Sequence[str]] = {},
    notify: str | Sequence[str] | None = None,
) -> str:
    """A file that gives exactly these jobs. Each needs an id; defaults may be left out.

    *comments* are lines to put above a job's table, by its id.
    """
    parts = [] if notify is None else [f"notify = {_as_toml(notify)}\n"]
    for spec in specs:
        lines = (f"# {printable(each)}" for each in comments.get(spec["id"], ()))
        parts.append("".join(f"{each.rstrip()}\n" for each in lines) + table_for(spec))
    return "\n".join(parts)


def table_for(spec: Data, defaults: Iterable[str] = ()) -> str:
    """A job's table, for a file whose ``[defaults]`` has the keys *defaults*."""
    keys = keys_for(spec)
    # The job does without a default by giving false, unless true is what is implied.
    implied = {KEY_OF[field]: value for field, value in DEFAULTS.items()}
    implied["persistent"] = True
    keys |= {key: implied.get(key) is True for key in defaults if key not in keys}
    return "".join(f"{line}\n" for line in _table(spec["id"], keys))


def keys_for(spec: Data) -> Data:
    """The keys that give this job: its plainest schedule, and the fewest others."""
    spec = DEFAULTS | {"name": spec["id"]} | spec
    _, options = next(spellings(spec["schedule"]))
    when = {key: _only(value) for key, value in options.items()}
    if is_boot_only(spec):
        when = {}  # at_boot alone says that there is no other schedule.
    usual = _settings(spec, default_limits(spec))
    strict = _settings(spec, default_limits(spec, is_strict=True))
    settings = min(usual, {"persistent": False} | strict, key=len)
    name = {} if spec["name"] == spec["id"] else {"name": spec["name"]}
    boot = {"at_boot": True} if spec["at_boot"] else {}
    disabled = {} if spec.get("enabled", True) else {"disabled": True}
    command = {"command": list(spec["command"])}
    return name | disabled | when | boot | settings | command


def _as_toml(value: Any) -> str:
    if isinstance(value, str):
        return _string(value)
    if isinstance(value, dict):
        pairs = ", ".join(_pair(*each) for each in value.items())
        return f"{{ {pairs} }}"
    if isinstance(value, list | tuple):
        items = [_as_toml(each) for each in value]
        line = f"[{', '.join(items)}]"
        if len(line) + len("on_failure = ") <= _WIDTH or len(items) == 1:
            return line
        return "[\n" + "".join(f"    {each},\n" for each in items) + "]"
    return json.dumps(value)


def _settings(spec: Data, implied: Data) -> Data:
    keys: Data = {}
    if spec["cwd"] is None and any(is_relative(spec[name]) for name in ARGV_FIELDS):
        keys["cwd"] = False  # Without it, the program would be sought by the file.
    for field, default in (DEFAULTS | implied).items():
        value, form = spec[field], SETTINGS[field].form
        if value == default or field == "at_boot":
            continue
        if form is Form.DURATION:
            value = exact_span(value)
        elif form is Form.ARGV:
            value = _as_words(value) or value
        keys[KEY_OF[field]] = _only(value) if form is Form.NUMBERS else value
    return keys


def _only(value: Any) -> Any:
    """An array of one plain value is written as that value."""
    is_single = isinstance(value, list) and len(value) == 1
    return value[0] if is_single and not isinstance(value[0], dict) else value


def _as_words(argv: list[str]) -> str | None:
    """A command as one string, if no word needs quotes. That form can have ``~/``."""
    if "=" in argv[0] or not all(map(_PLAIN_WORD.fullmatch, argv)):
        return None
    if len(" ".join(argv)) > LARGEST_JOB:  # So long a string would not be read.
        return None
    home = os.path.expanduser("~/")
    return " ".join(
        "~/" + word.removeprefix(home) if word.startswith(home) else word
        for word in argv
    )


def _table(job_id: str, keys: Data) -> Iterator[str]:
    header, env = f"jobs.{_key(job_id)}", keys.get("env") or {}
    is_env_long = len(_pair("env", env)) > _WIDTH or "\n" in "".join(env.values())
    yield f"[{header}]"
    for key, value in keys.items():
        if not (key == "env" and is_env_long):
            yield _pair(key, value)
    if is_env_long:
        yield f"\n[{header}.env]"
        yield from (_pair(*each) for each in env.items())


def _pair(key: str, value: object) -> str:
    return f"{_key(key)} = {_as_toml(value)}"


def _key(key: str) -> str:
    return key if re.fullmatch(r"[A-Za-z0-9_-]+", key) else _escaped(key)


def _string(text: str) -> str:
    """*text* as a TOML string, with as few backslashes as possible."""
    if printable(text, keep="\n") == text and re.search(r'["\\\n]', text):
        if not re.search(r"['\n]", text):
            return f"'{text}'"
        if "'''" not in text and not text.endswith("'"):
            return "'''" + "\n" * ("\n" in text) + text + "'''"
    return _escaped(text)


def _escaped(text: str) -> str:
    return printable(json.dumps(text, ensure_ascii=False), quote=json.dumps)
