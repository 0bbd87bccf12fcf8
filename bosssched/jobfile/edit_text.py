"""Updates the text of the last ``edit`` to match the daemon's jobs, keeping comments.

A table that still matches its job stays as it was typed. If another client has changed
the job, its table is rewritten, and the comments above and below it stay. A TOML parser
drops comments, so this module cuts the text into blocks at the tables' headers.
"""

import re
from collections.abc import Container, Iterator
from contextlib import suppress

from attrs import evolve

from bosssched.errors import SchedulerError
from bosssched.jobfile import bracket_scanner, toml_parsing
from bosssched.jobfile.reading import JobFile
from bosssched.jobfile.writing import build_toml_keys, format_job_file, format_table
from bosssched.model.snapshot import DESKTOP
from bosssched.options.value_parsing import JsonObject

# The text of each job's table by its id, with the comments above it.
Blocks = dict[str, str]
# The keys of the two blocks that belong to no job: the text above the first table, and
# the tables that are not a job's. Neither key can be a job's id.
SHARED_BLOCK_KEYS = _HEAD, _DEFAULTS = "", "[defaults]"

_HEADER = re.compile(r"[ \t]*\[.*")


def split_blocks(text: str) -> Blocks:
    """Split TOML *text* into the two shared blocks and a block for each job."""
    blocks, current_key, start = dict.fromkeys(SHARED_BLOCK_KEYS, ""), _HEAD, 0
    for offset, key in _find_headers(text):
        lines = text[start:offset].splitlines(keepends=True)
        # The comments directly above a header belong to the table below them.
        while lines and _is_comment(lines[-1]):
            lines.pop()
        blocks[current_key] += (body := "".join(lines))
        current_key, start = key, start + len(body)
        blocks.setdefault(current_key, "")
    blocks[current_key] += text[start:]
    return blocks


def _find_headers(text: str) -> Iterator[tuple[int, str]]:
    """Yield the offset of each line that is a table's header, and its block's key."""
    depth = 0
    with suppress(ValueError):  # The rest of a damaged text stays in one block.
        for character, offset in bracket_scanner.scan_punctuation(text):
            # A line inside an array may start with "[" too, and is not a header.
            if character == "[" and not depth:
                start = text.rfind("\n", 0, offset) + 1
                if header := _HEADER.match(text, start):
                    jobs = toml_parsing.parse_toml(header[0]).get("jobs", {})
                    yield start, next(iter(jobs), _DEFAULTS)
            depth += (character == "[") - (character == "]")


def join_blocks(blocks: Blocks) -> str:
    """Join *blocks* into one text, with a blank line between them."""
    return "\n".join(
        block.strip("\n") + "\n" for block in blocks.values() if block.strip()
    )


def update_blocks(
    text: str, specs: list[JsonObject], notify: str | list[str], base_directory: str
) -> Blocks:
    """Return the blocks of *text*, updated to define exactly *specs* and *notify*."""
    blocks = _drop_removed_jobs(split_blocks(text), {spec["id"] for spec in specs})
    file = _parse_shared_blocks(blocks, specs, base_directory)
    if file is None:
        blocks |= {key: _extract_comments(blocks[key]) for key in SHARED_BLOCK_KEYS}
    notify_in_text = (file and file.notify) or DESKTOP
    if notify_in_text != notify:
        blocks[_HEAD] = _extract_comments(blocks[_HEAD]) + format_job_file(
            [], notify=notify
        )
    defaults = JobFile.parse(_join_shared_blocks(blocks), "", base_directory).defaults
    for spec in specs:
        block = blocks.get(spec["id"], "")
        if not (block and _table_matches_spec(block, defaults, spec, base_directory)):
            above, below = _get_surrounding_comments(block)
            blocks[spec["id"]] = above + format_table(spec, defaults) + below
    return blocks


def _parse_shared_blocks(
    blocks: Blocks, specs: list[JsonObject], base_directory: str
) -> JobFile | None:
    """Parse the shared blocks, or return None if they can't be kept as they are.

    They can't be kept if they are invalid, if they define jobs inline, or if a job has
    only some of the variables of a default ``env``. A job's table can cancel the whole
    default ``env``, but not a part of it.
    """
    try:
        file = JobFile.parse(_join_shared_blocks(blocks), "", base_directory)
    except SchedulerError:
        return None
    if file.tables:
        return None
    if file.defaults:
        for spec in specs:
            table = format_table(spec, file.defaults)
            if not _table_matches_spec(table, file.defaults, spec, base_directory):
                return None
    return file


def _join_shared_blocks(blocks: Blocks) -> str:
    return join_blocks({key: blocks[key] for key in SHARED_BLOCK_KEYS})


def _drop_removed_jobs(blocks: Blocks, ids: Container[str]) -> Blocks:
    """Return *blocks* without those of the jobs that are not in *ids*.

    Comments below a dropped table move to the previous block if a blank line sets them
    apart from the table.
    """
    kept, previous_key = {}, _HEAD
    for key, block in blocks.items():
        if key in SHARED_BLOCK_KEYS or key in ids:
            kept[key], previous_key = block, key
            continue
        below = _get_surrounding_comments(block)[1].rstrip()
        # Group 1 is everything after the first blank line.
        if detached := re.search(r"(?ms)^\s*\n(.+)", below):
            previous_block = kept[previous_key].rstrip("\n")
            kept[previous_key] = f"{previous_block}\n\n{detached[1]}\n"
    return kept


def _get_surrounding_comments(block: str) -> tuple[str, str]:
    """Return the comments and blank lines at the start of *block*, and at its end."""
    lines = block.splitlines(keepends=True)
    table_lines = [
        number
        for number, line in enumerate(lines)
        if line.strip() and not _is_comment(line)
    ]
    if not table_lines:
        return "", ""
    return "".join(lines[: table_lines[0]]), "".join(lines[table_lines[-1] + 1 :])


def _table_matches_spec(
    table: str, defaults: JsonObject, spec: JsonObject, base_directory: str
) -> bool:
    """Return whether the TOML *table*, with *defaults*, defines the job *spec*."""
    try:
        file = evolve(JobFile.parse(table, "", base_directory), defaults=defaults)
        [parsed] = file.build_specs([spec["id"]], lambda _: spec)
    except SchedulerError:
        return False
    # The daemon fills in parts that a table leaves out, such as a first day, so compare
    # only the parts of the schedule that the table gives.
    stored = spec["schedule"]
    given = {name: stored.get(name) for name in parsed["schedule"]}
    if given == parsed["schedule"]:
        spec = spec | {"schedule": given}
    return build_toml_keys(parsed) == build_toml_keys(spec)


def _extract_comments(block: str) -> str:
    """Return only the lines of *block* that are comments."""
    return "".join(f"{line}\n" for line in block.splitlines() if _is_comment(line))


def _is_comment(line: str) -> bool:
    """Return whether *line* is a comment.

    The last line of a multi-line string may start with '#' too, so a line with triple
    quotes does not count.
    """
    return line.lstrip().startswith("#") and not re.search("'''|\"\"\"", line)
