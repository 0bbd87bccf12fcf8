"""The name that a command suggests for its job.

A name goes into notices, and an argument may be a secret. So the only argument that
can become a name is one that is surely the file to be run.
"""

import os
import re
from collections.abc import Sequence
from itertools import dropwhile

# What may come before each one's script: only words that take no value and run no text.
_BEFORE_THE_SCRIPT = {
    "sh|ash|dash|ksh|bash|zsh|csh|tcsh": "-[eflvux]+|--login|--noprofile|--norc",
    "fish": "-l|--login",
    "python|pypy": "-[BEIOsu]+",
    "perl|ruby": "-w",
    "node|nodejs": "--no-warnings",
    "php|lua|Rscript|osascript": "(?!)",  # This matches no word.
}
_BEFORE_THE_PROGRAM_OF_ENV = re.compile(r"-i$|\w+=")
_PLAIN_PATH = re.compile(r"[\w.~/][\w.~/+@-]*")
_EXTENSION = re.compile(r"\.((ba|z|k|c|fi)?sh|py|pl|rb|[cm]?js|ts|php|lua|R|scpt)$")


def name_for(argv: Sequence[str]) -> str:
    """The name of the script that *argv* runs, or else that of its program."""
    program = _name_of_file(argv[0])
    if program == "env":
        command = list(dropwhile(_BEFORE_THE_PROGRAM_OF_ENV.match, argv[1:]))
        return name_for(command) if command and _name_of_file(command[0]) else program
    for interpreters, flags in _BEFORE_THE_SCRIPT.items():
        if re.fullmatch(rf"({interpreters})[\d.]*", program):
            script = next((w for w in argv[1:] if not re.fullmatch(flags, w)), "")
            return _name_of_file(script) or program
    return program or "job"


def _name_of_file(word: str) -> str:
    """Empty for an option, for stdin, and for what may be a command line in quotes."""
    if word.startswith(("-", "/dev/")) or not word.isprintable():
        return ""
    if not (_PLAIN_PATH.fullmatch(word) or os.path.isfile(os.path.expanduser(word))):
        return ""
    return _EXTENSION.sub("", os.path.basename(word)).strip(". ")
