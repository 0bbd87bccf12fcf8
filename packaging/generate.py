"""Writes the man page and the JSON Schemas of job files, for ``make generate``.

The files are committed, so that building a wheel does not have to import the package.
"""

import argparse
import json
from pathlib import Path

from json_job_schema import build_json_job_schema
from man_page import format_man_page
from toml_job_schema import build_toml_job_schema


def format_json(data: object) -> str:
    return json.dumps(data, indent=2) + "\n"


def write_files(root: Path) -> None:
    """Write each generated file to its place under *root*."""
    text_by_path = {
        "man/boss-sched.1": format_man_page(),
        "schemas/json-jobs.schema.json": format_json(build_json_job_schema()),
        "schemas/toml-jobs.schema.json": format_json(build_toml_job_schema()),
    }
    for path, text in text_by_path.items():
        (root / path).parent.mkdir(exist_ok=True)
        (root / path).write_text(text, encoding="ascii")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path, help="the directory to write them under")
    write_files(parser.parse_args().root)
