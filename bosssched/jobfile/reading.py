"""Turns the text of a job file into the jobs that ``apply`` sends.

Nothing in a file is passed over, since with ``--prune`` a mistyped table would remove
a job. An error names the file, the job and the key.
"""

from argparse import ArgumentTypeError
from collections.abc import Callable, Iterable
from datetime import date, time
from functools import partial
from typing import Any

from attrs import frozen

from bosssched.errors import BadJob, SchedulerError, UsageError
from bosssched.jobfile import toml_parsing
from bosssched.model.fields import Form
from bosssched.model.snapshot import DESKTOP, OFF
from bosssched.model.spec import SETTINGS
from bosssched.model.validation import LARGEST_JOB, OVER_A_JOB
from bosssched.options import values
from bosssched.options.job_options import FIELD_OF, KEY_OF, new_job
from bosssched.options.numbers import whole_number
from bosssched.options.schedule_kinds import OF_THE_MOMENT, Option
from bosssched.options.schedule_options import (
    OPTIONS,
    for_new_job,
    row_for,
    spellings,
    usable_defaults,
)
from bosssched.options.values import Data
from bosssched.options.words import duration
from bosssched.text import did_you_mean, quoted

# This gives the spec that the daemon has for an id, if it has one.
Stored = Callable[[str], Data | None]

_FAULTS = (ArgumentTypeError, UsageError, SchedulerError, ValueError)
_REFUSED = {
    "test_run": f"it {OF_THE_MOMENT}; use run-now",
    "id": "the table's name is the id",
    "enabled": "write disabled = true, or false",
    "schedule": "write the options of add that say when it runs, such as every",
} | {key: why for key, each in OPTIONS.items() if (why := each.refusal_in_a_file)}


@frozen
class JobFile:
    """A file whose outline is sound. Its jobs are checked as they are asked for."""

    name: str  # What messages call the file.
    start: str  # Where its relative paths begin.
    notify: str | list[str] | None
    defaults: Data
    tables: dict[str, Any]
    has_jobs_table: bool  # It has one even if all that it says is [jobs].

    @classmethod
    def parse(cls, text: str, name: str, start: str) -> "JobFile":
        try:
            top = toml_parsing.load(text)
            for key in top:
                _check_top(key, top[key])
            notify = _within("notify", _notifier, top.get("notify"))
            defaults = _within("[defaults]", _options, top.get("defaults", {}))
        except ValueError as error:
            raise SchedulerError(f"{name}: {error}", BadJob.code) from None
        return cls(name, start, notify, defaults, top.get("jobs", {}), "jobs" in top)

    def specs(self, ids: Iterable[str], stored: Stored = lambda _: None) -> list[Data]:
        """The jobs with these ids, or else one error that names every bad job."""
        specs, faults = [], []
        for job_id in ids:
            try:
                specs.append(self._spec(job_id, stored))
            except _FAULTS as error:
                faults.append(self._about(job_id, str(error)))
        if faults:
            raise SchedulerError("\n".join(faults), BadJob.code)
        return specs

    def reworded(self, error: SchedulerError, specs: list[Data]) -> SchedulerError:
        """The daemon's refusal of *specs*, in terms of this file and its keys."""
        faults: Any = error.details.get("faults", ())
        lines = [self.refusal(specs[each["number"] - 1]["id"], each) for each in faults]
        return SchedulerError("\n".join(lines), error.code) if lines else error

    def refusal(self, job_id: str, fault: Data) -> str:
        place = f"{self._key_for(job_id, fault['field'])}: " if fault["field"] else ""
        return self._about(job_id, place + fault["cause"])

    def _key_for(self, job_id: str, field: str) -> str:
        if field == "schedule" and (row := row_for(self._options_of(job_id))):
            return row.leader.key
        return KEY_OF.get(field, field)

    def _about(self, job_id: str, cause: str) -> str:
        return f"{self.name}: job {quoted(job_id)}: {cause}"

    def _spec(self, job_id: str, stored: Stored) -> Data:
        if not job_id:
            raise ValueError("the table's name, which is the id, is empty")
        options = self._options_of(job_id)
        if "command" not in options:
            raise ValueError("command: it is required")
        if (row := row_for(options)) and (refusal := row.refusal_in_a_file()):
            raise ValueError(refusal)
        try:
            schedule = for_new_job(options, str)
        except _FAULTS:
            # A schedule that is stored and unchanged is not judged again.
            if not ((old := stored(job_id)) and _are_keys_of(options, old["schedule"])):
                raise
            schedule = old["schedule"]
        return {"name": job_id} | new_job(options, self.start, str, schedule)

    def _options_of(self, job_id: str) -> Data:
        """The keys of a job's table, laid over the defaults."""
        own = _options(self.tables[job_id])
        refused = {key: None for key in own if own[key] is None}
        defaults = usable_defaults(_set(self.defaults | refused), _set(own))
        options = {"id": job_id} | defaults | own
        if own.get("env") and defaults.get("env"):
            options["env"] = defaults["env"] | own["env"]
        # A cwd of None stays, so that no program is sought beside the file.
        return {k: v for k, v in options.items() if v is not None or k == "cwd"}


def _are_keys_of(options: Data, schedule: Data) -> bool:
    when = {key: options[key] for key in options.keys() & OPTIONS}
    return any(when == keys for _, keys in spellings(schedule))


