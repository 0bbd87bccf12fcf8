"""Turns the options that say when a job runs into a schedule, and back.

This module names no particular syntax, so a new one in ``schedule_kinds`` needs no
change here. Throughout, *format_key* formats an option's key for an error message, and
*fetch_schedule* asks the daemon for the current schedule of the job being updated.
"""

from collections.abc import Callable, Iterator

from bosssched.errors import UsageError
from bosssched.model.schedule import LOCAL
from bosssched.options import value_parsing
from bosssched.options.schedule_kinds import (
    NEVER,
    SYNTAXES,
    ScheduleSyntax,
    get_members,
)
from bosssched.options.stored_times import find_times_of_day
from bosssched.options.value_parsing import JsonObject, Options

_MAIN_OPTIONS = {syntax.main_option.key: syntax.main_option for syntax in SYNTAXES}
_EXTRA_OPTIONS = {
    option.key: option for syntax in SYNTAXES for option in syntax.extra_options
}
OPTIONS = _MAIN_OPTIONS | _EXTRA_OPTIONS  # Every option about the schedule, by key.


def find_syntax(
    options: Options, format_key: Callable[[str], str] = str
) -> ScheduleSyntax | None:
    """Return the syntax that *options* use, or None if they give no schedule."""
    syntaxes = (syntax_class(options, format_key) for syntax_class in SYNTAXES)
    return next((syntax for syntax in syntaxes if syntax.matches()), None)


def build_schedule(options: Options, format_key: Callable[[str], str]) -> JsonObject:
    """Return the schedule of a new job, or raise UsageError if *options* give none."""
    _check_needed_options(options, format_key)
    syntax = find_syntax(options, format_key)
    zone = _get_valid_zone(options, format_key)
    if syntax is None:
        if options.get("at_boot"):
            return NEVER
        choices = ", ".join(
            format_key(key)
            for key, option in _MAIN_OPTIONS.items()
            if not option.job_file_error
        )
        raise UsageError(
            f"say when the job runs, with {choices} or {format_key('at_boot')}"
        )
    return _check_and_build(syntax, zone or LOCAL)


def build_schedule_change(
    options: Options, format_key: Callable[[str], str]
) -> JsonObject | None:
    """Return the ``schedule`` to send in an update, or None if it does not change.

    The result has no zone unless *options* give one, so that the job keeps its own.
    """
    _check_needed_options(options, format_key)
    zone = _get_valid_zone(options, format_key)
    if syntax := find_syntax(options, format_key):
        return _check_and_build(syntax, zone)
    return {"tz": zone} if zone else None


def add_stored_times(
    options: JsonObject,
    fetch_schedule: Callable[[], JsonObject],
    format_key: Callable[[str], str],
) -> JsonObject:
    """Add the job's times of day to an update that gives new days and no time."""
    if "at" in options or not ((syntax := find_syntax(options)) and syntax.sets_days()):
        return options
    # Reject mistyped options first, since that needs no daemon. Leave "from" out of
    # this check, because the "at" that it needs has not been added yet.
    complete_options = _omit_keys(options, _find_keys_with_unmet_needs(options))
    build_schedule_change(complete_options, format_key)
    times = find_times_of_day(fetch_schedule(), options.get("tz", LOCAL))
    return options | {"at": [time.isoformat() for time in times]} if times else options


def add_stored_zone(
    options: JsonObject, fetch_schedule: Callable[[], JsonObject]
) -> JsonObject:
    """Add the job's zone to an update that has a day such as ``today`` and no zone.

    The job keeps its zone, so ``today`` must mean the date in that zone.
    """
    if "tz" in options or not (
        (syntax := find_syntax(options)) and syntax.needs_zone()
    ):
        return options
    zones = {member.get("tz") for member in get_members(fetch_schedule())} - {None}
    return options | {"tz": zones.pop()} if len(zones) == 1 else options


def check_schedule_update(
    options: Options, fetch_schedule: Callable[[], JsonObject]
) -> None:
    """Raise UsageError if an update's *options* don't suit the job's schedule."""
    if syntax := find_syntax(options):
        syntax.check_update(fetch_schedule)
    elif "tz" in options:
        members = get_members(fetch_schedule())
        if not any("tz" in member for member in members):
            raise UsageError("--tz: this job's schedule has no time zone to change")


def select_applicable_defaults(defaults: Options, own: Options) -> JsonObject:
    """Return a file's *defaults*, without those that don't suit a job's *own* options.

    For example, a job with ``every = "45m"`` gets no default ``cron``, ``at`` or
    ``tz``.
    """
    kept = dict(defaults)
    # A job's own schedule replaces the default one. But at = "9am" is not a whole
    # schedule in a file, so such a job keeps a default such as every = "day".
    if (syntax := find_syntax(own)) and not syntax.find_job_file_error():
        # "at" is both a main and an extra option, so it stays for now.
        kept = _omit_keys(kept, _MAIN_OPTIONS.keys() - _EXTRA_OPTIONS.keys())
    if syntax := find_syntax({**kept, **own}):
        kept = _omit_keys(kept, _EXTRA_OPTIONS.keys() - _get_allowed_keys(syntax))
    return _omit_keys(kept, _find_keys_with_unmet_needs({**kept, **own}))


def find_equivalent_options(
    schedule: JsonObject,
) -> Iterator[tuple[type[ScheduleSyntax], JsonObject]]:
    """Yield each syntax that can express *schedule*, with options, simplest first."""
    for syntax in SYNTAXES:
        if schedule["kind"] in syntax.kinds and (
            options := syntax.to_options(schedule)
        ):
            yield syntax, options


def _check_and_build(syntax: ScheduleSyntax, zone: str | None) -> JsonObject:
    """Return the schedule, or raise UsageError for an option of another syntax."""
    for key in OPTIONS:
        if key in syntax.options and key not in _get_allowed_keys(syntax):
            raise UsageError(syntax.explain_conflict(key))
    return syntax.to_schedule(zone)


def _check_needed_options(options: Options, format_key: Callable[[str], str]) -> None:
    """Raise UsageError if an option is given without the others that it needs."""
    for key in _find_keys_with_unmet_needs(options):
        needed = " and ".join(map(format_key, OPTIONS[key].needs))
        raise UsageError(f"{format_key(key)} needs {needed}")


def _find_keys_with_unmet_needs(options: Options) -> set[str]:
    """Return the keys that lack options which they need, as ``from`` needs ``at``."""
    return {
        key
        for key in options.keys() & OPTIONS
        if set(OPTIONS[key].needs) - options.keys()
    }


def _get_valid_zone(options: Options, format_key: Callable[[str], str]) -> str | None:
    """Return the ``tz`` option or None. An unknown zone is an error even if unused."""
    zone: str | None = options.get("tz")
    if zone is not None and zone != LOCAL:
        value_parsing.parse_zone_name(zone, format_key("tz"))
    return zone


def _get_allowed_keys(syntax: ScheduleSyntax) -> set[str]:
    return {option.key for option in (syntax.main_option, *syntax.extra_options)}


def _omit_keys(options: JsonObject, keys: set[str]) -> JsonObject:
    return {key: value for key, value in options.items() if key not in keys}
