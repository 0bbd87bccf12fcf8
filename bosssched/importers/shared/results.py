"""Collects the results of an import: jobs, remarks, and how to retire the originals.

A source is a file, or one line of a crontab. A source that can't become a job gets a
remark and is left out, so that it does not keep the others from being imported.
"""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from typing import Any

from attrs import define, field

from bosssched.errors import BadJob, SchedulerError
from bosssched.importers.shared.draft import JobDraft, SkippedSource
from bosssched.importers.shared.timer_retirement import TimerRetirement
from bosssched.model.validation import MAX_JOBS, parse_spec
from bosssched.text import quote_text


@define
class ImportResults:
    """Everything that one ``import`` command has produced so far."""

    # The time zone of the schedules that name none.
    default_zone: str
    # The imported jobs, by id.
    jobs: dict[str, JobDraft] = field(factory=dict)
    # For the text of each remark, the sources that it is about.
    sources_by_remark: dict[str, list[str]] = field(factory=dict)
    # Every job's dropped settings whose loss changes little, as an ordered set.
    minor_settings: dict[str, None] = field(factory=dict)
    # The remarks about many jobs, which head the job file: how boss-sched differs from
    # each scheduler that a job came from, and which output cron mailed.
    general_remarks: list[str] = field(factory=list)
    # Commands or instructions that stop the original crontab lines and agents.
    retirement_steps: list[str] = field(factory=list)
    # The same for systemd timers, whose commands are combined at the end.
    timer_retirement: TimerRetirement = field(factory=TimerRetirement)
    # For each systemd service, the job of the first timer that starts it.
    first_job_by_service: dict[str, JobDraft] = field(factory=dict)
    # The number of sources that did not become jobs.
    left_out_count: int = 0
    # How many of those sources are files with an error.
    broken_file_count: int = 0

    @property
    def remarks(self) -> list[str]:
        """The lines for stderr, as ``SOURCE, SOURCE: remark``, with each remark once.

        To keep a line short, only its first source is shown with its directory.
        """
        return [
            f"{', '.join([first, *map(os.path.basename, others)])}: {remark}"
            for remark, (first, *others) in self.sources_by_remark.items()
        ]

    def add_remark(self, source: str, text: str) -> None:
        self.sources_by_remark.setdefault(text, []).append(source)

    @contextmanager
    def catch_errors(self, source: str, is_file: bool = True) -> Iterator[None]:
        """Turn a failure to import *source* into a remark, so the import goes on.

        *is_file* is false for a crontab's line, which is not counted as a broken file.
        """
        try:
            yield
        except SkippedSource as cause:
            self.leave_out(source, f"left out: {cause}")
        except (ValueError, SchedulerError) as error:
            self._check_size()  # An error about the size limit must end the import.
            reason = error.cause if isinstance(error, BadJob) else error
            self.leave_out(source, f"not imported: {reason}")
            self.broken_file_count += is_file

    def leave_out(self, source: str, reason: str) -> None:
        """Record that *source* does not become a job."""
        self.add_remark(source, reason)
        self.left_out_count += 1
        self._check_size()

    def add_job(self, source: str, job: JobDraft, difference: str) -> None:
        """Validate *job* and add it, numbering its id if another job has the same.

        *difference* says how boss-sched differs from the job's original scheduler.
        """
        for warning in parse_spec(job.spec).schedule.find_warnings():
            job.add_remark(warning)
        if _mentions_home_directory(job.spec):
            job.comments.append(
                "it contains the full path of your home directory, which may differ "
                "on another machine"
            )
        if (taken := job.spec["id"]) in self.jobs:
            numbered = (f"{taken}-{number}" for number in count(2))
            job.spec["id"] = next(name for name in numbered if name not in self.jobs)
            job.add_remark(
                f"another imported job has the id {quote_text(taken)}, so this one "
                f"gets the id {quote_text(job.spec['id'])}"
            )
        self.jobs[job.spec["id"]] = job
        for remark in job.remarks:
            self.add_remark(source, remark)
        self.minor_settings |= dict.fromkeys(job.minor_settings)
        if difference not in self.general_remarks:
            self.general_remarks.append(difference)
        self._check_size()

    def _check_size(self) -> None:
        """Raise, and so end the whole import, if there are too many sources."""
        if len(self.jobs) + self.left_out_count > MAX_JOBS:
            message = f"the import is over the limit of {MAX_JOBS:,} jobs"
            raise SchedulerError(message, "over_limit")


def _mentions_home_directory(spec: dict[str, Any]) -> bool:
    """Return whether a job's command or variables contain the full path of ``~``."""
    home = os.path.expanduser("~")
    texts = [*spec["command"], *spec.get("env", {}).values()]
    pattern = rf"{re.escape(home)}\b"
    return home != "/" and any(re.search(pattern, text) for text in texts)
