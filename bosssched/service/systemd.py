"""The user units that keep the daemon running on Linux.

Each setting of a unit has quoting rules of its own, so each is quoted on its own here.
"""

import os
import re
from pathlib import Path

from bosssched.errors import SchedulerError
from bosssched.service.manager import Manager, Service
from bosssched.service.queries import try_query
from bosssched.service.unit_syntax import (
    Setting,
    apply_setting,
    parse_lines,
    split_words,
    unquote,
)

_NAME = "boss-scheduler.service"
_HOME_NAME = "boss-scheduler-home.service"
_SYSTEMCTL = "systemctl --user"
_DEFAULT_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin"
_LISTS_OF_WORDS = ("ExecStart", "Environment")
_UNIT = """\
[Unit]
Description=boss-sched job scheduler
Wants={home_unit}
After={home_unit}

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
# The home is made by a unit of its own. ExecStartPre would be too late, because
# systemd opens the log for each of a unit's commands.
_HOME_UNIT = """\
[Unit]
Description=boss-sched home, without which systemd can't open the log

[Service]
Type=oneshot
ExecStart=mkdir -p -m 700 {home}
LogLevelMax=notice
"""


class Systemd(Manager):
    name = "systemd"
    enable_commands = (f"{_SYSTEMCTL} daemon-reload", f"{_SYSTEMCTL} enable {_NAME}")
    unload_commands = (
        # By its plain name, a unit that is neither loaded nor on disk is an error.
        f"{_SYSTEMCTL} stop '{_NAME}*'",
        f"{_SYSTEMCTL} daemon-reload",
    )
    # With no user named, loginctl fails outside a login session, as under su.
    linger_commands = ("loginctl enable-linger $(id -u)",)

    @property
    def file(self) -> Path:
        return Path(xdg_directory("CONFIG_HOME", ".config"), "systemd/user", _NAME)

    def render(self, service: Service) -> str:
        if re.search(r"""["'\\]""", service.executable):
            raise SchedulerError(
                f"systemd can't start {service.executable}, whose path contains "
                "a quote or a backslash; install it elsewhere"
            )
        command = [_quoted(service.executable)]
        if service.home is not None:
            command += ["--home", _argument(service.home)]
        unit = _UNIT.format(
            home_unit=_HOME_NAME,
            command=" ".join([*command, "daemon"]),
            path=_quoted(f"PATH={service.path}"),
            log=service.log,
        )
        return unit.replace("%", "%%")

    def files(self, service: Service) -> dict[Path, str]:
        home_unit = _HOME_UNIT.format(home=_argument(service.directory))
        return {
            self.file.with_name(_HOME_NAME): home_unit.replace("%", "%%"),
            self.file: self.render(service),
        }

    def parse(self, content: bytes) -> tuple[list[str], str]:
        settings = self.parse_settings(content)
        command = settings.get("[Service] ExecStart", [])
        command[1:] = [word.replace("$$", "$") for word in command[1:]]
        assignments = settings.get("[Service] Environment", [])
        variables = dict(word.partition("=")[::2] for word in assignments)
        return command, variables.get("PATH", _DEFAULT_PATH)

    def parse_settings(self, content: bytes) -> dict[str, list[str]]:
        """Return the values of each setting, under a key like ``[Unit] After``."""
        settings: list[Setting] = []
        for _, setting in parse_lines(content.decode("utf-8-sig")):
            if setting:
                apply_setting(settings, setting)
        values: dict[str, list[str]] = {}
        for section, key, value in settings:
            words = _parse_words(value) if key in _LISTS_OF_WORDS else [value]
            values.setdefault(f"[{section}] {key}", []).extend(map(_expand, words))
        return values

    @property
    def start_commands(self) -> list[str]:
        return [f"{_SYSTEMCTL} restart {_NAME}"]

    def is_running(self) -> bool:
        # Under su or cron, nothing else tells systemctl where the manager is.
        runtime = {"XDG_RUNTIME_DIR": f"/run/user/{os.getuid()}"}
        state = try_query(*_SYSTEMCTL.split(), "is-active", _NAME, default_env=runtime)
        return bool({"active", "deactivating"} & set(state.splitlines()))

    def is_enabled(self) -> bool:
        return bool(self._enabling_links())

    def lacks_linger(self) -> bool:
        answer = try_query(
            "loginctl", "show-user", str(os.getuid()), "--property=Linger"
        )
        return "Linger=no" in answer or "or lingering" in answer

    def remove(self) -> bool:
        # "systemctl disable" refuses to remove the link once the unit is gone.
        for file in (*self._enabling_links(), self.file.with_name(_HOME_NAME)):
            file.unlink(missing_ok=True)
        return super().remove()

    def _enabling_links(self) -> list[Path]:
        wanted = self.file.parent.glob("*.wants")
        return [each / _NAME for each in wanted if os.path.lexists(each / _NAME)]


def _quoted(word: str) -> str:
    return '"' + re.sub(r'["\\]', r"\\\g<0>", word) + '"'


def _argument(word: str) -> str:
    return _quoted(word.replace("$", "$$"))


def _parse_words(value: str) -> list[str]:
    return [unquote(word) for word in split_words(value)]


def _expand(text: str) -> str:
    """Replace ``%%``, and ``%h``, which is the specifier most likely after an edit."""
    specifiers = {"%%": "%", "%h": str(Path.home())}
    return re.sub("%[%h]", lambda match: specifiers[match[0]], text)


def xdg_directory(name: str, default: str) -> str:
    """Return ``$XDG_<name>`` if it is absolute, or else *default* under ``~``."""
    chosen = os.environ.get(f"XDG_{name}", "")
    return chosen if os.path.isabs(chosen) else str(Path.home() / default)
