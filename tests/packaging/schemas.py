"""Validates job files against the committed schemas, as an editor would."""

import json
import tomllib
from pathlib import Path

from jsonschema import Draft7Validator

SCHEMAS = Path(__file__).parents[2] / "schemas"
TOML_SCHEMA = json.loads((SCHEMAS / "toml-jobs.schema.json").read_text())
JSON_SCHEMA = json.loads((SCHEMAS / "json-jobs.schema.json").read_text())


def find_toml_errors(text):
    # JSON has no dates or times, so an editor validates them as strings.
    data = json.loads(json.dumps(tomllib.loads(text), default=str))
    return [error.message for error in Draft7Validator(TOML_SCHEMA).iter_errors(data)]


def find_json_errors(data):
    return [error.message for error in Draft7Validator(JSON_SCHEMA).iter_errors(data)]


def find_errors_in_job_file(text):
    """Validate the output of ``export`` or ``import``, which is JSON or TOML."""
    try:
        data = json.loads(text)
    except ValueError:
        return find_toml_errors(text)
    return find_json_errors(data)
