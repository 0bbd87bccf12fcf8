"""Turns the conditions that units set on paths into a job's ``wait_for``.

A slot then waits for a disk that is away, where systemd would have dropped it.
"""

import re
import shlex

from bosssched.importers.shared.commands import Script, in_a_shell
from bosssched.importers.shared.draft import STANDARD_PATH, Draft
from bosssched.importers.systemd.unit import Unit, unescaped
from bosssched.text import UNLIMITED

_TESTS = {
    "PathExists": "test -e {}",
    "PathExistsGlob": "ls -d {} >/dev/null 2>&1",
    "PathIsDirectory": "test -d {}",
    "PathIsSymbolicLink": "test -L {}",
    "PathIsMountPoint": "mountpoint -q {}",
    "PathIsReadWrite": "test -w {}",
    "DirectoryNotEmpty": "find -H {} -mindepth 1 -maxdepth 1 | grep -q .",
    "FileNotEmpty": "test -f {0} -a -s {0}",
    "FileIsExecutable": "test -f {0} -a -x {0}",
}
_CONDITION = re.compile(r"(\|?)\s*(!?)\s*(.*)")


def wait_for(units: list[Unit], job: Draft) -> None:
    remark = "where systemd dropped a slot for a path or a mount, the slot now waits"
    # A condition may rightly be false for months. A failed assertion is an error.
    if any(unit.has(f"Condition{name}") for unit in units for name in _TESTS):
        job.spec["overdue_after_seconds"] = UNLIMITED
        remark += ", and is never overdue"
    if check := _check(units, Script(job)):
        job.spec["wait_for"] = check
        job.remark(remark)


def _check(units: list[Unit], script: Script) -> list[str] | None:
    needed = []
    for unit in units:
        needed += _mounts(unit, script)
        for kind in ("Condition", "Assert"):
            one_of: list[str] = []
            for name, test in _TESTS.items():
                write = script.glob if name.endswith("Glob") else script.word
                for value in unit.take("Unit", kind + name):
                    alternative, negated, path = _CONDITION.findall(value)[0]
                    check = "! " * bool(negated) + test.format(write(unit.expand(path)))
                    (one_of if alternative else needed).append(check)
            if one_of:
                needed.append(f"{{ {' || '.join(one_of)}; }}")
    if not needed:
        return None
    line = " && ".join(needed)
    if script.job.tool("test") != "test":
        return in_a_shell(f"PATH={STANDARD_PATH}; {line}")
    return in_a_shell(line) if re.search(r"[!~$&|>]", line) else shlex.split(line)


def _mounts(unit: Unit, script: Script) -> list[str]:
    """Tests for the mounts without which systemd would not start the unit."""
    names = unit.take_units(("Requires", "Requisite", "BindsTo"), r".*\.mount")
    unit.take_units(("After",), "|".join(map(re.escape, names)))
    paths = ("/" + unescaped(name.removesuffix(".mount")) for name in names)
    return [_TESTS["PathIsMountPoint"].format(script.word(path)) for path in paths]
