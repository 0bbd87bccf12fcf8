import subprocess

import pytest


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """A new user, whose own programs are the stand-ins in ``~/bin``."""
    home = tmp_path / "home"
    (home / "bin").mkdir(parents=True)
    monkeypatch.setenv("HOME", str(home))
    for name in ("CONFIG_HOME", "DATA_HOME", "CACHE_HOME", "STATE_HOME"):
        monkeypatch.delenv(f"XDG_{name}", raising=False)
    return home


@pytest.fixture
def stand_in(home):
    def make(name, script):
        (home / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
        (home / "bin" / name).chmod(0o755)

    return make


@pytest.fixture
def run(home):
    """Runs an argv of a job as the daemon would."""

    def run(spec, field="command"):
        program, *arguments = spec[field]
        return subprocess.run(
            [program.replace("~", str(home), 1), *arguments],
            env={"HOME": str(home), "PATH": "/usr/bin:/bin", **spec.get("env", {})},
            cwd=home,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )

    return run
