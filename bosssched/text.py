"""Text for people: users' own made safe to print, and numbers in their units."""

from __future__ import annotations

import re

TYPE_CHECKING = False  # Most commands load this module, so it imports little.
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Mapping
    from typing import Any

UNLIMITED = 2**31 - 1  # The largest number in a job.

# Controls, line separators, bidirectional overrides and lone surrogates.
_UNPRINTABLE = r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
_LONGEST_QUOTE = 80
_UNITS = (("y", 365 * 86400), ("d", 86400), ("h", 3600), ("m", 60), ("s", 1))
# What other tools call our commands and settings, as _plain spells them.
_OTHER_NAMES = {
    "add": ("create",),
    "list": ("ls",),
    "remove": ("rm", "delete"),
    "runnow": ("run",),
    "stop": ("kill",),
    "resume": ("unpause",),
    "command": ("cmd", "argv", "exec", "run", "script"),
    "cwd": ("dir", "directory", "workdir", "workingdir", "workingdirectory"),
    "env": ("environment",),
    "tz": ("timezone", "zone"),
    "at": ("time",),
    "schedule": ("time", "cron"),
    "every": ("interval",),
    "expr": ("expression",),
    "atboot": ("boot", "onboot", "reboot"),
    "notify": ("notifier", "notifications"),
    "maxfailures": ("maxconsecutivefailures",),
    "maxconsecutivefailures": ("maxfailures",),
}


def printable(text: str, keep: str = "", quote: Callable[[str], str] = ascii) -> str:
    """Spell out, as *quote* does, every control character that is not in *keep*."""
    return re.sub(
        _UNPRINTABLE,
        lambda found: found[0] if found[0] in keep else quote(found[0])[1:-1],
        text,
    )


def quoted(text: str) -> str:
    """*text* in quotes, on one line of reasonable length."""
    cut = "..." if len(text) > _LONGEST_QUOTE else ""
    return f"'{printable(text[:_LONGEST_QUOTE])}{cut}'"


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """The end of a message that offers a choice, if just one is likely meant."""
    typed, stem = _plain(word), _stem(_plain(word))
    spellings = {choice: _plain(choice) for choice in choices}
    surest_first: tuple[Callable[[str], bool], ...] = (
        lambda each: each == typed,
        lambda each: _stem(each) == stem,
        lambda each: typed in _OTHER_NAMES.get(each, ()),
        lambda each: _is_slip(typed, each) or _is_slip(stem, _stem(each)),
        lambda each: len(typed) >= 3 and each.startswith(typed),
    )
    for fits in surest_first if typed else ():
        if meant := [choice for choice, each in spellings.items() if fits(each)]:
            return f"; did you mean {quoted(meant[0])}?" if len(meant) == 1 else ""
    return ""


def _plain(word: str) -> str:
    return word.lower().replace("-", "").replace("_", "").replace(" ", "")


def _stem(word: str) -> str:
    """Without a plural's ending or the unit of a duration."""
    return word.removesuffix("s").removesuffix("second").removesuffix("sec")


def _is_slip(typed: str, word: str) -> bool:
    """Whether one letter is swapped, doubled, dropped, added or wrong."""
    if abs(len(typed) - len(word)) > 1:
        return False
    same = 0
    while same < len(word) and typed[same : same + 1] == word[same]:
        same += 1
    one, other = typed[same:], word[same:]
    if one[:1].isdigit() or other[:1].isdigit():
        return False  # Another number is another job, as with db1 and db2.
    before = word[:same][-1:]
    if other == one[1::-1] + one[2:] or one == before + other or other == before + one:
        return True
    # The other slips turn a short word into another: top and stop, last and list.
    if same == 0 and len(word) < 6:
        return False
    if one == other[1:]:
        return len(word) >= 4
    return len(typed) >= 5 and one[1:] in (other, other[1:])


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")


def span(seconds: float) -> str:
    """The two largest units, as in ``3h 20m``; decimals only for a short time."""
    if 0 < seconds < 0.9995:
        return f"{max(1, seconds * 1000):.0f}ms"
    if seconds < 10:
        return f"{round(seconds, 1):g}s"
    return " ".join(filter(None, _in_units(round(seconds), _UNITS)[:2]))


def exact_span(seconds: int) -> str:
    """A job's number of seconds as it could be typed, as in ``1h30m``."""
    if seconds >= UNLIMITED:
        return "unlimited"
    return "".join(_in_units(seconds, _UNITS[1:])) or "0s"


def summary(ending: Mapping[str, Any]) -> str:
    """One phrase for a record or an outcome, such as ``failed, exit 3``.

    Its numbers come from fields, and never from the ``detail``, which may quote a job's
    output. It takes JSON data, so that the CLI need not load the model for it.
    """
    status, detail = str(ending["status"]), _detail(ending)
    if status == "skipped":
        return detail or status  # The detail of a skip names the status itself.
    if status == "failed" and ending["exit_code"] is not None:
        status += f", exit {ending['exit_code']}"
    elif status == "failed" and ending["signal"] is not None:
        status += f", signal {ending['signal']}"
    return f"{status}: {detail}" if detail else status


def _detail(ending: Mapping[str, Any]) -> str | None:
    """An ending that passed a limit gives its numbers in people's units."""
    if ending.get("limit_seconds") is None:
        detail: str | None = ending["detail"]
        return detail
    limit = exact_span(ending["limit_seconds"])
    if ending["status"] == "timeout":
        words = f"timed out after {limit}"
    else:
        late = span(ending.get("late_seconds") or 0)
        words = f"skipped: too late ({late} past its slot, and the limit is {limit})"
    return f"{words}; {ending['note']}" if ending.get("note") else words


def _in_units(seconds: int, units: tuple[tuple[str, int], ...]) -> list[str]:
    """From the largest unit that is needed; empty for one that counts 0."""
    parts: list[str] = []
    for unit, size in units:
        number, seconds = divmod(seconds, size)
        if number or parts:
            parts.append(f"{number}{unit}" if number else "")
    return parts
