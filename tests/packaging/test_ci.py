"""The parts of CI that could pass by doing nothing."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SKIPS = """
import pytest

@pytest.mark.skip("only macOS has it")
def test_platform(): pass

@pytest.mark.skip("needs zsh")
def test_marked(): pass

def test_called(): pytest.skip("needs fish")
"""
SIGNALS = """
import resource, subprocess
from signal import SIGHUP, SIGINT, SIGQUIT

def test_signals():
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    for number in (SIGHUP, SIGINT, SIGQUIT):
        child = subprocess.Popen(["sleep", "20"])  # No shell: bash ignores SIGQUIT.
        child.send_signal(number)
        assert child.wait() == -number
"""


@pytest.mark.parametrize(
    ("required", "summary"), [("", "3 skipped"), ("1", "1 failed, 1 skipped, 1 error")]
)
def test_a_missing_tool_can_be_a_failure(tmp_path, required, summary):
    shutil.copy(ROOT / "tests/conftest.py", tmp_path)
    (tmp_path / "test_skips.py").write_text(SKIPS)
    result = subprocess.run(
        [sys.executable, "-m", "pytest", "-q"],
        cwd=tmp_path,
        env=os.environ | {"REQUIRE_TOOLS": required, "PYTEST_ADDOPTS": ""},
        capture_output=True,
        text=True,
    )
    assert result.stdout.splitlines()[-1].startswith(summary)


def test_signals_that_pytest_was_started_ignoring_still_end_its_children(tmp_path):
    shutil.copy(ROOT / "tests/conftest.py", tmp_path)
    (tmp_path / "test_signals.py").write_text(SIGNALS)
    result = subprocess.run(
        ["sh", "-c", 'trap "" HUP INT QUIT; exec "$0" -m pytest -q', sys.executable],
        cwd=tmp_path,
        env=os.environ | {"PYTEST_ADDOPTS": ""},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout


@pytest.mark.parametrize(
    ("dependencies", "code", "output"),
    [
        (["a>=1.2", "b>=3,<4; os_name == 'nt'"], 0, "a==1.2\nb==3,<4\n"),
        (["c"], 1, "c has no lower bound\n"),
    ],
)
def test_the_lowest_versions_are_the_declared_ones(
    tmp_path, dependencies, code, output
):
    (tmp_path / ".ci").mkdir()
    script = shutil.copy(ROOT / ".ci/lowest.py", tmp_path / ".ci")
    (tmp_path / "pyproject.toml").write_text(f"project.dependencies = {dependencies}")
    result = subprocess.run([sys.executable, script], capture_output=True, text=True)
    assert (result.returncode, result.stdout + result.stderr) == (code, output)


@pytest.mark.skipif(not shutil.which("make"), reason="needs make")
def test_the_mac_layout_gets_new_tests_but_none_of_the_real_service(tmp_path):
    (tmp_path / "pyproject.toml").touch()
    for name, text in [
        ("test_path.py", '"/bin/true"'),
        ("e2e/test_shell.py", '["sh", "-c"]'),
        ("test_plain.py", '"show"'),
        ("service_manager/test_service.py", '"/bin/sh"'),
    ]:
        file = tmp_path / "tests" / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
    plan = subprocess.check_output(
        ["make", "-n", "-f", ROOT / "Makefile", "test-mac-layout"],
        cwd=tmp_path,
        env={"PATH": os.environ["PATH"], "PYTHON": sys.executable},
        text=True,
    )
    chosen = [word for word in plan.split() if word.startswith("tests/")]
    assert chosen == [
        "tests/e2e/test_shell.py",
        "tests/e2e/test_storm.py",
        "tests/importers",
        "tests/test_path.py",
    ]
