"""Parses JSON text, with errors that name the mistakes that people make in it."""

import json
import re
from typing import Any


def parse_json(data: bytes | str, **options: Any) -> Any:
    """Parse like ``json.loads``, but raise only ValueErrors that a user can read."""
    try:
        return json.loads(data, **options)
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        raise ValueError(
            f"invalid JSON at {place}: {_explain_syntax_error(error)}"
        ) from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ValueError(f"line {line} is not valid UTF-8") from None
    except RecursionError:
        raise ValueError("the JSON is nested too deeply") from None


def _explain_syntax_error(error: json.JSONDecodeError) -> str:
    """Name the mistake if it is a common one, or else return the parser's message."""
    before, rest = error.doc[: error.pos].rstrip(), error.doc[error.pos :]
    if rest.startswith(("//", "/*", "#")):
        return "JSON does not allow comments"
    # A trailing comma, as in "[1, ]". Some versions of Python point at the comma, and
    # others at the bracket after it, so start one character before the error.
    if re.match(r".?,\s*[]}]", before[-1:] + rest):
        return "JSON does not allow a comma after the last item"
    if rest.startswith(("'", "\u201c", "\u201d")):
        return 'JSON allows only straight double quotes (")'
    if rest.startswith(("True", "False", "None")):
        return "JSON spells these true, false and null"
    return error.msg
