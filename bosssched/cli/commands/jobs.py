"""The commands that define one job: ``add`` and ``update``.

Each says back when the job will run and within what limits, so that a slip shows at
once and not at the first slot.
"""

from argparse import SUPPRESS, ArgumentParser, ArgumentTypeError
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

from bosssched.cli.arguments import add_job_id
from bosssched.cli.command import Command, print_json, warn
from bosssched.cli.commands.runs import make_start_client, test_run
from bosssched.cli.output import phrases
from bosssched.errors import BadJob, SchedulerError, UsageError
from bosssched.jobfile import inputs
from bosssched.model.schedule import LOCAL
from bosssched.model.spec import PERSISTENT
from bosssched.options.job_names import name_for
from bosssched.options.job_options import (
    DEFAULTS,
    FIELD_OF,
    KEY_OF,
    SHUTS_DOWN,
    add_job_options,
    adjust_limits_for_new_command,
    as_option,
    as_typed,
    changes_to_job,
    default_limits,
    find_shutdown_limits,
    new_job,
    options_in,
)
from bosssched.options.schedule_options import (
    check_change,
    row_for,
    with_stored_times,
    with_stored_zone,
)
from bosssched.options.values import Data
from bosssched.text import UNLIMITED, did_you_mean, exact_span, quoted


class _Definition(Command):
    takes_argv = True

    def from_file(self, options: Data) -> Data:
        path = self.args.file
        if options:
            raise UsageError("--file can't be combined with other options for the job")
        text, name = inputs.read_text(path), inputs.name_of(path)
        is_toml = "[jobs." in text and not inputs.is_json(text)
        data = None if is_toml else inputs.json_in(text, path)
        if not isinstance(data, dict):
            raise SchedulerError(
                f"{name} must hold one JSON object; 'apply' takes a list of jobs, "
                "or TOML",
                BadJob.code,
            )
        return data

    def send(self, cmd: str, **fields: Any) -> Any:
        """Request the change, with its test run if one was asked for."""
        client = make_start_client(self) if self.args.test_run else self.client
        return client.request(cmd, test_run=self.args.test_run, **fields)

    def conclude(self, job: Data, new: bool, notes: Iterable[str]) -> int:
        if not self.args.json:
            self.report(job, "\n  ".join([*_summary(job, new), *notes]))
        warn(job.get("warnings", ()))
        code = test_run(self, job) if self.args.test_run else 0
        if self.args.json:
            print_json(job)
        return code


def _summary(job: Data, new: bool) -> Iterator[str]:
    spec = job["spec"]
    yield f"{'added' if new else 'updated'} {spec['id']}: {job['description']}"
    yield f"{'first' if new else 'next'} run: {phrases.next_run(job)}"
    late, failures = spec["max_lateness_seconds"], spec["max_consecutive_failures"]
    limits = (
        f"timeout {exact_span(spec['timeout_seconds'])}",
        f"skipped if more than {exact_span(late)} late"
        if late < UNLIMITED
        else "never too late",
        f"disabled at failure {failures} in a row" if failures else "never disabled",
    )
    yield "; ".join(limits)


def _explain_shutdown_limit(spec: Data, options: Data) -> Iterator[str]:
    """Say what becomes of a shutdown that is late, unless *options* have set that."""
    if "max_lateness" in options or not find_shutdown_limits(spec):
        return
    if upstream := spec["schedule"].get("job"):
        yield (
            f"{SHUTS_DOWN} whenever {upstream} succeeds, even if that is a late run; "
            f"to prevent that, give {upstream} a --max-lateness"
        )
    elif (late := spec["max_lateness_seconds"]) < UNLIMITED:
        is_quiet = spec.get("overdue_after_seconds") == UNLIMITED
        yield (
            f"{SHUTS_DOWN}, so a run that would start over {exact_span(late)} late is "
            f"skipped{', with no notification' if is_quiet else ''}; "
            "--max-lateness sets another limit"
        )


def _cleared(fields: Iterable[str], spec: Data) -> Iterator[str]:
    for field in fields:
        now = as_typed(field, (DEFAULTS | spec)[field])
        if field == "cwd":
            now = "your home directory"
        elif field == "env" and spec["env"]:
            now = "only " + ", ".join(spec["env"])
        yield f"{as_option(KEY_OF[field])[2:]} is now {now}"


