"""A job's records as lines of JSON, in numbered files that are only appended to.

The files are small, so that the newest lines are quick to read and the oldest can
be deleted without a rewrite. A damaged line costs no other, and is left in place.
"""

import errno
import json
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress

from attrs import Factory, define, frozen

from bosssched.model.codec import decode, encode, parse_json
from bosssched.model.instant import Instant, format_instant
from bosssched.model.record import Record
from bosssched.store import durable
from bosssched.store.output import StoredTail

FILE_BYTES = 32 * 1024
_FILE_NAME = re.compile(r"runs-(\d{8})\.jsonl")
_FINISHED_AT = re.compile(rb'"finished_at":\s*"([^"]*)')

# A quick look at a line's text, which spares us decoding those that can't matter.
Sieve = Callable[[bytes], object]


@frozen
class Line:
    record: Record
    # By stream, for those that were not silent. None while the record has no line on
    # disk, and in a line of version 0.3 whose output had gone.
    tails: dict[str, StoredTail] | None = None

    @classmethod
    def parse(cls, row: bytes) -> "Line":
        """It raises ValueError if *row* is no record."""
        data = parse_json(row)
        record = decode(data, Record)
        if (tails := data.get("tails")) is None:
            return cls(record)
        return cls(record, decode(tails, dict[str, StoredTail]))

    def row(self) -> bytes:
        data = encode(self.record)
        del data["stdout"], data["stderr"]
        if self.tails is not None:
            data["tails"] = encode(self.tails)
        text = json.dumps(data, ensure_ascii=False, separators=(",", ":"))
        return text.encode(errors="backslashreplace")


@define
class Damage:
    """What has been found unreadable so far. Each is complained of once."""

    _complain: Callable[[str], None] = lambda message: None
    causes: dict[str, str] = Factory(dict)  # By path.

    def note(self, path: str, cause: str) -> None:
        if path not in self.causes:
            self.causes[path] = cause
            self._complain(f"damaged history, left as it is: {path}: {cause}")

    @contextmanager
    def noting(self, path: str) -> Iterator[None]:
        try:
            yield
        except FileNotFoundError:
            pass  # It is not made yet, or was tidied away since it was listed.
        except OSError as error:
            if error.errno in (errno.EMFILE, errno.ENFILE, errno.ENOMEM):
                raise  # These say nothing about the file.
            self.note(path, str(error.strerror))

    def forget_mended(self) -> None:
        """Look at each again. One that has been deleted counts as mended."""
        for path in list(self.causes):
            fresh = Damage()
            if path.endswith(".jsonl"):
                list(read_lines(path, fresh))
            else:
                line_files(path, fresh)
            if not fresh.causes:
                self.causes.pop(path, None)


def file_path(directory: str, number: int) -> str:
    return os.path.join(directory, f"runs-{number:08}.jsonl")


def line_files(directory: str, damage: Damage) -> dict[int, str]:
    """Their paths by number, oldest first. Only a migration makes a number 0."""
    with damage.noting(directory):
        names = map(_FILE_NAME.fullmatch, sorted(os.listdir(directory)))
        return {
            int(each[1]): os.path.join(directory, each[0]) for each in names if each
        }
    return {}


def read_rows(path: str, damage: Damage) -> list[bytes]:
    """All but a last line that a crash has torn, whose record state.json still has."""
    with damage.noting(path), open(path, "rb") as file:
        *rows, last = file.read().split(b"\n")
        return [*rows, last] if _is_whole(last) else rows
    return []


def read_lines(path: str, damage: Damage) -> Iterator[Line]:
    """Newest first."""
    return _parsed(path, read_rows(path, damage), None, damage)


def newest_first(
    directory: str, damage: Damage, since: Instant | None, sieve: Sieve | None
) -> Iterator[Line]:
    """The lines that pass *sieve*, of records that finished at or after *since*.

    The search ends at a whole file that is too old, and not at the first such line,
    because the clock may have been behind for a while.
    """
    start = b"" if since is None else format_instant(since)[:19].encode()

    def may_be_in_span(row: bytes) -> bool:
        # Times in UTC sort as text.
        return not (found := _FINISHED_AT.search(row)) or found[1] >= start

    for age, path in enumerate(reversed(line_files(directory, damage).values())):
        rows = read_rows(path, damage)
        if start:
            rows = [row if may_be_in_span(row) else b"" for row in rows]
            if age and rows and not any(rows):
                return
        for line in _parsed(path, rows, sieve, damage):
            if since is None or line.record.finished_at >= since:
                yield line


def append_lines(directory: str, lines: Iterable[Line], damage: Damage) -> list[str]:
    """Returns the files that have the newest lines, which are yet to be synced."""
    number = max(line_files(directory, damage), default=1)
    paths = [file_path(directory, number)]
    size = _mend_end(paths[0])
    for line in lines:
        if size >= FILE_BYTES:
            number, size = number + 1, 0
            paths.append(file_path(directory, number))
        row = line.row() + b"\n"
        durable.append(paths[-1], [row])
        size += len(row)
    return paths


def _mend_end(path: str) -> int:
    """Drop a torn last line, or add a newline that is missing. Returns the size."""
    with suppress(FileNotFoundError), open(path, "r+b") as file:
        text = file.read()
        if _is_whole(last := text.rpartition(b"\n")[2]):
            return len(text) + file.write(b"\n")
        return file.truncate(len(text) - len(last)) if last else len(text)
    return 0


def _is_whole(row: bytes) -> bool:
    with suppress(ValueError):
        return bool(row and parse_json(row))
    return False


def _parsed(
    path: str, rows: list[bytes], sieve: Sieve | None, damage: Damage
) -> Iterator[Line]:
    for number, row in reversed(list(enumerate(rows, 1))):
        if row.strip() and (sieve is None or sieve(row)):
            try:
                yield Line.parse(row)
            except ValueError:
                damage.note(path, f"line {number} is not a record")
