"""Finds a unit's file and its drop-ins, and reads their settings.

What systemd ignores is ignored here too, with a remark, since the job should do what
the unit did and not what its author meant.
"""

import getpass
import math
import os
import re
import socket
from pathlib import Path

from attrs import define

from bosssched.importers.shared.draft import JobDraft
from bosssched.importers.shared.timer_retirement import (
    RETIRED_DROP_IN,
    to_template_name,
)
from bosssched.jobfile.input_files import read_bytes
from bosssched.service.queries import run_query
from bosssched.service.systemd import find_xdg_directory
from bosssched.service.unit_syntax import Setting, apply_setting, parse_lines, unquote
from bosssched.text import UNLIMITED, quote_text

_SECONDS_BY_UNIT = {
    unit: seconds
    for units, seconds in {
        "us usec µs": 1e-6,
        "ms msec": 1e-3,
        "s sec second seconds": 1,
        "m min minute minutes": 60,
        "h hr hour hours": 3600,
        "d day days": 86_400,
        "w week weeks": 604_800,
        "M month months": 2_629_800,
        "y year years": 31_557_600,
    }.items()
    for unit in units.split()
}
# A number and its unit, such as the "30min" of "1h 30min".
_SPAN_PART = re.compile(r"([0-9]{0,20}\.?[0-9]{1,20})\s*([^\W\d]*)\s*")
# The values of the specifiers that name directories, for a unit of the system.
_SYSTEM_SPECIFIERS = {
    "t": "/run",
    "E": "/etc",
    "C": "/var/cache",
    "D": "/usr/share",
    "S": "/var/lib",
    "L": "/var/log",
}


def is_system_directory(folder: Path) -> bool:
    """Return whether *folder* has the system's units, and not a user's."""
    return folder.absolute().parts[-2:] == ("systemd", "system")


def list_user_directories() -> list[Path]:
    """Return where a user's systemd looks for units, with the user's folder first."""
    roots = [
        find_xdg_directory("CONFIG_HOME", ".config"),
        "/etc",
        find_xdg_directory("DATA_HOME", ".local/share"),
    ]
    return [
        Path(root, "systemd/user") for root in [*roots, "/usr/local/lib", "/usr/lib"]
    ]


