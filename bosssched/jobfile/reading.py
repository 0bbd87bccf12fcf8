"""Turns the text of a TOML job file into the jobs that ``apply`` sends.

No key or table is ever ignored, since with ``--prune`` a mistyped table would remove a
job. An error names the file, the job and the key.
"""

from argparse import ArgumentTypeError
from collections.abc import Callable, Iterable
from datetime import date, time
from functools import partial
from typing import Any

from attrs import frozen

from bosssched.errors import BadJob, SchedulerError, UsageError
from bosssched.jobfile import toml_parsing
from bosssched.model.fields import ValueKind
from bosssched.model.snapshot import DESKTOP, OFF
from bosssched.model.spec import SETTINGS
from bosssched.model.validation import JOB_TOO_LARGE_MESSAGE, MAX_JOB_BYTES
from bosssched.options import value_parsing
from bosssched.options.job_options import FIELD_BY_KEY, KEY_BY_FIELD, build_new_job
from bosssched.options.numbers import parse_whole_number
from bosssched.options.schedule_kinds import Option
from bosssched.options.schedule_options import (
    OPTIONS,
    build_schedule,
    find_equivalent_options,
    find_syntax,
    select_applicable_defaults,
)
from bosssched.options.time_parsing import parse_duration, parse_hours, parse_period
from bosssched.options.value_parsing import JsonObject
from bosssched.text import did_you_mean, quote_text

# A function that returns the daemon's spec for a job id, or None if it has none.
StoredSpecLookup = Callable[[str], JsonObject | None]

_INPUT_ERRORS = (ArgumentTypeError, UsageError, SchedulerError, ValueError)
# The keys that a user might try in a job's table, each with the reason to reject it.
_FORBIDDEN_KEYS = {
    "test_run": "it can't be used in a job file; apply the file, then use run-now",
    "id": "leave it out; a job's id is the name of its table, as in [jobs.backup]",
    "enabled": "use disabled = true or disabled = false instead",
    "schedule": "say when the job runs with a key such as every, at or cron instead",
} | {
    key: reason for key, option in OPTIONS.items() if (reason := option.job_file_error)
}


@frozen
class JobFile:
    """A parsed TOML job file, whose top-level keys and ``[defaults]`` are valid.

    A job's table is checked only when its spec is asked for.
    """

    name: str  # The file's name in messages.
    base_directory: str  # The directory from which its relative paths start.
    notify: str | list[str] | None  # The notifier, or None if the file sets none.
    defaults: JsonObject  # The parsed options in [defaults].
    tables: dict[str, Any]  # Each job's table by its id, not yet checked.
    has_jobs_table: bool  # True even for an empty [jobs].

    @classmethod
    def parse(cls, text: str, name: str, base_directory: str) -> "JobFile":
        """Parse *text*, or raise a SchedulerError that starts with *name*."""
        try:
            document = toml_parsing.parse_toml(text)
            for key in document:
                _check_top_level_key(key, document[key])
            notify = _parse_named("notify", _parse_notifier, document.get("notify"))
            table = document.get("defaults", {})
            defaults = _parse_named("[defaults]", _parse_table, table)
        except ValueError as error:
            raise SchedulerError(f"{name}: {error}", BadJob.code) from None
        tables, has_jobs_table = document.get("jobs", {}), "jobs" in document
        return cls(name, base_directory, notify, defaults, tables, has_jobs_table)

    def build_specs(
        self, ids: Iterable[str], get_stored_spec: StoredSpecLookup = lambda _: None
    ) -> list[JsonObject]:
        """Return the specs of these jobs, or raise one error naming every bad job."""
        specs, messages = [], []
        for job_id in ids:
            try:
                specs.append(self._build_spec(job_id, get_stored_spec))
            except _INPUT_ERRORS as error:
                messages.append(self._format_error(job_id, str(error)))
        if messages:
            raise SchedulerError("\n".join(messages), BadJob.code)
        return specs

    def reword_error(
        self, error: SchedulerError, specs: list[JsonObject]
    ) -> SchedulerError:
        """Return the daemon's *error* about *specs*, with this file's name and keys.

        An error that lists no faults in particular jobs is returned unchanged.
        """
        faults: Any = error.details.get("faults", ())
        lines = [
            self.format_fault(specs[fault["number"] - 1]["id"], fault)
            for fault in faults
        ]
        return SchedulerError("\n".join(lines), error.code) if lines else error

    def format_fault(self, job_id: str, fault: JsonObject) -> str:
        """Format one of the ``faults`` in the daemon's error, with its file and key."""
        if not fault["field"]:
            return self._format_error(job_id, fault["cause"])
        key = self._find_key_for_field(job_id, fault["field"])
        return self._format_error(job_id, f"{key}: {fault['cause']}")

    def _find_key_for_field(self, job_id: str, field: str) -> str:
        """Return the key in the job's table that sets the JSON *field*."""
        is_schedule = field == "schedule"
        if is_schedule and (syntax := find_syntax(self._merge_with_defaults(job_id))):
            return syntax.main_option.key
        return KEY_BY_FIELD.get(field, field)

    def _format_error(self, job_id: str, cause: str) -> str:
        return f"{self.name}: job {quote_text(job_id)}: {cause}"

    def _build_spec(self, job_id: str, get_stored_spec: StoredSpecLookup) -> JsonObject:
        """Return the JSON of one job, or raise one of ``_INPUT_ERRORS``."""
        if not job_id:
            raise ValueError(
                "the id is empty; give one in the table's name, as in [jobs.backup]"
            )
        options = self._merge_with_defaults(job_id)
        if "command" not in options:
            raise ValueError("command: this key is required")
        if (syntax := find_syntax(options)) and (error := syntax.find_job_file_error()):
            raise ValueError(error)
        try:
            schedule = build_schedule(options, str)
        except _INPUT_ERRORS:
            # Accept an invalid schedule if the stored job already has it, so that an
            # exported file still applies if, say, its time zone is no longer known.
            stored = get_stored_spec(job_id)
            if not (stored and _is_same_schedule(options, stored["schedule"])):
                raise
            schedule = stored["schedule"]
        return {"name": job_id} | build_new_job(
            options, self.base_directory, str, schedule
        )

    def _merge_with_defaults(self, job_id: str) -> JsonObject:
        """Return a job's options: its own, and the defaults it does not override."""
        own = _parse_table(self.tables[job_id])
        # The keys that the job sets to false, to cancel their defaults.
        unset = {key: None for key in own if own[key] is None}
        defaults = select_applicable_defaults(
            _omit_unset(self.defaults | unset), _omit_unset(own)
        )
        options = {"id": job_id} | defaults | own
        if own.get("env") and defaults.get("env"):
            options["env"] = defaults["env"] | own["env"]
        # Keep a cwd of None: it stops build_new_job from using the file's directory as
        # the cwd of a job with a relative program.
        return {
            key: value
            for key, value in options.items()
            if value is not None or key == "cwd"
        }


