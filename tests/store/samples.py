from bosssched.core.admission import read_spec
from bosssched.core.job import Job
from bosssched.core.record import Record, Status, Trigger
from bosssched.core.snapshot import Snapshot
from tests.core.world import job_data


def snapshot_of(*job_ids):
    return Snapshot({each: Job(read_spec(job_data(id=each))) for each in job_ids})


def record(number, job_id="job", size=0, status=Status.SUCCESS):
    return Record(
        run_id=f"r{number}",
        job_id=job_id,
        trigger=Trigger.MANUAL,
        started_at=number,
        finished_at=number,
        status=status,
        stdout="x" * size,
    )


def numbers(records):
    return [each.started_at for each in records]
