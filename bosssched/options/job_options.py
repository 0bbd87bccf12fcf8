"""Defines the options that describe a job, and turns them into the job's JSON.

The options are also the keys of a job file. They are generated from the declarations in
``model/spec.py`` and from ``schedule_kinds``, so a new field or a new kind of schedule
needs no change here.
"""

import os
import re
from argparse import (
    SUPPRESS,
    ArgumentError,
    ArgumentParser,
    BooleanOptionalAction,
    Namespace,
)
from collections.abc import Callable
from functools import partial
from typing import Any

from attrs import NOTHING, fields_dict

from bosssched.errors import UsageError
from bosssched.model.fields import ValueKind
from bosssched.model.shell_words import ASSIGNMENT
from bosssched.model.spec import ARGV_FIELDS, PERSISTENT_LIMITS, SETTINGS, JobSpec
from bosssched.options import schedule_options, value_parsing
from bosssched.options.numbers import parse_whole_number
from bosssched.options.schedule_kinds import NEVER, Option
from bosssched.options.shutdowns import is_shutdown
from bosssched.options.time_parsing import parse_duration, parse_hours, parse_period
from bosssched.options.value_parsing import JsonObject, Options
from bosssched.text import UNLIMITED, format_exact_duration, quote_text


class _SingleUseFlag(BooleanOptionalAction):
    """A flag that rejects ``--notify --no-notify``, where argparse takes the last."""

    def __call__(self, parser: ArgumentParser, args: Namespace, *rest: Any) -> None:
        if self.dest in args:
            raise ArgumentError(self, "it is given more than once")
        super().__call__(parser, args, *rest)


# Each setting's option key by its field in JSON, and the reverse. For example, the
# field timeout_seconds has the key timeout.
KEY_BY_FIELD = {
    field: (setting.option or field).replace("-", "_")
    for field, setting in SETTINGS.items()
}
FIELD_BY_KEY = {key: field for field, key in KEY_BY_FIELD.items()}
# Each field's default, as a JSON value. A field that is not here is required.
DEFAULTS: JsonObject = {
    field: {ValueKind.VARIABLES: {}, ValueKind.NUMBERS: []}.get(
        setting.value_kind, default
    )
    for field, setting in SETTINGS.items()
    if (default := fields_dict(JobSpec)[field].default) is not NOTHING
}
# The default limits of a job that shuts down the machine. A shutdown that was missed at
# night must not run in the morning, so it is skipped when over an hour late. Such skips
# are expected, so the job is also never overdue, which keeps them from being trouble.
SHUTDOWN_LIMITS: JsonObject = {
    "max_lateness_seconds": 3600,
    "overdue_after_seconds": UNLIMITED,
}
SHUTDOWN_REASON = "it shuts down, suspends, reboots or locks the machine"
# The keys of the options that are not settings.
_OTHER_KEYS = (*schedule_options.OPTIONS, "id", "persistent", "disabled")
# What add_argument is given for each kind of value.
_ARGPARSE_KEYWORDS: dict[ValueKind, JsonObject] = {
    ValueKind.TEXT: {"metavar": "NAME"},
    ValueKind.DIRECTORY: {"metavar": "DIR"},
    ValueKind.DURATION: {"metavar": "DURATION", "type": parse_duration},
    ValueKind.NUMBER: {"metavar": "N", "type": parse_whole_number},
    ValueKind.NUMBERS: {"metavar": "N", "type": parse_whole_number, "action": "append"},
    ValueKind.ARGV: {"metavar": "COMMAND", "type": value_parsing.parse_command},
    ValueKind.VARIABLES: {
        "metavar": "NAME[=VALUE]",
        "type": value_parsing.parse_variable,
        "action": "append",
    },
    ValueKind.FLAG: {"action": _SingleUseFlag},
    ValueKind.PERIOD: {"metavar": "PERIOD", "type": parse_period},
    ValueKind.HOURS: {"metavar": "HOURS", "type": parse_hours},
}
# The settings that say when a job runs, which are listed beside its schedule.
TIMING_FIELDS = ("at_boot", "once_per", "between")


def is_boot_only(job: JsonObject) -> bool:
    """Return whether *job* runs at boot and has no other schedule."""
    return job["schedule"] == NEVER and bool(job.get("at_boot"))


def find_shutdown_limits(job: JsonObject) -> JsonObject:
    """Return the default limits that a job gets for being a shutdown, if it is one."""
    if is_shutdown(job.get("command") or ()):
        return SHUTDOWN_LIMITS
    if is_shutdown(job.get("on_success") or ()):
        # The job's own work is something else, so its skips must still be reported.
        return {"max_lateness_seconds": SHUTDOWN_LIMITS["max_lateness_seconds"]}
    return {}


