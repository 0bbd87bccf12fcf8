"""The systemd user units that keep the daemon running on Linux, and that watch over it.

Each setting of a unit has quoting rules of its own, so each is quoted separately here.
"""

import os
import re
from pathlib import Path

from bosssched.errors import SchedulerError
from bosssched.service import watchdog
from bosssched.service.manager import ServiceConfig, ServiceManager
from bosssched.service.queries import try_query
from bosssched.service.unit_syntax import (
    Setting,
    apply_setting,
    parse_lines,
    split_words,
    unquote,
)

_UNIT_NAME = "boss-scheduler.service"
_HOME_UNIT_NAME = "boss-scheduler-home.service"
_WATCHDOG_NAME = "boss-scheduler-watchdog"  # A timer, and the service that it starts.
_SYSTEMCTL = "systemctl --user"
# The PATH of a unit that sets none.
_DEFAULT_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin"
# The settings whose values are split into words and unquoted.
_LISTS_OF_WORDS = ("ExecStart", "Environment")
_UNIT_TEMPLATE = """\
[Unit]
Description=boss-sched job scheduler
Wants={home_unit} {watchdog}.timer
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
# A separate unit creates the home if it is missing. ExecStartPre would be too late,
# because systemd opens the log, which is in the home, before each command of a unit.
_HOME_UNIT_TEMPLATE = """\
[Unit]
Description=boss-sched home, without which systemd can't open the log

[Service]
Type=oneshot
ExecStart=mkdir -p -m 700 {home}
LogLevelMax=notice
"""
# The daemon's unit wants this timer too, since the desktop app enables only that unit.
# Both delays count time awake. The first leaves time for the desktop to come up.
_WATCHDOG_TIMER = f"""\
[Unit]
Description=boss-sched watchdog's timer

[Timer]
OnActiveSec=120
OnUnitInactiveSec={watchdog.INTERVAL_SECONDS}

[Install]
WantedBy=timers.target
"""
_WATCHDOG_UNIT_START = """\
[Unit]
Description=boss-sched watchdog, which notifies you if no daemon is running

