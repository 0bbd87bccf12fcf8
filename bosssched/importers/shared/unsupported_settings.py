"""Tables of the launchd and systemd settings that boss-sched has no equivalent for.

For a known setting, the remark says what happens instead, and settings with the same
consequence share one remark. A minor setting is one whose loss does not change what the
job does. Those are listed once for the whole import.
"""

import re

# The keys, other than a schedule, that make launchd start an agent.
LAUNCHD_TRIGGERS = (
    "WatchPaths QueueDirectories StartOnMount LaunchEvents Sockets MachServices"
)
_KEYS_BY_CONSEQUENCE = {
    "only the schedule starts the job": f"{LAUNCHD_TRIGGERS} WantedBy",
    "the job does not wake the machine, and runs when it is next awake": "WakeSystem",
    "the job runs every time that it is due, not only the first time": (
        "RemainAfterExit"
    ),
    "the job runs as you": "User UserName",
    "the job neither starts other units nor waits for them": (
        "Wants Requires Requisite BindsTo"
    ),
    "the job neither mounts that path nor waits for it, unless you add a wait_for": (
        "RequiresMountsFor WantsMountsFor"
    ),
    "a run that fails or exits is not restarted until the job is next due": (
        "KeepAlive Restart RestartSec"
    ),
    "when the command exits, any process that it left in the background is stopped": (
        "AbandonProcessGroup KillMode"
    ),
    "the job's stdin is empty": "StandardInPath",
    "'~' and '*' in the arguments are not expanded": "EnableGlobbing",
    "to run a command after failures, set the job's on_failure": "OnFailure",
    "to run a command after each success, set the job's on_success": "OnSuccess",
}
# For a setting's key, what happens without it.
CONSEQUENCES = {
    key: text for text, keys in _KEYS_BY_CONSEQUENCE.items() for key in keys.split()
}

# The minor settings, apart from the sandbox's. This is matched against KEY=VALUE.
_MINOR_SETTING = re.compile(
    r"(After|Before|PartOf|AccuracySec|Randomized\w+|FixedRandomDelay|ThrottleInterval"
    r"|Syslog\w+|Log(Level|RateLimit)\w+|Standard(Out|Error)Path|Standard(Output|Error)"
    r"|Slice|(IO|CPU)(Scheduling\w+|Weight)|ProcessType|LowPriority\w+)=.*"
    # A user's systemd has no such targets, and never waited for them.
    r"|(Wants|Requires)=(network|network-online|nss-lookup)\.target"
)
# The keys of systemd's sandbox and of its limits on resources.
SANDBOX_SETTING = re.compile(
    r"(Private|Protect|Restrict|Memory|SystemCall)\w+|Read(Only|Write)Paths"
    r"|NoNewPrivileges|LockPersonality|CapabilityBoundingSet|CPUQuota|TasksMax"
)


def is_minor_setting(key: str, value: object) -> bool:
    """Return whether losing this setting leaves what the job does unchanged."""
    return bool(
        _MINOR_SETTING.fullmatch(f"{key}={value}") or SANDBOX_SETTING.fullmatch(key)
    )
