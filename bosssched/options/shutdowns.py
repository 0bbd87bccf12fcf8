"""Recognises the commands that shut down, suspend, reboot or lock the machine.

Such a job does harm if it catches up on a missed slot, so by default it is skipped when
it is late (see ``job_options.SHUTDOWN_LIMITS``).
"""

import re
from collections.abc import Sequence

# Patterns for the names of programs, each with a pattern for the arguments that follow.
_SHUTDOWNS = {
    "shutdown": "(?! -c)",  # -c cancels a shutdown.
    "poweroff|halt|reboot|pm-suspend|pm-hibernate|zzz": "",
    "telinit|init": " [06]",
    # In these modes, rtcwake leaves the machine running.
    "rtcwake": r"(?!.*(-m ?|--mode[ =])(no|on|show|disable)\b)",
    "systemctl|loginctl": (
        r"( -\S+)* (start )?(poweroff|halt|(soft-)?reboot|suspend|hibernate"
        r"|hybrid-sleep|suspend-then-hibernate|sleep|lock-sessions?)(\.target)?"
    ),
    "pmset": " (display)?sleepnow",
    "CGSession": " -suspend",
    "osascript": ' .*(System Events|Finder)" to (shut down|restart|sleep|log out)',
    "xdg-screensaver": " lock",
    # Such as xscreensaver-command. Starting only at a word keeps the search fast.
    r"(?<!\S)\S+screensaver-command": " (-l|--lock)",
    "i3lock|swaylock|hyprlock|slock|xlock|xflock4": "",
}
_ANY_NAME = "|".join(_SHUTDOWNS)
_ANY_COMMAND = "|".join(f"({name}){rest}( |$)" for name, rest in _SHUTDOWNS.items())


def is_shutdown(argv: Sequence[str]) -> bool:
    """Return whether *argv* shuts down, suspends, reboots or locks this machine."""
    # This runs for every new job, and parsing a script is slow, so look for the names
    # first.
    if not re.search(_ANY_NAME, " ".join(argv)):
        return False
    from bosssched.options.programs import find_commands

    # These have no wrappers such as sudo, and their programs have no directories.
    commands = (" ".join(command.argv) for command in find_commands(argv))
    return any(re.match(_ANY_COMMAND, command) for command in commands)