def _is_same_schedule(options: JsonObject, schedule: JsonObject) -> bool:
    """Return whether *options* are what ``export`` could write for *schedule*."""
    schedule_options = {key: options[key] for key in options.keys() & OPTIONS}
    return any(
        schedule_options == keys for _, keys in find_equivalent_options(schedule)
    )


def _check_top_level_key(key: str, value: object) -> None:
    """Raise ValueError unless *key* is ``notify``, or a table that a file may have."""
    if key in ("jobs", "defaults") and not isinstance(value, dict):
        raise ValueError(f"{key}: must be a table, such as [defaults] or [jobs.backup]")
    if key not in ("jobs", "defaults", "notify"):
        hint = did_you_mean(key, ("jobs", "defaults", "notify"))
        if key in _PARSER_BY_KEY or not hint:
            hint = "; a job's keys go under [jobs.ID], or under [defaults]"
        raise ValueError(f"unknown key {quote_text(key)}{hint}")


def _parse_table(table: object) -> JsonObject:
    """Parse a job's table or ``[defaults]`` into options, or raise ValueError.

    A key that opts out of a default with ``false`` gets None. A key such as
    ``no_notify`` becomes ``notify``, with the opposite value.
    """
    if not isinstance(table, dict):
        raise ValueError("must be a table, such as [jobs.backup]")
    options = {}
    for key, value in table.items():
        if key in _FORBIDDEN_KEYS:
            raise ValueError(f"{key}: {_FORBIDDEN_KEYS[key]}")
        if key not in _PARSER_BY_KEY:
            hint = did_you_mean(key, _PARSER_BY_KEY)
            # [jobs.db.dump] makes a table "dump" inside the job "db". But a table with
            # no command and a name like "env" is more likely a typo of that key.
            if isinstance(value, dict) and ("command" in value or "'env'" not in hint):
                hint = '; an id with a dot needs quotes, as in [jobs."db.dump"]'
            raise ValueError(f"unknown key {quote_text(key)}{hint}")
        if key == "notify" and not isinstance(value, bool):
            raise ValueError(
                "notify: must be true or false here; to choose how you are notified, "
                "set notify at the top of the file, above all tables"
            )
        # For an on/off setting, false is a value. For other keys it means unset.
        is_switch = key not in OPTIONS and _PARSER_BY_KEY[key] is _parse_flag
        is_unset = value is False and not is_switch
        value = None if is_unset else _parse_named(key, _PARSER_BY_KEY[key], value)
        if key.startswith("no_"):
            key, value = key.removeprefix("no_"), not value
            if table.get(key, value) != value:
                raise ValueError(f"no_{key} contradicts {key}; keep only one of them")
        options[key] = value
    return options


def _omit_unset(options: JsonObject) -> JsonObject:
    return {key: value for key, value in options.items() if value is not None}


