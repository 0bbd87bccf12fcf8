"""Asks another scheduler's program a question, which changes nothing."""

import subprocess


def ask(*argv: str) -> subprocess.CompletedProcess[bytes]:
    """A program that is not installed lists nothing, and has no complaint."""
    try:
        return subprocess.run(
            argv, stdin=subprocess.DEVNULL, capture_output=True, check=False
        )
    except FileNotFoundError:
        return subprocess.CompletedProcess(argv, 0, b"", b"")