class Add(_Definition):
    """Add a job.

    Its command follows '--', and runs with no shell. For pipes, variables or
    redirection, name one: -- sh -c 'df -h > ~/disk.txt'

    With no --name, it is named after its --id, or else its script or program.
    """

    example = (
        "boss-sched add --name backup --every day --at 02:30 --cwd ~/Documents \\\n"
        "    --wait-for 'test -d /mnt/usb/repo' \\\n"
        "    -- restic -r /mnt/usb/repo -p ~/.restic-password backup .\n"
        "boss-sched add --every 45m --cwd ~/work -- ./digest\n"
        "boss-sched add --name tea --in 4m -- notify-send 'Tea is ready'"
    )

    @classmethod
    def add_arguments(cls, parser: ArgumentParser) -> None:
        parser.usage = (
            "%(prog)s [--name NAME] WHEN [options] -- COMMAND [ARG]...\n"
            "       %(prog)s --file FILE [--test-run]"
        )
        parser.add_argument("--id", default=SUPPRESS, help="default: from the name")
        add_job_options(parser)

    def run(self) -> int:
        options = options_in(self.args)
        if self.args.file is not None:
            job = self.from_file(options)
        elif "command" not in options:
            raise UsageError("give the job's command after '--', or --file")
        else:
            given_id = options.get("id", "").strip()
            options.setdefault("name", given_id or name_for(options["command"]))
            if (row := row_for(options)) and row.has_strict_defaults():
                options.setdefault("persistent", False)
            job = new_job(options, "", as_option)
        added = self.send("add", job=job)
        notes = list(self._if_strict(job, added["spec"]["id"]))
        if self.args.file is None:
            notes += _explain_shutdown_limit(added["spec"], options)
        if self.args.json:
            warn(notes)
        return self.conclude(added, True, notes)

    def _if_strict(self, job: Data, job_id: str) -> Iterator[str]:
        """The advice repeats the limits that were given, which it would else undo."""
        given = [f for f in PERSISTENT if f in job]
        if len(given) < len(PERSISTENT):
            own = (f" {as_option(KEY_OF[f])} {as_typed(f, job[f])}" for f in given)
            yield (
                "JSON, a named zone or an offset means strict defaults; to lift them: "
                f"{self.client.cli} update {job_id} --persistent{''.join(own)}"
            )


class Update(_Definition):
    """Change a job, and keep its history.

    Only what you give changes: --every and --cron keep the zone and the limits,
    new days keep the time of day unless you give --at, and --env keeps the other
    variables. A live run finishes as it began.
    """

    example = (
        "boss-sched update backup --every day --at 03:00 --timeout 4h\n"
        "boss-sched update backup --clear on-failure \\\n"
        "    -- restic -r /mnt/usb/repo -p ~/.restic-password backup --verbose ."
    )

    @classmethod
    def add_arguments(cls, parser: ArgumentParser) -> None:
        parser.usage = "%(prog)s ID [options] [-- COMMAND [ARG]...]"
        add_job_id(parser)
        add_job_options(parser)
        # The daemon refuses a new id, and says more than "unknown option" would.
        parser.add_argument("--id", default=SUPPRESS, help=SUPPRESS)
        parser.add_argument(
            "--clear",
            action="append",
            default=[],
            type=_field_with_default,
            metavar="OPTION",
            help="put an option, such as cwd, env or wait-for, back to its default",
        )
        parser.add_argument(
            "--unset-env",
            action="append",
            default=[],
            metavar="NAME",
            help="drop a variable",
        )

    def run(self) -> int:
        args, options = self.args, options_in(self.args)
        options = with_stored_times(
            options, lambda: self._stored["schedule"], as_option
        )
        options = with_stored_zone(options, lambda: self._stored["schedule"])
        variables = options.pop("env", {}) if args.file is None else {}
        changes = (
            changes_to_job(options) if args.file is None else self.from_file(options)
        )
        reset = [*args.clear, *(PERSISTENT if "persistent" in options else ())]
        if not (changes or variables or reset or args.unset_env):
            raise UsageError("give something to change")
        self._refuse_conflicts(changes if args.file else options, variables)
        check_change(options, lambda: self._stored["schedule"])
        changes |= dict.fromkeys(args.clear)
        # Changes from --file are not validated yet, so they don't decide any defaults.
        typed = changes if args.file is None else {}
        if typed.keys() & {"command", "on_success"}:
            changes = adjust_limits_for_new_command(self._stored, typed) | changes
        if reset:  # The daemon would go back to JSON's defaults.
            limits = default_limits(self._stored | typed)
            unset = (f for f in limits if f in reset and changes.get(f) is None)
            changes |= {field: limits[field] for field in unset}
        request: dict[str, Any] = {
            "changes": changes,
            "set_env": variables,
            "unset_env": args.unset_env,
            "default_tz": LOCAL if args.file is None else None,
        }
        job = self.send("update", id=args.job_id, **request)
        notes = list(_cleared(dict.fromkeys(args.clear), job["spec"]))
        if args.file is None and "max_lateness_seconds" in changes:
            notes += _explain_shutdown_limit(job["spec"], options)
        return self.conclude(job, False, notes)

    @cached_property
    def _stored(self) -> Any:
        return self.client.request("get", id=self.args.job_id)["spec"]

    def _refuse_conflicts(self, given: Data, variables: Data) -> None:
        for field in self.args.clear:
            if field in given or KEY_OF[field] in given:
                option = as_option(KEY_OF[field])
                raise UsageError(f"--clear {option[2:]} can't go with {option}")
        for name in self.args.unset_env:
            if name in variables:
                raise UsageError(f"--env and --unset-env both name {quoted(name)}")


def _field_with_default(word: str) -> str:
    """The field that ``--clear`` names, by its option or by its name in JSON."""
    key = word.lstrip("-").replace("-", "_").removeprefix("no_")
    if (field := FIELD_OF.get(key, key)) in DEFAULTS:
        return field
    options = [as_option(KEY_OF[field])[2:] for field in DEFAULTS]
    hint = did_you_mean(word, options) or f"; choose from {', '.join(options)}"
    raise ArgumentTypeError(f"{quoted(word)} has no default to go back to{hint}")
