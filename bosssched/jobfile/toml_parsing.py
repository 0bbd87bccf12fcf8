"""Parses TOML, and says in one line what is wrong with a text that is not."""

import re
import tomllib

from bosssched.jobfile import bracket_scanner
from bosssched.options.values import Data
from bosssched.text import quoted

# tomllib's time and memory grow with the square of a key's parts. We use four at most.
_MOST_PARTS = 16
_PART = rf"[ \t]*+(?:[\w-]++|{bracket_scanner.SHORT_STRING})[ \t]*+"
_TOO_MANY_PARTS = re.compile(rf"(?:\.{_PART}){{{_MOST_PARTS}}}")


def load(text: str) -> Data:
    for mark, place in bracket_scanner.marks(text):
        if mark == "." and _TOO_MANY_PARTS.match(text, place):
            line = text.count("\n", 0, place) + 1
            raise ValueError(f"line {line}: a key has over {_MOST_PARTS} parts")
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise ValueError("the TOML is nested too deeply") from None
    except tomllib.TOMLDecodeError as error:
        raise ValueError(_explain(str(error), text)) from None


def _explain(message: str, text: str) -> str:
    """Add the job, the key and the likely slip to tomllib's message.

    The value is left out, since it could be a secret.
    """
    place = re.search(r"at line (\d+)", message)
    lines = text.rstrip().split("\n")[: int(place[1]) if place else None]
    headers = re.findall(
        r'(?m)^[ \t]*\[(?:jobs\.("[^"\n]*"|[\w-]+))?', "\n".join(lines)
    )
    job_id = headers[-1].strip('"') if headers else ""
    where = f"job {quoted(job_id)}: " if job_id else ""
    hint = ""
    if pair := re.match(r"\s*([\w.-]{1,80})\s*=\s*(.*)", lines[-1]):
        where += f"{pair[1]}: "
        if message.startswith("Cannot overwrite"):
            hint = "; the key is given twice"
        elif "\\" in message or message.startswith("Invalid hex"):
            hint = "; put text that has a backslash in 'single quotes'"
        elif pair[2].startswith(("True", "False")):
            hint = "; TOML spells these true and false"
        elif "Invalid value" in message or not pair[2].startswith(tuple("\"'[{")):
            hint = '; put text in straight quotes (")'
    if pasted := re.search(r"[^\S \t]|[\u200b\u2018\u201c]", lines[-1].rstrip("\r")):
        hint = f"; the line has {pasted[0]!a}, not a plain space or a straight quote"
    return f"{where}invalid TOML: {message}{hint}"
