"""The parts that the schemas of TOML and JSON job files share."""

import re
from collections.abc import Mapping

from bosssched.options.value_parsing import JsonObject

DRAFT_07 = "http://json-schema.org/draft-07/schema#"  # The one that most editors know.
STRING: JsonObject = {"type": "string"}
BOOLEAN: JsonObject = {"type": "boolean"}


def build_object(properties: JsonObject) -> JsonObject:
    """Return the schema of an object or table that may have only these keys."""
    return {"type": "object", "properties": properties, "additionalProperties": False}


def build_union(*schemas: JsonObject) -> JsonObject:
    """Return the schema of a value that matches any of *schemas*.

    Nested unions are flattened, so that an editor's messages stay short.
    """
    choices = []
    for schema in schemas:
        choices += schema.get("anyOf", [schema])
    return {"anyOf": choices}


def format_help_as_description(text: str, key_by_option: Mapping[str, str]) -> str:
    """Turn an option's help *text* into a sentence that names keys, and not options."""

    def format_key(match: re.Match[str]) -> str:
        option = match[1].replace("-", "_")
        return f"`{key_by_option.get(option, option)}`"

    text = re.sub(r"--([a-z]+(?:-[a-z]+)*)", format_key, text)
    return text[0].upper() + text[1:].removesuffix(".") + "."
