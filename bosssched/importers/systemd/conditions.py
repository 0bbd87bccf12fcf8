"""Turns the conditions that units set on paths into a job's ``wait_for`` check.

A slot then waits for a disk that is not connected, where systemd would have dropped the
run.
"""

import re
import shlex

from bosssched.importers.shared.commands import CommandBuilder, build_sh_argv
from bosssched.importers.shared.draft import STANDARD_PATH, JobDraft
from bosssched.importers.systemd.unit import Unit, unescape_name
from bosssched.text import UNLIMITED

# The shell test for each Condition* or Assert* setting. {} is the quoted path.
_SHELL_TESTS = {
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
# A value such as "|!/mnt/disk". Of the conditions that start with '|', only one needs
# to hold. A '!' negates the condition.
_CONDITION = re.compile(r"(\|?)\s*(!?)\s*(.*)")


def convert_conditions(units: list[Unit], job: JobDraft) -> None:
    """Give *job* a check for the path conditions and required mounts of *units*."""
    remark = "where systemd dropped a slot for a path or a mount, the slot now waits"
    # A condition may rightly be false for months. A failed assertion is an error.
    if any(unit.has_key(f"Condition{name}") for unit in units for name in _SHELL_TESTS):
        job.spec["overdue_after_seconds"] = UNLIMITED
        remark += ", and is never overdue"
    if check := _build_check(units, CommandBuilder(job)):
        job.spec["wait_for"] = check
        job.add_remark(remark)


def _build_check(units: list[Unit], builder: CommandBuilder) -> list[str] | None:
    """Return an argv that succeeds if all conditions hold, or None if none is set."""
    required = []
    for unit in units:
        required += _build_mount_tests(unit, builder)
        for kind in ("Condition", "Assert"):
            alternatives: list[str] = []
            for name, test in _SHELL_TESTS.items():
                quote = (
                    builder.quote_glob if name.endswith("Glob") else builder.quote_word
                )
                for value in unit.pop_values("Unit", kind + name):
                    alternative, negated, path = _CONDITION.findall(value)[0]
                    check = test.format(quote(unit.expand_specifiers(path)))
                    (alternatives if alternative else required).append(
                        f"! {check}" if negated else check
                    )
            if alternatives:
                required.append(f"{{ {' || '.join(alternatives)}; }}")
    if not required:
        return None
    line = " && ".join(required)
    # The job's own PATH may lack the standard tools.
    if builder.job.locate_tool("test") != "test":
        return build_sh_argv(f"PATH={STANDARD_PATH}; {line}")
    needs_shell = re.search(r"[!~$&|>]", line)
    return build_sh_argv(line) if needs_shell else shlex.split(line)


def _build_mount_tests(unit: Unit, builder: CommandBuilder) -> list[str]:
    """Return shell tests for the mounts that *unit* requires in order to start."""
    names = unit.pop_unit_names(("Requires", "Requisite", "BindsTo"), r".*\.mount")
    # Drop any After= for the same mounts, which then needs no remark.
    unit.pop_unit_names(("After",), "|".join(map(re.escape, names)))
    paths = ("/" + unescape_name(name.removesuffix(".mount")) for name in names)
    return [
        _SHELL_TESTS["PathIsMountPoint"].format(builder.quote_word(path))
        for path in paths
    ]
