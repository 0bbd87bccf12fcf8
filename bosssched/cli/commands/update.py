"""The ``update`` command."""

from argparse import SUPPRESS, ArgumentParser, ArgumentTypeError
from collections.abc import Iterable, Iterator
from functools import cached_property

from bosssched.cli.arguments import add_job_id
from bosssched.cli.defining import DefiningCommand, explain_shutdown_limit
from bosssched.errors import UsageError
from bosssched.model.schedule import LOCAL
from bosssched.model.spec import PERSISTENT_LIMITS
from bosssched.options.job_options import (
    DEFAULTS,
    FIELD_BY_KEY,
    KEY_BY_FIELD,
    add_job_options,
    adjust_limits_for_new_command,
    build_default_limits,
    build_job_changes,
    collect_job_options,
    format_option,
    format_setting_value,
)
from bosssched.options.schedule_options import (
    add_stored_times,
    add_stored_zone,
    check_schedule_update,
)
from bosssched.options.value_parsing import JsonObject
from bosssched.text import did_you_mean, quote_text


class Update(DefiningCommand):
    """Change a job, and keep its history.

    Only the settings that you give are changed. For example, --every thu keeps
    the job's time of day and its time zone, and --env keeps its other variables.
    A run that has already started finishes with the old settings.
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
        # The daemon rejects a new id, with a clearer error than "unknown option".
        parser.add_argument("--id", default=SUPPRESS, help=SUPPRESS)
        parser.add_argument(
            "--clear",
            action="append",
            default=[],
            type=_parse_field_to_clear,
            metavar="OPTION",
            help="reset an option, such as cwd, env or wait-for, to its default",
        )
        parser.add_argument(
            "--unset-env",
            action="append",
            default=[],
            metavar="NAME",
            help="remove a variable that --env has set",
        )

    def run(self) -> int:
        args, options = self.args, collect_job_options(self.args)
        options = add_stored_times(
            options, lambda: self._stored_spec["schedule"], format_option
        )
        options = add_stored_zone(options, lambda: self._stored_spec["schedule"])
        # --env goes in set_env and not in the changes, so that other variables stay.
        variables = options.pop("env", {}) if args.file is None else {}
        changes = (
            build_job_changes(options)
            if args.file is None
            else self.read_job_file(options)
        )
        reset = [*args.clear, *(PERSISTENT_LIMITS if "persistent" in options else ())]
        if not (changes or variables or reset or args.unset_env):
            raise UsageError("give an option to change, or a new command after '--'")
        self._reject_conflicts(changes if args.file else options, variables)
        check_schedule_update(options, lambda: self._stored_spec["schedule"])
        changes |= dict.fromkeys(args.clear)  # A null resets a field to its default.
        # Changes from --file are not validated yet, so they don't decide any defaults.
        validated_changes = changes if args.file is None else {}
        if validated_changes.keys() & {"command", "on_success"}:
            changes = (
                adjust_limits_for_new_command(self._stored_spec, validated_changes)
                | changes
            )
        # For a null limit the daemon would use its strict default. Send the value that
        # 'add' would give the job instead.
        if reset:
            limits = build_default_limits(self._stored_spec | validated_changes)
            unset = (
                field
                for field in limits
                if field in reset and changes.get(field) is None
            )
            changes |= {field: limits[field] for field in unset}
        request: dict[str, object] = {
            "changes": changes,
            "set_env": variables,
            "unset_env": args.unset_env,
            "default_tz": LOCAL if args.file is None else None,
        }
        job = self.send("update", id=args.job_id, **request)
        notes = list(
            _describe_cleared_fields(dict.fromkeys(args.clear), dict(job["spec"]))
        )
        if job["state"]["running"] and "test_run_id" not in job:
            notes.append(
                "The current run keeps its old settings. To end it: "
                f"{self.client.cli} stop {job['spec']['id']}"
            )
        warnings: list[str] = []
        if args.file is None and "max_lateness_seconds" in changes:
            warnings += explain_shutdown_limit(job["spec"], options)
        return self.print_saved_job(job, False, [*notes, *warnings], warnings)

    @cached_property
    def _stored_spec(self) -> JsonObject:
        """The job's spec before this update, which is fetched only if it is needed."""
        return dict(self.client.request("get", id=self.args.job_id)["spec"])

    def _reject_conflicts(self, given: JsonObject, variables: JsonObject) -> None:
        """Raise UsageError if a field or a variable is both set and cleared.

        *given* is the options, or the fields from ``--file``. *variables* are those of
        ``--env``.
        """
        for field in self.args.clear:
            if field in given or KEY_BY_FIELD[field] in given:
                option = format_option(KEY_BY_FIELD[field])
                raise UsageError(f"--clear {option[2:]} can't be used with {option}")
        for name in self.args.unset_env:
            if name in variables:
                raise UsageError(f"--env and --unset-env both name {quote_text(name)}")


def _describe_cleared_fields(fields: Iterable[str], spec: JsonObject) -> Iterator[str]:
    """Yield a line with the new value of each field that ``--clear`` has reset."""
    for field in fields:
        value = format_setting_value(field, (DEFAULTS | spec)[field])
        if field == "cwd":
            value = "your home directory"
        elif field == "env" and spec["env"]:  # --env was given as well.
            value = "only " + ", ".join(spec["env"])
        yield f"{format_option(KEY_BY_FIELD[field])[2:]} is now {value}"


def _parse_field_to_clear(word: str) -> str:
    """Return the field that ``--clear`` names, by its option or its JSON key."""
    # For example, "--wait-for" becomes "wait_for", and "no-notify" becomes "notify".
    key = word.lstrip("-").replace("-", "_").removeprefix("no_")
    if (field := FIELD_BY_KEY.get(key, key)) in DEFAULTS:
        return field
    options = [format_option(KEY_BY_FIELD[field])[2:] for field in DEFAULTS]
    hint = did_you_mean(word, options) or f"; choose from {', '.join(options)}"
    raise ArgumentTypeError(
        f"{quote_text(word)} is not an option that can be cleared{hint}"
    )
