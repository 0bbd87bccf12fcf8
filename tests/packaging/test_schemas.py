"""The schemas accept what ``apply`` does, and reject unknown keys and wrong types."""

import json
import re
from textwrap import dedent

import pytest
from attrs import fields_dict
from jsonschema import Draft7Validator

from bosssched.errors import SchedulerError
from bosssched.jobfile import JobFile, edit_text, format_job_file
from bosssched.jobfile.reading import _FORBIDDEN_KEYS, _PARSER_BY_KEY
from bosssched.model.codec import decode, encode
from bosssched.model.spec import JobSpec
from bosssched.model.validation import parse_spec
from tests.e2e.test_recipes import NIGHTLY_JSON
from tests.e2e.test_stored_jobs import REFUSED_TODAY
from tests.model.test_schedule import SAMPLES
from tests.packaging.schemas import (
    JSON_SCHEMA,
    SCHEMAS,
    TOML_SCHEMA,
    find_json_errors,
    find_toml_errors,
)

ROOT = SCHEMAS.parent
EXAMPLE = ROOT / "examples/jobs.toml"
JOB = {"id": "a", "name": "a", "schedule": {"kind": "never"}, "command": ["true"]}
# Values of every TOML type, and in every form that some key takes.
TOML_VALUES = [
    *("true", "false", "0", "24", "999", "-1", "1.5", "inf"),
    *('""', '"24"', '"1h"', '"day"', '" Daily"', '"off"', '"a b"', '"01:00-06:00"'),
    *("2027-03-01", "02:30:00", "2027-03-01 09:00:00", "2027-03-01T09:00:00Z"),
    *("[]", '["a", "b"]', '[1, "2"]', "[02:30:00]", "[true]", "[[1]]"),
    *("{}", '{ A = "x", B = -1, C = false }', "{ A = 1.5 }"),
    *('{ expr = "@daily", tz = "UTC" }', '[{ expr = "@daily", tz = "UTC" }, "@daily"]'),
]
JSON_VALUES = [
    *(None, True, False, 0, 24, -1, 1.5, "", "a", "day", "cron", "01:00-06:00"),
    *("2027-03-01", "2027-03-01T09:00:00Z", [], ["a"], ["17:00"], [24], {}, {"A": "x"}),
    [{"expr": "@daily", "tz": "UTC"}],
]


def succeeds(function, *arguments):
    try:
        function(*arguments)
    except SchedulerError:
        return False
    return True


@pytest.mark.parametrize("schema", [TOML_SCHEMA, JSON_SCHEMA], ids=["toml", "json"])
def test_it_is_a_valid_schema_that_describes_each_key(schema):
    Draft7Validator.check_schema(schema)
    keys = schema.get("properties", {}) | schema["definitions"]["job"]["properties"]
    assert [key for key in keys if not keys[key].get("description")] == []


def test_a_job_has_the_same_keys_as_in_the_reader():
    keys = TOML_SCHEMA["definitions"]["job"]["properties"].keys()
    assert keys == _PARSER_BY_KEY.keys(), "change packaging/, then 'make generate'"


@pytest.mark.parametrize("key", ["", *_PARSER_BY_KEY])
def test_a_toml_value_that_the_reader_accepts_is_valid(key):
    # The reader is at its most lenient with a default that no job uses.
    prefix = f"[defaults]\n{key}" if key else "notify"
    files = [f"{prefix} = {value}" for value in TOML_VALUES]
    accepted = [text for text in files if succeeds(JobFile.parse, text, "file", "/")]
    assert accepted
    accepted += [text.replace("[defaults]", "[jobs.a]") for text in accepted]
    assert [text for text in accepted if find_toml_errors(text)] == []


def test_a_json_value_that_the_daemon_accepts_is_valid():
    jobs = [JOB | {key: value} for key in fields_dict(JobSpec) for value in JSON_VALUES]
    for schedule in SAMPLES:
        for key in schedule:
            variants = [schedule | {key: value} for value in JSON_VALUES]
            variants.append({name: schedule[name] for name in schedule.keys() - {key}})
            jobs += [JOB | {"schedule": variant} for variant in variants]
    accepted = [job for job in jobs if succeeds(parse_spec, job)]
    assert accepted
    assert [job for job in accepted if find_json_errors(job)] == []


