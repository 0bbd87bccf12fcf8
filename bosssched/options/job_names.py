"""Derives a default name for a job from its command.

A name appears in notifications, and an argument may be a secret. So an argument becomes
the name only if it is certainly the file that is run.
"""

import getopt
import os
import re
from collections.abc import Sequence
from itertools import dropwhile
from typing import NamedTuple

from bosssched.model.shell_words import ASSIGNMENT, BOURNE_SHELLS, C_SHELLS


class _Wrapper(NamedTuple):
    """The arguments that a program such as ``nice`` takes before its command."""

    options: str = ""  # Its short options, in getopt's notation.
    long_options: str = ""  # Its long options, in getopt's notation, between spaces.
    operand_count: int = 0  # The arguments between its options and the command.


_WRAPPERS = {
    "caffeinate": _Wrapper("dimsut:w:"),
    "chronic": _Wrapper("ev"),
    "command": _Wrapper("p"),
    "cronic": _Wrapper(),
    "doas": _Wrapper("nu:"),
    "env": _Wrapper("iC:u:", "ignore-environment chdir= unset="),
    "exec": _Wrapper(),
    "flock": _Wrapper("enosxE:w:", "nonblock nb exclusive shared timeout= wait=", 1),
    "ionice": _Wrapper("tc:n:", "ignore class= classdata="),
    "lockf": _Wrapper("knst:", operand_count=1),
    "nice": _Wrapper("0123456789n:", "adjustment="),
    "nocache": _Wrapper("fn:"),
    "nohup": _Wrapper(),
    "run-one": _Wrapper(),
    "setsid": _Wrapper("fw", "fork wait"),
    "stdbuf": _Wrapper("e:i:o:"),
    "sudo": _Wrapper("EHSikng:u:", "non-interactive user="),
    "systemd-cat": _Wrapper("p:t:", "identifier= priority="),
    "systemd-inhibit": _Wrapper("", "mode= what= who= why="),
    "taskset": _Wrapper("c", operand_count=1),
    "time": _Wrapper("pv"),
    "timeout": _Wrapper("vk:s:", "foreground preserve-status kill-after= signal=", 1),
}
_MAX_WRAPPERS = 8
# A pattern for the names of interpreters, and one for the flags that may come before
# their script. A flag that takes a value, or that runs code as -c does, is not listed.
_INTERPRETER_FLAGS = {
    "|".join(BOURNE_SHELLS + C_SHELLS): "-[eflvux]+|--login|--noprofile|--norc",
    "fish": "-l|--login",
    "python|pypy": "-[BEIOsu]+",
    "perl|ruby": "-w",
    "node|nodejs": "--no-warnings",
    "php": "-[fq]",
    "lua|Rscript|osascript": "(?!)",  # This matches no word.
}
_PLAIN_PATH = re.compile(r"[\w.~/][\w.~/+@-]*")
_SCRIPT_EXTENSION = re.compile(
    r"\.((ba|z|k|c|fi)?sh|py|pl|rb|[cm]?js|ts|php|lua|R|scpt)$"
)


def derive_job_name(argv: Sequence[str]) -> str:
    """Return the name of the script or program that *argv* runs, or else ``job``."""
    return _SCRIPT_EXTENSION.sub("", find_executed_file(argv)).strip(". ") or "job"


def find_executed_file(argv: Sequence[str]) -> str:
    """Return the base name of the script that *argv* runs, or else of its program.

    Returns an empty string if even the program does not look like a file name.
    """
    first, *rest = strip_wrappers(argv)
    program = _get_file_name(first)
    for interpreters, flags in _INTERPRETER_FLAGS.items():
        if re.fullmatch(rf"({interpreters})[\d.]*", program):
            script = next((word for word in rest if not re.fullmatch(flags, word)), "")
            return _get_file_name(script) or program
    return program


def strip_wrappers(argv: Sequence[str]) -> Sequence[str]:
    """Return the command inside wrappers such as ``nice`` and ``timeout 2m``."""
    for _ in range(_MAX_WRAPPERS):
        wrapper = _WRAPPERS.get(os.path.basename(argv[0]))
        if wrapper is None:
            break
        try:
            _, words = getopt.getopt(
                list(argv[1:]), wrapper.options, wrapper.long_options.split()
            )
        except getopt.GetoptError:
            break  # An unknown option may take a value, which is not the program.
        command = list(dropwhile(ASSIGNMENT.match, words[wrapper.operand_count :]))
        if not (command and _get_file_name(command[0])):
            break
        argv = command
    return argv


def _get_file_name(word: str) -> str:
    """Return the base name of *word*, or an empty string unless it looks like a file.

    An option, a device such as stdin, and a whole command line in quotes do not.
    """
    if word.startswith(("-", "/dev/")) or not word.isprintable():
        return ""
    if not (_PLAIN_PATH.fullmatch(word) or os.path.isfile(os.path.expanduser(word))):
        return ""
    return os.path.basename(word).strip(". ")
