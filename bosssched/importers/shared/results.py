"""Collects what an import yields: jobs, remarks, and how to retire the originals.

A file or a line that can't be a job is named and left out, so that one odd source does
not keep the others from coming over.
"""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from typing import Any

from attrs import define, field

from bosssched.errors import BadJob, SchedulerError
from bosssched.importers.shared.draft import Draft, PassedOver
from bosssched.importers.shared.timer_retirement import Retirement
from bosssched.model.validation import MOST_JOBS, read_spec
from bosssched.text import quoted


@define
class Batch:
    zone: str  # The zone of the schedules that name none.
    jobs: dict[str, Draft] = field(factory=dict)  # By id.
    sources_of: dict[str, list[str]] = field(factory=dict)  # By remark.
    minor: dict[str, None] = field(factory=dict)  # Of all jobs, in order.
    differences: list[str] = field(factory=list)  # What holds for a whole kind.
    retirement: list[str] = field(factory=list)  # For all but the timers.
    timers: Retirement = field(factory=Retirement)
    by_service: dict[str, Draft] = field(factory=dict)  # The first timer's job.
    left_out: int = 0
    broken: int = 0  # How many of those left out are files with a fault.

    @property
    def remarks(self) -> list[str]:
        """Each remark once, after the sources that it is about."""
        return [
            f"{', '.join([first, *map(os.path.basename, others)])}: {remark}"
            for remark, (first, *others) in self.sources_of.items()
        ]

    def remark(self, source: str, text: str) -> None:
        self.sources_of.setdefault(text, []).append(source)

    @contextmanager
    def reading(self, source: str, is_file: bool = True) -> Iterator[None]:
        """Name a failure to import *source* with its cause, and let the rest go on."""
        try:
            yield
        except PassedOver as cause:
            self.leave_out(source, f"passed over: {cause}")
        except (ValueError, SchedulerError) as error:
            self._check_size()  # Going over the limit ends the whole import.
            why = error.cause if isinstance(error, BadJob) else error
            self.leave_out(source, f"not imported: {why}")
            self.broken += is_file

    def leave_out(self, source: str, why: str) -> None:
        self.remark(source, why)
        self.left_out += 1
        self._check_size()

    def add(self, source: str, job: Draft, difference: str) -> None:
        for warning in read_spec(job.spec).schedule.warnings():
            job.remark(warning)
        if _names_the_home(job.spec):
            job.comments.append("it names your home directory in full")
        if (taken := job.spec["id"]) in self.jobs:
            others = (f"{taken}-{number}" for number in count(2))
            job.spec["id"] = next(each for each in others if each not in self.jobs)
            job.remark(f"an earlier job has the id {quoted(taken)}")
        self.jobs[job.spec["id"]] = job
        for remark in job.remarks:
            self.remark(source, remark)
        self.minor |= dict.fromkeys(job.minor)
        if difference not in self.differences:
            self.differences.append(difference)
        self._check_size()

    def _check_size(self) -> None:
        if len(self.jobs) + self.left_out > MOST_JOBS:
            message = f"the import is over the limit of {MOST_JOBS:,} jobs"
            raise SchedulerError(message, "over_limit")


def _names_the_home(spec: dict[str, Any]) -> bool:
    home = os.path.expanduser("~")
    texts = [*spec["command"], *spec.get("env", {}).values()]
    return home != "/" and any(re.search(rf"{re.escape(home)}\b", t) for t in texts)