@pytest.mark.parametrize(
    "text",
    [
        "[job.a]",
        'every = "day"',
        "jobs = 1",
        "jobs.a = 1",
        "notify = false",
        "notify = []",
        "defaults.timout = 1",
        'jobs.db.dump.command = "true"',
        *(f"jobs.a.{key} = true" for key in _FORBIDDEN_KEYS),
        *(f"jobs.a.{key} = [[1]]" for key in _PARSER_BY_KEY),
        "jobs.a.command = 5",
        'jobs.a.command = ["sleep", 5]',
        "jobs.a.command = []",
        "jobs.a.cwd = true",
        "jobs.a.timeout = 1.5",
        "jobs.a.max_failures = -1",
        'jobs.a.at_boot = "true"',
        'jobs.a.notify = "off"',
        'jobs.a.every = ["day"]',
        'jobs.a.env = ["A=b"]',
        "jobs.a.env.A = 1.5",
        'jobs.a.cron = { expr = "@daily" }',
    ],
)
def test_toml_with_an_unknown_key_or_a_wrong_type_is_invalid(text):
    assert find_toml_errors(text)


@pytest.mark.parametrize(
    "fields",
    [
        {"timeout": 5},
        {"timeout_seconds": "5"},
        {"command": "true"},
        {"name": None},
        {"env": {"A": 1}},
        {"once_per": "year"},
        {"schedule": {}},
        {"schedule": {"kind": "cron", "expr": "@daily"}},
        {"schedule": {"kind": "never", "tz": "UTC"}},
        {"schedule": {"kind": "any", "of": [{"kind": "never"}]}},
    ],
    ids=str,
)
def test_json_with_an_unknown_field_or_a_wrong_type_is_invalid(fields):
    assert not succeeds(parse_spec, JOB | fields)
    assert find_json_errors(JOB | fields)
    assert find_json_errors([JOB | fields])


def test_the_examples_and_the_manuals_samples_are_valid():
    samples = [
        dedent(block)
        for page in [ROOT / "README.rst", *ROOT.glob("docs/*.rst")]
        for block in re.findall(r"::\n\n((?:    .*\n|\n)+)", page.read_text())
        if re.search(r"(?m)^ +\[(jobs|defaults)\b", block)
    ]
    assert samples
    for text in samples + [file.read_text() for file in ROOT.glob("examples/*.toml")]:
        assert find_toml_errors(text) == []
    jobs = [json.loads(file.read_text()) for file in ROOT.glob("examples/*.json")]
    assert find_json_errors([NIGHTLY_JSON, *jobs]) == []


def test_exports_are_valid_for_each_kind_of_schedule_and_for_old_jobs():
    jobs = [JOB | {"schedule": schedule} for schedule in SAMPLES]
    jobs += [JOB | {"id": job_id} | fields for job_id, fields in REFUSED_TODAY.items()]
    for job in jobs:
        exported = [encode(decode(job, JobSpec))]
        assert find_json_errors(exported) == []
        assert find_toml_errors(format_job_file(exported)) == []


def test_what_import_prints_is_valid(cli, tmp_path):
    crontab = tmp_path / "crontab"
    crontab.write_text("LANG=C\n@reboot sleep 1\n30 2 * * 1-5 df -h > /dev/null\n")
    toml = cli("import", crontab).stdout
    assert toml.count("[jobs.") == 2
    assert find_toml_errors(toml) == []
    assert find_json_errors(json.loads(cli("import", crontab, "--json").stdout)) == []


def test_the_example_names_the_schema():
    path = re.match(r"#:schema (.+)\n\n", EXAMPLE.read_text())[1]
    assert json.loads((EXAMPLE.parent / path).read_text()) == TOML_SCHEMA


def test_edit_keeps_the_schema_line_first_when_the_first_job_is_removed():
    text = EXAMPLE.read_text()
    file = JobFile.parse(text, "jobs.toml", "/")
    _, *remaining = file.build_specs(file.tables)
    updated = edit_text.join_blocks(
        edit_text.update_blocks(text, remaining, "off", "/")
    )
    assert updated.splitlines()[0] == text.splitlines()[0]
