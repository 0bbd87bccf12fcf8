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
from bosssched.model.validation import read_spec
from bosssched.store.files import FileStore
from bosssched.store.history import FAILURES
from bosssched.store.statefile import read_state
from tests.scheduler.world import job_data


def snapshot_of(*job_ids):
    return Snapshot({each: Job(read_spec(job_data(id=each))) for each in job_ids})


def record(number, job_id="job", size=0, status=Status.SUCCESS, **fields):
    """It starts and ends *number* seconds after the epoch, unless told otherwise."""
    defaults = {
        "run_id": f"r{number}",
        "trigger": Trigger.MANUAL,
        "started_at": number * SECOND,
        "finished_at": number * SECOND,
    }
    fields = defaults | {"stdout": "x" * size} | fields
    return Record(job_id=job_id, status=status, **fields)


def numbers(records):
    return [int(each.run_id[1:]) for each in records]


def commit(store, *records, jobs=("job",), forgotten=()):
    store.commit(snapshot_of(*jobs), records, forgotten)


def open_store(home, complaints=None):
    complain = ([] if complaints is None else complaints).append
    store = FileStore(home, read_state(home), complain)
    store.open()
    return store


def save(store, *records, jobs=("job",), forgotten=()):
    commit(store, *records, jobs=jobs, forgotten=forgotten)
    store.file_records()


def history(store, job_id="job", failed=False, since=None):
    """Oldest first. A record whose output has gone has None for it."""
    job = store.history.of(job_id)
    lines = job.lines(since and since * SECOND, FAILURES if failed else ())
    return [job.with_tails(x) or evolve(x.record, stdout=None) for x in lines][::-1]


def line_files(home, job_id="job"):
    return sorted(Path(home.history).glob(f"{job_id}-*/*.jsonl"))


def on_disk(home, job_id="job"):
    """What jq would find."""
    rows = (row for file in line_files(home, job_id) for row in file.open())
    return [int(json.loads(row)["run_id"][1:]) for row in rows]


def stream_file(store, number, stream="stdout", job_id="job"):
    path = Path(f"{store.history.of(job_id).stem(f'r{number}')}.{stream}")
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def tail(data):
    """As a live run's record has it."""
    kept = Tail()
    kept.write(data)
    return kept.text()


class Crash(BaseException):
    pass


def break_call(monkeypatch, number, error):
    """Make the *number*th change to the disk, and all after it, raise *error*.

    The list that it returns is empty until one has.
    """
    calls, broken = count(1), []

    def breaking(real):
        def call(*args, **kwargs):
            if next(calls) >= number:
                broken.append(real)
                raise error
            return real(*args, **kwargs)

        return call

    for name in ("open", "fsync", "replace", "unlink", "mkdir", "rmdir"):
        monkeypatch.setattr(os, name, breaking(getattr(os, name)))
    return broken
