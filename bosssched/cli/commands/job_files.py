"""The commands that keep jobs in a file: ``export`` and ``apply``.

TOML is read and written here. The daemon gets JSON, and makes the whole change in one
commit, so that a file with a fault changes nothing.
"""

import os
import sys
from argparse import ArgumentParser
from typing import Any

from bosssched.cli import inputs
from bosssched.cli.command import (
    Command,
    UsageError,
    complain,
    json_file,
    print_file,
    warn,
)
from bosssched.cli.job_file import JobFile, render
from bosssched.cli.job_file.changes import describe_changes
from bosssched.cli.values import Data
from bosssched.errors import SchedulerError
from bosssched.model.snapshot import DESKTOP


class Export(Command):
    """Print jobs as TOML or JSON, for 'apply' and version control.

    Runs don't change what it prints. It holds the values of env.
    """

    example = "boss-sched export --toml > jobs.toml"

    @classmethod
    def add_arguments(cls, parser: ArgumentParser) -> None:
        parser.add_argument("job_ids", metavar="ID", nargs="*", help="default: all")
        parser.add_argument("--toml", action="store_true", help="print TOML, not JSON")

    def run(self) -> None:
        args = self.args
        if args.toml and args.json:
            raise UsageError("--toml can't go with --json")
        specs = self.client.request("export", ids=args.job_ids)
        if args.toml:
            notify = (
                DESKTOP if args.job_ids else self.client.request("notify")["notify"]
            )
            text = render(specs, notify=None if notify == DESKTOP else notify)
        else:
            text = json_file(specs)
        print_file(text)
        if args.toml and sys.stderr.isatty():
            _remind_of_home_directory(specs)


def _remind_of_home_directory(specs: list[Data]) -> None:
    """Only remind: if ``export`` wrote ``~`` itself, applying would change the job."""
    home = os.path.expanduser("~/")
    paths = (path for spec in specs for path in (spec["cwd"] or "", spec["command"][0]))
    if any(f"{path}/".startswith(home) for path in paths):
        complain(f"for another machine, write ~/ for {home} in cwd and in the program")


class Applying(Command):
    """A command that sends an ``apply``, and says what that changed."""

    def apply(self, jobs: list[Data], file: JobFile | None, **fields: Any) -> None:
        client, notify = self.client, fields.get("notify")
        is_notify_new = bool(notify) and notify != client.request("notify")["notify"]
        try:
            result = client.request("apply", jobs=jobs, explain=True, **fields)
        except SchedulerError as error:
            raise file.reworded(error, jobs) if file else error from None
        dry_run = fields.get("dry_run", False)
        text = "\n".join(describe_changes(result, is_notify_new, dry_run))
        differences = result.pop("differences", {})  # They hold the values of env.
        if lifted := file and list(file.lifted_limits(differences)):
            result["warnings"] = [*result.get("warnings", ()), *lifted]
        self.report(result, text)
        warn(result.get("warnings", ()))


class Apply(Applying):
    """Make the jobs match a file, all or nothing.

    The file is TOML, with a table [jobs.ID] for each job, or JSON, with an array
    of jobs or one job. History stays, and nothing is run to catch up.
    """

    example = "boss-sched apply jobs.toml --prune --dry-run"

    @classmethod
    def add_arguments(cls, parser: ArgumentParser) -> None:
        parser.add_argument("file", metavar="FILE", help="- is stdin")
        parser.add_argument(
            "--prune",
            action="store_true",
            help="remove the jobs that are not in the file, and their history",
        )
        parser.add_argument(
            "--dry-run", action="store_true", help="only say what would change"
        )

    def run(self) -> None:
        path = self.args.file
        name, suffix = inputs.name_of(path), os.path.splitext(path)[1]
        if suffix in (".plist", ".timer") or os.path.basename(path) == "crontab":
            raise SchedulerError(f"{name} is no job file; 'import' makes one from it")
        text = inputs.read_text(path)
        how = {"prune": self.args.prune, "dry_run": self.args.dry_run}
        if not text.strip():
            raise SchedulerError(f"{name} is empty")
        if suffix == ".json" or (suffix != ".toml" and inputs.is_json(text)):
            data = inputs.json_in(text, path)
            self.apply(data if isinstance(data, list) else [data], None, **how)
        else:
            file = JobFile.parse(text, name, inputs.directory_of(path))
            self.apply(file.specs(file.tables), file, notify=file.notify, **how)
