"""The base class of ``add`` and ``update``, which both define one job.

Both print when the job will run and with what limits, so that the user sees a mistake
at once and not at the first slot.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Literal

from bosssched.cli.command import Command
from bosssched.cli.output import phrases
from bosssched.cli.output.limits import describe_limits
from bosssched.cli.printing import print_json, print_line, print_warnings
from bosssched.cli.runs import (
    make_client_for_starting_run,
    report_run_result,
    wait_for_test_run,
)
from bosssched.errors import BadJob, CommandLineError, SchedulerError, UsageError
from bosssched.options.job_options import (
    SHUTDOWN_REASON,
    find_shutdown_limits,
    name_fields_as_options,
)
from bosssched.options.value_parsing import JsonObject
from bosssched.text import UNLIMITED, spell_out_duration

if TYPE_CHECKING:
    from bosssched.reply_types import EditedJobReply, JobReply, SpecReply


class DefiningCommand(Command):
    """A command that defines one job, from options or from ``--file``."""

    takes_argv = True

    def read_job_file(self, options: JsonObject) -> JsonObject:
        """Read the JSON object in ``--file``, which can't go with any *options*."""
        from bosssched.jobfile import input_files  # It loads all of the model.

        path = self.args.file
        if options:
            raise UsageError("--file can't be combined with other options for the job")
        text, name = input_files.read_text(path), input_files.format_file_name(path)
        # Recognise a TOML job file, to point to 'apply' instead of a JSON error.
        is_toml = "[jobs." in text and not input_files.is_json(text)
        data = None if is_toml else input_files.parse_json_file(text, path)
        if not isinstance(data, dict):
            raise SchedulerError(
                f"{name} must hold one job as a JSON object; for a TOML file or a list "
                "of jobs, use 'apply'",
                BadJob.code,
            )
        return data

    def send(self, cmd: Literal["add", "update"], **fields: object) -> EditedJobReply:
        """Request the change, with a test run if the user asked for one."""
        client = (
            make_client_for_starting_run(self) if self.args.test_run else self.client
        )
        try:
            return client.request(cmd, test_run=self.args.test_run, **fields)
        except SchedulerError as error:
            if error.code != BadJob.code or self.args.file is not None:
                raise
            # A missing directory or upstream job may be typed right, and come later.
            is_missing = re.match(r"bad job: (cwd |schedule: no such job)", str(error))
            error_class = SchedulerError if is_missing else CommandLineError
            raise error_class(name_fields_as_options(str(error)), error.code) from None

    def print_saved_job(
        self,
        job: EditedJobReply,
        is_new: bool,
        notes: Iterable[str] = (),
        warnings: Sequence[str] = (),
    ) -> int:
        """Print the job and *notes*, wait for any test run, and return the exit code.

        *notes* are extra lines for people, under the job's summary. *warnings* are for
        programs: with ``--json``, they are added to the result's ``warnings``.
        """
        if not self.args.json:
            self.print_result(job, "\n  ".join([*_summarize_job(job, is_new), *notes]))
        from_daemon = job.get("warnings", [])
        has_options = self.args.file is None
        print_warnings(
            map(name_fields_as_options, from_daemon) if has_options else from_daemon
        )
        if warnings:
            job["warnings"] = [*from_daemon, *warnings]
        if self.args.test_run:
            return self._finish_test(job)
        if self.args.json:
            print_json(job)
        return 0

    def _finish_test(self, job: EditedJobReply) -> int:
        """Wait for the test run, and return the exit code.

        With ``--json``, print the job as the test has left it, with the run's record.
        """
        record = wait_for_test_run(self, job)
        result = {**job, "test_run": record}
        result.pop("test_run_id", None)
        result.pop("test_error", None)
        if record and self.args.json:
            with suppress(SchedulerError):  # A one-shot may have removed itself.
                result |= self.client.request("get", id=job["spec"]["id"])
        code = report_run_result(self, record) if record else 1
        if self.args.json:
            print_json(result)
        elif code == 0 and (period := job["spec"].get("once_per")):
            # The next run that was printed before the test no longer holds.
            tested = self.client.request("get", id=job["spec"]["id"])
            next_run = phrases.describe_next_run(tested)
            print_line(f"The test counts as the {period}'s run. Next run: {next_run}")
        return code


def _summarize_job(job: JobReply, is_new: bool) -> Iterator[str]:
    """Yield the lines that give a saved job's schedule, next run and limits."""
    spec = job["spec"]
    yield f"{'added' if is_new else 'updated'} {spec['id']}: {job['description']}"
    yield f"{'first' if is_new else 'next'} run: {phrases.describe_next_run(job)}"
    yield from describe_limits(spec)


def explain_shutdown_limit(spec: SpecReply, options: JsonObject) -> Iterator[str]:
    """Yield a note on what happens if a job that shuts the machine down is late.

    Yield nothing for any other job, or if the user chose a limit in *options*.
    """
    if "max_lateness" in options or not find_shutdown_limits(dict(spec)):
        return
    reason = SHUTDOWN_REASON.capitalize()
    if upstream := spec["schedule"].get("job"):
        yield (
            f"{reason} whenever {upstream} succeeds, even if that is a late "
            f"run. To prevent that, give {upstream} a --max-lateness."
        )
    elif (max_lateness := spec["max_lateness_seconds"]) < UNLIMITED:
        is_quiet = spec.get("overdue_after_seconds") == UNLIMITED
        yield (
            f"{reason}, so a run that would start over "
            f"{spell_out_duration(max_lateness)} late is "
            f"skipped{', with no notification' if is_quiet else ''}. "
            "--max-lateness sets another limit."
        )
