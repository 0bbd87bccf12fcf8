"""Sample records, and helpers that write to and read from a real store."""

import json
import os
from itertools import count
from pathlib import Path

from attrs import evolve

from bosssched.model.instant import SECOND
from bosssched.model.job import Job
from bosssched.model.record import Record, Status, Trigger
from bosssched.model.snapshot import Snapshot
from bosssched.model.streams import Tail
from bosssched.model.validation import parse_spec
from bosssched.store.files import FileStore
from bosssched.store.history import FAILURES
from bosssched.store.statefile import read_state
from tests.scheduler.world import build_job_data


def build_snapshot(*job_ids):
    return Snapshot(
        {job_id: Job(parse_spec(build_job_data(id=job_id))) for job_id in job_ids}
    )


def record(number, job_id="job", size=0, status=Status.SUCCESS, **fields):
    """Build a record that starts and ends *number* seconds after the epoch.

    Its stdout has *size* bytes. *fields* override any of this.
    """
    defaults = {
        "run_id": f"r{number}",
        "trigger": Trigger.MANUAL,
        "started_at": number * SECOND,
        "finished_at": number * SECOND,
    }
    fields = defaults | {"stdout": "x" * size} | fields
    return Record(job_id=job_id, status=status, **fields)


def numbers(records):
    """Return the number that each sample record was built with."""
    return [int(item.run_id[1:]) for item in records]


def commit(store, *records, jobs=("job",), removed_ids=()):
    store.commit(build_snapshot(*jobs), records, removed_ids)


def open_store(home, warnings=None):
    """Open the home's store, which appends its warnings to the list *warnings*."""
    warn = ([] if warnings is None else warnings).append
    store = FileStore(home, read_state(home), warn)
    store.open()
    return store


def save(store, *records, jobs=("job",), removed_ids=()):
    """Commit *records*, and archive them in history/."""
    commit(store, *records, jobs=jobs, removed_ids=removed_ids)
    store.archive_records()


def history(store, job_id="job", failed=False, since=None):
    """Return a job's records, oldest first. *stdout* is None if the output is gone."""
    job = store.history.for_job(job_id)
    lines = job.iter_lines(since and since * SECOND, FAILURES if failed else ())
    return [
        job.load_full_record(line) or evolve(line.record, stdout=None) for line in lines
    ][::-1]


def line_files(home, job_id="job"):
    return sorted(Path(home.history).glob(f"{job_id}-*/*.jsonl"))


def read_numbers_on_disk(home, job_id="job"):
    """Return the numbers of the records in the line files, read without the store."""
    rows = (row for file in line_files(home, job_id) for row in file.open())
    return [int(json.loads(row)["run_id"][1:]) for row in rows]


def stream_file(store, number, stream="stdout", job_id="job"):
    """Return the path of a sample run's stream file, after making its directory."""
    path = Path(
        f"{store.history.for_job(job_id).get_output_stem(f'r{number}')}.{stream}"
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def tail(data):
    """Return the text that a record keeps of the output *data*."""
    kept = Tail()
    kept.write(data)
    return kept.text()


class Crash(BaseException):
    """Simulates the death of the process, so ``except Exception`` must not catch it."""


def fail_disk_calls_from(monkeypatch, number, error):
    """Make the *number*th change to the disk, and all after it, raise *error*.

    Return a list that stays empty until a call has raised.
    """
    calls, broken = count(1), []

    def make_failing(real):
        def call(*args, **kwargs):
            if next(calls) >= number:
                broken.append(real)
                raise error
            return real(*args, **kwargs)

        return call

    for name in ("open", "fsync", "replace", "unlink", "mkdir", "rmdir"):
        monkeypatch.setattr(os, name, make_failing(getattr(os, name)))
    return broken
