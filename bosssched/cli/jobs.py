"""The commands that change one job."""

from argparse import SUPPRESS, ArgumentParser
from typing import Any

from bosssched.cli import phrases
from bosssched.cli.command import Command, UsageError, print_json, warn
from bosssched.cli.job_options import CLEARABLE, add_job_options, job_fields, option_for
from bosssched.cli.replies import read_job
from bosssched.cli.runs import exit_code_for, test_run
from bosssched.cli.values import add_job_id
from bosssched.core.job import LARGEST_NUMBER, Job
from bosssched.core.timetable import Cron
from bosssched.errors import SchedulerError
from bosssched.text import did_you_mean, quoted


class _Definition(Command):
    takes_argv = True

    def conclude(self, result: dict[str, Any], new: bool, scheduled: bool) -> int:
        args, job = self.args, read_job(result)
        if not args.json:
            self.report(result, _summary(job, new))
            warn(result.get("warnings", ()))
        if scheduled and isinstance(job.spec.schedule, Cron):
            warn(job.spec.schedule.parsed().warnings())
        if args.test_run:
            result["test_run"] = test_run(self, job)
        if args.json:
            print_json(result)
        return exit_code_for(result["test_run"]) if args.test_run else 0


def _summary(job: Job, new: bool) -> str:
    spec = job.spec
    verb, which = ("added", "first") if new else ("updated", "next")
    too_late = "never too late"
    if spec.max_lateness_seconds < LARGEST_NUMBER:
        too_late = (
            f"skipped if more than {phrases.setting(spec.max_lateness_seconds)} late"
        )
    return (
        f"{verb} {job.id}: {phrases.in_english(spec.schedule)}\n"
        f"  {which} run: {phrases.next_run(job)}\n"
        f"  timeout {phrases.setting(spec.timeout_seconds)}; {too_late}"
    )


class Add(_Definition):
    """Add a job.

    Its command follows '--', and runs with no shell. For pipes, variables or
    redirection, name one: -- sh -c 'df -h > ~/disk.txt'
    """

    example = (
        "boss-sched add --name backup --cron '30 2 * * *' --tz local \\\n"
        "    --timeout 2h --max-lateness 1d -- restic backup Documents\n"
        "boss-sched add --name tea --in 4m -- notify-send 'Tea is ready'"
    )

    @classmethod
    def add_arguments(cls, parser: ArgumentParser) -> None:
        parser.usage = (
            "%(prog)s --name NAME (--cron EXPR --tz ZONE | --at AT | --in TIME)\n"
            "           [options] -- COMMAND [ARG]...\n"
            "       %(prog)s --file FILE [--test-run]"
        )
        parser.add_argument("--id", default=SUPPRESS, help="default: from the name")
        add_job_options(parser)

    def run(self) -> int:
        args = self.args
        job = job_fields(args, new=True)
        if args.file is None:
            if "name" not in job:
                raise UsageError("give --name, or --file")
            if (args.cron, args.at, args.delay) == (None, None, None):
                raise UsageError("say when it runs: --cron, --at or --in")
            if "command" not in job:
                raise UsageError("give the job's command after '--'")
        result = self.client.request("add", job=job)
        return self.conclude(result, new=True, scheduled=True)


class Update(_Definition):
    """Change a job, and keep its history.

    Only what you give changes: --cron alone keeps the zone, and --env keeps
    the other variables. A live run finishes as it began.
    """

    example = (
        "boss-sched update backup --cron '0 3 * * *' --timeout 4h\n"
        "boss-sched update backup --clear on-failure -- restic backup Photos"
    )

    @classmethod
    def add_arguments(cls, parser: ArgumentParser) -> None:
        parser.usage = "%(prog)s ID [options] [-- COMMAND [ARG]...]"
        add_job_id(parser)
        add_job_options(parser)
        parser.add_argument("--id", default=SUPPRESS, help=SUPPRESS)  # To be refused.
        parser.add_argument(
            "--clear",
            action="append",
            default=[],
            type=option_for,
            choices=list(CLEARABLE),
            metavar="OPTION",
            help="put an option, such as cwd, env or on-failure, back to its default",
        )
        parser.add_argument(
            "--unset-env",
            action="append",
            default=[],
            metavar="NAME",
            help="drop a variable",
        )

    def run(self) -> int:
        args = self.args
        changes = job_fields(args, new=False)
        if "env" not in args.clear and (args.unset_env or "env" in args):
            changes["env"] = self._kept_variables() | changes.get("env", {})
        changes = dict.fromkeys(CLEARABLE[option] for option in args.clear) | changes
        if not changes:
            raise UsageError("give something to change")
        result = self.client.request("update", id=args.job_id, changes=changes)
        return self.conclude(result, new=False, scheduled="schedule" in changes)

    def _kept_variables(self) -> dict[str, str]:
        env = self.client.request("get", id=self.args.job_id)["spec"]["env"]
        for name in self.args.unset_env:
            if name not in env:
                raise SchedulerError(
                    f"--unset-env: the job does not set {quoted(name)}"
                    + did_you_mean(name, env)
                )
        return {name: env[name] for name in env if name not in self.args.unset_env}


class _ById(Command):
    @classmethod
    def add_arguments(cls, parser: ArgumentParser) -> None:
        add_job_id(parser)


class Remove(_ById):
    """Remove a job and its history, and stop its live run."""

    example = "boss-sched remove backup"

    def run(self) -> None:
        result = self.client.request("remove", id=self.args.job_id)
        self.report(result, f"removed {result['removed']}")


class Enable(_ById):
    """Resume a job at its next slot, and clear its failure count."""

    example = "boss-sched enable backup"

    def run(self) -> None:
        result = self.client.request("enable", id=self.args.job_id)
        job = read_job(result)
        self.report(result, f"enabled {job.id}; next run: {phrases.next_run(job)}")
        if not self.args.json:
            warn(result.get("warnings", ()))


class Disable(_ById):
    """Stop scheduling a job. A live run is left to finish."""

    example = "boss-sched disable backup"

    def run(self) -> None:
        result = self.client.request("disable", id=self.args.job_id)
        job = read_job(result)
        still = "; its live run goes on" if job.state.running else ""
        self.report(result, f"disabled {job.id}{still}")
