import tempfile

import pytest

from bosssched.home import Home


@pytest.fixture
def home():
    with tempfile.TemporaryDirectory(dir="/tmp") as directory:
        yield Home(directory)
