"""Loads time zones by their exact IANA names, and finds the name of the machine's zone.

Only IANA names are accepted, because a name means the same on every machine, which a
path or an abbreviation does not.
"""

import os
import re
import sys
from contextlib import suppress
from functools import cache, lru_cache
from typing import TYPE_CHECKING

import tzdata  # type: ignore[import-untyped]

from .errors import CronError, quote

# zoneinfo is imported on first use, since many programs that load this module need only
# the names.
if TYPE_CHECKING:
    from zoneinfo import ZoneInfo

_LOCALTIME = "/etc/localtime"
_TIMEZONE = "/etc/timezone"
_MAX_SYMLINKS = 8
_MAX_ZONE_FILE_BYTES = 2**16
_MAX_NAME_LENGTH = 64  # Longer than any IANA name.

# Fixed-offset zones that people mistake for a place's time. Each has its real offset,
# and the zone that follows that place's clocks.
_FIXED_ZONES = {
    "EST": ("UTC-05:00", "America/New_York"),
    "MST": ("UTC-07:00", "America/Denver"),
    "HST": ("UTC-10:00", "Pacific/Honolulu"),
    **dict.fromkeys(
        ("GMT", "GMT0", "GMT+0", "GMT-0", "Greenwich"), ("UTC", "Europe/London")
    ),
}


def load_zone(name: str) -> "ZoneInfo":
    """Return the zone with exactly this IANA name, or raise `CronError`."""
    import zoneinfo

    # ZoneInfo alone would open any file under its search path, and would ignore upper
    # and lower case on a file system that does.
    if not is_known_zone(name):
        raise CronError(
            f"unknown time zone {quote(name)}; {_advise_on_unknown_zone(name)}", "tz"
        )
    try:
        return zoneinfo.ZoneInfo(name)
    except (zoneinfo.ZoneInfoNotFoundError, OSError, ValueError) as error:
        raise CronError(f"can't load time zone {name!r}: {error}", "tz") from error


def is_known_zone(name: str) -> bool:
    """Return whether *name* is exactly an IANA name."""
    return name in _load_zone_names()


def find_zone_warning(name: str) -> str | None:
    """Return a warning if the zone's name is misleading, as EST and Etc/GMT+2 are."""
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


def find_local_zone_name() -> str:
    """Return the IANA name of the machine's zone, as it is set at this moment.

    The setting is TZ, or else /etc/localtime. Raise `CronError` if no zone fits it.
    """
    setting = os.environ.get("TZ", _LOCALTIME).removeprefix(":") or "UTC"
    if setting in _load_zone_names():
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
        name = _find_zone_by_symlink(setting) or _find_zone_by_content(
            _read_file(setting), _read_file(_TIMEZONE)
        )
    else:  # A POSIX rule, such as UTC0.
        name = _find_zone_by_content(os.fsencode(setting), b"")
    if name is None:
        raise CronError(
            f"can't tell this machine's time zone from {quote(setting)}; "
            "name one, such as 'Europe/Berlin'",
            "tz",
        )
    return name


def _find_zone_by_symlink(path: str) -> str | None:
    """Follow symlinks from `path` until one names a zone, and return that name."""
    # Not realpath(): the zone database has links of its own, such as from Oslo to
    # Berlin.
    with suppress(OSError):
        for _ in range(_MAX_SYMLINKS):
            # Such as /usr/share/zoneinfo/Europe/Oslo or .../zoneinfo/posix/UTC.
            match = re.fullmatch(r".*/zoneinfo[^/]*/+(?:posix/|right/)?(.+)", path)
            if match and match[1] in _load_zone_names():
                return match[1]
            path = os.path.join(os.path.dirname(path), os.readlink(path))
    return None


@lru_cache(maxsize=1)
def _find_zone_by_content(content: bytes, hint: bytes) -> str | None:
    """Return the name of the zone whose file equals `content`, or has the same rule.

    A zone file's last line is the POSIX rule for its future clock changes, and
    `content` may be only such a rule. Among equally good zones, the one that `hint`
    (the content of /etc/timezone) names wins, and then UTC.
    """
    import zoneinfo

    rule = content.splitlines()[-1:]
    preferred = (hint.strip().decode(errors="replace"), "UTC")
    # Each match is a sort key, in which False comes first, that ends with the name.
    matches = [
        (data != content, name != preferred[0], name not in preferred, name)
        for directory in (*zoneinfo.TZPATH, f"{tzdata.__path__[0]}/zoneinfo")
        if os.path.isdir(directory)
        for name in _load_zone_names()
        if (data := _read_file(f"{directory}/{name}"))
        and data.rsplit(None, 1)[-1:] == rule
    ]
    return min(matches)[-1] if matches else None


