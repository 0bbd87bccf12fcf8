"""Finds out how boss-sched's executable was installed, for the service files."""

import json
import shlex
import sys
from pathlib import Path


def find_wrapped_python(executable: str) -> str | None:
    """Return the venv's Python if *executable* is a ``/bin/sh`` wrapper around it.

    pip and uv write such a wrapper when Python's path is long or has a space. It is a
    Python script as well.
    """
    if venv := _find_venv(executable):
        with open(executable, "rb") as file:
            if file.read(32).startswith(b"#!/bin/sh\n'''exec' "):
                return str(venv / "bin/python")
    return None


def build_repair_command(executable: str) -> str | None:
    """Return a command that installs *executable* again, or None if that is unknown.

    It is for after an upgrade of Python, so it runs nothing from the broken venv.
    """
    if not (venv := _find_venv(executable)):
        return None
    if (venv / "pipx_metadata.json").exists():
        return shlex.join(["pipx", "reinstall", venv.name])
    if not (source := _find_source()):
        return None
    if (venv / "uv-receipt.toml").exists():
        return shlex.join(["uv", "tool", "install", "--reinstall", *source])
    # venv keeps the links to the old Python unless they are removed. Its --clear would
    # do that, but it also deletes any files of the user's in that directory.
    return (
        f"cd {shlex.quote(str(venv))} && rm -f bin/python bin/python3* && "
        f"python3 -m venv . && bin/pip install --force-reinstall {shlex.join(source)}"
    )


def _find_venv(executable: str) -> Path | None:
    """Return the virtual environment that has *executable* in its ``bin``, if any."""
    scripts = Path(executable).parent
    is_venv = scripts.name == "bin" and scripts.with_name("pyvenv.cfg").exists()
    return scripts.parent if is_venv else None


def _find_source() -> list[str] | None:
    """Return pip's arguments for the place that this package was installed from.

    Return None if it came from an index. Which one is not recorded, and the same name
    may be somebody else's package in the default index.
    """
    # See PEP 610. importlib.metadata would add a sixth to the time of doctor.
    name = "boss_sched-*.dist-info/direct_url.json"
    files = (file for directory in sys.path for file in Path(directory).glob(name))
    if not (file := next(files, None)):
        return None
    origin = json.loads(file.read_bytes())
    url = origin["url"]
    if repository := origin.get("vcs_info"):
        url = f"{repository['vcs']}+{url}"
        if revision := repository.get("requested_revision"):
            url += f"@{revision}"
    is_editable = origin.get("dir_info", {}).get("editable")
    return ["--editable", url] if is_editable else [url]
