"""Turns the options that say when a job runs into a schedule, and back.

These rules hold for every row of the table in ``schedule_kinds``, and name none, so
that a new row needs no change here.
"""

from collections.abc import Callable, Iterator

from bosssched.errors import UsageError
from bosssched.model.schedule import LOCAL
from bosssched.options import values
from bosssched.options.schedule_kinds import NEVER, ROWS, Row, members_of
from bosssched.options.stored_times import find_times_of_day
from bosssched.options.values import Data, Options

_LEADERS = {row.leader.key: row.leader for row in ROWS}
_COMPANIONS = {each.key: each for row in ROWS for each in row.companions}
OPTIONS = _LEADERS | _COMPANIONS


def row_for(given: Options, spell: Callable[[str], str] = str) -> Row | None:
    """The row that these options ask for, if they say when a job runs."""
    rows = (row(given, spell) for row in ROWS)
    return next((row for row in rows if row.is_meant()), None)


def for_new_job(given: Options, spell: Callable[[str], str]) -> Data:
    _check_needs(given, spell)
    row = row_for(given, spell)
    zone = _zone(given, spell)
    if row is None:
        if given.get("at_boot"):
            return NEVER
        ways = [spell(k) for k, each in _LEADERS.items() if not each.refusal_in_a_file]
        raise UsageError(f"say when it runs: {', '.join(ways)} or {spell('at_boot')}")
    return _read(row, zone or LOCAL)


def as_change(given: Options, spell: Callable[[str], str]) -> Data | None:
    """The change names no zone unless one is given, so that the job keeps its own."""
    _check_needs(given, spell)
    zone = _zone(given, spell)
    if row := row_for(given, spell):
        return _read(row, zone)
    return {"tz": zone} if zone else None


def with_stored_times(
    given: Data, stored: Callable[[], Data], spell: Callable[[str], str]
) -> Data:
    """Add the job's times of day to an update that gives new days and no time."""
    if "at" in given or not ((row := row_for(given)) and row.sets_days()):
        return given
    # Refuse mistyped options first, since that needs no daemon.
    as_change(_without(given, _in_need(given)), spell)
    times = find_times_of_day(stored(), given.get("tz", LOCAL))
    return given | {"at": [time.isoformat() for time in times]} if times else given


def with_stored_zone(given: Data, stored: Callable[[], Data]) -> Data:
    """A day such as ``today`` is that of the zone which an update leaves the job in."""
    if "tz" in given or not ((row := row_for(given)) and row.reads_the_zone()):
        return given
    zones = {each.get("tz") for each in members_of(stored())} - {None}
    return given | {"tz": zones.pop()} if len(zones) == 1 else given


def check_change(given: Options, stored: Callable[[], Data]) -> None:
    """Refuse options that don't suit the schedule which *stored* fetches."""
    if row := row_for(given):
        row.check_change(stored)
    elif "tz" in given and not any("tz" in each for each in members_of(stored())):
        raise UsageError("--tz: this job's schedule has no zone to change")


def usable_defaults(defaults: Options, own: Options) -> Data:
    """A file's *defaults*, less those that a job's *own* schedule has no use for."""
    kept = dict(defaults)
    # Keys that a file can't have alone, such as a time of day, need a default's help.
    if (row := row_for(own)) and not row.refusal_in_a_file():
        kept = _without(kept, _LEADERS.keys() - _COMPANIONS.keys())
    if row := row_for({**kept, **own}):
        kept = _without(kept, _COMPANIONS.keys() - _keys_of(row))
    return _without(kept, _in_need({**kept, **own}))


def spellings(schedule: Data) -> Iterator[tuple[type[Row], Data]]:
    """Each row that can write this schedule, with its options, the plainest first."""
    for row in ROWS:
        if schedule["kind"] in row.kinds and (options := row.write(schedule)):
            yield row, options


def _read(row: Row, zone: str | None) -> Data:
    for key in OPTIONS:
        if key in row.given and key not in _keys_of(row):
            other = row.name() if key in _COMPANIONS else row.spell(row.leader.key)
            raise UsageError(f"{row.spell(key)} can't go with {other}")
    return row.read(zone)


def _check_needs(given: Options, spell: Callable[[str], str]) -> None:
    for key in _in_need(given):
        needed = " and ".join(map(spell, OPTIONS[key].needs))
        raise UsageError(f"{spell(key)} needs {needed}")


def _in_need(given: Options) -> set[str]:
    """The options that were given without those that they need."""
    return {k for k in given.keys() & OPTIONS if {*OPTIONS[k].needs} - given.keys()}


def _zone(given: Options, spell: Callable[[str], str]) -> str | None:
    """The zone that was given. A mistyped one is refused even if it is not needed."""
    zone: str | None = given.get("tz")
    if zone is not None and zone != LOCAL:
        values.zone_name(zone, spell("tz"))
    return zone


def _keys_of(row: Row) -> set[str]:
    return {each.key for each in (row.leader, *row.companions)}


def _without(options: Data, keys: set[str]) -> Data:
    return {key: value for key, value in options.items() if key not in keys}
