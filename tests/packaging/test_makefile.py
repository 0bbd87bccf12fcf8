"""Which Python ``make run`` takes, among stand-ins that install nothing."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
MAKE = shutil.which("make")
pytestmark = pytest.mark.skipif(not MAKE, reason="needs make")

# As a real one does, "-m venv" keeps a bin/python that is already there.
PYTHON = """
import shutil, sys
from pathlib import Path

_, *words = sys.argv
if words[0] == "-c":
    sys.version_info = VERSION
    exec(words[1])
elif words[1] == "venv":
    venv = Path(words[-1])
    if "--clear" in words:
        shutil.rmtree(venv)
    (venv / "bin").mkdir(parents=True, exist_ok=True)
    (venv / "pyvenv.cfg").touch()
    if not (venv / "bin/python").exists():
        (venv / "bin/python").symlink_to(Path(__file__).absolute())
elif VERSION < (3, 11):
    sys.exit("No matching distribution")
else:
    script = Path(__file__).with_name("boss-sched")
    script.write_text("#!/bin/sh\\necho %d.%d\\n" % VERSION)
    script.chmod(0o755)
"""


@pytest.fixture(autouse=True)
def clone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(ROOT / "Makefile", ".")
    Path("pyproject.toml").touch()
    Path("path").mkdir()
    Path("path/touch").symlink_to(shutil.which("touch"))


def install(name, minor):
    file = Path("path", name)
    file.write_text(f"#!{sys.executable} -IS\nVERSION = (3, {minor})\n{PYTHON}")
    file.chmod(0o755)


def make_run(*words, **variables):
    env = {"PATH": str(Path("path").absolute()), **variables}
    argv = [MAKE, "-s", "run", *words]
    return subprocess.run(argv, env=env, capture_output=True, text=True)


def version_run(*words, **variables):
    done = make_run(*words, **variables)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.strip()


@pytest.mark.parametrize(("minor", "taken"), [(9, "3.13"), (10, "3.13"), (11, "3.11")])
def test_python3_is_taken_unless_it_is_too_old(minor, taken):
    install("python3", minor)
    install("python3.13", 13)
    # pyenv has such a program for each version that is not in use.
    Path("path/python3.14").symlink_to(shutil.which("false"))
    assert version_run() == taken


@pytest.mark.parametrize("names", [[], ["python3", "python3.10"]])
def test_with_no_new_python_it_says_what_is_needed_and_leaves_nothing(names):
    for name in names:
        install(name, 10)
    done = make_run()
    assert done.returncode != 0
    [line] = done.stderr.splitlines()
    assert "needs Python 3.11 or later" in line
    assert not Path(".venv").exists()


def test_a_python_that_is_named_is_taken_or_refused():
    for name, minor in [("python3", 11), ("old", 9), ("new", 12)]:
        install(name, minor)
    assert "'old' is older" in make_run("PYTHON=old").stderr
    assert version_run("PYTHON=new") == "3.12"
    assert version_run("VENV=other", PYTHON="new") == "3.12"


def test_a_venv_that_an_old_python_left_is_made_afresh():
    install("python3", 9)
    subprocess.run(["path/python3", "-m", "venv", ".venv"], check=True)
    install("python3.12", 12)
    assert version_run() == "3.12"


def test_a_venv_is_kept_until_its_python_is_gone():
    install("python3.12", 12)
    assert version_run() == "3.12"
    install("python3.13", 13)
    assert version_run() == "3.12"
    Path("path/python3.12").unlink()
    assert version_run() == "3.13"


def test_a_directory_that_is_no_venv_is_not_cleared():
    install("python3", 11)
    Path("mine").mkdir()
    Path("mine/notes").touch()
    assert version_run("VENV=mine") == "3.11"
    assert Path("mine/notes").exists()