def _check_top(key: str, value: object) -> None:
    if key in ("jobs", "defaults") and not isinstance(value, dict):
        raise ValueError(f"{key}: must be a table, such as [defaults] or [jobs.backup]")
    if key not in ("jobs", "defaults", "notify"):
        hint = did_you_mean(key, ("jobs", "defaults", "notify"))
        if key in _READERS or not hint:
            hint = "; a job's keys go under [jobs.ID], or under [defaults]"
        raise ValueError(f"unknown key {quoted(key)}{hint}")


def _options(table: object) -> Data:
    """Read a table's keys. One that does without a default by ``false`` gets None."""
    if not isinstance(table, dict):
        raise ValueError("must be a table, such as [jobs.backup]")
    options = {}
    for key, value in table.items():
        if key in _REFUSED:
            raise ValueError(f"{key}: {_REFUSED[key]}")
        if key not in _READERS:
            hint = did_you_mean(key, _READERS)
            if isinstance(value, dict) and ("command" in value or "'env'" not in hint):
                hint = '; an id with a dot needs quotes, as in [jobs."db.dump"]'
            raise ValueError(f"unknown key {quoted(key)}{hint}")
        if key == "notify" and not isinstance(value, bool):
            raise ValueError(
                "notify: must be true or false here; the notifier is set above the "
                "first table"
            )
        is_unset = value is False and (key in OPTIONS or _READERS[key] is not _flag)
        value = None if is_unset else _within(key, _READERS[key], value)
        if key.startswith("no_"):
            key, value = key.removeprefix("no_"), not value
            if table.get(key, value) != value:
                raise ValueError(f"no_{key} can't go with {key}")
        options[key] = value
    return options


def _set(options: Data) -> Data:
    return {key: value for key, value in options.items() if value is not None}


def _within(place: str, read: Callable[[Any], Any], value: object) -> Any:
    try:
        return read(value)
    except _FAULTS as error:
        raise ValueError(f"{place}: {error}") from None


def _text(value: object) -> str:
    if not isinstance(value, str):
        raise ValueError("must be text, in quotes")
    return value


def _as_typed(value: object) -> str:
    """What needs no quotes in TOML, as it would be typed after an option."""
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, list | dict):
        raise ValueError("must be a single value")
    return str(value).lower() if isinstance(value, bool) else str(value)


def _flag(value: object) -> bool:
    if not isinstance(value, bool):
        raise ValueError("must be true or false, with no quotes")
    return value


def _argv(value: object) -> list[str]:
    if isinstance(value, str):
        if len(value) > LARGEST_JOB:  # Splitting takes much time and memory.
            raise ValueError(OVER_A_JOB)
        return values.argv(value)
    if not isinstance(value, list) or not all(isinstance(w, str) for w in value):
        raise ValueError("must be words in quotes, or an array with each in quotes")
    if not value:
        raise ValueError("the command is empty")
    return value


def _variables(value: object) -> dict[str, str]:
    if not isinstance(value, dict):
        raise ValueError('must be a table, such as { LANG = "C" }')
    # A decimal or a date needs quotes, since parsing it would lose its spelling.
    return {
        name: _within(quoted(name), _as_typed if isinstance(each, int) else _text, each)
        for name, each in value.items()
    }


def _schedule_value(option: Option, value: object) -> object:
    if not (isinstance(value, dict) and option.table_keys):
        return option.convert(_as_typed(value))
    if value.keys() != set(option.table_keys):
        raise ValueError(f"a table here has the keys {' and '.join(option.table_keys)}")
    return {key: _within(key, _text, each) for key, each in value.items()}


def _reader_for(option: Option) -> Callable[[object], object]:
    read = _flag if option.metavar is None else partial(_schedule_value, option)
    return _one_or_more(read) if option.is_repeated else read


def _notifier(value: object) -> str | list[str] | None:
    if value is None or value in (DESKTOP, OFF):
        return value
    slip = did_you_mean(value, (DESKTOP, OFF)) if isinstance(value, str) else ""
    if slip or isinstance(value, bool) or not value:
        raise ValueError(f'must be "{DESKTOP}", "{OFF}" or a command as an array{slip}')
    return _argv(value)


def _number(value: object) -> int:
    return whole_number(_as_typed(value))


def _one_or_more(read: Callable[[object], object]) -> Callable[[object], object]:
    return lambda value: [*map(read, value if isinstance(value, list) else [value])]


_BY_FORM: dict[Form, Callable[[object], object]] = {
    Form.TEXT: _text,
    Form.DIRECTORY: _text,
    Form.DURATION: lambda value: duration(_as_typed(value)),
    Form.NUMBER: _number,
    Form.NUMBERS: _one_or_more(_number),
    Form.ARGV: _argv,
    Form.VARIABLES: _variables,
    Form.FLAG: _flag,
}
_READERS = {key: _BY_FORM[SETTINGS[field].form] for key, field in FIELD_OF.items()}
_READERS |= {f"no_{key}": _flag for key, read in _READERS.items() if read is _flag}
_READERS |= {"persistent": _flag, "disabled": _flag}
_READERS |= {k: _reader_for(each) for k, each in OPTIONS.items() if k not in _REFUSED}