def build_default_limits(job: JsonObject, is_strict: bool = False) -> JsonObject:
    """Return the limits that a job gets from options and TOML, unless it sets its own.

    With *is_strict*, only a shutdown's limits are returned. The daemon then fills in
    the stricter defaults that it gives to a job sent as JSON.
    """
    limits: JsonObject = {} if is_strict else dict(PERSISTENT_LIMITS)
    if is_boot_only(job) and not is_strict:  # It may be a server that never ends.
        limits["timeout_seconds"] = UNLIMITED
    return limits | find_shutdown_limits(job)


def adjust_limits_for_new_command(
    stored: JsonObject, changes: JsonObject
) -> JsonObject:
    """Return the limits that change because a job becomes, or stops being, a shutdown.

    *stored* is the job's spec, and *changes* are the fields that an update sets. Only
    limits that are at their defaults change. The limit on lateness is never lifted,
    since the new command may be a script that still shuts down.
    """
    job, usual = DEFAULTS | stored, DEFAULTS | PERSISTENT_LIMITS
    old_limits = find_shutdown_limits(job)
    new_limits = find_shutdown_limits(job | changes)
    adjusted = {
        field: limit
        for field, limit in new_limits.items()
        if field not in old_limits and job[field] == usual[field]
    }
    overdue = "overdue_after_seconds"
    stops_being_shutdown = overdue in old_limits and overdue not in new_limits
    if stops_being_shutdown and job[overdue] == old_limits[overdue]:
        adjusted[overdue] = usual[overdue]
    return adjusted


def format_option(key: str) -> str:
    """Format a key as a command-line option: ``by_hand`` as ``--by-hand``."""
    return "--" + key.replace("_", "-")


def name_fields_as_options(message: str) -> str:
    """Reword the daemon's *message* for a user of options: once_per as --once-per.

    A field that is an ordinary word, such as ``name``, is replaced only where it is the
    message's subject. Text in quotes is the user's own, so it stays.
    """

    def replace(found: re.Match[str]) -> str:
        field, is_subject = found[0], message[: found.start()] in ("", "bad job: ")
        has_option = field == "id" or (field in SETTINGS and SETTINGS[field].option)
        if has_option and (is_subject or "_" in field):
            return format_option(KEY_BY_FIELD.get(field, field))
        return field

    # Quoted text is matched whole, so that no word inside it is taken for a field.
    quoted_text, word = r"(?<!\w)'[^']*'", r"(?<!\S)[a-z_]+(?=[ :;,]|$)"
    return re.sub(f"{quoted_text}|{word}", replace, message)


def format_setting_value(field: str, value: Any) -> str:
    """Format the *value* of the setting *field* for a message.

    Don't use this for commands or ``env``, which may contain secrets.
    """
    if value in (None, [], {}):
        return "none"
    if SETTINGS[field].value_kind is ValueKind.DURATION:
        return format_exact_duration(value)
    if isinstance(value, list):
        return ", ".join(map(str, value))
    return quote_text(value) if isinstance(value, str) else str(value).lower()


def add_job_options(parser: ArgumentParser) -> None:
    """Add the options that ``add`` and ``update`` share to *parser*."""
    parser.add_argument(
        "--file", help="read the job's settings from a JSON file; - is stdin"
    )
    parser.add_argument(
        "--test-run",
        action="store_true",
        help="also run the job now, and exit 1 unless that succeeds; the job is "
        "saved either way",
    )
    # An option that is not given leaves no attribute, and so sets no field.
    when_group = parser.add_argument_group("when it runs")
    add = partial(when_group.add_argument, default=SUPPRESS)
    for key, option in schedule_options.OPTIONS.items():
        add(format_option(key), help=option.help, **_build_argparse_keywords(option))
    add(
        "--disabled",
        action="store_true",
        help="don't run it on its schedule until you 'enable' it",
    )
    how_group = parser.add_argument_group(
        "how it runs",
        "A DURATION is written as 90s, 20m, '2 hours' or unlimited. Put a COMMAND in\n"
        "quotes, as in --wait-for 'test -d /mnt/usb'. It runs without a shell.",
    )
    for field, setting in SETTINGS.items():
        if setting.option is None:
            continue
        keywords, description = _ARGPARSE_KEYWORDS[setting.value_kind], setting.help
        if keywords.get("action") == "append":
            description += "; may be repeated"
        elif type(default := (DEFAULTS | PERSISTENT_LIMITS).get(field)) is int:
            description += f" (default: {format_setting_value(field, default)})"
        group = when_group if field in TIMING_FIELDS else how_group
        group.add_argument(
            f"--{setting.option}", default=SUPPRESS, help=description, **keywords
        )
    exceptions_group = parser.add_argument_group(
        "jobs with other defaults",
        "A job that runs only at boot has no timeout. One that shuts down, suspends,\n"
        "reboots or locks the machine has --max-lateness 1h and --overdue-after\n"
        "unlimited.\n\n"
        "A job has strict limits if you add it with --file, with --cron and a --tz\n"
        "such as Europe/Berlin, or with an --at that ends in a UTC offset or Z. They\n"
        "are --timeout 10m, --max-lateness 1h and --max-failures 5.",
    )
    exceptions_group.add_argument(
        "--persistent",
        default=SUPPRESS,
        action="store_true",
        help="use the usual defaults for those three limits, and not the strict ones",
    )


