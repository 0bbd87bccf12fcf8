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
from bosssched.jobfile import inputs
from bosssched.jobfile.job_set import JobSet
from bosssched.options.schedule_kinds import NEVER
from bosssched.options.values import Data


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
        _refuse_repeats(args.file)
        files = JobSet.read(args.file, lambda job_id: self._stored.get(job_id))
        if faults := self._faults_in(files):
            raise SchedulerError("\n".join(faults), files.code)
        how = self._agreed(files) if self._should_ask() else {"prune": args.prune}
        self.apply(files.jobs, files, notify=files.notify, dry_run=args.dry_run, **how)

    @cached_property
    def _stored(self) -> dict[str, Data]:
        """Only a fault asks for this, and it is worth naming even with no daemon."""
        try:
            return {spec["id"]: dict(spec) for spec in self.client.request("export")}
        except SchedulerError:
            return {}

    def _faults_in(self, files: JobSet) -> list[str]:
        faults = list(files.faults)
        if self.args.prune and files.jobs:  # The daemon refuses to prune with none.
            faults += (
                f"refusing to prune: {name} has no jobs; if that is meant, write "
                "[jobs] in it, or [] in JSON"
                for name in files.blank
            )
        if faults and files.jobs:
            try:  # Only the daemon can tell whether the other jobs are good.
                self.send([*map(_following_none, files.jobs)], files, dry_run=True)
            except SchedulerError as error:
                if error.code == BadJob.code:
                    faults.append(str(error))
        return faults

    def _should_ask(self) -> bool:
        args = self.args
        if not args.prune or args.yes or args.dry_run or args.json:
            return False
        return os.isatty(2) and (os.isatty(0) or any(map(inputs.is_stdin, args.file)))

    def _agreed(self, files: JobSet) -> Data:
        """Fields that remove just the jobs that were agreed to, as they were then."""
        ids = self.send(files.jobs, files, prune=True, dry_run=True)["removed"]
        if not ids:
            return {}
        expect = {spec["id"]: spec for spec in self.client.request("export", ids=ids)}
        if os.isatty(0):
            confirm_removal(ids)
        else:
            with open("/dev/tty") as keyboard:  # Stdin held a file.
                confirm_removal(ids, keyboard)
        return {"remove": ids, "expect": expect}


def _following_none(job: Any) -> Any:
    """The job that this one follows may be among those that were left out as bad."""
    match job:
        case {"schedule": {"kind": "after"}}:
            return job | {"schedule": NEVER}
    return job


def _refuse_repeats(paths: list[str]) -> None:
    seen = set()
    for path in paths:
        real = "-" if inputs.is_stdin(path) else os.path.realpath(path)
        if real in seen:
            raise UsageError(f"{inputs.name_of(path)} is given twice")
        seen.add(real)
