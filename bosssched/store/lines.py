"""Stores a job's records as lines of JSON, in numbered files that are only appended to.

A "row" is the raw bytes of one line, and a `Line` is a parsed row.

The files are small, so that the newest lines are quick to read and the oldest can be
deleted without a rewrite. A damaged line does not affect the others, and is left in
place.
"""

import errno
import json
import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress

from attrs import Factory, define, frozen

from bosssched.model.codec import decode, encode
from bosssched.model.instant import Instant, format_instant
from bosssched.model.json_text import parse_json
from bosssched.model.record import Record
from bosssched.store import durable
from bosssched.store.output import StoredTail

ROLLOVER_BYTES = 32 * 1024  # Once a file has reached this size, the next one is begun.
_FILE_NAME = re.compile(r"runs-(\d{8})\.jsonl")
_FINISHED_AT = re.compile(rb'"finished_at":\s*"([^"]*)')

# A quick test of a row's text. A row that fails it is skipped without being parsed. It
# is first tried on a whole file's text, which must pass if any of its rows would.
RowFilter = Callable[[bytes], object]


@frozen
class Line:
    """A record as a history file has it: its output is in output/, not in the line."""

    record: Record
    # Where the tails are stored, for each stream that had output. None while the record
    # has no line on disk, and in a line from version 0.3 whose output had been deleted.
    tails: dict[str, StoredTail] | None = None

    @classmethod
    def parse(cls, row: bytes) -> "Line":
        """Parse a row, or raise ValueError if it is not a record."""
        data = parse_json(row)
        record = decode(data, Record)
        if (tails := data.get("tails")) is None:
            return cls(record)
        return cls(record, decode(tails, dict[str, StoredTail]))

    def serialize(self) -> bytes:
        """Return the line as JSON, without a newline or the text of its tails."""
        data = encode(self.record)
        del data["stdout"], data["stderr"]
        if self.tails is not None:
            data["tails"] = encode(self.tails)
        text = json.dumps(data, ensure_ascii=False, separators=(",", ":"))
        return text.encode(errors="backslashreplace")


@define
class DamageLog:
    """The history files that have been found unreadable. Each is logged only once."""

    _warn: Callable[[str], None] = lambda message: None
    causes: dict[str, str] = Factory(dict)  # What is wrong, by path.

    def report(self, path: str, cause: str) -> None:
        """Remember and log that *path* is damaged, unless that is known already."""
        if path not in self.causes:
            self.causes[path] = cause
            self._warn(
                f"a history file is damaged, and was left unchanged: {path}: {cause}"
            )

    def report_read_error(self, path: str, error: OSError) -> None:
        """Report *path* as damaged, after *error* from reading it.

        A missing file is not damage. A lack of descriptors or memory is raised.
        """
        if error.errno in (errno.EMFILE, errno.ENFILE, errno.ENOMEM):
            raise error  # These say nothing about the file.
        # A file may not exist yet, or may have been tidied away after it was listed.
        if not isinstance(error, FileNotFoundError):
            self.report(path, str(error.strerror))

    def forget_repaired(self) -> None:
        """Read each damaged path again, and forget those that are repaired or gone."""
        for path in list(self.causes):
            recheck = DamageLog()
            if path.endswith(".jsonl"):
                list(read_lines(path, recheck))
            else:
                list_line_files(path, recheck)
            if not recheck.causes:
                self.causes.pop(path, None)


def make_line_file_path(directory: str, number: int) -> str:
    return os.path.join(directory, f"runs-{number:08}.jsonl")


def list_line_files(directory: str, damage: DamageLog) -> dict[int, str]:
    """Return the paths of a job's line files by number, oldest first.

    Numbers start at 1, except that a migration may create a file 0.
    """
    matches = map(_FILE_NAME.fullmatch, sorted(list_directory(directory, damage)))
    return {int(match[1]): f"{directory}/{match[0]}" for match in matches if match}


def list_directory(path: str, damage: DamageLog) -> list[str]:
    """Return the names in a directory, or none if it can't be read."""
    try:
        return os.listdir(path)
    except OSError as error:
        damage.report_read_error(path, error)
        return []


def read_text(path: str, damage: DamageLog) -> bytes:
    """Return all of a file, or nothing if it can't be read."""
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read()
    except OSError as error:
        damage.report_read_error(path, error)
        return b""


