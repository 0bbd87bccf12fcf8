"""The script that ``install-agent | sh`` runs.

Nobody reads it first, so it must do what a careful person would: let live runs end,
stop a daemon that was started by hand, and see that the service's daemon answers. It
uses only ``status`` and the lock file, which every version has.
"""

import shlex
from collections.abc import Iterable

from bosssched.client import daemon_of
from bosssched.home import Home
from bosssched.service.manager import Manager

_TRIES = 30  # One a second. A service whose first start fails tries again meanwhile.


def as_script(commands: Iterable[str]) -> str:
    # The braces make a shell read all of it first, and no command can read the rest.
    return "\n".join(["{", "set -e", *commands, "} </dev/null", ""])


def loading(
    manager: Manager, executable: str, home: Home, other: Home | None
) -> list[str]:
    """*other* is the home that the service has had until now, if it is not *home*."""
    status = f'{shlex.quote(executable)} --home "$1" --json status 2>/dev/null'
    answers = f"ask {shlex.quote(home.path)} >/dev/null"
    lines = [f"ask() {{ {status}; }}", *manager.enable_commands]
    if other and daemon_of(other)[0]:
        lines.append(_wait_for_runs(other))
    if daemon_of(home)[0]:
        # The service's daemon would exit on finding one that was started by hand.
        lines += [
            f"if {answers}; then",
            f"  {_wait_for_runs(home)}",
            f'  kill "$(cat {shlex.quote(home.lock)})" 2>/dev/null || true',
            f"  while {answers}; do sleep 1; done",
            "fi",
        ]
    failure = f"boss-sched: the daemon does not answer; see {home.log}"
    return [
        *lines,
        *manager.start_commands,
        "tries=0",
        f"until {answers}; do",
        f"  if [ $((tries += 1)) -ge {_TRIES} ]; then",
        f"    printf '%s\\n' {shlex.quote(failure)} >&2; exit 1",
        "  fi",
        "  sleep 1",
        "done",
        "echo 'The daemon is running.'",
        *manager.linger_commands,
    ]


def _wait_for_runs(home: Home) -> str:
    is_busy = """grep -Eq '"(running|hooks)": [1-9]'"""
    return f"while ask {shlex.quote(home.path)} | {is_busy}; do sleep 1; done"
