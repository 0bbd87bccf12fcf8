"""Finds a unit's file and its drop-ins, and reads their settings.

It ignores what systemd ignores, with a remark, since the job should do what the unit
did and not what its author meant.
"""

import getpass
import os
import re
import socket
from pathlib import Path

from attrs import define

from bosssched.importers.shared.draft import Draft
from bosssched.importers.shared.timer_retirement import DROP_IN, template_of
from bosssched.jobfile.inputs import read_bytes
from bosssched.service.queries import run_query
from bosssched.service.systemd import xdg_directory
from bosssched.service.unit_syntax import Setting, apply_setting, parse_lines, unquote
from bosssched.text import UNLIMITED, quoted

_SECONDS = {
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
_SPAN_PART = re.compile(r"([0-9]{0,20}\.?[0-9]{1,20})\s*([^\W\d]*)\s*")
_SYSTEM_DIRECTORIES = {
    "t": "/run",
    "E": "/etc",
    "C": "/var/cache",
    "D": "/usr/share",
    "S": "/var/lib",
    "L": "/var/log",
}


def is_of_the_system(folder: Path) -> bool:
    return folder.absolute().parts[-2:] == ("systemd", "system")


def user_directories() -> list[Path]:
    """Where the user's manager looks for units; the user's own come first."""
    tops = [
        xdg_directory("CONFIG_HOME", ".config"),
        "/etc",
        xdg_directory("DATA_HOME", ".local/share"),
    ]
    return [Path(top, "systemd/user") for top in [*tops, "/usr/local/lib", "/usr/lib"]]


@define
class Unit:
    """A setting is removed as it is read, so that those left can be remarked on."""

    name: str
    path: Path
    settings: list[Setting]
    job: Draft

    @classmethod
    def load(cls, name: str, directories: list[Path], job: Draft) -> "Unit":
        stem, _, kind = name.rpartition(".")
        names = [name, template_of(name)]
        files = (folder / each for each in names for folder in directories)
        path = next(filter(os.path.exists, files), None)
        if path is None:
            raise ValueError(f"there is no {name} in {directories[0]}")
        prefixes = [stem[: dash.end()] for dash in re.finditer("-", stem.split("@")[0])]
        owners = [*names, *(f"{each}.{kind}" for each in reversed(prefixes)), kind]
        drop_ins: dict[str, Path] = {}
        for owner in owners:
            for folder in directories:
                for file in (folder / f"{owner}.d").glob("*.conf"):
                    drop_ins.setdefault(file.name, file)
        drop_ins.pop(DROP_IN, None)  # It stops the original, and not the job.
        unit = cls(name, path, [], job)
        for file in [path, *map(drop_ins.__getitem__, sorted(drop_ins))]:
            unit._read(file)
        return unit

    @property
    def instance(self) -> str | None:
        """The name after '@', which is empty in a template and None in a plain unit."""
        _, at, instance = self.name.rpartition(".")[0].partition("@")
        return instance if at else None

    def has(self, key: str) -> bool:
        return any(each == key for _, each, _ in self.settings)

    def take(self, section: str, key: str) -> list[str]:
        values = [v for s, k, v in self.settings if (s, k) == (section, key)]
        self.settings = [each for each in self.settings if each[:2] != (section, key)]
        return values

    def take_last(self, section: str, key: str) -> str:
        return "".join(self.take(section, key)[-1:])

    def take_units(self, keys: tuple[str, ...], pattern: str) -> list[str]:
        """Take the names that match out of lists such as ``Requires=a b``."""
        taken = []
        for key in keys:
            for name in " ".join(self.take("Unit", key)).split():
                if re.fullmatch(pattern, self.expand(name)):
                    taken.append(self.expand(name))
                else:
                    self.settings.append(Setting("Unit", key, name))
        return taken

    def take_spans(self, section: str, key: str) -> list[int]:
        """Take a setting's time spans, in whole seconds."""
        spans = []
        for text in self.take(section, key):
            parts = [(n, unit or "s") for n, unit in _SPAN_PART.findall(text)]
            if text == "infinity":
                spans.append(UNLIMITED)
            elif _SPAN_PART.sub("", text) or not all(u in _SECONDS for _, u in parts):
                self.job.remark(
                    f"{key}={quoted(text)} is no time span, so systemd ignores it too"
                )
            else:
                seconds = sum(float(number) * _SECONDS[unit] for number, unit in parts)
                spans.append(min(-int(-seconds // 1), UNLIMITED))
        return spans

    def expand(self, text: str) -> str:
        """*text* with its specifiers, such as %h, filled in."""

        def value(found: re.Match[str]) -> str:
            if found[1] in "iIf" and self.instance == "":
                example = self.job.spec["name"].replace("@", "@NAME")
                raise ValueError(f"it is a template; name an instance: {example}.timer")
            known = self._specifiers().get(found[1])
            if found[1] in _SYSTEM_DIRECTORIES and is_of_the_system(self.path.parent):
                known = _SYSTEM_DIRECTORIES[found[1]]
            elif found[1] in "SL":
                known = _state_directory() + "/log" * (found[1] == "L")
            if known is None:
                self.job.remark(f"the specifier {found[0]} is left as it is written")
            return found[0] if known is None else known

        return re.sub(r"%([A-Za-z0-9%])", value, text)

    def _specifiers(self) -> dict[str, str]:
        stem = self.name.rpartition(".")[0]
        prefix, instance = stem.partition("@")[::2]
        names = {"i": instance, "p": prefix, "j": prefix.rpartition("-")[2]}
        return {
            **names,
            **{key.upper(): unescaped(name) for key, name in names.items()},
            "%": "%",
            "n": self.name,
            "N": stem,
            "f": "/" + unescaped(instance or prefix).lstrip("/"),
            "h": str(Path.home()),
            "u": getpass.getuser(),
            "U": str(os.getuid()),
            "G": str(os.getgid()),
            "s": os.environ.get("SHELL", "/bin/sh"),
            "H": socket.gethostname(),
            "l": socket.gethostname().partition(".")[0],
            "t": xdg_directory("RUNTIME_DIR", f"/run/user/{os.getuid()}"),
            "E": xdg_directory("CONFIG_HOME", ".config"),
            "C": xdg_directory("CACHE_HOME", ".cache"),
            "D": xdg_directory("DATA_HOME", ".local/share"),
            "T": "/tmp",
            "V": "/var/tmp",
        }

    def _read(self, file: Path) -> None:
        text = read_bytes(str(file)).decode("utf-8-sig", "surrogateescape")
        if "\0" in text:
            raise ValueError(f"{file.name} is not UTF-8 text; is it UTF-16?")
        for number, setting in parse_lines(text):
            if setting:
                apply_setting(self.settings, setting)
            else:
                self.job.remark(
                    f"line {number} of {file.name} is no setting, "
                    "so systemd ignores it too"
                )


def unescaped(name: str) -> str:
    """The path or text that a part of a unit's name stands for."""
    return unquote(name.replace("-", "/"))


def _state_directory() -> str:
    """Before version 254, systemd kept a user's state among the configuration."""
    version = re.match(rb"systemd (\d+)", run_query("systemctl", "--version").stdout)
    if version and int(version[1]) < 254:
        return xdg_directory("CONFIG_HOME", ".config")
    return xdg_directory("STATE_HOME", ".local/state")
