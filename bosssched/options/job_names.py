"""The name that a command suggests for its job.

A name goes into notices, and an argument may be a secret. So the only argument that
can become a name is one that is surely the file to be run.
"""

import getopt
import os
import re
from collections.abc import Sequence
from itertools import dropwhile
from typing import NamedTuple

from bosssched.model.shell_words import ASSIGNMENT, BOURNE, C_SHELLS


class _Wrapper(NamedTuple):
    """What comes before the command of a program that runs another one."""

    options: str = ""  # These two are as getopt takes them.
    long_options: str = ""
    operands: int = 0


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
    "lockf": _Wrapper("knst:", operands=1),
    "nice": _Wrapper("0123456789n:", "adjustment="),
    "nocache": _Wrapper("fn:"),
    "nohup": _Wrapper(),
    "run-one": _Wrapper(),
    "setsid": _Wrapper("fw", "fork wait"),
    "stdbuf": _Wrapper("e:i:o:"),
    "sudo": _Wrapper("EHSikng:u:", "non-interactive user="),
    "systemd-cat": _Wrapper("p:t:", "identifier= priority="),
    "systemd-inhibit": _Wrapper("", "mode= what= who= why="),
    "taskset": _Wrapper("c", operands=1),
    "time": _Wrapper("pv"),
    "timeout": _Wrapper("vk:s:", "foreground preserve-status kill-after= signal=", 1),
}
_MOST_WRAPPERS = 8
# What may come before each one's script: only words that take no value and run no text.
_BEFORE_THE_SCRIPT = {
    "|".join(BOURNE + C_SHELLS): "-[eflvux]+|--login|--noprofile|--norc",
    "fish": "-l|--login",
    "python|pypy": "-[BEIOsu]+",
    "perl|ruby": "-w",
    "node|nodejs": "--no-warnings",
    "php": "-[fq]",
    "lua|Rscript|osascript": "(?!)",  # This matches no word.
}
_PLAIN_PATH = re.compile(r"[\w.~/][\w.~/+@-]*")
_EXTENSION = re.compile(r"\.((ba|z|k|c|fi)?sh|py|pl|rb|[cm]?js|ts|php|lua|R|scpt)$")


def name_for(argv: Sequence[str]) -> str:
    """The name of the script that *argv* runs, or else that of its program."""
    return _EXTENSION.sub("", file_run_by(argv)).strip(". ") or "job"


def file_run_by(argv: Sequence[str]) -> str:
    """The base name of that script or program, or nothing if it is in doubt."""
    first, *rest = unwrapped(argv)
    program = _name_of_file(first)
    for interpreters, flags in _BEFORE_THE_SCRIPT.items():
        if re.fullmatch(rf"({interpreters})[\d.]*", program):
            script = next((w for w in rest if not re.fullmatch(flags, w)), "")
            return _name_of_file(script) or program
    return program


def unwrapped(argv: Sequence[str]) -> Sequence[str]:
    """The command inside wrappers such as ``nice`` and ``timeout 2m``."""
    for _ in range(_MOST_WRAPPERS):
        wrapper = _WRAPPERS.get(os.path.basename(argv[0]))
        if wrapper is None:
            break
        try:
            _, words = getopt.getopt(
                list(argv[1:]), wrapper.options, wrapper.long_options.split()
            )
        except getopt.GetoptError:
            break  # An unknown option may take a value, which is not the program.
        command = list(dropwhile(ASSIGNMENT.match, words[wrapper.operands :]))
        if not (command and _name_of_file(command[0])):
            break
        argv = command
    return argv


def _name_of_file(word: str) -> str:
    """Empty for an option, for stdin, and for what may be a command line in quotes."""
    if word.startswith(("-", "/dev/")) or not word.isprintable():
        return ""
    if not (_PLAIN_PATH.fullmatch(word) or os.path.isfile(os.path.expanduser(word))):
        return ""
    return os.path.basename(word).strip(". ")
