"""Gathers the files of one ``apply`` into one list of jobs.

A fault in one file does not stop the reading of the rest, so that all can be named.
"""

import os
from typing import Any

from attrs import define, field

from bosssched.errors import BadJob, SchedulerError
from bosssched.jobfile import inputs
from bosssched.jobfile.reading import JobFile, Stored
from bosssched.model.validation import LARGEST_REQUEST, MOST_JOBS, OVER_THE_LIMIT
from bosssched.options.values import Data
from bosssched.text import quoted


@define
class JobSet:
    paths: list[str]
    _stored: Stored
    jobs: list[Any] = field(factory=list)
    notify: str | list[str] | None = None
    faults: list[str] = field(factory=list)
    code: str = BadJob.code  # The faults are reported with this one code.
    # The files with no job that don't say so by an empty [jobs] or array.
    blank: list[str] = field(factory=list)
    # For each job, its TOML file, or else what a message calls it.
    _sources: list[JobFile | str] = field(factory=list)
    _path_of: dict[str, str] = field(factory=dict)
    _notify_from: str = ""
    _size: int = 0
    _count: int = 0

    @classmethod
    def read(cls, paths: list[str], stored: Stored = lambda _: None) -> "JobSet":
        files = cls(paths, stored)
        for path in paths:
            try:
                files._read(path)
            except SchedulerError as error:
                if error.code == "over_limit":
                    raise
                if error.code in ("cannot_read", "too_large"):
                    files.code = error.code
                files.faults.append(str(error))
        return files

    def reworded(self, error: SchedulerError, specs: list[Data]) -> SchedulerError:
        """The daemon's refusal of *specs*, with the file of each."""
        faults: Any = error.details.get("faults", ())
        lines = []
        for fault in faults:
            source = self._sources[index := fault["number"] - 1]
            if isinstance(source, JobFile):
                lines.append(source.refusal(specs[index]["id"], fault))
            elif len(self.paths) > 1:  # The daemon's own words suit one file of JSON.
                parts = (source, fault["field"], fault["cause"])
                lines.append(": ".join(filter(None, parts)))
        return SchedulerError("\n".join(lines), error.code) if lines else error

    def _read(self, path: str) -> None:
        name, suffix = inputs.name_of(path), os.path.splitext(path)[1]
        if suffix in (".plist", ".timer") or os.path.basename(path) == "crontab":
            raise SchedulerError(f"{name} is no job file; 'import' makes one from it")
        text = inputs.read_text(path)
        self._grow(name, size=len(text.encode()))
        if not text.strip():
            if len(self.paths) == 1:
                raise SchedulerError(f"{name} is empty")
            self.blank.append(name)
        elif suffix == ".json" or (suffix != ".toml" and inputs.is_json(text)):
            data = inputs.json_in(text, path)
            self._add_json(path, data if isinstance(data, list) else [data])
        else:
            self._add_toml(path, JobFile.parse(text, name, inputs.directory_of(path)))

    def _add_json(self, path: str, jobs: list[Any]) -> None:
        self._grow(name := inputs.name_of(path), count=len(jobs))
        for number, job in enumerate(jobs, 1):
            given = job if isinstance(job, dict) else {}
            job_id, where = given.get("id"), f"number {number}"
            if isinstance(label := job_id or given.get("name"), str):
                where = f"{quoted(label)} ({where})"
            if not (job_id and isinstance(job_id, str)) or self._claim(job_id, path):
                self.jobs.append(job)
                self._sources.append(f"{name}: job {where}")

    def _add_toml(self, path: str, file: JobFile) -> None:
        count = len(file.tables)
        # Each job gets a copy of the defaults, of which the text has only one.
        self._grow(file.name, len(str(file.defaults)) * max(count - 1, 0), count)
        if not file.has_jobs_table:
            self.blank.append(file.name)
        if file.notify and not self.notify:
            self.notify, self._notify_from = file.notify, file.name
        elif file.notify and file.notify != self.notify:
            self.faults.append(f"notify differs in {self._notify_from} and {file.name}")
        for job_id in file.tables:
            is_first = self._claim(job_id, path)
            try:
                specs = file.specs([job_id], self._stored)
            except SchedulerError as error:
                self.faults.append(str(error))
                continue
            if is_first:
                self.jobs += specs
                self._sources.append(file)

    def _claim(self, job_id: str, path: str) -> bool:
        """Give the id to this file, unless another has it."""
        if (first := self._path_of.setdefault(job_id, path)) != path:
            names = " and ".join(map(inputs.name_of, (first, path)))
            self.faults.append(f"job {quoted(job_id)} is in both {names}")
        return first == path

    def _grow(self, name: str, size: int = 0, count: int = 0) -> None:
        self._size += size
        self._count += count
        if self._size > LARGEST_REQUEST:
            cause = f"{OVER_THE_LIMIT}, counting all files, and [defaults] for each job"
        elif self._count > MOST_JOBS:
            cause = f"over the limit of {MOST_JOBS:,} jobs"
        else:
            return
        raise SchedulerError(f"{name}: the jobs are {cause}", "over_limit")
