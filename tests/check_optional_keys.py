"""Finds reads of ``reply["key"]`` where the reply's type says the key may be missing.

mypy accepts those, and they raise KeyError for any job that has the field's default.
``make lint`` runs this script after mypy, whose cache makes it quick.
"""

import sys
from pathlib import Path

from mypy.build import build
from mypy.main import process_options
from mypy.modulefinder import BuildSource
from mypy.nodes import IndexExpr
from mypy.server.subexpr import get_subexpressions
from mypy.types import LiteralType, TypedDictType, UnionType, get_proper_type

PACKAGES = ["bosssched/cli", "bosssched/doctor"]  # The code that reads replies.
# This script uses mypy's internals. If an update breaks it, it misses this known error.
KNOWN_ERROR = """
from bosssched.reply_types import JobReply

def read_group(job: JobReply) -> str:
    return job["spec"]["group"] or "-"
"""


def split_union(union):
    """Return the members of a union, or else a list with the one type."""
    union = get_proper_type(union)
    if isinstance(union, UnionType):
        return [member for item in union.items for member in split_union(item)]
    return [union]


def find_optional_keys(expression, types):
    """Yield each optional key that the subscript *expression* may read."""
    for key_type in split_union(types.get(expression.index)):
        literal = getattr(key_type, "last_known_value", key_type)
        key = literal.value if isinstance(literal, LiteralType) else None
        key = getattr(expression.index, "value", key)  # A string has no stored type.
        for reply in split_union(types.get(expression.base)):
            if isinstance(reply, TypedDictType) and key not in reply.required_keys:
                yield key


def find_unsafe_reads(paths):
    """Yield a message for each unsafe read in *paths*, and last for KNOWN_ERROR."""
    sources, options = process_options(paths)
    options.preserve_asts = options.export_types = True
    # A source that comes with its text is checked again, not taken from the cache.
    sources = [
        BuildSource(source.path, source.module, Path(source.path).read_text())
        for source in sources
    ]
    sources.append(BuildSource("known_error.py", "known_error", KNOWN_ERROR))
    result = build(sources, options)
    for source in sources:
        for expression in get_subexpressions(result.files[source.module]):
            # The target of an assignment has no type.
            if isinstance(expression, IndexExpr) and expression in result.types:
                for key in find_optional_keys(expression, result.types):
                    place = f"{source.path}:{expression.line}"
                    yield f"{place}: the key {key!r} may be missing; use get()"


if __name__ == "__main__":
    messages = list(find_unsafe_reads(sys.argv[1:] or PACKAGES))
    if not (messages and messages.pop().startswith("known_error.py:")):
        sys.exit(f"{__file__} does not work with this version of mypy")
    sys.exit("\n".join(messages) or 0)
