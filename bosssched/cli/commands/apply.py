"""The ``apply`` command.

The CLI reads the TOML. The daemon gets JSON, and makes the whole change in one commit,
so a file with an error changes nothing.
"""

import os
from argparse import ArgumentParser
from functools import cached_property
from typing import Any

from bosssched.cli.applying import ApplyingCommand
from bosssched.cli.printing import print_warnings
from bosssched.cli.questions import confirm_removal
from bosssched.errors import BadJob, SchedulerError, UsageError
from bosssched.jobfile import input_files
from bosssched.jobfile.job_set import JobSet
from bosssched.options.schedule_kinds import NEVER
from bosssched.options.value_parsing import JsonObject
from bosssched.text import format_count


class Apply(ApplyingCommand):
    """Add and update jobs so that they match one or more files.

    A file is TOML, with a table [jobs.ID] for each job, or JSON, as 'export'
    prints them. If any job has an error, nothing is changed. Jobs keep their
    history, and start at their next scheduled time.
    """

    example = (
        "boss-sched apply jobs.toml --prune --dry-run\n"
        "boss-sched apply common.toml laptop.toml\n"
        "boss-sched apply --check jobs.toml"
    )

    @classmethod
    def add_arguments(cls, parser: ArgumentParser) -> None:
        parser.add_argument(
            "file", metavar="FILE", nargs="+", help="a job file; - is stdin"
        )
        parser.add_argument(
            "--prune",
            action="store_true",
            help="also remove every job that is not in the files, with its history; "
            "on a terminal, you are asked first",
        )
        parser.add_argument(
            "--yes",
            action="store_true",
            help="with --prune, remove jobs without asking",
        )
        parser.add_argument(
            "--dry-run", action="store_true", help="only say what would change"
        )
        parser.add_argument(
            "--check",
            action="store_true",
            help="only look for errors in the files; this needs no daemon, and "
            "ignores what depends on the machine, such as a missing directory",
        )

    def run(self) -> None:
        args = self.args
        _reject_repeated_files(args.file)
        if args.check:
            self._check_files()
            return
        files = JobSet.read(args.file, lambda job_id: self._stored_specs.get(job_id))
        self._raise_reading_errors(files)
        removal_fields = (
            self._confirm_prune(files) if self._should_ask() else {"prune": args.prune}
        )
        self.apply(
            files.jobs,
            files,
            notify=files.notify,
            dry_run=args.dry_run,
            **removal_fields,
        )

    def _check_files(self) -> None:
        """Validate the files without a daemon, and say how many jobs they have."""
        self.ends_with_notice = False
        # A local time is read in the machine's zone, which may skip it or be unknown.
        os.environ["TZ"] = "UTC"
        files = JobSet.read(self.args.file)
        self._raise_reading_errors(files)
        warnings = _check_without_daemon(
            files.jobs, files, notify=files.notify, prune=self.args.prune
        )
        count = len(files.jobs)
        self.print_result(
            {"jobs": count, "warnings": warnings},
            f"{format_count(count, 'job')} checked, and no errors found.",
        )
        print_warnings(warnings)

    @cached_property
    def _stored_specs(self) -> dict[str, JsonObject]:
        """The daemon's specs by id, or none if it can't be asked.

        They are needed only for a file that has errors, and those are worth reporting
        even with no daemon.
        """
        try:
            return {spec["id"]: dict(spec) for spec in self.client.request("export")}
        except SchedulerError:
            return {}

    def _raise_reading_errors(self, files: JobSet) -> None:
        """Raise SchedulerError if any errors were found in reading *files*.

        Add what the daemon finds wrong with the jobs that could be read, so that the
        user sees all the errors at once. If reading found no errors, the real request
        will report the daemon's.
        """
        errors = list(files.error_messages)
        # If no file has any jobs, the daemon itself refuses to prune.
        if self.args.prune and files.jobs:
            errors += (
                f"refusing to prune: {name} has no jobs; if that is meant, write "
                "[jobs] in it, or [] in JSON"
                for name in files.blank_file_names
            )
        if errors and files.jobs:
            jobs = [*map(_remove_after_schedule, files.jobs)]
            try:
                if self.args.check:
                    _check_without_daemon(jobs, files)
                else:
                    self.send(jobs, files, dry_run=True)
            except SchedulerError as error:
                if error.code == BadJob.code:
                    errors.append(str(error))
        if errors:
            raise SchedulerError("\n".join(errors), files.error_code)

    def _should_ask(self) -> bool:
        """Return whether to ask the user before ``--prune`` removes jobs."""
        args = self.args
        if not args.prune or args.yes or args.dry_run or args.json:
            return False
        # If stdin supplies a job file, the answer is read from /dev/tty instead.
        return os.isatty(2) and (
            os.isatty(0) or any(map(input_files.is_stdin, args.file))
        )

    def _confirm_prune(self, files: JobSet) -> JsonObject:
        """Ask whether to remove the jobs that are in no file.

        Return the request's fields that remove exactly those jobs, and only if they
        have not changed since the question.
        """
        ids = self.send(files.jobs, files, prune=True, dry_run=True)["removed"]
        if not ids:
            return {}
        expect = {spec["id"]: spec for spec in self.client.request("export", ids=ids)}
        if os.isatty(0):
            confirm_removal(ids)
        else:
            with open("/dev/tty") as keyboard:  # Stdin was used for a job file.
                confirm_removal(ids, keyboard)
        return {"remove": ids, "expect": expect}


def _check_without_daemon(
    jobs: list[JsonObject], files: JobSet, **options: Any
) -> list[str]:
    """Return the warnings about *jobs*, or raise an error in the terms of *files*."""
    from bosssched.jobfile.checking import check_jobs  # It loads much of the scheduler.

    try:
        return check_jobs(jobs, **options)
    except SchedulerError as error:
        raise files.reword_error(error, jobs) from None


def _remove_after_schedule(job: Any) -> Any:
    """Return *job* with the schedule ``never`` if it runs after another job.

    That upstream job may have been left out of the dry run for an error of its own,
    and the daemon would then reject this job too.
    """
    match job:
        case {"schedule": {"kind": "after"}}:
            return job | {"schedule": NEVER}
    return job


def _reject_repeated_files(paths: list[str]) -> None:
    """Raise UsageError if two of *paths* name the same file."""
    seen = set()
    for path in paths:
        real_path = "-" if input_files.is_stdin(path) else os.path.realpath(path)
        if real_path in seen:
            raise UsageError(f"{input_files.format_file_name(path)} is given twice")
        seen.add(real_path)
