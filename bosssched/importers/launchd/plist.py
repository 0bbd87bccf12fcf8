"""Reads a property list as leniently as launchd does.

launchd's parser is not an XML one, so an agent may work that plistlib would refuse.
"""

import plistlib
import re
from typing import Any

from bosssched.importers.shared.draft import Draft
from bosssched.text import quoted

_TAGS = rb"dict|array|key|string|integer|real|true|false|date|data"
_CDATA = rb"<!\[CDATA\[.*?(?:\]\]>|\Z)"
_SKIPPED = rb"<!--.*?(?:-->|\Z)|<\?[^>]*>?|<!DOCTYPE[^>]*>?|</?plist[^>]*>?"
_BARE_AMPERSAND = rb"&(?!#?\w+;)"
_LOOSE = re.compile(b"(%b)|%b|%b" % (_CDATA, _SKIPPED, _BARE_AMPERSAND), re.DOTALL)


def read_plist(data: bytes, job: Draft) -> dict[str, Any]:
    class Dictionary(dict[str, Any]):
        def __setitem__(self, key: str, value: Any) -> None:
            if self.get(key, value) != value:
                job.remark(f"{quoted(key)} is given twice; only the last one counts")
            super().__setitem__(key, value)

    form = plistlib.FMT_BINARY if data.startswith(b"bplist") else plistlib.FMT_XML
    if form is plistlib.FMT_XML:
        data = _as_xml(data, job)
    try:
        top = plistlib.loads(data, fmt=form, dict_type=Dictionary)
    except Exception as error:  # plistlib has no error of its own for XML.
        raise ValueError(f"it is not a valid property list: {error}") from None
    if not isinstance(top, dict):
        raise ValueError("it is not a launch agent: it holds no <dict>")
    return top


def _as_xml(data: bytes, job: Draft) -> bytes:
    """The top <dict> alone, on the lines that it was on."""

    def mend(found: re.Match[bytes]) -> bytes:
        if found[0] == b"&":
            job.remark("a bare '&' is read as '&amp;'; launchd may have refused it")
            return b"&amp;"
        return found[1] or b"\n" * found[0].count(b"\n")

    data = _LOOSE.sub(mend, data)
    body, end, _ = data.rpartition(b"</dict>")
    data = body + end or data
    # plistlib would leave out an element with a mistyped name.
    for tag in re.findall(rb"<(\w+)", re.sub(_CDATA, b"", data, flags=re.DOTALL)):
        if not re.fullmatch(_TAGS, tag):
            raise ValueError(f"<{tag.decode()}> is no element of a property list")
    return data
