"""Formats text for messages: escaped user input, typo hints, counts and durations."""

from __future__ import annotations

import re

TYPE_CHECKING = False  # Most commands load this module, so it imports little.
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Mapping
    from typing import Any

UNLIMITED = 2**31 - 1  # The largest number in a job. As a limit, it means no limit.

# Controls, line separators, bidirectional overrides and lone surrogates.
_UNPRINTABLE = r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
_MAX_QUOTED_LENGTH = 80
_MAX_LAST_LINE_LENGTH = 300
# The sequences with which programs colour text, erase a line or hide the cursor.
_TERMINAL_SEQUENCE = r"\x1b\[[0-9;:?]*[A-Za-z]|\x1b\(B|\x0f"
_UNITS = (("y", 365 * 86400), ("d", 86400), ("h", 3600), ("m", 60), ("s", 1))
_UNIT_NAMES = {"d": "day", "h": "hour", "m": "minute", "s": "second"}
# For each of our commands and settings, what other tools call it. All the words are in
# the form that _normalize returns.
_SYNONYMS = {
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


def escape_controls(
    text: str, keep: str = "", quote: Callable[[str], str] = ascii
) -> str:
    """Escape the control characters in *text*, except those in *keep*.

    *quote* gives the style of the escapes. It must return its argument in quotes, as
    ``ascii`` and ``json.dumps`` do.
    """
    if text.isprintable():  # Nearly all text is, and the pattern is slow to compile.
        return text
    return re.sub(
        _UNPRINTABLE,
        lambda found: found[0] if found[0] in keep else quote(found[0])[1:-1],
        text,
    )


def quote_text(text: str) -> str:
    """Return *text* in single quotes, escaped and cut to fit in a one-line message."""
    ellipsis = "..." if len(text) > _MAX_QUOTED_LENGTH else ""
    return f"'{escape_controls(text[:_MAX_QUOTED_LENGTH])}{ellipsis}'"


def find_last_line(output: str) -> str:
    """Return the last line of *output* that is not blank, or "" if there is none.

    A failed program usually gives the cause there. Colours are removed, and a long line
    loses its middle, since the cause may be at either end. A single word, such as a
    path, comes with the line that introduces it, as it would mean little alone.
    """
    text = re.sub(_TERMINAL_SEQUENCE, "", output).rstrip()
    # A progress bar redraws its line after a carriage return.
    before, _, line = text.replace("\r", "\n").replace("\t", " ").rpartition("\n")
    line, previous = line.strip(), before.rstrip().rpartition("\n")[2].strip()
    if " " not in line and previous.endswith((":", "?")):
        line = f"{previous} {line}"
    if len(line) <= _MAX_LAST_LINE_LENGTH:
        return line
    half = _MAX_LAST_LINE_LENGTH // 2
    return f"{line[:half]} ... {line[-half:]}"


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """Return ``; did you mean 'x'?`` if *word* resembles exactly one of *choices*.

    Otherwise return an empty string, so the result can always be added to a message.
    Only the closest kind of resemblance that any choice has is considered.
    """
    typed, stem = _normalize(word), _strip_suffixes(_normalize(word))
    normalized = {choice: _normalize(choice) for choice in choices}
    tests_by_confidence: tuple[Callable[[str], bool], ...] = (
        lambda candidate: candidate == typed,
        lambda candidate: _strip_suffixes(candidate) == stem,
        lambda candidate: typed in _SYNONYMS.get(candidate, ()),
        lambda candidate: (
            _is_typo(typed, candidate) or _is_typo(stem, _strip_suffixes(candidate))
        ),
        lambda candidate: len(typed) >= 3 and candidate.startswith(typed),
    )
    for is_match in tests_by_confidence if typed else ():
        if matches := [
            choice for choice, candidate in normalized.items() if is_match(candidate)
        ]:
            return (
                f"; did you mean {quote_text(matches[0])}?" if len(matches) == 1 else ""
            )
    return ""


def _normalize(word: str) -> str:
    """Return *word* in lower case, without dashes, underscores and spaces."""
    return word.lower().replace("-", "").replace("_", "").replace(" ", "")


def _strip_suffixes(word: str) -> str:
    """Return *word* without a plural ``s``, or a unit such as ``seconds``."""
    return word.removesuffix("s").removesuffix("second").removesuffix("sec")


def _is_typo(typed: str, word: str) -> bool:
    """Return whether *typed* is *word* with one mistake.

    A mistake is two swapped letters, or one that is doubled, dropped, added or wrong.
    """
    if abs(len(typed) - len(word)) > 1:
        return False
    common = 0  # The length of the common prefix.
    while common < len(word) and typed[common : common + 1] == word[common]:
        common += 1
    typed_rest, word_rest = typed[common:], word[common:]
    if typed_rest[:1].isdigit() or word_rest[:1].isdigit():
        return False  # Another number is another job, as with db1 and db2.
    # The last letter of the common prefix, or "" if that is empty.
    previous_letter = word[:common][-1:]
    # [1::-1] is the first two letters, reversed.
    is_swapped = word_rest == typed_rest[1::-1] + typed_rest[2:]
    is_doubled = typed_rest == previous_letter + word_rest
    is_double_missed = word_rest == previous_letter + typed_rest
    if is_swapped or is_doubled or is_double_missed:
        return True
    # The other typos can turn a short word into another real word, as with top and
    # stop, or last and list. So they count only in longer words.
    if common == 0 and len(word) < 6:
        return False
    is_dropped = typed_rest == word_rest[1:]
    if is_dropped:
        return len(word) >= 4
    is_added_or_wrong = typed_rest[1:] in (word_rest, word_rest[1:])
    return len(typed) >= 5 and is_added_or_wrong


def format_count(number: int, noun: str) -> str:
    """Format a number with its noun, as in ``1 job`` or ``1,000 jobs``."""
    return f"{number:,} {noun}" + ("" if number == 1 else "s")


def format_duration(seconds: float) -> str:
    """Format a duration roughly, in its two largest units, as in ``3h 20m``.

    A duration under ten seconds is formatted as in ``2.5s`` or ``40ms``.
    """
    if 0 < seconds < 0.9995:  # Any more would round to 1000ms.
        return f"{max(1, seconds * 1000):.0f}ms"
    if seconds < 10:
        return f"{round(seconds, 1):g}s"
    return " ".join(filter(None, _split_into_units(round(seconds), _UNITS)[:2]))


def format_exact_duration(seconds: int) -> str:
    """Format a duration exactly, as an option would accept it, as in ``1h30m``."""
    if seconds >= UNLIMITED:
        return "unlimited"
    return "".join(_split_into_units(seconds, _UNITS[1:])) or "0s"


def spell_out_duration(seconds: int) -> str:
    """Format a duration exactly, for a sentence, as in ``1 hour 30 minutes``."""
    parts = filter(None, _split_into_units(seconds, _UNITS[1:]))
    words = (format_count(int(part[:-1]), _UNIT_NAMES[part[-1]]) for part in parts)
    return " ".join(words) or "0 seconds"


def format_outcome(outcome: Mapping[str, Any]) -> str:
    """Describe a record or an outcome in one phrase, such as ``failed, exit 3``.

    The numbers come from its fields, and are never parsed from its ``detail``, which
    may quote a job's output. It takes JSON data, so that the CLI need not load the
    model.
    """
    status, detail = str(outcome["status"]), _format_detail(outcome)
    if status == "skipped":
        return detail or status  # The detail of a skip names the status itself.
    if status == "failed" and outcome["exit_code"] is not None:
        status += f", exit {outcome['exit_code']}"
    elif status == "failed" and outcome["signal"] is not None:
        status += f", signal {outcome['signal']}"
    return f"{status}: {detail}" if detail else status


def _format_detail(outcome: Mapping[str, Any]) -> str | None:
    """Return the ``detail`` of *outcome*, reworded for a timeout or a late slot.

    The stored detail of those two gives its durations in seconds. The new wording uses
    larger units.
    """
    if outcome.get("limit_seconds") is None:
        detail: str | None = outcome["detail"]
        return detail
    limit = format_exact_duration(outcome["limit_seconds"])
    if outcome["status"] == "timeout":
        text = f"timed out after {limit}"
    else:
        late = format_duration(outcome.get("late_seconds") or 0)
        text = f"skipped: too late ({late} after it was due, and the limit is {limit})"
    return f"{text}; {outcome['note']}" if outcome.get("note") else text


def _split_into_units(seconds: int, units: tuple[tuple[str, int], ...]) -> list[str]:
    """Split *seconds* into *units*, from the largest unit that is needed.

    A later unit with a count of 0 is an empty string, as in ``["1h", "", "5s"]``.
    """
    parts: list[str] = []
    for unit, size in units:
        number, seconds = divmod(seconds, size)
        if number or parts:
            parts.append(f"{number}{unit}" if number else "")
    return parts
