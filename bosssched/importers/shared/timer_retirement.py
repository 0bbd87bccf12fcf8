"""Writes the commands that stop the imported timers for good, a few lines for all.

``disable`` does not stop another unit from starting a timer, and ``mask`` refuses a
unit of the user's own. So such a timer gets a condition that never holds.
"""

import os
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from attrs import define, field

from bosssched.service.unit_syntax import parse_lines

DROP_IN = "boss-sched-retired.conf"
STARTS_WITH = ("Requires", "Wants", "BindsTo", "Upholds")

_NEVER_START = r"printf '[Unit]\nConditionPathExists=!/\n'"


@define
class Retirement:
    _to_disable: dict[str, list[str]] = field(factory=dict)  # Units, by command.
    _to_block: dict[str, list[Path]] = field(factory=dict)  # Folders, by sudo or none.
    _wanted_in: dict[Path, set[str]] = field(factory=dict)  # Each folder is read once.

    def is_wanted(self, timer: str, folders: list[Path]) -> bool:
        """Whether a unit starts this timer in a way that ``disable`` does not undo."""
        for folder in {*folders} - self._wanted_in.keys():
            self._wanted_in[folder] = _units_wanted_in(folder)
        return any(template_of(timer) in self._wanted_in[each] for each in folders)

    def disable(self, units: list[str], is_system: bool) -> None:
        systemctl = "sudo systemctl" if is_system else "systemctl --user"
        # A template has nothing to stop, and disabling it takes in its instances.
        now = "" if "@." in units[0] else " --now"
        self._to_disable.setdefault(f"{systemctl} disable{now}", []).extend(units)

    def block(self, timer: Path, is_system: bool) -> None:
        folders = self._to_block.setdefault("sudo " * is_system, [])
        folders.append(timer.with_name(f"{timer.name}.d"))

    def commands(self) -> Iterator[str]:
        # These come first, since 'disable' makes systemd read its files again.
        for sudo, folders in self._to_block.items():
            files = shlex.join(os.path.join(each, DROP_IN) for each in folders)
            made = shlex.join(map(str, folders))
            yield f"{sudo}mkdir -p {made} && {_NEVER_START} | {sudo}tee {files}"
        for command, units in self._to_disable.items():
            yield f"{command} {shlex.join(units)}"


def template_of(unit: str) -> str:
    return re.sub(r"@.*\.", "@.", unit)


def _units_wanted_in(folder: Path) -> set[str]:
    # 'disable' leaves the links that came with a package.
    links = folder.glob("*.wants/*") if folder.is_relative_to("/usr") else ()
    names = {link.name for link in links}
    for file in [*folder.glob("*.*"), *folder.glob("*.d/*.conf")]:
        with suppress(OSError):
            text = file.read_text("utf-8-sig", "replace") if file.is_file() else ""
            for _, setting in parse_lines(text):
                if setting and setting.key in STARTS_WITH:
                    names.update(setting.value.split())
    # A unit may name an instance by '%i', so any instance stands for them all.
    return set(map(template_of, names))