def _parse_named(name: str, parse: Callable[[Any], Any], value: object) -> Any:
    """Return ``parse(value)``, or raise a ValueError that starts with *name*."""
    try:
        return parse(value)
    except _INPUT_ERRORS as error:
        raise ValueError(f"{name}: {error}") from None


def _parse_text(value: object) -> str:
    if not isinstance(value, str):
        raise ValueError("must be text, in quotes")
    return value


def _to_option_text(value: object) -> str:
    """Return a single TOML value as the text that would follow a command-line option.

    This lets numbers, dates and times be written without quotes.
    """
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, list | dict):
        raise ValueError("must be a single value")
    return str(value).lower() if isinstance(value, bool) else str(value)


def _parse_flag(value: object) -> bool:
    if not isinstance(value, bool):
        raise ValueError("must be true or false, with no quotes")
    return value


def _parse_command(value: object) -> list[str]:
    """Parse a command that is written as one string, or as an array of words."""
    if isinstance(value, str):
        if len(value) > MAX_JOB_BYTES:  # Splitting takes much time and memory.
            raise ValueError(JOB_TOO_LARGE_MESSAGE)
        return value_parsing.parse_command(value)
    if not isinstance(value, list) or not all(isinstance(word, str) for word in value):
        raise ValueError(
            'must be a string such as "df -h", or an array such as ["df", "-h"]'
        )
    if not value:
        raise ValueError("the command is empty")
    return value


def _parse_variables(value: object) -> dict[str, str]:
    """Parse the ``env`` table. Whole numbers and booleans become text."""
    if not isinstance(value, dict):
        raise ValueError('must be a table, such as { LANG = "C" }')
    # A decimal or a date needs quotes, since parsing it would lose its spelling.
    return {
        name: _parse_named(
            quote_text(name),
            _to_option_text if isinstance(item, int) else _parse_text,
            item,
        )
        for name, item in value.items()
    }


def _parse_schedule_value(option: Option, value: object) -> object:
    """Parse one value of a schedule *option*, which for ``cron`` may be a table."""
    if not (isinstance(value, dict) and option.table_keys):
        return option.convert(_to_option_text(value))
    if value.keys() != set(option.table_keys):
        raise ValueError(
            f"a table here must have exactly the keys {' and '.join(option.table_keys)}"
        )
    return {key: _parse_named(key, _parse_text, item) for key, item in value.items()}


def _make_schedule_parser(option: Option) -> Callable[[object], object]:
    """Return the function that parses the TOML value of a schedule *option*."""
    is_flag = option.metavar is None
    parse = _parse_flag if is_flag else partial(_parse_schedule_value, option)
    return _make_list_parser(parse) if option.is_repeated else parse


def _parse_notifier(value: object) -> str | list[str] | None:
    """Parse the top-level ``notify``, which is ``desktop``, ``off`` or a command.

    A likely typo of ``desktop`` or ``off`` is an error, and not a command.
    """
    if value is None or value in (DESKTOP, OFF):
        return value
    hint = did_you_mean(value, (DESKTOP, OFF)) if isinstance(value, str) else ""
    if hint or isinstance(value, bool) or not value:
        raise ValueError(f'must be "{DESKTOP}", "{OFF}" or a command as an array{hint}')
    return _parse_command(value)


def _parse_number(value: object) -> int:
    return parse_whole_number(_to_option_text(value))


def _make_list_parser(parse: Callable[[object], object]) -> Callable[[object], object]:
    """Wrap *parse* to accept an array or a single value, and to return a list."""
    return lambda value: [*map(parse, value if isinstance(value, list) else [value])]


_PARSER_BY_VALUE_KIND: dict[ValueKind, Callable[[object], object]] = {
    ValueKind.TEXT: _parse_text,
    ValueKind.DIRECTORY: _parse_text,
    ValueKind.DURATION: lambda value: parse_duration(_to_option_text(value)),
    ValueKind.NUMBER: _parse_number,
    ValueKind.NUMBERS: _make_list_parser(_parse_number),
    ValueKind.ARGV: _parse_command,
    ValueKind.VARIABLES: _parse_variables,
    ValueKind.FLAG: _parse_flag,
    ValueKind.PERIOD: lambda value: parse_period(_parse_text(value)),
    ValueKind.HOURS: lambda value: parse_hours(_parse_text(value)),
}
# The function that parses the value of each key that a job's table may have.
_PARSER_BY_KEY = {
    key: _PARSER_BY_VALUE_KIND[SETTINGS[field].value_kind]
    for key, field in FIELD_BY_KEY.items()
}
_PARSER_BY_KEY |= {
    f"no_{key}": _parse_flag
    for key, parse in _PARSER_BY_KEY.items()
    if parse is _parse_flag
}
_PARSER_BY_KEY |= {"persistent": _parse_flag, "disabled": _parse_flag}
_PARSER_BY_KEY |= {
    key: _make_schedule_parser(option)
    for key, option in OPTIONS.items()
    if key not in _FORBIDDEN_KEYS
}
