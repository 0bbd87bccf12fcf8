"""The ``apply`` command.

The CLI reads the TOML. The daemon gets JSON, and makes the whole change in one commit,
so a file with an error changes nothing.
"""

import os
from argparse import ArgumentParser
from functools import cached_property
from typing import Any

from bosssched.cli.applying import ApplyingCommand
from bosssched.cli.questions import confirm_removal
from bosssched.errors import BadJob, SchedulerError, UsageError
from bosssched.jobfile import input_files
from bosssched.jobfile.job_set import JobSet
from bosssched.options.schedule_kinds import NEVER
from bosssched.options.value_parsing import JsonObject


class Apply(ApplyingCommand):
    """Make the jobs match one or more files, all or nothing.

    A file is TOML, with a table [jobs.ID] for each job, or JSON, with an array
    of jobs or one job. History stays, and nothing is run to catch up.
    """

    example = (
        "boss-sched apply jobs.toml --prune --dry-run\n"
        "boss-sched apply common.toml laptop.toml"
    )

    @classmethod
    def add_arguments(cls, parser: ArgumentParser) -> None:
        parser.add_argument("file", metavar="FILE", nargs="+", help="- is stdin")
        parser.add_argument(
            "--prune",
            action="store_true",
            help="remove the jobs that are in no file, and their history; "
            "on a terminal it asks first",
        )
        parser.add_argument(
            "--yes", action="store_true", help="remove jobs without asking"
        )
        parser.add_argument(
            "--dry-run", action="store_true", help="only say what would change"
        )

    def run(self) -> None:
        args = self.args
        _reject_repeated_files(args.file)
        files = JobSet.read(args.file, lambda job_id: self._stored_specs.get(job_id))
        if errors := self._find_errors(files):
            raise SchedulerError("\n".join(errors), files.error_code)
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

    def _find_errors(self, files: JobSet) -> list[str]:
        """Return the errors found in reading *files*.

        If there are any, add what the daemon finds wrong with the jobs that could be
        read, so that the user sees all the errors at once. If there are none, the real
        request will report the daemon's errors.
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
            try:
                self.send(
                    [*map(_remove_after_schedule, files.jobs)], files, dry_run=True
                )
            except SchedulerError as error:
                if error.code == BadJob.code:
                    errors.append(str(error))
        return errors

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
