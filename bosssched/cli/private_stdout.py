"""Makes the file at stdout private before the values of variables are written to it.

The shell creates that file with the user's umask, and a value may be a password. The
commands that programs poll load this module, so it imports little.
"""

from __future__ import annotations

import os
import re
import stat

from bosssched.errors import SchedulerError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping

# NAME= where a shell word can begin, as in "cd x; TOKEN=abc ./sync" but not "--a=b".
_ASSIGNMENT = r"""(?:^|[\s;&|('"])[A-Za-z_]\w*="""


def protect_stdout_file(specs: Iterable[Mapping[str, object]]) -> None:
    """If stdout is a regular file and these jobs set variables, make it private.

    Raise SchedulerError if its mode can't be changed, as when another user owns it.
    """
    mode = os.fstat(1).st_mode
    if stat.S_ISREG(mode) and mode & 0o077 and any(map(_sets_variables, specs)):
        try:
            os.fchmod(1, stat.S_IMODE(mode) & ~0o077)
        except OSError as error:
            raise SchedulerError(
                "the output holds the values of variables, and its file can't be made "
                f"private ({error.strerror}); to write it regardless, add '| cat'"
            ) from None


def _sets_variables(spec: Mapping[str, object]) -> bool:
    """Return whether the job has an ``env``, or ``NAME=value`` in a command."""
    # Search every list, which covers the command, the check and the hooks.
    lists = (value for value in spec.values() if isinstance(value, list | tuple))
    words = " ".join(str(word) for argv in lists for word in argv)
    return bool(spec.get("env") or re.search(_ASSIGNMENT, words))
