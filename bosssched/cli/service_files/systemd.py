"""The user unit of systemd, where each setting has quoting rules of its own."""

import os
import re
import shlex
from pathlib import Path

from bosssched.cli.service_files.manager import Manager, Service
from bosssched.errors import SchedulerError

_NAME = "boss-scheduler.service"
_SYSTEMCTL = "systemctl --user"
_DEFAULT_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin"
_UNIT = """\
[Unit]
Description=boss-sched job scheduler

[Service]
ExecStart={command}
Environment={path}
StandardOutput=append:{log}
StandardError=append:{log}
Restart=on-failure
RestartSec=10
# The daemon alone gets SIGTERM, and has time to stop its runs and record them.
KillMode=mixed
TimeoutStopSec=30
# One job's out-of-memory kill must not stop the scheduler.
OOMPolicy=continue

[Install]
WantedBy=default.target
"""


class Systemd(Manager):
    name = "systemd"
    restart_command = f"{_SYSTEMCTL} restart {_NAME}"
    unload_commands = (f"{_SYSTEMCTL} stop {_NAME}", f"{_SYSTEMCTL} daemon-reload")

    @property
    def file(self) -> Path:
        chosen = Path(os.environ.get("XDG_CONFIG_HOME", ""))
        config = chosen if chosen.is_absolute() else Path.home() / ".config"
        return config / "systemd/user" / _NAME

    def render(self, service: Service) -> str:
        if re.search(r"""["'\\]""", service.executable):
            raise SchedulerError(
                f"systemd can't start {service.executable}, whose path contains "
                "a quote or a backslash; install it elsewhere"
            )
        command = [_quoted(service.executable)]
        if service.home is not None:
            command += ["--home", _quoted(service.home.replace("$", "$$"))]
        unit = _UNIT.format(
            command=" ".join([*command, "daemon"]),
            path=_quoted(f"PATH={service.path}"),
            log=service.log,
        )
        return unit.replace("%", "%%")

    def parse(self, content: bytes) -> tuple[list[str], str]:
        unit = content.decode("utf-8-sig")
        command = _words(unit, "ExecStart")
        command[1:] = [word.replace("$$", "$") for word in command[1:]]
        variables = dict(
            word.partition("=")[::2] for word in _words(unit, "Environment")
        )
        return command, variables.get("PATH", _DEFAULT_PATH)

    def load_commands(self, *, replacing: bool) -> list[str]:
        return [
            f"{_SYSTEMCTL} daemon-reload",
            f"{_SYSTEMCTL} enable --now {_NAME}",
            *([self.restart_command] if replacing else []),
            "loginctl enable-linger",
        ]

    def remove(self) -> bool:
        # "systemctl disable" refuses to remove this link once the unit is gone.
        (self.file.parent / "default.target.wants" / _NAME).unlink(missing_ok=True)
        return super().remove()


def _quoted(word: str) -> str:
    return '"' + re.sub(r'["\\]', r"\\\g<0>", word) + '"'


def _words(unit: str, setting: str) -> list[str]:
    """The words of a setting whose lines add up, and which an empty line resets."""
    specifiers = {"%%": "%", "%h": str(Path.home())}
    lines = re.sub(r"\\\r?\n", " ", unit)
    words: list[str] = []
    for value in re.findall(rf"^[ \t]*{setting}[ \t]*=(.*)", lines, re.MULTILINE):
        words = [*words, *shlex.split(value)] if value.strip() else []
    return [re.sub("%[%h]", lambda found: specifiers[found[0]], word) for word in words]
