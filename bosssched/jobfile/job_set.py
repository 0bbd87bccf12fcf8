"""Gathers the files of one ``apply`` into one list of jobs.

An error in one file does not stop the others from being read, so that all errors can be
reported at once.
"""

import os
from typing import Any

from attrs import define, field

from bosssched.errors import BadJob, SchedulerError
from bosssched.jobfile import input_files
from bosssched.jobfile.reading import JobFile, StoredSpecLookup
from bosssched.model.validation import (
    MAX_JOBS,
    MAX_REQUEST_BYTES,
    OVER_REQUEST_LIMIT_PHRASE,
)
from bosssched.options.value_parsing import JsonObject
from bosssched.text import quote_text


@define
class JobSet:
    """The jobs in several TOML or JSON files, and the errors found in reading them."""

    paths: list[str]
    _get_stored_spec: StoredSpecLookup
    jobs: list[Any] = field(factory=list)  # The JSON to send for each job.
    notify: str | list[str] | None = None  # The notifier, if any file sets one.
    error_messages: list[str] = field(factory=list)  # One for each error in the files.
    error_code: str = BadJob.code  # The code with which all those errors are reported.
    # The names of the files that have no jobs, and no empty [jobs] or [] to say so.
    blank_file_names: list[str] = field(factory=list)
    # Where each item of ``jobs`` came from: its TOML file, or for JSON a prefix for
    # messages, such as "a.json: job number 2".
    _sources: list[JobFile | str] = field(factory=list)
    _path_by_id: dict[str, str] = field(factory=dict)  # The first file with each id.
    _notify_source: str = ""  # The name of the first file that set notify.
    _total_size: int = 0  # In bytes.
    _job_count: int = 0

    @classmethod
    def read(
        cls, paths: list[str], get_stored_spec: StoredSpecLookup = lambda _: None
    ) -> "JobSet":
        """Read the files at *paths*, and collect their errors in ``error_messages``.

        Raises SchedulerError only if together they have too many bytes or jobs.
        """
        files = cls(paths, get_stored_spec)
        for path in paths:
            try:
                files._read_file(path)
            except SchedulerError as error:
                if error.code == "over_limit":
                    raise
                if error.code in ("cannot_read", "too_large"):
                    files.error_code = error.code
                files.error_messages.append(str(error))
        return files

    def reword_error(
        self, error: SchedulerError, specs: list[JsonObject]
    ) -> SchedulerError:
        """Return the daemon's *error* about *specs*, with the file of each bad job."""
        faults: Any = error.details.get("faults", ())
        lines = []
        for fault in faults:
            source = self._sources[index := fault["number"] - 1]
            if isinstance(source, JobFile):
                lines.append(source.format_fault(specs[index]["id"], fault))
            elif len(self.paths) > 1:  # For one JSON file, keep the daemon's message.
                parts = (source, fault["field"], fault["cause"])
                lines.append(": ".join(filter(None, parts)))
        return SchedulerError("\n".join(lines), error.code) if lines else error

    def _read_file(self, path: str) -> None:
        """Add the jobs of one file. Its suffix, or else its text, shows the format."""
        name, suffix = input_files.format_file_name(path), os.path.splitext(path)[1]
        if suffix in (".plist", ".timer") or os.path.basename(path) == "crontab":
            raise SchedulerError(
                f"{name} is not a job file; use 'boss-sched import' to convert it"
            )
        text = input_files.read_text(path)
        self._count_toward_limits(name, size=len(text.encode()))
        if not text.strip():
            if len(self.paths) == 1:
                raise SchedulerError(f"{name} is empty")
            self.blank_file_names.append(name)
        elif suffix == ".json" or (suffix != ".toml" and input_files.is_json(text)):
            data = input_files.parse_json_file(text, path)
            self._add_json(path, data if isinstance(data, list) else [data])
        else:
            base_directory = input_files.find_base_directory(path)
            self._add_toml(path, JobFile.parse(text, name, base_directory))

    def _add_json(self, path: str, jobs: list[Any]) -> None:
        """Add the *jobs* of a JSON file as they are, for the daemon to validate."""
        self._count_toward_limits(
            name := input_files.format_file_name(path), count=len(jobs)
        )
        for number, job in enumerate(jobs, 1):
            fields = job if isinstance(job, dict) else {}
            job_id, description = fields.get("id"), f"number {number}"
            if isinstance(label := job_id or fields.get("name"), str):
                description = f"{quote_text(label)} ({description})"
            # A job with no usable id can't clash with another file's, so it is sent.
            if not (job_id and isinstance(job_id, str)) or self._claim_id(job_id, path):
                self.jobs.append(job)
                self._sources.append(f"{name}: job {description}")

    def _add_toml(self, path: str, file: JobFile) -> None:
        """Add the jobs and the notifier of a TOML file."""
        count = len(file.tables)
        # The text has the defaults once, but the request has a copy for each job.
        size_of_copies = len(str(file.defaults)) * max(count - 1, 0)
        self._count_toward_limits(file.name, size_of_copies, count)
        if not file.has_jobs_table:
            self.blank_file_names.append(file.name)
        if file.notify and not self.notify:
            self.notify, self._notify_source = file.notify, file.name
        elif file.notify and file.notify != self.notify:
            self.error_messages.append(
                f"notify is set to different values in {self._notify_source} and "
                f"{file.name}"
            )
        for job_id in file.tables:
            is_first = self._claim_id(job_id, path)
            try:
                specs = file.build_specs([job_id], self._get_stored_spec)
            except SchedulerError as error:
                self.error_messages.append(str(error))
                continue
            if is_first:
                self.jobs += specs
                self._sources.append(file)

    def _claim_id(self, job_id: str, path: str) -> bool:
        """Record that the file *path* defines *job_id*, and return True.

        If another file has defined that id already, add an error and return False.
        """
        if (first_path := self._path_by_id.setdefault(job_id, path)) != path:
            names = " and ".join(map(input_files.format_file_name, (first_path, path)))
            self.error_messages.append(f"job {quote_text(job_id)} is in both {names}")
        return first_path == path

    def _count_toward_limits(self, name: str, size: int = 0, count: int = 0) -> None:
        """Add *size* bytes and *count* jobs to the totals, or raise if over a limit."""
        self._total_size += size
        self._job_count += count
        if self._total_size > MAX_REQUEST_BYTES:
            cause = (
                f"{OVER_REQUEST_LIMIT_PHRASE}, counting all files together, and "
                "[defaults] once for each job"
            )
        elif self._job_count > MAX_JOBS:
            cause = f"over the limit of {MAX_JOBS:,} jobs"
        else:
            return
        raise SchedulerError(f"{name}: the jobs are {cause}", "over_limit")
