"""The ``update`` command."""

from argparse import SUPPRESS, ArgumentParser, ArgumentTypeError
from collections.abc import Iterable, Iterator
from functools import cached_property

from bosssched.cli.arguments import add_job_id
from bosssched.cli.defining import DefiningCommand, explain_shutdown_limit
from bosssched.errors import UsageError
from bosssched.model.schedule import LOCAL
from bosssched.model.spec import PERSISTENT
from bosssched.options.job_options import (
    DEFAULTS,
    FIELD_OF,
    KEY_OF,
    add_job_options,
    adjust_limits_for_new_command,
    as_option,
    as_typed,
    changes_to_job,
    default_limits,
    options_in,
)
from bosssched.options.schedule_options import (
    check_change,
    with_stored_times,
    with_stored_zone,
)
from bosssched.options.values import Data
from bosssched.text import did_you_mean, quoted


class Update(DefiningCommand):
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
        request: dict[str, object] = {
            "changes": changes,
            "set_env": variables,
            "unset_env": args.unset_env,
            "default_tz": LOCAL if args.file is None else None,
        }
        job = self.send("update", id=args.job_id, **request)
        notes = list(_cleared(dict.fromkeys(args.clear), dict(job["spec"])))
        if args.file is None and "max_lateness_seconds" in changes:
            notes += explain_shutdown_limit(job["spec"], options)
        return self.conclude(job, False, notes)

    @cached_property
    def _stored(self) -> Data:
        return dict(self.client.request("get", id=self.args.job_id)["spec"])

    def _refuse_conflicts(self, given: Data, variables: Data) -> None:
        for field in self.args.clear:
            if field in given or KEY_OF[field] in given:
                option = as_option(KEY_OF[field])
                raise UsageError(f"--clear {option[2:]} can't go with {option}")
        for name in self.args.unset_env:
            if name in variables:
                raise UsageError(f"--env and --unset-env both name {quoted(name)}")


def _cleared(fields: Iterable[str], spec: Data) -> Iterator[str]:
    for field in fields:
        now = as_typed(field, (DEFAULTS | spec)[field])
        if field == "cwd":
            now = "your home directory"
        elif field == "env" and spec["env"]:
            now = "only " + ", ".join(spec["env"])
        yield f"{as_option(KEY_OF[field])[2:]} is now {now}"


def _field_with_default(word: str) -> str:
    """The field that ``--clear`` names, by its option or by its name in JSON."""
    key = word.lstrip("-").replace("-", "_").removeprefix("no_")
    if (field := FIELD_OF.get(key, key)) in DEFAULTS:
        return field
    options = [as_option(KEY_OF[field])[2:] for field in DEFAULTS]
    hint = did_you_mean(word, options) or f"; choose from {', '.join(options)}"
    raise ArgumentTypeError(f"{quoted(word)} has no default to go back to{hint}")