def split_rows(text: bytes) -> list[bytes]:
    """Return the rows in a file's *text*, oldest first.

    A last row that a crash left incomplete is omitted. Its record is still in
    state.json.
    """
    *rows, last = text.split(b"\n")
    return [*rows, last] if _is_complete_json(last) else rows


def read_lines(path: str, damage: DamageLog) -> Iterator[Line]:
    """Iterate over the lines of one file, newest first."""
    return parse_lines(path, read_text(path, damage), damage)


def parse_lines(
    path: str, text: bytes, damage: DamageLog, row_filter: RowFilter = bool
) -> Iterator[Line]:
    """Yield the lines in a file's *text* that pass *row_filter*, newest first.

    Blank rows are skipped, and invalid ones are reported to *damage*.
    """
    for number, row in reversed(list(enumerate(split_rows(text), 1))):
        if row_filter(row) and row.strip():
            try:
                yield Line.parse(row)
            except ValueError:
                damage.report(path, f"line {number} is not a valid record")


def iter_files_newest_first(
    directory: str, damage: DamageLog, since: Instant | None
) -> Iterator[tuple[str, bytes]]:
    """Yield the path and text of a job's line files, as far back as *since*.

    The clock may have been behind for a while, so one line that is too old does not end
    the search. A whole file of such lines does, unless it is the newest file, which may
    have only a few lines.
    """
    may_be_recent = _build_time_filter(since)
    paths = reversed(list_line_files(directory, damage).values())
    for files_back, path in enumerate(paths):
        text = read_text(path, damage)
        if files_back and not may_be_recent(text):
            return
        yield path, text


def iter_lines_newest_first(
    directory: str, damage: DamageLog, since: Instant | None, row_filter: RowFilter
) -> Iterator[Line]:
    """Yield a job's lines that pass *row_filter* and finished at or after *since*."""
    may_be_recent = _build_time_filter(since)

    def may_be_wanted(row: bytes) -> object:
        return may_be_recent(row) and row_filter(row)

    for path, text in iter_files_newest_first(directory, damage, since):
        if row_filter(text):
            for line in parse_lines(path, text, damage, may_be_wanted):
                if since is None or line.record.finished_at >= since:
                    yield line


def build_substring_filter(substrings: Collection[bytes]) -> RowFilter:
    """Return a filter for the rows that contain any of *substrings*."""
    # On these files, rfind is three times as fast as "in", and a regex is slower still.
    return lambda text: any(text.rfind(substring) >= 0 for substring in substrings)


def append_lines(directory: str, lines: Iterable[Line], damage: DamageLog) -> list[str]:
    """Append *lines* to a job's newest line file, and begin new files as they fill.

    Return the paths of that file and of any new ones, for the caller to sync.
    """
    number = max(list_line_files(directory, damage), default=1)
    paths = [make_line_file_path(directory, number)]
    size = _repair_last_line(paths[0])
    for line in lines:
        if size >= ROLLOVER_BYTES:
            number, size = number + 1, 0
            paths.append(make_line_file_path(directory, number))
        row = line.serialize() + b"\n"
        durable.append(paths[-1], [row])
        size += len(row)
    return paths


def _repair_last_line(path: str) -> int:
    """Make a file end with a complete line, and return its size.

    A last row that lacks only its newline gets one. An incomplete row is removed.
    """
    with suppress(FileNotFoundError), open(path, "r+b") as file:
        text = file.read()
        if _is_complete_json(last := text.rpartition(b"\n")[2]):
            return len(text) + file.write(b"\n")
        return file.truncate(len(text) - len(last)) if last else len(text)
    return 0


def _is_complete_json(row: bytes) -> bool:
    with suppress(ValueError):
        return bool(row and parse_json(row))
    return False


def _build_time_filter(since: Instant | None) -> RowFilter:
    """Return a filter that rejects the rows which surely finished before *since*."""
    if since is None:
        return lambda text: True
    # Only the whole seconds, such as 2027-03-01T09:00:00, since the decimals vary.
    since_text = format_instant(since)[:19].encode()

    def may_be_recent(text: bytes) -> bool:
        # Times in UTC sort as text.
        if any(found[1] >= since_text for found in _FINISHED_AT.finditer(text)):
            return True
        return not _FINISHED_AT.search(text)  # Damage is left for the parser to report.

    return may_be_recent
