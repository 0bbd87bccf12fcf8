"""Finds a job's working directory and program, and boss-sched's own executable.

Starting a run, ``add`` and ``doctor`` all use these functions, so they can't disagree.
"""

import os
import sys


def resolve_working_directory(cwd: str | None) -> str:
    """Return the absolute path of a job's *cwd*.

    None means the user's home directory, and a relative path starts there.
    """
    home = os.path.expanduser("~")
    return os.path.join(home, os.path.expanduser(cwd)) if cwd else home


def expand_program(program: str) -> str:
    """Return *program* with a leading ``~/`` expanded to the user's home directory."""
    return os.path.expanduser(program) if program.startswith("~/") else program


def find_program(program: str, cwd: str | None, path: str) -> str | None:
    """Return the executable that a job with this *cwd* and PATH would run, or None."""
    # No path can contain a NUL, and the functions below would raise ValueError.
    if "\0" in f"{program}{cwd}{path}":
        return None
    start, program = resolve_working_directory(cwd), expand_program(program)
    # As in a shell, a program with a slash is not looked up on PATH.
    directories = [""] if "/" in program else path.split(os.pathsep)
    candidates = (os.path.join(start, directory, program) for directory in directories)
    runnable = (file for file in candidates if os.access(file, os.X_OK))
    return next(filter(os.path.isfile, runnable), None)


def find_own_executable() -> str | None:
    """Return the absolute path of the running ``boss-sched``, or None if not found.

    If it was started through a symbolic link, this is the path of the link.
    """
    started = sys.argv[0]
    name = os.path.basename(os.path.realpath(started))
    if getattr(sys, "frozen", False) or name == "boss-sched":
        return os.path.abspath(started)

    # Under "python -m" or twistd, use the script that was installed with the package.
    from importlib.metadata import distributions

    for distribution in distributions(name="boss-sched"):
        for file in distribution.files or ():
            if file.name == "boss-sched":
                return os.path.realpath(file.locate())
    return None
