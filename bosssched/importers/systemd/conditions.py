"""Turns the conditions that units set on paths into a job's ``wait_for`` check.

A slot then waits for a disk that is not connected, where systemd would have dropped the
run.
"""

import re
import shlex

from bosssched.importers.shared.commands import CommandBuilder, build_sh_argv
from bosssched.importers.shared.draft import STANDARD_PATH, JobDraft
from bosssched.importers.systemd.unit import Unit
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


def convert_conditions(
    units: list[Unit], mount_points: list[str], job: JobDraft
) -> None:
    """Give *job* a check for the path conditions of *units*, and for *mount_points*."""
    builder = CommandBuilder(job)
    remark = (
        "while a condition on a path is false, a run waits for it (see wait_for), "
        "where systemd did not run the service at all"
    )
    # A condition may rightly be false for months. A failed assertion is an error.
    if any(unit.has_key(f"Condition{name}") for unit in units for name in _SHELL_TESTS):
        job.spec["overdue_after_seconds"] = UNLIMITED
        remark += ". You are not notified, however long it waits"
    mount_tests = [
        _SHELL_TESTS["PathIsMountPoint"].format(builder.quote_word(path))
        for path in mount_points
    ]
    if path_tests := _pop_path_tests(units, builder):
        job.add_remark(remark)
    if tests := mount_tests + path_tests:
        job.spec["wait_for"] = _build_check(tests, job)


def _pop_path_tests(units: list[Unit], builder: CommandBuilder) -> list[str]:
    """Remove the path conditions of *units*, and return the tests that must pass."""
    required: list[str] = []
    for unit in units:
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
    return required


def _build_check(tests: list[str], job: JobDraft) -> list[str]:
    """Return an argv that succeeds if all of the shell *tests* do."""
    line = " && ".join(tests)
    # The job's own PATH may lack the standard tools.
    if job.locate_tool("test") != "test":
        return build_sh_argv(f"PATH={STANDARD_PATH}; {line}")
    needs_shell = re.search(r"[!~$&|>]", line)
    return build_sh_argv(line) if needs_shell else shlex.split(line)
