"""Text for people: users' own made safe to print, and numbers in their units."""

from __future__ import annotations

import re

TYPE_CHECKING = False  # Most commands load this module, so it imports little.
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from typing import Any

UNLIMITED = 2**31 - 1  # The largest number in a job.

# Controls, line separators, bidirectional overrides and lone surrogates.
_UNPRINTABLE = r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
_LONGEST_QUOTE = 80
_UNITS = (("y", 365 * 86400), ("d", 86400), ("h", 3600), ("m", 60), ("s", 1))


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
    """The end of a message that offers the nearest choice, if one is near."""
    import difflib

    by_lower_case = {choice.lower(): choice for choice in choices}
    word = word[:_LONGEST_QUOTE].lower()
    nearest = difflib.get_close_matches(word, by_lower_case, n=1) or [
        choice for choice in by_lower_case if word and choice.startswith(word)
    ]
    return f"; did you mean {quoted(by_lower_case[nearest[0]])}?" if nearest else ""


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


def summary(ending: dict[str, Any]) -> str:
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


def _detail(ending: dict[str, Any]) -> str | None:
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
