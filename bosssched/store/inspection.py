"""Reads what a home has stored, for ``doctor``, with no daemon and no writes."""

import time

from attrs import frozen

from bosssched.home import Home
from bosssched.model.record import Record
from bosssched.store.history import History
from bosssched.store.migration import add_missing_health
from bosssched.store.statefile import StateContents, read_state


@frozen
class Inspection:
    """A home's state file, recent records and damaged history files."""

    contents: StateContents
    recent: dict[str, list[Record]]  # Each job's last 50 records, oldest first.
    damaged: dict[str, str]  # What is wrong with each unreadable file, by path.


def inspect_home(home: Home) -> Inspection:
    """Read state.json and every line of history, to collect records and find damage."""
    contents = read_state(home)
    history = History.open(
        home, contents.iter_records(), contents.removed_job_ids, lambda _: None
    )
    for name in history.names:
        for _ in history.for_directory(name).iter_lines():
            pass  # Reading a damaged line adds it to ``history.damage``.
    recent = {}
    for job in contents.jobs:
        job_history = history.for_job(job.id)
        recent[job.id] = [
            job_history.load_full_record(line) or line.record
            for line in job_history.read_recent_lines()
        ][::-1]
    contents = add_missing_health(contents, history, time.time_ns())
    return Inspection(contents, recent, dict(sorted(history.damage.causes.items())))
