import runpy
from pathlib import Path

import pytest

PACKAGING = Path(__file__).parents[2] / "packaging"


@pytest.fixture(scope="session")
def bundle():
    """The names in the build script, which is in no package."""
    return runpy.run_path(str(PACKAGING / "bundle.py"))