@define
class Unit:
    """The settings of a timer or a service that have not been converted yet.

    The ``pop_`` methods remove a setting as they return it. Those that are left at the
    end get a remark.
    """

    name: str  # Such as "pull@work.timer".
    path: Path  # The unit's file, which may be that of its template.
    settings: list[Setting]
    job: JobDraft  # The job that gets the remarks.

    @classmethod
    def load(cls, name: str, directories: list[Path], job: JobDraft) -> "Unit":
        """Read the unit *name*, or else its template, and then its drop-ins.

        Earlier *directories* take precedence. Raise ValueError if there is no file.
        """
        stem, _, kind = name.rpartition(".")
        names = [name, to_template_name(name)]
        files = (folder / filename for filename in names for folder in directories)
        path = next(filter(os.path.exists, files), None)
        if path is None:
            raise ValueError(f"there is no {name} in {directories[0]}")
        # The drop-ins of a-b.timer are in a-b.timer.d, a-.timer.d and timer.d. Of two
        # with one file name, the more specific one counts.
        prefixes = [stem[: dash.end()] for dash in re.finditer("-", stem.split("@")[0])]
        owners = [*names, *(f"{prefix}.{kind}" for prefix in reversed(prefixes)), kind]
        drop_ins: dict[str, Path] = {}
        for owner in owners:
            for folder in directories:
                for file in (folder / f"{owner}.d").glob("*.conf"):
                    drop_ins.setdefault(file.name, file)
        drop_ins.pop(RETIRED_DROP_IN, None)  # It stops only the original timer.
        unit = cls(name, path, [], job)
        for file in [path, *map(drop_ins.__getitem__, sorted(drop_ins))]:
            unit._read_file(file)
        return unit

    @property
    def instance(self) -> str | None:
        """The name after '@', which is empty in a template and None in a plain unit."""
        _, at, instance = self.name.rpartition(".")[0].partition("@")
        return instance if at else None

    def has_key(self, key: str) -> bool:
        return any(setting.key == key for setting in self.settings)

    def pop_values(self, section: str, key: str) -> list[str]:
        """Remove a setting, and return all of its values in order."""
        values = [item.value for item in self.settings if item[:2] == (section, key)]
        self.settings = [item for item in self.settings if item[:2] != (section, key)]
        return values

    def pop_last_value(self, section: str, key: str) -> str:
        """Remove a setting, and return its last value, or "" if it has none."""
        return "".join(self.pop_values(section, key)[-1:])

    def pop_unit_names(self, keys: tuple[str, ...], pattern: str) -> list[str]:
        """Remove and return the unit names that match *pattern*, in settings *keys*.

        Each key names a setting that lists units, such as ``Requires=a b``. The names
        that don't match stay in that setting.
        """
        matching = []
        for key in keys:
            for name in " ".join(self.pop_values("Unit", key)).split():
                if re.fullmatch(pattern, self.expand_specifiers(name)):
                    matching.append(self.expand_specifiers(name))
                else:
                    self.settings.append(Setting("Unit", key, name))
        return matching

    def pop_durations(self, section: str, key: str) -> list[int]:
        """Remove a setting, and return its time spans in seconds, rounded up.

        An invalid span is left out, with a remark.
        """
        spans = []
        for text in self.pop_values(section, key):
            parts = [(number, unit or "s") for number, unit in _SPAN_PART.findall(text)]
            has_known_units = all(unit in _SECONDS_BY_UNIT for _, unit in parts)
            if text == "infinity":
                spans.append(UNLIMITED)
            elif _SPAN_PART.sub("", text) or not has_known_units:
                self.job.add_remark(
                    f"as under systemd, {key}={quote_text(text)} is ignored, because "
                    "it is not a time span such as '1h 30min'"
                )
            else:
                seconds = sum(
                    float(number) * _SECONDS_BY_UNIT[unit] for number, unit in parts
                )
                spans.append(min(math.ceil(seconds), UNLIMITED))
        return spans

    def expand_specifiers(self, text: str) -> str:
        """Return *text* with its specifiers, such as ``%h``, replaced by their values.

        An unknown specifier stays, with a remark. Raise ValueError if a specifier needs
        an instance and this unit is a template.
        """

        def look_up(match: re.Match[str]) -> str:
            if match[1] in "iIf" and self.instance == "":
                example = self.job.spec["name"].replace("@", "@NAME")
                raise ValueError(
                    f"it is a template; import one of its instances, as {example}.timer"
                )
            value = self._build_specifiers().get(match[1])
            if match[1] in _SYSTEM_SPECIFIERS and is_system_directory(self.path.parent):
                value = _SYSTEM_SPECIFIERS[match[1]]
            elif match[1] in "SL":
                value = _find_state_directory() + ("/log" if match[1] == "L" else "")
            if value is None:
                self.job.add_remark(
                    f"the specifier {match[0]} is not expanded; replace it with its "
                    "value in the job"
                )
            return match[0] if value is None else value

        return re.sub(r"%([A-Za-z0-9%])", look_up, text)

    def _build_specifiers(self) -> dict[str, str]:
        """Return the value of each specifier for a user's unit, by its letter."""
        stem = self.name.rpartition(".")[0]
        prefix, instance = stem.partition("@")[::2]
        names = {"i": instance, "p": prefix, "j": prefix.rpartition("-")[2]}
        return {
            **names,
            **{key.upper(): unescape_name(name) for key, name in names.items()},
            "%": "%",
            "n": self.name,
            "N": stem,
            "f": "/" + unescape_name(instance or prefix).lstrip("/"),
            "h": str(Path.home()),
            "u": getpass.getuser(),
            "U": str(os.getuid()),
            "G": str(os.getgid()),
            "s": os.environ.get("SHELL", "/bin/sh"),
            "H": socket.gethostname(),
            "l": socket.gethostname().partition(".")[0],
            "t": find_xdg_directory("RUNTIME_DIR", f"/run/user/{os.getuid()}"),
            "E": find_xdg_directory("CONFIG_HOME", ".config"),
            "C": find_xdg_directory("CACHE_HOME", ".cache"),
            "D": find_xdg_directory("DATA_HOME", ".local/share"),
            "T": "/tmp",
            "V": "/var/tmp",
        }

    def _read_file(self, file: Path) -> None:
        """Apply the settings of a unit file or a drop-in, and remark on bad lines."""
        text = read_bytes(str(file)).decode("utf-8-sig", "surrogateescape")
        if "\0" in text:
            raise ValueError(
                f"{file.name} is not UTF-8 text; if it is UTF-16, save it as UTF-8"
            )
        for number, setting in parse_lines(text):
            if setting:
                apply_setting(self.settings, setting)
            else:
                self.job.add_remark(
                    f"as under systemd, line {number} of {file.name} is ignored, "
                    "because it is not KEY=VALUE"
                )


def unescape_name(name: str) -> str:
    """Return the path or text that part of a unit's name stands for.

    For example, ``mnt-disk`` stands for ``mnt/disk``.
    """
    return unquote(name.replace("-", "/"))


def _find_state_directory() -> str:
    """Return the value of ``%S``, which before systemd 254 was the config folder."""
    version = re.match(rb"systemd (\d+)", run_query("systemctl", "--version").stdout)
    if version and int(version[1]) < 254:
        return find_xdg_directory("CONFIG_HOME", ".config")
    return find_xdg_directory("STATE_HOME", ".local/state")
