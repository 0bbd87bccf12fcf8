"""Reads what a home has stored, for ``doctor``, with no daemon and no writes."""

import math
import os
import re
import time
from contextlib import suppress
from itertools import islice

from attrs import frozen

from bosssched.home import Home
from bosssched.model.record import KEPT_RECORDS, Record
from bosssched.store import lines
from bosssched.store.history import History, JobHistory
from bosssched.store.migration import add_missing_health
from bosssched.store.statefile import StateContents, read_state

# Damage is found by parsing lines, which takes seconds for months of history. So only
# this many of a job's latest lines are always parsed, and others if there is a reason.
_PARSED_LINES = 100
_LINES_OF_RECORDS = re.compile(rb"(?:\{.*\}\n)*")


@frozen
class Inspection:
    """A home's state file, recent records and damaged history files."""

    contents: StateContents
    # Each job's last 50 records, oldest first. Only the last failure has its output.
    recent: dict[str, list[Record]]
    damaged: dict[str, str]  # What is wrong with each unreadable file, by path.


def inspect_home(home: Home) -> Inspection:
    """Read state.json and the history files, to collect records and find damage."""
    contents = read_state(home)
    history = History.open(
        home, contents.iter_records(), contents.removed_job_ids, lambda _: None
    )
    recent = {job.id: _read_latest(history.for_job(job.id)) for job in contents.jobs}
    for name in history.list_names_except(recent):
        _read_latest(history.for_directory(name))
    for name in history.names:
        _parse_suspect_files(history.for_directory(name))
    contents = add_missing_health(contents, history, time.time_ns())
    return Inspection(contents, recent, dict(sorted(history.damage.causes.items())))


def _read_latest(job: JobHistory) -> list[Record]:
    """Parse the job's latest lines, and return its records for ``Inspection``."""
    recent = list(islice(job.iter_lines(), _PARSED_LINES))[:KEPT_RECORDS]
    failure = next((line for line in recent if line.record.status.is_failure), None)
    with_output = job.load_full_record(failure) if failure else None
    return [
        with_output if with_output and line is failure else line.record
        for line in reversed(recent)
    ]


def _parse_suspect_files(job: JobHistory) -> None:
    """Parse each of the job's line files that looks damaged, or has been edited.

    The daemon never changes a file once it has begun the next, so a file that changed
    after a newer one did was edited by something else.
    """
    earliest_change = math.inf  # Among the newer files.
    for path, text in job.iter_files():
        was_edited = False
        with suppress(OSError):  # It has been tidied away, or is reported already.
            changed_at = os.path.getmtime(path)
            was_edited = changed_at > earliest_change
            earliest_change = min(earliest_change, changed_at)
        if was_edited or not _looks_like_records(text):
            list(lines.parse_lines(path, text, job.damage))


def _looks_like_records(text: bytes) -> bool:
    """Return whether *text* has no sign of the zeros or garbage that a disk leaves."""
    is_plain = text.isascii() and b"\0" not in text
    return is_plain and _LINES_OF_RECORDS.fullmatch(text) is not None
