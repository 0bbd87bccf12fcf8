"""The daemon's replies as values."""

from typing import TypeVar

from bosssched.core.codec import decode
from bosssched.core.job import Job
from bosssched.core.record import Record
from bosssched.errors import SchedulerError

T = TypeVar("T")


def read_job(data: object) -> Job:
    return _read(data, Job)


def read_record(data: object) -> Record:
    return _read(data, Record)


def _read(data: object, kind: type[T]) -> T:
    try:
        return decode(data, kind)
    except ValueError as error:
        raise SchedulerError(
            f"cannot read the daemon's reply ({error}); is it of another version?"
        ) from None
