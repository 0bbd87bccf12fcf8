"""Brings the text of the last ``edit`` up to date with the daemon's jobs.

A table that still gives its job stays as it was typed. One whose job another client
has changed is written afresh, and the comments above and below it stay. A TOML parser
drops comments, so the text is cut into blocks at the headers of its tables.
"""

import re
from collections.abc import Container, Iterator
from contextlib import suppress

from attrs import evolve

from bosssched.errors import SchedulerError
from bosssched.jobfile import bracket_scanner, toml_parsing
from bosssched.jobfile.reading import JobFile
from bosssched.jobfile.writing import keys_for, render, table_for
from bosssched.model.snapshot import DESKTOP
from bosssched.options.values import Data

# The text of each job's table by its id, with the comments above it.
Blocks = dict[str, str]
# Two more blocks have keys that can't be ids: what stands above the first table, and
# the tables that are not a job's.
SHARED = _HEAD, _DEFAULTS = "", "[defaults]"

_HEADER = re.compile(r"[ \t]*\[.*")


def split(text: str) -> Blocks:
    blocks, owner, start = dict.fromkeys(SHARED, ""), _HEAD, 0
    for place, key in _headers(text):
        lines = text[start:place].splitlines(keepends=True)
        while lines and _is_comment(lines[-1]):
            lines.pop()
        blocks[owner] += (body := "".join(lines))
        owner, start = key, start + len(body)
        blocks.setdefault(owner, "")
    blocks[owner] += text[start:]
    return blocks


def _headers(text: str) -> Iterator[tuple[int, str]]:
    """Where the line of each table's header starts, and the key of its block."""
    depth = 0
    with suppress(ValueError):  # The rest of a damaged text stays in one block.
        for mark, place in bracket_scanner.marks(text):
            if mark == "[" and not depth:
                start = text.rfind("\n", 0, place) + 1
                if header := _HEADER.match(text, start):
                    jobs = toml_parsing.load(header[0]).get("jobs", {})
                    yield start, next(iter(jobs), _DEFAULTS)
            depth += (mark == "[") - (mark == "]")


def join(blocks: Blocks) -> str:
    return "\n".join(
        each.strip("\n") + "\n" for each in blocks.values() if each.strip()
    )


def brought_up_to_date(
    text: str, specs: list[Data], notify: str | list[str], start: str
) -> Blocks:
    """The blocks of *text*, changed to give these jobs and this notifier."""
    blocks = _without_others(split(text), {spec["id"] for spec in specs})
    file = _shared_part(blocks, specs, start)
    if file is None:
        blocks |= {key: _comments_in(blocks[key]) for key in SHARED}
    if ((file and file.notify) or DESKTOP) != notify:
        blocks[_HEAD] = _comments_in(blocks[_HEAD]) + render([], notify=notify)
    defaults = JobFile.parse(_shared_text(blocks), "", start).defaults
    for spec in specs:
        typed = blocks.get(spec["id"], "")
        if not (typed and _gives(typed, defaults, spec, start)):
            above, below = _around_the_table(typed)
            blocks[spec["id"]] = above + table_for(spec, defaults) + below
    return blocks


def _shared_part(blocks: Blocks, specs: list[Data], start: str) -> JobFile | None:
    """What the shared blocks say, or None if they can't stay as they are.

    They can't if they hold jobs that were written inline, or if a job lacks just some
    variables of a default ``env``, which no table can say.
    """
    try:
        file = JobFile.parse(_shared_text(blocks), "", start)
    except SchedulerError:
        return None
    fits = (_gives(table_for(s, file.defaults), file.defaults, s, start) for s in specs)
    return None if file.tables or (file.defaults and not all(fits)) else file


def _shared_text(blocks: Blocks) -> str:
    return join({key: blocks[key] for key in SHARED})


def _without_others(blocks: Blocks, ids: Container[str]) -> Blocks:
    """Comments that stand apart from a removed job's table join the block before."""
    kept, last = {}, _HEAD
    for key, block in blocks.items():
        if key in SHARED or key in ids:
            kept[key], last = block, key
            continue
        below = _around_the_table(block)[1].rstrip()
        if apart := re.search(r"(?ms)^\s*\n(.+)", below):
            kept[last] = kept[last].rstrip("\n") + f"\n\n{apart[1]}\n"
    return kept


def _around_the_table(block: str) -> tuple[str, str]:
    """The comments and blank lines that a block begins with, and ends with."""
    lines = block.splitlines(keepends=True)
    keys = [n for n, line in enumerate(lines) if line.strip() and not _is_comment(line)]
    if not keys:
        return "", ""
    return "".join(lines[: keys[0]]), "".join(lines[keys[-1] + 1 :])


def _gives(table: str, defaults: Data, spec: Data, start: str) -> bool:
    try:
        file = evolve(JobFile.parse(table, "", start), defaults=defaults)
        [typed] = file.specs([spec["id"]], lambda _: spec)
    except SchedulerError:
        return False
    # What a table leaves to the daemon, such as a first day, can't have changed.
    stored = spec["schedule"]
    given = {name: stored.get(name) for name in typed["schedule"]}
    is_same = given == typed["schedule"]
    return keys_for(typed) == keys_for(spec | {"schedule": given} if is_same else spec)


def _comments_in(block: str) -> str:
    return "".join(f"{line}\n" for line in block.splitlines() if _is_comment(line))


def _is_comment(line: str) -> bool:
    """The last line of a long string may start with '#' too, and is no comment."""
    return line.lstrip().startswith("#") and not re.search("'''|\"\"\"", line)