[Service]
Type=oneshot
LogLevelMax=notice
ExecStart=/bin/sh -s
StandardInput=data
"""


class Systemd(ServiceManager):
    """The service as a systemd user unit, with others for the home and the watchdog."""

    name = "systemd"
    enable_commands = (
        f"{_SYSTEMCTL} daemon-reload",
        f"{_SYSTEMCTL} enable {_UNIT_NAME}",
    )
    unload_commands = (
        # Without the '*', stopping a unit that is neither loaded nor on disk fails.
        # The variable hides a warning that the files have gone. A reload would avoid
        # that too, but systemd would forget the settings for stopping the daemon.
        f"env SYSTEMD_LOG_LEVEL=err {_SYSTEMCTL} stop "
        f"'{_WATCHDOG_NAME}.*' '{_UNIT_NAME}*'",
        f"{_SYSTEMCTL} daemon-reload",
        f"{_SYSTEMCTL} reset-failed '{_WATCHDOG_NAME}.*'",
    )
    # With no user named, loginctl fails outside a login session, as under su.
    linger_advice = (
        "To keep jobs running after you log out, as on a server, turn on linger. "
        "Don't\n"
        "if your home directory has its own encryption (ecryptfs, fscrypt or homed),\n"
        "as none of your services would start after a reboot. To turn it on:\n  sudo "
        "loginctl enable-linger $(id -u)"
    )

    @property
    def file(self) -> Path:
        return Path(
            find_xdg_directory("CONFIG_HOME", ".config"), "systemd/user", _UNIT_NAME
        )

    @property
    def watchdog_file(self) -> Path:
        return self.file.with_name(f"{_WATCHDOG_NAME}.timer")

    def render(self, config: ServiceConfig) -> str:
        if re.search(r"""["'\\]""", config.executable):
            raise SchedulerError(
                f"systemd can't start {config.executable}, whose path contains "
                "a quote or a backslash; install it elsewhere"
            )
        command = [_quote(config.executable)]
        if config.home is not None:
            command += ["--home", _quote_argument(config.home)]
        unit = _UNIT_TEMPLATE.format(
            home_unit=_HOME_UNIT_NAME,
            watchdog=_WATCHDOG_NAME,
            command=" ".join([*command, "daemon"]),
            path=_quote(f"PATH={config.path}"),
            log=config.log,
        )
        return unit.replace("%", "%%")  # A lone % would start a specifier, such as %h.

    def render_files(self, config: ServiceConfig) -> dict[Path, str]:
        home_unit = _HOME_UNIT_TEMPLATE.format(
            home=_quote_argument(config.home_directory)
        )
        return {
            self.file.with_name(_HOME_UNIT_NAME): home_unit.replace("%", "%%"),
            self.watchdog_file.with_suffix(".service"): self._render_watchdog(config),
            self.watchdog_file: _WATCHDOG_TIMER,
            self.file: self.render(config),
        }

    def _render_watchdog(self, config: ServiceConfig) -> str:
        """Return the unit that gives the watchdog's script to sh, as its stdin."""
        [start_command] = self.start_commands
        script = watchdog.build_script(config, self.file, "notify-send", start_command)
        # In this setting, systemd reads only backslash escapes and specifiers.
        lines = script.replace("\\", "\\\\").replace("%", "%%").split("\n")
        return _WATCHDOG_UNIT_START + "".join(
            f"StandardInputText={line}\n" for line in lines if line
        )

    def parse(self, content: bytes) -> tuple[list[str], str]:
        settings = self.parse_settings(content)
        command = settings.get("[Service] ExecStart", [])
        # Undo _quote_argument, which is not applied to the executable.
        command[1:] = [word.replace("$$", "$") for word in command[1:]]
        assignments = settings.get("[Service] Environment", [])
        # [::2] takes the name and the value, and leaves out the "=".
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
            values.setdefault(f"[{section}] {key}", []).extend(
                map(_expand_specifiers, words)
            )
        return values

    @property
    def start_commands(self) -> list[str]:
        return [f"{_SYSTEMCTL} restart {_UNIT_NAME}"]

    @property
    def watchdog_commands(self) -> list[str]:
        return [f"{_SYSTEMCTL} --quiet enable --now {self.watchdog_file.name}"]

    def is_running(self) -> bool:
        # systemctl finds the user's manager by this variable, which su and cron omit.
        runtime = {"XDG_RUNTIME_DIR": f"/run/user/{os.getuid()}"}
        state = try_query(
            *_SYSTEMCTL.split(), "is-active", _UNIT_NAME, default_env=runtime
        )
        return bool({"active", "deactivating"} & set(state.splitlines()))

    def is_enabled(self) -> bool:
        return bool(_find_enabling_links(self.file))

    def lacks_linger(self) -> bool:
        output = try_query(
            "loginctl", "show-user", str(os.getuid()), "--property=Linger"
        )
        # For a user with no linger and no session, loginctl prints an error instead:
        # "not logged in or lingering".
        return "Linger=no" in output or "or lingering" in output

    def remove(self) -> bool:
        # Remove the links too, since "systemctl disable" refuses once the unit is gone.
        for file in (
            *_find_enabling_links(self.file),
            *_find_enabling_links(self.watchdog_file),
            self.file.with_name(_HOME_UNIT_NAME),
            self.watchdog_file.with_suffix(".service"),
        ):
            file.unlink(missing_ok=True)
        return super().remove()


def _find_enabling_links(unit: Path) -> list[Path]:
    """Return the links to *unit* that ``systemctl enable`` has created."""
    links = (folder / unit.name for folder in unit.parent.glob("*.wants"))
    return [link for link in links if os.path.lexists(link)]


def _quote(word: str) -> str:
    """Put *word* in double quotes, with its own quotes and backslashes escaped."""
    return '"' + re.sub(r'["\\]', r"\\\g<0>", word) + '"'


def _quote_argument(word: str) -> str:
    """Quote an argument of ExecStart, in which systemd would expand a ``$``."""
    return _quote(word.replace("$", "$$"))


def _parse_words(value: str) -> list[str]:
    return [unquote(word) for word in split_words(value)]


def _expand_specifiers(text: str) -> str:
    """Expand ``%%``, which we write, and ``%h``, which a user may have written."""
    specifiers = {"%%": "%", "%h": str(Path.home())}
    return re.sub("%[%h]", lambda match: specifiers[match[0]], text)


def find_xdg_directory(name: str, default: str) -> str:
    """Return ``$XDG_<name>`` if it is absolute, or else *default* under ``~``."""
    chosen = os.environ.get(f"XDG_{name}", "")
    return chosen if os.path.isabs(chosen) else str(Path.home() / default)