def _read_file(path: str) -> bytes:
    """Return the file's first 64 KiB, or nothing if it can't be read."""
    with suppress(OSError), open(path, "rb") as file:
        return file.read(_MAX_ZONE_FILE_BYTES)
    return b""


@cache
def _load_zone_names() -> frozenset[str]:
    """Return every IANA zone name, from the list in the tzdata package."""
    # Not zoneinfo.available_timezones(), which opens every file of the system's
    # database.
    with open(f"{tzdata.__path__[0]}/zones", encoding="ascii") as listing:
        return frozenset(listing.read().split())


def _advise_on_unknown_zone(typed: str) -> str:
    """Return the advice that ends the error about an unknown zone name."""
    if suggestion := _suggest_zone(typed[:_MAX_NAME_LENGTH]):
        return f"did you mean {suggestion!r}?"
    advice = (
        "use an IANA name, which is a region and a large city with the same time "
        "(/usr/share/zoneinfo lists them)"
    )
    with suppress(CronError):
        advice += f"; this machine's is {find_local_zone_name()!r}"
    return advice


def _suggest_zone(typed: str) -> str | None:
    """Return the zone that `typed` is a misspelling of, or None.

    The match is strict, so that another place with a similar name is never suggested.
    """
    exact, by_initials = _index_zone_spellings()
    spelling = _normalize_name(typed)
    if spelling in exact:
        return exact[spelling]
    region, city = spelling.partition("/")[0], spelling.rpartition("/")[2]
    if "/" in spelling and city.isalpha():
        for zone_region, zone_city, name in by_initials.get(region[:1] + city[0], ()):
            if _is_within_one_typo(city, zone_city) and _is_within_one_typo(
                region, zone_region
            ):
                return name
    return None


@cache
def _index_zone_spellings() -> tuple[
    dict[str, str], dict[str, list[tuple[str, str, str]]]
]:
    """Build two indexes of the zone names, with normalized keys.

    The first maps a whole name, or a city alone, to its zone. The second maps the
    initials of a region and a city to a list of (region, city, zone).
    """
    exact: dict[str, str] = {}
    by_initials: dict[str, list[tuple[str, str, str]]] = {}
    for name in sorted(_load_zone_names()):
        region, *rest = _normalize_name(name).split("/")
        # Etc/GMT+2 is two hours behind UTC, so it must not be suggested for "GMT+2".
        if rest and region != "etc":
            city = rest[-1]
            exact[city] = name
            by_initials.setdefault(region[0] + city[0], []).append((region, city, name))
    return exact | {
        _normalize_name(name): name for name in _load_zone_names()
    }, by_initials


def _normalize_name(name: str) -> str:
    """Lower-case a zone name, and drop its spaces, underscores and hyphens.

    A minus before a digit stays, and a backslash becomes a slash.
    """
    return re.sub(r"[\s_]|-(?![0-9])", "", name.lower().replace("\\", "/"))


def _is_within_one_typo(typed: str, word: str) -> bool:
    """Return whether at most one letter is missing, extra, wrong or swapped."""
    if abs(len(typed) - len(word)) > 1:
        return False
    prefix_length = 0
    while (
        prefix_length < len(word)
        and typed[prefix_length : prefix_length + 1] == word[prefix_length]
    ):
        prefix_length += 1
    typed_rest, word_rest = typed[prefix_length:], word[prefix_length:]
    # After the common prefix: an extra letter, two swapped letters, or a missing one.
    if (
        word_rest in (typed_rest[1:], typed_rest[1::-1] + typed_rest[2:])
        or typed_rest == word_rest[1:]
    ):
        return True
    # A wrong letter. In a short word only a vowel counts as a typo, because another
    # consonant makes another place: China, Chita.
    are_vowels = set(typed_rest[:1] + word_rest[:1]) <= set("aeiouy")
    return typed_rest[1:] == word_rest[1:] and (are_vowels or len(word) > 5)
