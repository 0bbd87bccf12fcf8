"""A hook can read its run's output from the files that its variables name."""

import pytest

from tests.e2e.harness import in_seconds, wait_for

pytestmark = pytest.mark.shared_daemon

COPY = [
    "sh",
    "-ec",
    'cat "$BOSS_SCHED_STDOUT_FILE" > out; '
    'cat "$BOSS_SCHED_STDERR_FILE" > err; touch done',
]
HOOKS = {"on_success": COPY, "on_failure": COPY, "on_failure_after": 1}


def read_copies(daemon):
    """Wait for the hook to succeed, and return what it read from the two files."""
    wait_for((daemon.user_home / "done").exists)
    return tuple((daemon.user_home / name).read_bytes() for name in ("out", "err"))


@pytest.mark.parametrize(
    "script, stdout, stderr",
    [
        ("echo a; echo b >&2", b"a\n", b"b\n"),
        ("printf '\\377'", b"\xff", b""),
        ("echo b >&2; exit 1", b"", b"b\n"),
        ("true", b"", b""),
        ("head -c 1000000 /dev/zero", bytes(1_000_000), b""),
    ],
    ids=["both", "bytes", "failure", "silent", "long"],
)
def test_both_files_can_be_read(daemon, script, stdout, stderr):
    daemon.run(script, **HOOKS)
    assert read_copies(daemon) == (stdout, stderr)


@pytest.mark.parametrize(
    "fields, stdout",
    [
        ({"command": ["/no/such/program"]}, b""),
        ({"schedule": in_seconds(-7200)}, b""),
        ({"delete_after_success": True}, b"a\n"),
    ],
    ids=["never started", "skipped", "removed itself"],
)
def test_they_can_be_read_however_a_one_shot_ends(daemon, fields, stdout):
    daemon.add("echo a", **HOOKS, **{"schedule": in_seconds(-1)} | fields)
    assert read_copies(daemon) == (stdout, b"")
