"""The launch agent that keeps the daemon running on macOS.

Its label and its path must not change, because the desktop app looks for them.
"""

import os
import plistlib
import re
import shlex
from pathlib import Path
from typing import Any
from xml.parsers.expat import ExpatError

from bosssched.service.manager import ServiceConfig, ServiceManager
from bosssched.service.queries import try_query

_LABEL = "ai.rever.boss.scheduler"
_DOMAIN = "gui/$(id -u)"
_TARGET = f"{_DOMAIN}/{_LABEL}"
# The PATH of an agent that sets none.
LAUNCHD_PATH = "/usr/bin:/bin:/usr/sbin:/sbin"


class Launchd(ServiceManager):
    """The service as a launch agent in the user's login session."""

    name = "launchd"
    enable_commands = (f"launchctl enable {_TARGET}",)
    unload_commands = (
        f"launchctl bootout {_TARGET} 2>/dev/null || true",
        # bootout returns before the daemon has gone, and bootstrap fails until then.
        f"sh -c 'while launchctl print {_TARGET} >/dev/null 2>&1; do sleep 1; done'",
    )

    @property
    def file(self) -> Path:
        return Path.home() / "Library/LaunchAgents" / f"{_LABEL}.plist"

    def render(self, config: ServiceConfig) -> str:
        agent = {
            "Label": _LABEL,
            "ProgramArguments": [config.executable, *config.options, "daemon"],
            "EnvironmentVariables": {"PATH": config.path},
            "RunAtLoad": True,
            # Restart after a failure only. A daemon that finds another one exits 0.
            "KeepAlive": {"SuccessfulExit": False},
            # Any other type throttles the CPU, the disk and the timers of every job.
            "ProcessType": "Interactive",
            "ThrottleInterval": 10,
            # This must exceed the time that a stopping daemon gives its runs to exit.
            "ExitTimeOut": 30,
            "StandardOutPath": config.log,
            "StandardErrorPath": config.log,
        }
        return plistlib.dumps(agent, sort_keys=False).decode()

    def parse(self, content: bytes) -> tuple[list[str], str]:
        agent = self.parse_settings(content)
        command = agent.get("ProgramArguments", [])
        env = agent.get("EnvironmentVariables", {})
        path = env.get("PATH", LAUNCHD_PATH) if isinstance(env, dict) else None
        if not isinstance(command, list) or not all(
            isinstance(text, str) for text in [*command, path]
        ):
            raise ValueError("ProgramArguments and PATH must hold strings")
        return command, str(path)

    def parse_settings(self, content: bytes) -> dict[str, Any]:
        try:
            agent = plistlib.loads(content)
        # plistlib raises any of these for a damaged file.
        except (AttributeError, ExpatError, LookupError, ValueError):
            agent = None
        if not isinstance(agent, dict):
            raise ValueError("it is not a launch agent's property list")
        return agent

    @property
    def start_commands(self) -> list[str]:
        return [
            *self.unload_commands,
            f"launchctl bootstrap {_DOMAIN} {shlex.quote(str(self.file))}",
        ]

    def is_running(self) -> bool:
        description = try_query("launchctl", "print", f"gui/{os.getuid()}/{_LABEL}")
        return bool(re.search(r"^\s*pid = \d", description, re.MULTILINE))
