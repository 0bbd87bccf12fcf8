"""Users' text, made fit to stand in a message, a log line or a terminal."""

import difflib
import re
from collections.abc import Callable, Iterable

# Controls, line separators, bidirectional overrides and lone surrogates.
_UNPRINTABLE = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
)
_LONGEST_QUOTE = 80


def printable(text: str, keep: str = "", quote: Callable[[str], str] = ascii) -> str:
    """Spell out, as *quote* does, every control character that is not in *keep*."""
    return _UNPRINTABLE.sub(
        lambda found: found[0] if found[0] in keep else quote(found[0])[1:-1], text
    )


def quoted(text: str) -> str:
    """*text* in quotes, on one line of reasonable length."""
    cut = "..." if len(text) > _LONGEST_QUOTE else ""
    return f"'{printable(text[:_LONGEST_QUOTE])}{cut}'"


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """The end of a message that offers the nearest choice, if one is near."""
    by_lower_case = {choice.lower(): choice for choice in choices}
    word = word[:_LONGEST_QUOTE].lower()
    nearest = difflib.get_close_matches(word, by_lower_case, n=1) or [
        choice for choice in by_lower_case if word and choice.startswith(word)
    ]
    return f"; did you mean {quoted(by_lower_case[nearest[0]])}?" if nearest else ""


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")
