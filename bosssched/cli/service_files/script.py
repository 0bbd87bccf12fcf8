"""The script that ``install-agent | sh`` runs.

Nobody reads it first, so it must do what a careful person would: let live runs end,
stop a daemon that was started by hand, and see that the service's daemon answers. It
uses only ``status`` and the lock file, which every version has.
"""

import shlex
from collections.abc import Iterable

from bosssched.cli.service_files.manager import Manager
from bosssched.client import daemon_of
from bosssched.home import Home

_TRIES = 30  # One a second. A service whose first start fails tries again meanwhile.


def as_script(commands: Iterable[str]) -> str:
    # The braces make a shell read all of it first, and no command can read the rest.
    return "\n".join(["{", "set -e", *commands, "} </dev/null", ""])


def loading(
    manager: Manager, executable: str, home: Home, stopped: Iterable[Home]
) -> list[str]:
    """*stopped* has the homes whose daemons, if they run, are stopped on the way."""

    def status(home: Home) -> str:
        words = [executable, "--home", home.path, "--json", "status"]
        return f"{shlex.join(words)} 2>/dev/null"

    answers = f"{status(home)} >/dev/null"
    lines = [*manager.enable_commands]
    lines += [
        f"""while {status(each)} | grep -q '"running": [1-9]'; do sleep 1; done"""
        for each in stopped
        if daemon_of(each)[0]
    ]
    if daemon_of(home)[0]:
        # The service's daemon would exit on finding one that was started by hand.
        lines += [
            f'if {answers}; then kill "$(cat {shlex.quote(home.lock)})"; fi',
            f"while {answers}; do sleep 1; done",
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
        *manager.linger_commands,
        "echo 'The daemon is running.'",
    ]
