"""The options that describe a job, for ``add`` and ``update``."""

import os
import time
from argparse import SUPPRESS, ArgumentParser, BooleanOptionalAction, Namespace
from collections.abc import Callable
from functools import partial
from typing import Any

from attrs import fields_dict

from bosssched.cli import values
from bosssched.cli.command import UsageError
from bosssched.cli.inputs import name_of, read_json
from bosssched.core.instant import SECOND, format_instant
from bosssched.core.job import LARGEST_NUMBER, JobSpec
from bosssched.errors import SchedulerError

# Each option that sets one field from one value: its field, type, metavar and help.
_SIMPLE: dict[str, tuple[str, Callable[[str], object], str, str]] = {
    "--name": ("name", str, "NAME", "what to call it"),
    "--cwd": ("cwd", str, "DIR", "where it runs (default: your home directory)"),
    "--timeout": (
        "timeout_seconds",
        values.duration,
        "TIME",
        "stop a run after this long (default: 10m)",
    ),
    "--max-lateness": (
        "max_lateness_seconds",
        values.duration,
        "TIME",
        "skip a slot that is later than this (default: 1h)",
    ),
    "--kill-grace": (
        "kill_grace_seconds",
        values.duration,
        "TIME",
        "from SIGTERM to SIGKILL (default: 10s)",
    ),
    "--max-failures": (
        "max_consecutive_failures",
        values.whole_number,
        "N",
        "disable it after N failures in a row; 0 for never (default: 5)",
    ),
    "--on-failure": (
        "on_failure",
        values.json_argv,
        "JSON_ARGV",
        "a command to run when it keeps failing or being skipped",
    ),
    "--on-failure-after": (
        "on_failure_after",
        values.whole_number,
        "N",
        "run that at the Nth failure or skip in a row (default: 2)",
    ),
    "--skip-exit-code": (
        "skip_exit_code",
        values.whole_number,
        "N",
        'the exit code that means "not now"',
    ),
}
CLEARABLE = {
    option[2:]: field for option, (field, *_) in _SIMPLE.items() if field != "name"
} | {"env": "env"}


def option_for(word: str) -> str:
    """An option may also go by the name of its field."""
    return next((option for option in CLEARABLE if CLEARABLE[option] == word), word)


def add_job_options(parser: ArgumentParser) -> None:
    parser.add_argument("--file", help="take the fields from a JSON file; - is stdin")
    parser.add_argument(
        "--test-run",
        action="store_true",
        help="then run it once, and exit 1 unless it succeeds",
    )
    group = parser.add_argument_group("when it runs")
    when = group.add_mutually_exclusive_group()
    when.add_argument("--cron", metavar="EXPR", help="on this schedule; needs --tz")
    when.add_argument("--at", help="once: RFC 3339, or '2027-03-01 09:00' with --tz")
    when.add_argument(
        "--in",
        dest="delay",
        type=values.duration,
        metavar="TIME",
        help="once, after TIME",
    )
    group.add_argument("--tz", metavar="ZONE", help="an IANA zone, or 'local'")
    # An option that is not given leaves no attribute, and so sets no field.
    group = parser.add_argument_group(
        "how it runs", "A TIME is 90, 20m, 2h, 1d or unlimited."
    )
    add = partial(group.add_argument, default=SUPPRESS)
    for option, (field, kind, metavar, description) in _SIMPLE.items():
        add(option, dest=field, type=kind, metavar=metavar, help=description)
    add(
        "--env",
        type=values.variable,
        action="append",
        metavar="NAME=VALUE",
        help="set a variable; may be repeated",
    )
    add(
        "--delete-after-success",
        action=BooleanOptionalAction,
        help="remove a one-shot once it has succeeded",
    )
    add(
        "--disabled", dest="enabled", action="store_false", help="don't schedule it yet"
    )


def job_fields(args: Namespace, new: bool) -> dict[str, Any]:
    """The fields that the options set."""
    fields = {
        name: getattr(args, name) for name in fields_dict(JobSpec) if name in args
    }
    if schedule := _schedule(args, new):
        fields["schedule"] = schedule
    if args.argv:
        fields["command"] = args.argv
    if args.file is not None:
        if fields:
            raise UsageError("--file can't be combined with other options for the job")
        return _from_file(args.file)
    if "env" in fields:
        fields["env"] = dict(fields["env"])
    _anchor_paths(fields, new)
    return fields


def _from_file(path: str) -> dict[str, Any]:
    data = read_json(path)
    if not isinstance(data, dict):
        hint = "; 'apply' takes a list of jobs" if isinstance(data, list) else ""
        raise SchedulerError(f"{name_of(path)} must hold one JSON object{hint}")
    return data


def _schedule(args: Namespace, new: bool) -> dict[str, str]:
    zone = None if args.tz is None else values.zone_name(args.tz)
    if args.at is not None:
        at = values.moment("--at", args.at, zone)
        return {"kind": "at", "at": format_instant(at)}
    if args.delay is not None:
        if args.delay >= LARGEST_NUMBER:
            raise UsageError("--in is too far ahead; use --at")
        seconds = -(-time.time_ns() // SECOND) + args.delay
        return {"kind": "at", "at": format_instant(seconds * SECOND)}
    if new and args.cron is not None and zone is None:
        raise UsageError("--cron needs --tz: an IANA zone, or 'local'")
    given = {"expr": args.cron, "tz": zone}
    cron = {name: value for name, value in given.items() if value is not None}
    return {"kind": "cron", **cron} if cron else {}


def _anchor_paths(fields: dict[str, Any], new: bool) -> None:
    """The daemon does not know which directory a relative path was typed in."""
    if "cwd" in fields:
        cwd = fields["cwd"]
        if not cwd:
            raise UsageError("--cwd is empty; give a directory")
        fields["cwd"] = cwd if cwd.startswith(("/", "~")) else os.path.abspath(cwd)
        return
    for name in ("command", "on_failure"):
        program, *arguments = fields.get(name) or [""]
        if "/" not in program or program.startswith(("/", "~")):
            continue
        if new and name == "command":
            fields["cwd"] = os.getcwd()
        else:
            fields[name] = [os.path.abspath(program), *arguments]
