"""Warns when jobs that hold the values of variables go into a file open to others.

The shell makes that file, with the user's umask, and a value may be a password.
"""

import os
import re
import stat
from collections.abc import Iterable

from bosssched.cli.command import warn
from bosssched.cli.values import Data

_NO_SECRET = re.compile(r"PATH|SHELL|HOME|DISPLAY|LANG|TZ|(LC|XDG|DBUS)_\w+")
_SET_IN_A_COMMAND = re.compile(r"""(?:^|[\s;&|('"])([A-Za-z]\w*)=""")


def warn_if_exposed(specs: Iterable[Data]) -> None:
    mode = os.fstat(1).st_mode
    is_open = stat.S_ISREG(mode) and mode & (stat.S_IRGRP | stat.S_IROTH)
    if is_open and any(map(_holds_values, specs)):
        warning = "others can read this file, and it has the values of variables"
        warn([f"{warning}; 'chmod 600 FILE' keeps them private"])


def _holds_values(spec: Data) -> bool:
    inline = _SET_IN_A_COMMAND.findall(" ".join(spec["command"]))
    return not all(map(_NO_SECRET.fullmatch, [*spec.get("env", ()), *inline]))
