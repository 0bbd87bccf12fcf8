"""Parses the syntax of systemd's unit files: their lines, and the words of a value.

Both the daemon's own unit and the timers that ``import`` converts are read here.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

# A word is a run of escapes, quoted parts and plain characters, as in --name="a b"\tc.
# Group 1 matches only what can't be part of a word, such as a quote that is not closed.
_WORD = re.compile(r"""(?:\\.|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|[^ \t"'\\])+|(\S)""")
# The escapes that are decoded, such as \n, \s (a space), \x41, \101 and \u00e9.
_ESCAPE = r"""\\(?:[abfnrtvs\\"']|x[0-9a-fA-F]{2}|[0-3][0-7]{2}|u[0-9a-fA-F]{4})"""
_QUOTE_OR_ESCAPE = re.compile(rf"""{_ESCAPE}|\\.|["']""")


class Setting(NamedTuple):
    """One ``key=value`` line of a unit file. The value still has its quotes."""

    section: str
    key: str
    value: str


def parse_lines(text: str) -> Iterator[tuple[int, Setting | None]]:
    """Yield each setting with its line number, or None for a line that is invalid.

    Comments, blank lines and section headers yield nothing. A line that ends in a
    backslash is joined to the next, and has the number of its last part.
    """
    section, earlier_parts = "", ""
    # The added empty line ends a last line that has a backslash.
    for number, raw in enumerate([*re.split(r"\r\n?|\n", text), ""], 1):
        if raw.lstrip().startswith(("#", ";")):
            continue
        final_backslashes = len(raw) - len(raw.rstrip("\\"))
        if final_backslashes % 2:  # Each pair is one escaped backslash.
            earlier_parts += raw[:-1] + " "
            continue
        line, earlier_parts = (earlier_parts + raw).strip(), ""
        key, equals, value = map(str.strip, line.partition("="))
        if line.startswith("[") and line.endswith("]"):
            section = line[1:-1]
        elif equals and re.fullmatch(r"[\w-]+", key):
            yield number, Setting(section, key, value)
        elif line:
            yield number, None


def apply_setting(settings: list[Setting], new: Setting) -> None:
    """Append *new* to *settings*, or if its value is empty, remove those it resets.

    An empty value resets the earlier values of its key. Some keys reset their whole
    family: every ``Condition*``, every ``Assert*``, or every ``On*`` of a timer.
    """
    if new.value:
        settings.append(new)
        return
    families = "Condition|Assert|On" if new.section == "Timer" else "Condition|Assert"
    family = re.match(families, new.key)

    def is_reset(old: Setting) -> bool:
        key_matches = old.key.startswith(family[0]) if family else old.key == new.key
        return old.section == new.section and key_matches

    settings[:] = [old for old in settings if not is_reset(old)]


def split_words(value: str) -> list[str]:
    """Split a setting's value into words, which keep their quotes and escapes.

    Raise ValueError if a quote is not closed.
    """
    words = list(_WORD.finditer(value))
    if any(word[1] for word in words):
        raise ValueError("a quote is not closed")
    return [word[0] for word in words]


def has_unknown_escape(word: str) -> bool:
    return "\\" in re.sub(_ESCAPE, "", word)


def unquote(word: str) -> str:
    """Remove a word's quotes and decode its escapes. An unknown escape stays."""
    open_quote = ""

    def decode(match: re.Match[str]) -> str:
        nonlocal open_quote
        text = match[0]
        if re.fullmatch(_ESCAPE, text):
            if text[1] in "x0123":  # A hex or octal byte, maybe part of a character.
                byte = int(text[2:], 16) if text[1] == "x" else int(text[1:], 8)
                return bytes([byte]).decode(errors="surrogateescape")
            return " " if text == "\\s" else text.encode().decode("unicode_escape")
        # A quote opens or closes a quoted part, unless it is inside the other kind.
        if len(text) == 1 and open_quote in ("", text):
            open_quote = "" if open_quote else text
            return ""
        return text

    # Encoding and decoding again joins escaped bytes into their UTF-8 characters.
    data = _QUOTE_OR_ESCAPE.sub(decode, word).encode(errors="surrogateescape")
    return data.decode(errors="surrogateescape")
