"""Builds the shell commands that stop the imported systemd timers for good.

The commands for all timers are combined into a few lines. ``systemctl disable`` does
not keep another unit from starting a timer, and ``mask`` refuses a unit in the user's
own folder. So a timer that another unit starts also gets a drop-in, with a condition
that is never true.
"""

import os
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from attrs import define, field

from bosssched.service.unit_syntax import parse_lines

RETIRED_DROP_IN = "boss-sched-retired.conf"
# The settings by which starting one unit also starts another.
STARTING_DEPENDENCIES = ("Requires", "Wants", "BindsTo", "Upholds")

# The condition is that the root directory does not exist.
_PRINT_DROP_IN = r"printf '[Unit]\nConditionPathExists=!/\n'"


@define
class TimerRetirement:
    """The timers to stop, collected during an import. It runs no command itself."""

    # For each form of the 'systemctl disable' command, the units to give it.
    _to_disable: dict[str, list[str]] = field(factory=dict)
    # The folders that get the drop-in, by the prefix that they need: "sudo " or "".
    _to_block: dict[str, list[Path]] = field(factory=dict)
    # For each folder, the units that its units start. This saves reading it again.
    _wanted_by_folder: dict[Path, set[str]] = field(factory=dict)

    def is_wanted(self, timer: str, folders: list[Path]) -> bool:
        """Return whether a unit in *folders* starts *timer* even if it is disabled."""
        for folder in {*folders} - self._wanted_by_folder.keys():
            self._wanted_by_folder[folder] = _find_wanted_units(folder)
        template = to_template_name(timer)
        return any(template in self._wanted_by_folder[folder] for folder in folders)

    def disable(self, units: list[str], is_system: bool) -> None:
        """Add *units*, a timer and maybe its service, to those to disable."""
        systemctl = "sudo systemctl" if is_system else "systemctl --user"
        # A template has nothing to stop, and disabling it disables its instances.
        now = "" if "@." in units[0] else " --now"
        self._to_disable.setdefault(f"{systemctl} disable{now}", []).extend(units)

    def block(self, timer: Path, is_system: bool) -> None:
        """Add *timer* to those that get the drop-in, in ``TIMER.d`` beside it."""
        folders = self._to_block.setdefault("sudo " if is_system else "", [])
        folders.append(timer.with_name(f"{timer.name}.d"))

    def build_commands(self) -> Iterator[str]:
        """Yield the lines for the user to paste into a shell."""
        # The drop-ins come first, since 'disable' makes systemd reload its files.
        for sudo, folders in self._to_block.items():
            files = shlex.join(
                os.path.join(folder, RETIRED_DROP_IN) for folder in folders
            )
            paths = shlex.join(map(str, folders))
            yield f"{sudo}mkdir -p {paths} && {_PRINT_DROP_IN} | {sudo}tee {files}"
        for command, units in self._to_disable.items():
            yield f"{command} {shlex.join(units)}"


def to_template_name(unit: str) -> str:
    """Turn ``pull@work.timer`` into ``pull@.timer``. Any other name is unchanged."""
    return re.sub(r"@.*\.", "@.", unit)


def _find_wanted_units(folder: Path) -> set[str]:
    """Return the units that a unit in *folder* starts even if they are disabled."""
    # 'disable' leaves the links that came with a package.
    links = folder.glob("*.wants/*") if folder.is_relative_to("/usr") else ()
    names = {link.name for link in links}
    for file in [*folder.glob("*.*"), *folder.glob("*.d/*.conf")]:
        with suppress(OSError):
            text = file.read_text("utf-8-sig", "replace") if file.is_file() else ""
            for _, setting in parse_lines(text):
                if setting and setting.key in STARTING_DEPENDENCIES:
                    names.update(setting.value.split())
    # A unit may name an instance with '%i', so one instance counts as all of them.
    return set(map(to_template_name, names))
