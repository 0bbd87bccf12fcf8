"""The trial test cases also pass under trial itself, without pytest's help."""

import subprocess
import sys
from pathlib import Path

CHECKOUT = Path(__file__).parents[2]
MODULES = [
    "tests.scheduler.test_slots",
    "tests.scheduler.test_waiting",
    "tests.scheduler.test_failures",
]


def count_tests(module):
    """Count the tests in a module's source, so that one that trial misses shows."""
    source = (CHECKOUT / f"{module.replace('.', '/')}.py").read_text()
    return source.count("def test_")


def test_trial_runs_and_passes_every_case(tmp_path):
    counts = [count_tests(module) for module in MODULES]
    assert min(counts) > 0
    temp_option = f"--temp-directory={tmp_path / 'trial'}"
    trial = subprocess.run(
        [sys.executable, "-m", "twisted.trial", temp_option, *MODULES],
        cwd=CHECKOUT,
        capture_output=True,
        text=True,
    )
    assert trial.returncode == 0, trial.stdout + trial.stderr
    assert trial.stdout.splitlines()[-1] == f"PASSED (successes={sum(counts)})"
