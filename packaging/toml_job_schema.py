"""Builds the JSON Schema of TOML job files, from the declarations of the options.

It checks keys and types, and must accept every file that ``apply`` accepts. So it
requires no key, since any may come from ``[defaults]``. Nor does it check ranges or
schedules, since ``apply`` does not check them in a default that no job uses.
"""

from schema_parts import (
    BOOLEAN,
    DRAFT_07,
    STRING,
    build_object,
    build_union,
    format_help_as_description,
)

from bosssched.model.fields import ValueKind
from bosssched.model.period import Period
from bosssched.model.snapshot import DESKTOP, OFF
from bosssched.model.spec import SETTINGS
from bosssched.options.job_options import FIELD_BY_KEY
from bosssched.options.schedule_kinds import Option
from bosssched.options.schedule_options import OPTIONS
from bosssched.options.value_parsing import JsonObject

_FALSE = {"type": "boolean", "const": False}  # It cancels a default.
_NUMBER = build_union({"type": "integer", "minimum": 0}, STRING)
_COMMAND = build_union({"type": "array", "items": STRING, "minItems": 1}, STRING)
# tombi takes an unquoted TOML date or time only for a string with the matching format.
_DATE_FORMATS = ("date-time", "date-time-local", "date", "time-local")
# A schedule's value is read as text, whatever its type. Even after = 1.5 names a job.
_SCHEDULE_VALUE = build_union(
    {"type": ["string", "number", "boolean"]},
    *(STRING | {"format": name} for name in _DATE_FORMATS),
)


def _allow_array(schema: JsonObject) -> JsonObject:
    """Return the schema of one value that matches *schema*, or an array of them."""
    return build_union(schema, {"type": "array", "items": schema})


_SCHEMA_BY_VALUE_KIND: dict[ValueKind, JsonObject] = {
    ValueKind.TEXT: STRING,
    ValueKind.DIRECTORY: STRING,
    ValueKind.DURATION: _NUMBER,
    ValueKind.NUMBER: _NUMBER,
    ValueKind.NUMBERS: _allow_array(_NUMBER),
    ValueKind.ARGV: _COMMAND,
    ValueKind.VARIABLES: {
        "type": "object",
        "additionalProperties": {"type": ["string", "integer", "boolean"]},
    },
    ValueKind.FLAG: BOOLEAN,
    # The enum is for completion. Other spellings, such as "Daily", are valid too.
    ValueKind.PERIOD: build_union(STRING | {"enum": list(Period)}, STRING),
    ValueKind.HOURS: STRING,
}
# How to write a value of each kind, where its type does not make that plain.
_HINT_BY_VALUE_KIND = {
    ValueKind.DURATION: 'Give seconds, or text such as "1h30m" or "unlimited".',
    ValueKind.NUMBERS: "Give one, or an array.",
    ValueKind.ARGV: "Give an array, or one string of words. It runs with no shell.",
}
# The descriptions of the keys whose help text is true only on the command line.
_DESCRIPTION_BY_KEY = {
    "env": 'Environment variables, such as { LANG = "C" }. They are not expanded.',
    "every": 'How often it runs: "45m", "2 weeks", "hour", "day", "week", "month", '
    '"weekdays", or days such as "mon thu".',
    "cron": "A cron expression, or an array of them. For one with a zone of its own, "
    'write { expr = "0 9 * * *", tz = "UTC" }.',
    "at": 'With `every`, a time of day such as "21:30", or an array of them. Alone, '
    'the date and time of its only run, such as "2027-03-01 09:00".',
    "from": "With `at` and an `every` of several days or weeks, the date of the first "
    "run.",
}
# The keys that are neither settings nor part of the schedule.
_OTHER_FLAGS = {
    "persistent": "With false, the job has the strict default limits of a JSON job.",
    "disabled": "With true, the job runs only by hand. Without this key, it stays "
    "enabled or disabled as it is.",
}


def build_toml_job_schema() -> JsonObject:
    """Return the schema of a whole TOML job file."""
    job = {"$ref": "#/definitions/job"}
    notify = build_union(STRING | {"enum": [DESKTOP, OFF]}, _COMMAND)
    properties = {
        "notify": {
            "description": f'How you are notified of trouble: "{DESKTOP}", "{OFF}" '
            "or a command.",
            **notify,
        },
        "defaults": {
            "description": "Keys for every job in this file. A job's own key wins, "
            "and false cancels a default.",
            "allOf": [job],  # Draft 7 ignores a description that is beside a $ref.
        },
        "jobs": {
            "description": "The jobs. Each is a table, [jobs.ID].",
            "type": "object",
            "additionalProperties": job,
        },
    }
    return {
        "$schema": DRAFT_07,
        "$comment": "Written by 'make generate'. Do not edit.",
        "title": "A boss-sched job file in TOML",
        **build_object(properties),
        "definitions": {"job": build_object(_build_job_properties())},
    }


def _build_job_properties() -> JsonObject:
    """Return the schema of each key that a job's table or ``[defaults]`` may have."""
    properties = {}
    for key, option in OPTIONS.items():
        if not option.job_file_error:
            description = _describe_key(key, option.help)
            properties[key] = {"description": description} | _build_option(option)
    for key, field in FIELD_BY_KEY.items():
        kind = SETTINGS[field].value_kind
        description = _describe_key(key, SETTINGS[field].help)
        if kind in _HINT_BY_VALUE_KIND:
            description += " " + _HINT_BY_VALUE_KIND[kind]
        schema = _SCHEMA_BY_VALUE_KIND[kind]
        if kind is ValueKind.FLAG:
            properties[key] = {"description": description} | schema
            opposite = f"The opposite of `{key}`."
            properties[f"no_{key}"] = {"description": opposite} | schema
        else:
            properties[key] = {"description": description} | build_union(schema, _FALSE)
    for key, description in _OTHER_FLAGS.items():
        properties[key] = {"description": description} | BOOLEAN
    return properties


def _build_option(option: Option) -> JsonObject:
    """Return the schema of the value of a schedule *option*."""
    if option.metavar is None:
        return BOOLEAN
    schema: JsonObject = _SCHEDULE_VALUE
    if option.table_keys:
        table = build_object(dict.fromkeys(option.table_keys, STRING))
        schema = build_union(schema, table | {"required": list(option.table_keys)})
    return _allow_array(schema) if option.is_repeated else schema


def _describe_key(key: str, help_text: str) -> str:
    return _DESCRIPTION_BY_KEY.get(key) or format_help_as_description(help_text, {})
