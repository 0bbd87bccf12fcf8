"""Brings a job file up to date, and keeps its comments and its author's spelling."""

import re
import tomllib
from collections.abc import Container
from contextlib import suppress

import tomlkit
from attrs import evolve
from tomlkit.exceptions import TOMLKitError

from bosssched.cli.job_file.reading import JobFile
from bosssched.cli.job_file.writing import as_toml, keys_for, render
from bosssched.cli.job_options import FIELD_OF
from bosssched.cli.values import Data
from bosssched.errors import SchedulerError
from bosssched.model.snapshot import DESKTOP

# The text of each job by its id, with the comments above it. Under HEAD, the rest.
Blocks = dict[str, str]
HEAD = ""


def split(text: str) -> Blocks:
    """tomlkit counts the comments above a table to the table before, so we cut here."""
    blocks, owner, start = {HEAD: ""}, HEAD, 0
    for header in re.finditer(r"(?m)^[ \t]*\[.*", text):
        try:
            tomllib.loads(text[start : header.start()])
            jobs = tomllib.loads(header[0]).get("jobs", {})
        except tomllib.TOMLDecodeError:
            continue  # The line is inside a string or an array.
        lines = text[start : header.start()].splitlines(keepends=True)
        while lines and _is_comment(lines[-1]):
            lines.pop()
        blocks[owner] += (body := "".join(lines))
        owner, start = next(iter(jobs), HEAD), start + len(body)
        blocks.setdefault(owner, "")
    blocks[owner] += text[start:]
    return blocks


def join(blocks: Blocks) -> str:
    return "\n".join(
        each.strip("\n") + "\n" for each in blocks.values() if each.strip()
    )


def brought_up_to_date(
    text: str, specs: list[Data], notify: object, start: str
) -> Blocks:
    """*text*, changed as little as it takes to give these jobs and this notifier."""
    wanted = {spec["id"]: spec for spec in specs}
    for keeps_defaults in (True, False):
        with suppress(SchedulerError, TOMLKitError, LookupError):
            blocks = _revised(text, wanted, notify, start, keeps_defaults)
            file = JobFile.parse(join(blocks), "", start)
            if file.tables.keys() == wanted.keys() and all(
                _gives(file, spec) for spec in specs
            ):
                return blocks
    # Its jobs are not each a table of their own. The comments can still be kept.
    comments = "".join(re.findall(r"(?m)^#.*\n", text))
    head = _head(comments, notify, keeps_defaults=True)
    return {HEAD: head} | {job_id: render([wanted[job_id]]) for job_id in wanted}


def _revised(
    text: str, wanted: dict[str, Data], notify: object, start: str, keeps_defaults: bool
) -> Blocks:
    old = split(text)
    old[HEAD] = _head(old[HEAD], notify, keeps_defaults)
    file = JobFile.parse(join(old), "", start)
    if file.tables.keys() - old.keys():
        raise LookupError("a job is not a table of its own")
    blocks = _without_others(old, wanted)
    for job_id, spec in wanted.items():
        if job_id not in blocks and not file.defaults:
            blocks[job_id] = render([spec])
        elif job_id not in blocks or not _gives(file, spec):
            body, tail = _cut_after_keys(blocks.get(job_id) or render([spec]))
            blocks[job_id] = _with_keys(body, job_id, _keys_within(file, spec)) + tail
    return blocks


def _without_others(blocks: Blocks, ids: Container[str]) -> Blocks:
    """Comments that stand apart from a table do not go with it."""
    kept, last = {}, HEAD
    for key, block in blocks.items():
        if key == HEAD or key in ids:
            kept[key], last = block, key
        elif apart := re.search(r"(?ms)^\s*\n(.*\S)", _cut_after_keys(block)[1]):
            kept[last] = kept[last].rstrip("\n") + f"\n\n{apart[1]}\n"
    return kept


def _cut_after_keys(block: str) -> tuple[str, str]:
    lines = block.splitlines(keepends=True)
    while lines and (lines[-1].isspace() or _is_comment(lines[-1])):
        lines.pop()
    body = "".join(lines)
    return body, block[len(body) :]


def _keys_within(file: JobFile, spec: Data) -> Data:
    """As its author wrote them, or left them to the defaults, wherever that holds."""
    typed, shared = file.tables.get(spec["id"], {}), file.defaults.get("env") or {}
    keys: Data = {key: False for key in file.defaults if key in FIELD_OF}
    keys |= keys_for(spec)
    if env := keys.get("env"):
        own = typed.get("env") or {}
        keys["env"] = {k: v for k, v in env.items() if k in own or shared.get(k) != v}
        if not keys["env"]:  # An empty table would do without the default.
            del keys["env"]
    for key in [*typed, *(key for key in keys if key not in typed)]:
        tried = {k: v for k, v in keys.items() if k != key}
        if key in typed:
            tried = keys | {key: typed[key]}
        if _gives(evolve(file, tables={spec["id"]: tried}), spec):
            keys = tried
    return keys


def _head(text: str, notify: object, keeps_defaults: bool) -> str:
    document = tomlkit.parse(text)
    if not keeps_defaults:
        for key in list(defaults := document.get("defaults", {})):
            del defaults[key]
    if (JobFile.parse(text, "", "").notify or DESKTOP) != notify:
        document["notify"] = tomlkit.value(as_toml(notify))
    return document.as_string()


def _with_keys(block: str, job_id: str, keys: Data) -> str:
    def assign(table: Data, wanted: Data) -> None:
        for key in table.keys() - wanted.keys():
            del table[key]
        for key, value in wanted.items():
            if isinstance(value, dict) and isinstance(table.get(key), dict):
                assign(table[key], value)
            elif table.get(key) != value:
                table[key] = tomlkit.value(as_toml(value))

    document = tomlkit.parse(block.rstrip("\n") + "\n")
    assign(document["jobs"][job_id], keys)
    return document.as_string()


def _gives(file: JobFile, spec: Data) -> bool:
    try:
        return keys_for(file.specs([spec["id"]])[0]) == keys_for(spec)
    except SchedulerError:
        return False


def _is_comment(line: str) -> bool:
    """And not the last line of a long string."""
    return line.lstrip().startswith("#") and not re.search("'''|\"\"\"", line)
