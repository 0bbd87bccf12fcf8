"""Counts the records in a line file that differ only in their ids and their times.

Most of a long history is one outcome over and over, and decoding a record costs several
times as much as parsing its JSON. So code that only counts, such as ``report``, gets
one decoded record for each set of similar ones.
"""

import re
from bisect import bisect_right
from collections.abc import Container, Hashable, Iterable
from typing import Any

from bosssched.model.instant import Instant, format_instant
from bosssched.model.json_text import parse_json
from bosssched.model.record import Record
from bosssched.store import lines
from bosssched.store.lines import DamageLog, Line

# Not "first_slot": the slots that a run covers are counted from that exact time.
_TIME_FIELDS = ("slot", "started_at", "finished_at")
_IGNORED_FIELDS = ("run_id", "duration_seconds", "cpu_seconds", "tails")
_UTC_TIME = re.compile(r"\d{4}-[01]\d-[0-3]\dT[0-2]\d:[0-5]\d:[0-5]\d(?:\.\d+)?Z")


class SimilarRecordFinder:
    """Finds the similar records in line files.

    Two records are similar if each of their times lies between the same two
    *boundaries*, and they are otherwise equal but for their ids, durations and output.
    A time that equals a boundary belongs with the times after it.
    """

    def __init__(self, boundaries: Iterable[Instant]) -> None:
        # Times in UTC sort as text, once they have no "Z" to compare with a decimal.
        self._boundaries = [format_instant(at, "") for at in sorted(boundaries)]

    def count(
        self, path: str, text: bytes, damage: DamageLog, skipped_ids: Container[str]
    ) -> list[tuple[Record, int]]:
        """Return one record from each set of similar ones, with the size of its set.

        *text* is that of the file at *path*. Runs in *skipped_ids* are left out.
        """
        try:
            sets = self._sort_rows(lines.split_rows(text), skipped_ids)
            return [(Line.parse(rows[0]).record, len(rows)) for rows in sets]
        except (ValueError, TypeError, KeyError, AttributeError):
            # Some row is blank, unusual or damaged. The parser reports any damage.
            records = (line.record for line in lines.parse_lines(path, text, damage))
            return [(r, 1) for r in records if r.run_id not in skipped_ids]

    def _sort_rows(
        self, rows: list[bytes], skipped_ids: Container[str]
    ) -> Iterable[list[bytes]]:
        """Sort *rows* into sets of similar ones, newest first."""
        # Parsing them as one array takes half as long as parsing each by itself.
        parsed = parse_json(b"[%s]" % b",".join(rows))
        sets: dict[Hashable, list[bytes]] = {}
        for row, data in zip(reversed(rows), reversed(parsed), strict=True):
            if data["run_id"] not in skipped_ids:
                sets.setdefault(self._reduce_to_key(data), []).append(row)
        return sets.values()

    def _reduce_to_key(self, data: dict[str, Any]) -> Hashable:
        """Return what similar records have in common. This changes *data*."""
        for name in _IGNORED_FIELDS:
            data.pop(name, None)
        for name in _TIME_FIELDS:
            if (time := data.get(name)) is not None:
                if not _UTC_TIME.fullmatch(time):
                    raise ValueError("this time can't be compared as text")
                data[name] = bisect_right(self._boundaries, time.rstrip("Z"))
        return tuple(data.items())
