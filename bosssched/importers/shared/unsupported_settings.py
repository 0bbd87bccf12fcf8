"""What happens here in place of a setting of launchd or systemd that has no equal.

Settings with the same consequence share a text, so that they share one remark. Those
that leave the work as it was are minor, and are named once for a whole import.
"""

import re

LAUNCHD_TRIGGERS = (
    "WatchPaths QueueDirectories StartOnMount LaunchEvents Sockets MachServices"
)
_SETTINGS = {
    "only the schedule starts the job": f"{LAUNCHD_TRIGGERS} WantedBy",
    "the job runs once the machine is awake": "WakeSystem",
    "the job runs at every slot, not only at the first": "RemainAfterExit",
    "the job runs as you": "User UserName",
    "no unit is started or waited for": "Wants Requires Requisite BindsTo",
    "a run is not started again before the next slot": "KeepAlive Restart RestartSec",
    "what a run leaves in the background is stopped": "AbandonProcessGroup KillMode",
    "stdin is empty": "StandardInPath",
    "'~' and '*' in the arguments are plain text": "EnableGlobbing",
    "on_failure takes a command": "OnFailure",
    "on_success takes a command": "OnSuccess",
}
INSTEAD = {key: text for text, keys in _SETTINGS.items() for key in keys.split()}

_MINOR = re.compile(
    r"(After|Before|PartOf|AccuracySec|Randomized\w+|FixedRandomDelay|ThrottleInterval"
    r"|Syslog\w+|Log(Level|RateLimit)\w+|Standard(Out|Error)Path|Standard(Output|Error)"
    r"|Slice|(IO|CPU)(Scheduling\w+|Weight)|ProcessType|LowPriority\w+)=.*"
    # A user's systemd has no such targets, and never waited for them.
    r"|(Wants|Requires)=(network|network-online|nss-lookup)\.target"
)
CONFINES = re.compile(
    r"(Private|Protect|Restrict|Memory|SystemCall)\w+|Read(Only|Write)Paths"
    r"|NoNewPrivileges|LockPersonality|CapabilityBoundingSet|CPUQuota|TasksMax"
)


def is_minor(key: str, value: object) -> bool:
    return bool(_MINOR.fullmatch(f"{key}={value}") or CONFINES.fullmatch(key))
