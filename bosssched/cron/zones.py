"""A zone goes by its exact IANA name, and so does the machine's own.

A name means the same on every machine, which a path or an abbreviation does not.
"""

import os
import pkgutil
import re
import sys
import zoneinfo
from contextlib import suppress
from functools import cache, lru_cache
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import tzdata  # type: ignore[import-untyped]

from .errors import CronError, quote

_LOCALTIME = "/etc/localtime"
_TIMEZONE = "/etc/timezone"
_MOST_LINKS = 8
_LARGEST_ZONE_FILE = 2**16
_LONGER_THAN_ANY_NAME = 64

# Names that people take for a place: what each is, and the place's own zone.
_FIXED_ZONES = {
    "EST": ("UTC-05:00", "America/New_York"),
    "MST": ("UTC-07:00", "America/Denver"),
    "HST": ("UTC-10:00", "Pacific/Honolulu"),
    **dict.fromkeys(
        ("GMT", "GMT0", "GMT+0", "GMT-0", "Greenwich"), ("UTC", "Europe/London")
    ),
}


def load_zone(name: str) -> ZoneInfo:
    """The zone with exactly this IANA name."""
    # ZoneInfo alone would open any file under its search path, and in any
    # case where the file system allows that.
    if name not in _zone_names():
        raise CronError(f"unknown time zone {quote(name)}; {_advice(name)}", "tz")
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, OSError, ValueError) as error:
        raise CronError(f"can't load time zone {name!r}: {error}", "tz") from error


def zone_warning(name: str) -> str | None:
    """What a zone really is, if its name suggests something else."""
    if fixed := _FIXED_ZONES.get(name.removeprefix("Etc/")):
        offset, place = fixed
        return (
            f"time zone {name!r} is {offset} all year, with no daylight saving; "
            f"to follow a place's clocks, name it, such as {place!r}"
        )
    if match := re.fullmatch(r"Etc/GMT([+-])([0-9]{1,2})", name):
        sign, side = ("-", "behind") if match[1] == "+" else ("+", "ahead of")
        return (
            f"time zone {name!r} is UTC{sign}{int(match[2]):02}:00, {side} UTC: these "
            "names have their sign reversed, and no daylight saving; to follow a "
            "place's clocks, name it, such as 'Europe/Berlin'"
        )
    return None


def local_zone_name() -> str:
    """The IANA name of the machine's zone, as it is set at this moment."""
    setting = os.environ.get("TZ", _LOCALTIME).removeprefix(":") or "UTC"
    if setting in _zone_names():
        name: str | None = setting
    elif sys.platform == "win32":
        import tzlocal

        try:
            name = str(tzlocal.reload_localzone())
        except (LookupError, OSError, ValueError):
            name = None
    elif setting == _LOCALTIME and not os.path.lexists(setting):
        name = "UTC"
    elif os.path.isabs(setting):
        name = _linked_zone(setting) or _zone_like(_read(setting), _read(_TIMEZONE))
    else:  # A POSIX rule, such as UTC0.
        name = _zone_like(os.fsencode(setting), b"")
    if name is None:
        raise CronError(
            f"can't tell this machine's time zone from {quote(setting)}; "
            "name one, such as 'Europe/Berlin'",
            "tz",
        )
    return name


def _linked_zone(path: str) -> str | None:
    """The first zone that `path`, or a link on the way from it, names."""
    # One link at a time: the database's own links lead from Oslo to Berlin.
    with suppress(OSError):
        for _ in range(_MOST_LINKS):
            match = re.fullmatch(r".*/zoneinfo[^/]*/+(?:posix/|right/)?(.+)", path)
            if match and match[1] in _zone_names():
                return match[1]
            path = os.path.join(os.path.dirname(path), os.readlink(path))
    return None


@lru_cache(maxsize=1)
def _zone_like(content: bytes, hint: bytes) -> str | None:
    """The zone that `content` is a copy of, or else one with the same rule.

    A zone file's last line is the POSIX rule for its future clock changes.
    Among equally good zones, the one that `hint` names wins.
    """
    rule = content.splitlines()[-1:]
    preferred = (hint.strip().decode(errors="replace"), "UTC")
    matches = [
        (data != content, name != preferred[0], name not in preferred, name)
        for directory in (*zoneinfo.TZPATH, f"{tzdata.__path__[0]}/zoneinfo")
        if os.path.isdir(directory)
        for name in _zone_names()
        if (data := _read(f"{directory}/{name}")) and data.rsplit(None, 1)[-1:] == rule
    ]
    return min(matches)[-1] if matches else None


def _read(path: str) -> bytes:
    with suppress(OSError), open(path, "rb") as file:
        return file.read(_LARGEST_ZONE_FILE)
    return b""


@cache
def _zone_names() -> frozenset[str]:
    # zoneinfo.available_timezones() opens every file of the system's database.
    listing = pkgutil.get_data(tzdata.__name__, "zones")
    assert listing is not None
    return frozenset(listing.decode().split())


def _advice(typed: str) -> str:
    if meant := _zone_meant(typed[:_LONGER_THAN_ANY_NAME]):
        return f"did you mean {meant!r}?"
    advice = (
        "use an IANA name, which is a region and a large city with the same time "
        "(/usr/share/zoneinfo lists them)"
    )
    with suppress(CronError):
        advice += f"; this machine's is {local_zone_name()!r}"
    return advice


def _zone_meant(typed: str) -> str | None:
    """The zone that `typed` is a slip for, never one that only looks like it."""
    exact, by_initials = _spellings()
    spelling = _plain(typed)
    if spelling in exact:
        return exact[spelling]
    region, city = spelling.partition("/")[0], spelling.rpartition("/")[2]
    if "/" in spelling and city.isalpha():
        for its_region, its_city, name in by_initials.get(region[:1] + city[0], ()):
            if _one_slip_at_most(city, its_city) and _one_slip_at_most(
                region, its_region
            ):
                return name
    return None


@cache
def _spellings() -> tuple[dict[str, str], dict[str, list[tuple[str, str, str]]]]:
    """Zones by whole name or city, and by the initials of region and city."""
    exact: dict[str, str] = {}
    by_initials: dict[str, list[tuple[str, str, str]]] = {}
    for name in sorted(_zone_names()):
        region, *rest = _plain(name).split("/")
        # Etc/GMT+2 is two hours behind UTC, so it is no answer to "GMT+2".
        if rest and region != "etc":
            city = rest[-1]
            exact[city] = name
            by_initials.setdefault(region[0] + city[0], []).append((region, city, name))
    return exact | {_plain(name): name for name in _zone_names()}, by_initials


def _plain(name: str) -> str:
    """Without case or separators, though a minus before a digit stays."""
    return re.sub(r"[\s_]|-(?![0-9])", "", name.lower().replace("\\", "/"))


def _one_slip_at_most(typed: str, word: str) -> bool:
    """Whether at most one letter is missing, extra, wrong or swapped."""
    if abs(len(typed) - len(word)) > 1:
        return False
    same = 0
    while same < len(word) and typed[same : same + 1] == word[same]:
        same += 1
    one, other = typed[same:], word[same:]
    if other in (one[1:], one[1::-1] + one[2:]) or one == other[1:]:
        return True
    # In a short word, another consonant makes another place: China, Chita.
    vowels = set(one[:1] + other[:1]) <= set("aeiouy")
    return one[1:] == other[1:] and (vowels or len(word) > 5)
