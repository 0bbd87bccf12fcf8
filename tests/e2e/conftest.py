import tempfile

import pytest

from tests.e2e.harness import Sandbox


@pytest.fixture(scope="session")
def shared_cache(tmp_path_factory):
    """So that a single-file executable unpacks itself once, not once a test."""
    return tmp_path_factory.mktemp("cache")


@pytest.fixture
def sandbox(shared_cache):
    """A user with no daemon yet."""
    # pytest's own directories can be too long for a socket's path.
    with tempfile.TemporaryDirectory(prefix="bs-", dir="/tmp") as root:
        box = Sandbox(root)
        box.env["XDG_DATA_HOME"] = str(shared_cache)
        yield box
        box.close()


@pytest.fixture
def daemon(sandbox):
    """A user with a running daemon, which must log no fault of its own."""
    yield sandbox.start()
    assert "Traceback" not in sandbox.log
