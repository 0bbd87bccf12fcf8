"""Runs the read-only commands of other programs, such as ``systemctl is-active``."""

import os
import subprocess

_TIMEOUT_SECONDS = 5


def run_query(
    *argv: str, timeout: float | None = None, default_env: dict[str, str] | None = None
) -> subprocess.CompletedProcess[bytes]:
    """Run a command and capture its output, in English so that it can be matched.

    A program that is not installed has no jobs or services to report, so it counts as
    one that succeeds and prints nothing.

    *default_env* has variables to set unless our own environment sets them.
    """
    env = {**(default_env or {}), **os.environ, "LC_ALL": "C"}
    try:
        return subprocess.run(
            argv,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            env=env,
            timeout=timeout,
        )
    except FileNotFoundError:
        return subprocess.CompletedProcess(argv, 0, b"", b"")


def try_query(*argv: str, default_env: dict[str, str] | None = None) -> str:
    """Return a command's stdout and stderr, or "" if it can't start or it hangs.

    The exit code is ignored, since callers look for words in the output.
    """
    try:
        result = run_query(*argv, timeout=_TIMEOUT_SECONDS, default_env=default_env)
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return (result.stdout + result.stderr).decode(errors="replace")
