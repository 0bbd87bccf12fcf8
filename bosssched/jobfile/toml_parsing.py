"""Parses TOML, and explains a syntax error in one line."""

import re
import tomllib

from bosssched.jobfile import bracket_scanner
from bosssched.options.value_parsing import JsonObject
from bosssched.text import quote_text

# tomllib's time and memory grow with the square of a key's parts. We use four at most.
_MAX_KEY_PARTS = 16
_KEY_PART = rf"[ \t]*+(?:[\w-]++|{bracket_scanner.SHORT_STRING})[ \t]*+"
_TOO_MANY_PARTS = re.compile(rf"(?:\.{_KEY_PART}){{{_MAX_KEY_PARTS}}}")


def parse_toml(text: str) -> JsonObject:
    """Parse *text* as TOML, or raise ValueError with a message for the user."""
    for character, offset in bracket_scanner.scan_punctuation(text):
        if character == "." and _TOO_MANY_PARTS.match(text, offset):
            line = text.count("\n", 0, offset) + 1
            raise ValueError(f"line {line}: a key has over {_MAX_KEY_PARTS} parts")
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise ValueError("the TOML is nested too deeply") from None
    except tomllib.TOMLDecodeError as error:
        raise ValueError(_explain_error(str(error), text)) from None


def _explain_error(message: str, text: str) -> str:
    """Add the job, the key and the likely mistake to tomllib's *message*.

    The value is left out, since it could be a secret.
    """
    line_number = re.search(r"at line (\d+)", message)
    # Keep the lines up to the one with the error.
    lines = text.rstrip().split("\n")[: int(line_number[1]) if line_number else None]
    # For each header, the ID of [jobs.ID], or "" if it is another table's.
    headers = re.findall(
        r'(?m)^[ \t]*\[(?:jobs\.("[^"\n]*"|[\w-]+))?', "\n".join(lines)
    )
    job_id = headers[-1].strip('"') if headers else ""
    prefix = f"job {quote_text(job_id)}: " if job_id else ""
    hint = ""
    # The line with the error may be "key = value".
    if pair := re.match(r"\s*([\w.-]{1,80})\s*=\s*(.*)", lines[-1]):
        key, value = pair.groups()
        prefix += f"{key}: "
        if message.startswith("Cannot overwrite"):
            hint = "; the key is given twice"
        elif "\\" in message or message.startswith("Invalid hex"):
            hint = "; put text that has a backslash in 'single quotes'"
        elif value.startswith(("True", "False")):
            hint = "; TOML spells these true and false"
        elif "Invalid value" in message or not value.startswith(tuple("\"'[{")):
            hint = '; put text in straight quotes (")'
    # Text pasted from a web page may have special spaces or curly quotes.
    if lookalike := re.search(r"[^\S \t]|[\u200b\u2018\u201c]", lines[-1].rstrip("\r")):
        hint = f"; the line has {lookalike[0]!a}, not a plain space or a straight quote"
    return f"{prefix}invalid TOML: {message}{hint}"