def _build_argparse_keywords(option: Option) -> JsonObject:
    """Return what ``add_argument`` needs for a schedule option, except its help."""
    if option.metavar is None:
        return {"action": "store_true"}
    action = "append" if option.is_repeated else None
    return {"action": action, "metavar": option.metavar, "type": option.convert}


def collect_job_options(args: Namespace) -> JsonObject:
    """Return the job options that the command line gave, by their keys in a job file.

    Raises UsageError if the command starts with ``NAME=VALUE``, or if ``--env`` gives
    one variable two values.
    """
    options = {
        key: getattr(args, key) for key in (*FIELD_BY_KEY, *_OTHER_KEYS) if key in args
    }
    if args.argv:
        if _is_assignment(args.argv[0], os.path.expanduser(options.get("cwd", ""))):
            # If NAME=VALUE became the program, 'list' and the log would show VALUE.
            name, _, _ = args.argv[0].partition("=")
            raise UsageError(
                f"the command runs without a shell, so it can't begin with {name}=...; "
                f"use --env {name}=VALUE"
            )
        options["command"] = args.argv
    if "env" in options:
        options["env"] = dict(args.env)
        for name, value in args.env:
            if options["env"][name] != value:
                raise UsageError(
                    f"--env sets {quote_text(name)} twice, to different values"
                )
    return options


def build_new_job(
    options: Options,
    base_directory: str,
    format_key: Callable[[str], str],
    schedule: JsonObject | None = None,
) -> JsonObject:
    """Return the JSON of the new job that *options* describe, with its default limits.

    Relative paths are resolved from *base_directory*. *format_key* formats an option's
    key for an error message. If *schedule* is given, it replaces the options that say
    when the job runs.
    """
    schedule = schedule or schedule_options.build_schedule(options, format_key)
    fields = _options_to_fields(options, format_key)
    if "cwd" not in fields and has_relative_program(fields.get("command")):
        # A program such as bin/run probably expects to start in base_directory.
        fields["cwd"] = "."
    job = _make_paths_absolute(fields, base_directory) | {"schedule": schedule}
    return (
        build_default_limits(job, is_strict=not options.get("persistent", True)) | job
    )


def build_job_changes(options: Options) -> JsonObject:
    """Return the fields that an ``update`` with these *options* sets."""
    changes = _make_paths_absolute(_options_to_fields(options, format_option), "")
    if schedule := schedule_options.build_schedule_change(options, format_option):
        changes["schedule"] = schedule
    if schedule and schedule.get("kind") in ("never", "after"):
        # A job that is to run only by hand, or after another, must not run at boot.
        changes.setdefault("at_boot", False)
    return changes


def has_relative_program(argv: list[str] | None) -> bool:
    """Return whether the program is a relative path, such as ``bin/run``."""
    program = argv[0] if argv else ""
    return "/" in program and not program.startswith(("/", "~"))


def needs_absolute_program(argv: list[str], base_directory: str) -> bool:
    """Return whether the program is a relative path that must be made absolute.

    A word such as ``PATH=/x/bin`` is left as it is, so that the daemon recognises it as
    an assignment and rejects it.
    """
    return has_relative_program(argv) and not _is_assignment(argv[0], base_directory)


def _is_assignment(word: str, base_directory: str) -> bool:
    """Return whether *word* is ``NAME=VALUE``, and not a path.

    A word such as ``y=2026/run`` is a path if its directory exists in *base_directory*.
    """
    if not ASSIGNMENT.match(word):
        return False
    directory = os.path.dirname(word)
    return not (directory and os.path.isdir(os.path.join(base_directory, directory)))


def _options_to_fields(
    options: Options, format_key: Callable[[str], str]
) -> JsonObject:
    """Return the job's fields that *options* set, except its schedule."""
    if options.get("cwd") == "":
        raise UsageError(f"{format_key('cwd')} is empty; give a directory")
    fields = {FIELD_BY_KEY[key]: options[key] for key in options if key in FIELD_BY_KEY}
    if "id" in options:
        fields["id"] = options["id"]
    if "disabled" in options:
        fields["enabled"] = not options["disabled"]
    return fields


def _make_paths_absolute(fields: JsonObject, base_directory: str) -> JsonObject:
    """Return *fields* with a relative ``cwd`` or relative programs made absolute.

    The daemon can't do this, since it does not know where the paths were typed.
    """

    def absolute(path: str) -> str:
        return os.path.abspath(os.path.join(base_directory, path))

    if "cwd" in fields:  # A relative program is then found from the job's cwd.
        cwd = fields["cwd"]
        is_absolute = cwd is None or cwd.startswith(("/", "~"))
        return fields if is_absolute else fields | {"cwd": absolute(cwd)}
    return fields | {
        name: [absolute(fields[name][0]), *fields[name][1:]]
        for name in ARGV_FIELDS
        if needs_absolute_program(fields.get(name) or [], base_directory)
    }
