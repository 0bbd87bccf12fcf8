"""Time zones by IANA name, and the machine's own."""

import pkgutil
from datetime import tzinfo
from difflib import get_close_matches
from functools import cache
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import tzdata  # type: ignore[import-untyped]

from .errors import CronError, quote

_LONGER_THAN_ANY_NAME = 64


def load_zone(name: str) -> ZoneInfo:
    """The zone with exactly this IANA name."""
    # ZoneInfo alone would open any file under its search path, and in any
    # case where the file system allows that.
    if name not in _zone_names():
        nearest = _nearest_name(name)
        hint = (
            f"did you mean {nearest!r}?"
            if nearest
            else "use an IANA name such as 'Europe/Berlin' or 'UTC'"
        )
        raise CronError(f"unknown time zone {quote(name)}; {hint}")
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, OSError, ValueError) as error:
        raise CronError(f"can't load time zone {name!r}: {error}") from error


def local_zone() -> tzinfo:
    """The machine's zone as it is set now, which may have no name."""
    import tzlocal  # Slow to import, and most callers name their zone.

    try:
        zone = tzlocal.reload_localzone()
    except (LookupError, OSError, ValueError) as error:
        raise _unknown_local_zone() from error
    # A zone read straight from a file would equal no other.
    return load_zone(str(zone)) if str(zone) in _zone_names() else zone


def local_zone_name() -> str:
    """The IANA name of the machine's zone."""
    name = str(local_zone())
    if name not in _zone_names():
        raise _unknown_local_zone()
    return name


def _unknown_local_zone() -> CronError:
    return CronError(
        "can't tell this machine's time zone from TZ or the system's settings; "
        "name one, such as 'Europe/Berlin'"
    )


@cache
def _zone_names() -> frozenset[str]:
    # zoneinfo.available_timezones() opens every file of the system's database.
    listing = pkgutil.get_data(tzdata.__name__, "zones")
    assert listing is not None
    return frozenset(listing.decode().split())


def _nearest_name(text: str) -> str | None:
    wanted = text[:_LONGER_THAN_ANY_NAME].strip().lower().replace(" ", "_")
    names = sorted(_zone_names())
    # Etc/GMT+2 is two hours behind UTC, so it is no answer to "GMT+2".
    cities = (name for name in names if not name.startswith("Etc/"))
    spellings = {name.rpartition("/")[2].lower(): name for name in cities}
    spellings |= {name.lower(): name for name in names}
    if len(wanted) <= len("CEST") or any(map(str.isdigit, wanted)):
        # A near miss of an abbreviation or an offset is another zone altogether.
        return spellings.get(wanted)
    close = get_close_matches(wanted, spellings, n=1, cutoff=0.75)
    return spellings[close[0]] if close else None
