"""The launch agent of macOS."""

import plistlib
import shlex
from pathlib import Path
from xml.parsers.expat import ExpatError

from bosssched.cli.service_files.manager import Manager, Service

_LABEL = "ai.rever.boss.scheduler"
_DOMAIN = "gui/$(id -u)"
_DEFAULT_PATH = "/usr/bin:/bin:/usr/sbin:/sbin"


class Launchd(Manager):
    name = "launchd"
    restart_command = f"launchctl kickstart -k {_DOMAIN}/{_LABEL}"
    unload_commands = (f"launchctl bootout {_DOMAIN}/{_LABEL}",)

    @property
    def file(self) -> Path:
        return Path.home() / "Library/LaunchAgents" / f"{_LABEL}.plist"

    def render(self, service: Service) -> str:
        agent = {
            "Label": _LABEL,
            "ProgramArguments": [service.executable, *service.options, "daemon"],
            "EnvironmentVariables": {"PATH": service.path},
            "RunAtLoad": True,
            "KeepAlive": {"SuccessfulExit": False},
            "ThrottleInterval": 10,
            # Longer than the grace that a stopping daemon gives its runs.
            "ExitTimeOut": 30,
            "StandardOutPath": service.log,
            "StandardErrorPath": service.log,
        }
        return plistlib.dumps(agent, sort_keys=False).decode()

    def parse(self, content: bytes) -> tuple[list[str], str]:
        try:
            agent = plistlib.loads(content)
            command = agent.get("ProgramArguments", [])
            path = agent.get("EnvironmentVariables", {}).get("PATH", _DEFAULT_PATH)
        except (AttributeError, ExpatError, LookupError, ValueError) as error:
            raise ValueError("it is not a launch agent's property list") from error
        if not isinstance(command, list) or not all(
            isinstance(text, str) for text in [*command, path]
        ):
            raise ValueError("ProgramArguments and PATH must hold strings")
        return command, path

    def load_commands(self, *, replacing: bool) -> list[str]:
        return [
            *(self.unload_commands if replacing else ()),
            f"launchctl bootstrap {_DOMAIN} {shlex.quote(str(self.file))}",
        ]
