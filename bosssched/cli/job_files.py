"""The commands that keep jobs in a file."""

import json
import sys
from argparse import ArgumentParser
from collections.abc import Iterator
from typing import Any

from bosssched.cli.command import Command, complain, print_json, say, warn
from bosssched.cli.crontab import Importer
from bosssched.cli.inputs import name_of, read_bytes, read_json
from bosssched.cli.values import zone_name
from bosssched.errors import SchedulerError
from bosssched.text import counted, printable

_UNLIKE_CRON = (
    "unlike under cron, a slot missed by up to 1h is caught up, a job never "
    "overlaps itself, and a run is stopped after a day"
)
_RETIRE = "cron will run these jobs too until you retire them there: "
_IN_THE_FILE = "comment their lines out in that file"
_WITH_CRONTAB = (
    "comment them out with 'crontab -e', or for the whole crontab: "
    "crontab -l > ~/crontab.old && crontab -r"
)


class Export(Command):
    """Print every job as a JSON array, for 'apply' and version control.

    Runs don't change it: it says "enabled" only for a job that you disabled.
    """

    example = "boss-sched export > jobs.json"

    def run(self) -> None:
        _print_jobs(self.client.request("export"))


class Apply(Command):
    """Make the jobs match a file, all or nothing.

    The file holds an array of jobs, or one job. A job with no id is matched by
    its name. History stays, and nothing is run to catch up.
    """

    example = "boss-sched apply jobs.json --prune --dry-run"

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
        args = self.args
        data = read_json(args.file)
        result = self.client.request(
            "apply",
            jobs=data if isinstance(data, list) else [data],
            prune=args.prune,
            dry_run=args.dry_run,
            explain=not args.json,
        )
        if args.json:
            print_json(result)
        else:
            self.report(result, "\n".join(_changes(result, args.dry_run)))
            warn(result.get("warnings", ()))


class ImportCrontab(Command):
    """Print a crontab as JSON for 'apply'. It changes nothing itself.

    What can't carry over is said on stderr, with its line number.
    """

    example = "crontab -l | boss-sched import-crontab - --tz local | boss-sched apply -"

    @classmethod
    def add_arguments(cls, parser: ArgumentParser) -> None:
        parser.add_argument("file", metavar="FILE", help="- is stdin")
        parser.add_argument(
            "--tz",
            metavar="ZONE",
            required=True,
            help="the zone that cron runs in: an IANA name, or 'local'",
        )
        parser.add_argument(
            "--system",
            action="store_true",
            help="the file has a user column, as /etc/crontab does",
        )

    def run(self) -> None:
        args = self.args
        importer = Importer(zone_name(args.tz), args.system)
        data = read_bytes(args.file)
        if b"\0" in data:
            raise SchedulerError(
                f"{name_of(args.file)} is not UTF-8 text; is it UTF-16?"
            )
        importer.read(data)
        _print_jobs(importer.jobs)
        for number, remark in importer.remarks:
            complain(f"line {number}: {remark}")
        left_out = counted(importer.left_out, "line")
        complain(f"{counted(len(importer.jobs), 'job')} converted, {left_out} left out")
        if importer.jobs:
            complain(_UNLIKE_CRON)
            complain(_RETIRE + (_IN_THE_FILE if args.system else _WITH_CRONTAB))


def _print_jobs(jobs: object) -> None:
    text = json.dumps(jobs, indent=2, ensure_ascii=False)
    # JSON leaves some characters bare that a terminal would obey.
    text = printable(text, keep="\n", quote=json.dumps)
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    say(text)


def _changes(result: dict[str, Any], dry_run: bool) -> Iterator[str]:
    for verb, sign in (("added", "+"), ("updated", "~"), ("removed", "-")):
        for job_id in result[verb]:
            yield f"{sign} {job_id}"
            for name, (old, new) in result["differences"].get(job_id, {}).items():
                yield from _difference(name, old, new)
    verbs = ("added", "updated", "unchanged", "removed")
    summary = ", ".join(f"{len(result[verb])} {verb}" for verb in verbs)
    yield summary + " (a dry run: nothing was changed)" * dry_run


def _difference(name: str, old: object, new: object) -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in {**old, **new}:
            if old.get(key) != new.get(key):
                yield from _difference(
                    f"{name}.{printable(key)}", old.get(key), new.get(key)
                )
    else:
        before, after = (json.dumps(each, ensure_ascii=False) for each in (old, new))
        yield f"    {name}: {before} -> {after}"
