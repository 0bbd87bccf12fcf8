"""The fixtures that give a test a sandbox, with or without a running daemon."""

from contextlib import closing

import pytest

from tests.e2e.harness import Sandbox, temporary_sandbox
from tests.e2e.shared_daemon import SharedDaemon
from tests.packaging.schemas import find_errors_in_job_file


@pytest.fixture(autouse=True)
def validate_printed_job_files(monkeypatch):
    """Check whatever ``export`` or ``import`` prints against its JSON Schema."""
    run_command = Sandbox.cli

    def run_and_validate(sandbox, *words, **options):
        done = run_command(sandbox, *words, **options)
        if done.returncode == 0 and done.stdout and {"export", "import"} & {*words}:
            assert find_errors_in_job_file(done.stdout) == []
        return done

    monkeypatch.setattr(Sandbox, "cli", run_and_validate)


@pytest.fixture(scope="session")
def cache_env(tmp_path_factory):
    """Variables that make a single-file executable unpack once, not for each test."""
    return {"XDG_DATA_HOME": str(tmp_path_factory.mktemp("cache"))}


@pytest.fixture
def sandbox(cache_env):
    """A sandbox with no daemon yet."""
    with temporary_sandbox() as sandbox:
        sandbox.env |= cache_env
        yield sandbox


@pytest.fixture
def new_daemon(sandbox):
    """A sandbox with a daemon that was started for this test."""
    yield sandbox.start()
    assert "Traceback" not in sandbox.log


@pytest.fixture(scope="session")
def shared_daemon(cache_env):
    with closing(SharedDaemon(cache_env)) as shared:
        yield shared


@pytest.fixture
def daemon(request):
    """A sandbox with a running daemon that has no jobs, and must log no traceback.

    If the test or its module is marked ``shared_daemon``, earlier tests may have used
    the same daemon. Such a test must not need an empty home directory for the
    scheduler, or depend on the daemon's threads, descriptors or limits.
    """
    if not request.node.get_closest_marker("shared_daemon"):
        yield request.getfixturevalue("new_daemon")
        return
    with request.getfixturevalue("shared_daemon").lend() as sandbox:
        yield sandbox
        assert "Traceback" not in sandbox.log
