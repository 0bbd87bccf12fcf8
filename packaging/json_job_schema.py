"""Builds the JSON Schema of JSON job files, from the annotations of the model.

Such a file is what ``export`` prints. The daemon decodes it by the same annotations.
"""

from enum import StrEnum
from types import NoneType
from typing import Any, get_args, get_origin

import attrs
from schema_parts import (
    BOOLEAN,
    DRAFT_07,
    STRING,
    build_object,
    build_union,
    format_help_as_description,
)

from bosssched.model.fields import ValueKind, json_key
from bosssched.model.hours import Hours
from bosssched.model.instant import Instant
from bosssched.model.schedule import Schedule
from bosssched.model.schedule.kinds import KINDS
from bosssched.model.spec import SETTINGS, JobSpec
from bosssched.options.job_options import FIELD_BY_KEY
from bosssched.options.value_parsing import JsonObject
from bosssched.text import UNLIMITED

_SCHEMA_BY_TYPE: dict[object, JsonObject] = {
    str: STRING,
    bool: BOOLEAN,
    int: {"type": "integer", "minimum": 0},
    NoneType: {"type": "null"},
    Hours: STRING,
    Instant: STRING,
}
# The descriptions of the fields that have no help text, or one that is true only on the
# command line.
_DESCRIPTION_BY_FIELD = {
    "id": "The job's id. Without one, `apply` finds the job by its name.",
    "schedule": "When it runs.",
    "enabled": "With false, the job runs only by hand.",
    "env": 'Environment variables, such as {"LANG": "C"}. They are not expanded.',
    # The fields of schedules.
    "kind": "The kind of schedule, which decides its other fields.",
    "expr": 'A cron expression, such as "30 2 * * mon-fri".',
    "tz": 'An IANA zone, or "local" to follow the machine\'s.',
    "at": "The time of its only run, in RFC 3339 with an offset.",
    "seconds": "The length of the interval.",
    "anchor": "The time from which the intervals count, in RFC 3339 with an offset.",
    "days": "It runs once in this many days, at each of `times`.",
    "times": 'Times of day, such as "17:00".',
    "first_day": 'The date from which the days count, such as "2027-03-01".',
    "of": "Cron schedules. The job is due whenever any of them is.",
    "job": "The id of the job after whose successes this one runs.",
}


def build_json_job_schema() -> JsonObject:
    """Return the schema of a JSON job file, which has one job or an array of them."""
    job = _build_class(JobSpec)
    job["properties"]["id"]["type"] = ["string", "null"]  # Null is the same as no id.
    reference = {"$ref": "#/definitions/job"}
    return {
        "$schema": DRAFT_07,
        "$comment": "Written by 'make generate'. Do not edit.",
        "title": "A boss-sched job file in JSON",
        **build_union(reference, {"type": "array", "items": reference}),
        "definitions": {"job": job},
    }


def _build_value(annotation: Any) -> JsonObject:
    """Return the schema of the JSON data that decodes as *annotation*."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if annotation in _SCHEMA_BY_TYPE:
        return _SCHEMA_BY_TYPE[annotation]
    if annotation is Schedule:
        return build_union(*map(_build_schedule, KINDS.values()))
    if NoneType in arguments:
        return build_union(*map(_build_value, arguments))
    if origin is tuple:
        return {"type": "array", "items": _build_value(arguments[0])}
    if origin is dict:
        return {"type": "object", "additionalProperties": _build_value(arguments[1])}
    if issubclass(annotation, StrEnum):
        return STRING | {"enum": list(annotation)}
    return _build_class(annotation)


def _build_schedule(schedule_class: type[Schedule]) -> JsonObject:
    """Return the schema of a job's schedule, which must say what its kind is.

    The members of an ``any`` schedule need not, since they are always ``cron``.
    """
    schema = _build_class(schedule_class)
    return schema | {"required": ["kind", *schema["required"]]}


def _build_class(model_class: type) -> JsonObject:
    """Return the schema of JobSpec, or of a class of schedule."""
    properties, required = {}, []
    for field in attrs.fields(model_class):
        key = json_key(field)
        properties[key] = {"description": _describe_field(key)}
        properties[key] |= _build_value(field.type)
        if key == "kind":
            properties[key]["const"] = field.default
        if field.default is attrs.NOTHING:
            required.append(key)
    return build_object(properties) | {"required": required}


def _describe_field(field: str) -> str:
    if field in _DESCRIPTION_BY_FIELD:
        return _DESCRIPTION_BY_FIELD[field]
    description = format_help_as_description(SETTINGS[field].help, FIELD_BY_KEY)
    if SETTINGS[field].value_kind is ValueKind.DURATION:
        description += f" It is in seconds, and {UNLIMITED} means unlimited."
    return description
