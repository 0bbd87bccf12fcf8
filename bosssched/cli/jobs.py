"""The commands that change one job."""

from argparse import SUPPRESS, ArgumentParser
from typing import Any

from bosssched.cli import phrases
from bosssched.cli.command import Command, UsageError, complain, print_json
from bosssched.cli.job_options import CLEARABLE, add_job_options, job_fields
from bosssched.cli.replies import read_job
from bosssched.cli.runs import exit_code_for, run_and_wait
from bosssched.cli.values import add_job_id
from bosssched.core.timetable import Cron


class _Change(Command):
    def warn(self, result: dict[str, Any]) -> None:
        if not self.args.json:
            for warning in result.get("warnings", ()):
                complain(f"warning: {warning}")


class _Definition(_Change):
    takes_argv = True

    def conclude(self, verb: str, result: dict[str, Any], scheduled: bool) -> int:
        job = read_job(result)
        spec = job.spec
        if not self.args.json:
            first = "first run" if verb == "added" else "next run"
            lateness = phrases.setting(spec.max_lateness_seconds)
            limit = f"skipped if more than {lateness} late"
            self.report(
                result,
                f"{verb} {job.id}: {phrases.in_english(spec.schedule)}\n"
                f"  {first}: {phrases.next_run(job)}\n"
                f"  timeout {phrases.setting(spec.timeout_seconds)}; "
                + ("never too late" if lateness == "unlimited" else limit),
            )
        self.warn(result)
        if scheduled and isinstance(spec.schedule, Cron):
            for slip in spec.schedule.parsed().warnings():
                complain(f"warning: {slip}")
        if self.args.test_run:
            result["test_run"] = run_and_wait(self, job.id, behind_live_run=True)
        if self.args.json:
            print_json(result)
        return exit_code_for(result["test_run"]) if self.args.test_run else 0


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
        return self.conclude("added", self.client.request("add", job=job), True)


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
        parser.add_argument(
            "--clear",
            action="append",
            default=[],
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
        if args.unset_env or ("env" in args and "env" not in args.clear):
            env = self.client.request("get", id=args.job_id)["spec"]["env"]
            kept = {name: env[name] for name in env if name not in args.unset_env}
            changes["env"] = kept | changes.get("env", {})
        changes = dict.fromkeys(CLEARABLE[option] for option in args.clear) | changes
        if not changes:
            raise UsageError("give something to change")
        result = self.client.request("update", id=args.job_id, changes=changes)
        return self.conclude("updated", result, "schedule" in changes)


class _ById(_Change):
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
        self.warn(result)


class Disable(_ById):
    """Stop scheduling a job. A live run is left to finish."""

    example = "boss-sched disable backup"

    def run(self) -> None:
        result = self.client.request("disable", id=self.args.job_id)
        job = read_job(result)
        still = "; its live run goes on" if job.state.running else ""
        self.report(result, f"disabled {job.id}{still}")
