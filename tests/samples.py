"""Sample jobs, records and runs, as of noon in Berlin on 1 March 2027."""

from bosssched.model.instant import SECOND, parse_instant
from bosssched.model.job import Job, JobSpec, Running
from bosssched.model.record import Record, Status, Trigger
from bosssched.model.schedule.zoned import Cron

NOW = parse_instant("2027-03-01T12:00:00+01:00")
HOUR = 3600 * SECOND


def cron(expr):
    return Cron(expr=expr, tz="Europe/Berlin")


def job(**spec):
    """Build a job that runs hourly, unless *spec* says otherwise."""
    usual = {"id": "j", "name": "j", "schedule": cron("@hourly"), "command": ("sh",)}
    return Job(JobSpec(**usual | spec)).with_state(next_run_at=NOW + HOUR)


def record(status="success", slot=NOW, **fields):
    usual = {"trigger": Trigger.SCHEDULE, "started_at": slot, "finished_at": slot}
    return Record(
        run_id="r1", job_id="j", slot=slot, status=Status(status), **usual | fields
    )


def running(**fields):
    return Running(
        run_id="r2", started_at=NOW, slot=NOW, trigger=Trigger.SCHEDULE, **fields
    )
