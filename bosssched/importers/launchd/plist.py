"""Parses a property list as leniently as launchd does.

launchd does not use a strict XML parser, so it runs some agents that plistlib would
refuse.
"""

import plistlib
import re
from typing import Any

from bosssched.importers.shared.draft import JobDraft
from bosssched.text import quote_text

_TAGS = rb"dict|array|key|string|integer|real|true|false|date|data"
_CDATA = rb"<!\[CDATA\[.*?(?:\]\]>|\Z)"
# Comments, declarations and the <plist> tags, none of which plistlib needs.
_SKIPPED = rb"<!--.*?(?:-->|\Z)|<\?[^>]*>?|<!DOCTYPE[^>]*>?|</?plist[^>]*>?"
# An '&' that does not start an entity such as &amp; or &#38;.
_BARE_AMPERSAND = rb"&(?!#?\w+;)"
# CDATA is matched, as group 1, only so that what is inside it stays unchanged.
_TO_REPAIR = re.compile(b"(%b)|%b|%b" % (_CDATA, _SKIPPED, _BARE_AMPERSAND), re.DOTALL)


def parse_plist(data: bytes, job: JobDraft) -> dict[str, Any]:
    """Return the top dictionary of an XML or binary plist, or raise ValueError.

    Mistakes that can be worked around become remarks on *job*.
    """

    class DuplicateCheckingDict(dict[str, Any]):
        """A dict that remarks on a key that is given twice with different values."""

        def __setitem__(self, key: str, value: Any) -> None:
            if self.get(key, value) != value:
                job.add_remark(
                    f"{quote_text(key)} is given twice; only the last one counts"
                )
            super().__setitem__(key, value)

    form = plistlib.FMT_BINARY if data.startswith(b"bplist") else plistlib.FMT_XML
    if form is plistlib.FMT_XML:
        data = _repair_xml(data, job)
    try:
        top = plistlib.loads(data, fmt=form, dict_type=DuplicateCheckingDict)
    except Exception as error:  # plistlib has no error of its own for XML.
        raise ValueError(f"it is not a valid property list: {error}") from None
    if not isinstance(top, dict):
        raise ValueError(
            "it is not a launchd agent, because its top element is not a <dict>"
        )
    return top


def _repair_xml(data: bytes, job: JobDraft) -> bytes:
    """Return the top <dict> as well-formed XML, with its line numbers unchanged.

    This removes comments, declarations and whatever follows the last </dict>, and
    escapes each bare ``&``. Raise ValueError for an unknown element.
    """

    def repair(match: re.Match[bytes]) -> bytes:
        if match[0] == b"&":
            job.add_remark(
                "it has a bare '&' where XML needs '&amp;', so launchd may never have "
                "run it; the job keeps the '&'"
            )
            return b"&amp;"
        # Keep CDATA. Of anything else, keep only the line breaks.
        return match[1] or b"\n" * match[0].count(b"\n")

    data = _TO_REPAIR.sub(repair, data)
    body, end, _ = data.rpartition(b"</dict>")
    data = body + end or data  # With no </dict>, keep everything.
    # plistlib would silently ignore an element with a mistyped name.
    for tag in re.findall(rb"<(\w+)", re.sub(_CDATA, b"", data, flags=re.DOTALL)):
        if not re.fullmatch(_TAGS, tag):
            raise ValueError(
                f"<{tag.decode()}> is not a valid element in a property list"
            )
    return data
